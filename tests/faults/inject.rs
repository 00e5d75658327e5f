//! Carries out a plan's faults. Each has been undone by the time that it returns.

use std::collections::HashMap;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::state::State;
use testbed::{Fault, Gate, Proxy, Request, Signal};
use tokio::time::{sleep, timeout};

use crate::fleet::{Disruption, Fleet, LEASE};
use crate::plan::{Event, Extent, Plan, Requests, StateDeletion, Weather};
use crate::stage::{MAIN_STATE, Stage};
use crate::widget::role;
use crate::writer::Writer;

const SPELL: Duration = Duration::from_secs(3);
const PAST_THE_LEASE: Duration = LEASE.saturating_add(Duration::from_millis(1500));
/// Two of the control plane's compactions.
const PAST_THE_HISTORY: Duration = Duration::from_millis(4500);
/// The longest that a slow request or answer is held up.
pub const SLOWEST: Duration = Duration::from_secs(1);

fn fate(weather: Weather, request: &Request, gate: &Gate, rng: &mut Rng) -> Option<Fault> {
    let is_lease = request.is_for("leases");
    // The Lease is hit less often, or there would seldom be a leader to try.
    let is_unlucky = rng.f32() < if is_lease { 0.15 } else { 0.5 };
    let delay = SLOWEST.mul_f32(rng.f32());
    Some(match weather {
        Weather::LeasePartition if is_lease => Fault::Stall(gate.clone()),
        Weather::Expired if !is_lease && (request.is_watch() || request.param("continue").is_some()) => {
            Fault::Delay(PAST_THE_HISTORY)
        }
        _ if !is_unlucky => return None,
        Weather::Throttled => Fault::throttle(rng.u32(1..=2)),
        Weather::HtmlErrors => Fault::Answer {
            status: [500, 502, 503, 504][rng.usize(..4)],
            headers: vec![("content-type", "text/html".into())],
            body: "<html><body><h1>Something went wrong</h1></body></html>".into(),
        },
        Weather::ResetBefore => Fault::ResetBefore,
        Weather::ResetAfter if request.method != "GET" => Fault::ResetAfter,
        Weather::CutPages if request.method == "GET" => Fault::CutBody(rng.usize(..1500)),
        Weather::Slow if rng.bool() => Fault::Delay(delay),
        Weather::Slow => Fault::DelayAnswer(delay),
        Weather::Hung => Fault::Stall(gate.clone()),
        _ => return None,
    })
}

/// Returns the number of requests and watches that were hit.
pub async fn spell(weather: Weather, unaided: bool, fleet: &Fleet<'_>, rng: &mut Rng) -> usize {
    let (members, length, watches): (_, _, &[&'static str]) = match weather {
        Weather::LeasePartition => (slice::from_ref(fleet.leader().await), PAST_THE_LEASE, &["leases"]),
        Weather::SilentWatches => (
            &fleet.members[..],
            2 * SPELL,
            [&["configmaps", "jobs"][..], &["configmaps", "jobs", "widgets"]][rng.usize(..2)],
        ),
        Weather::Expired | Weather::CutPages => (&fleet.members[..], SPELL, &["configmaps", "jobs", "widgets"]),
        _ => (&fleet.members[..], SPELL, &[]),
    };
    let is_silent = matches!(weather, Weather::LeasePartition | Weather::SilentWatches);
    let (gate, hits, began) = (Gate::default(), Arc::new(AtomicUsize::new(0)), Timestamp::now());
    for member in members {
        let (gate, count, mut rng) = (gate.clone(), hits.clone(), rng.fork());
        member.steer(move |request| {
            let fault = fate(weather, request, &gate, &mut rng);
            count.fetch_add(fault.is_some().into(), Ordering::Relaxed);
            fault.unwrap_or(Fault::Pass)
        });
    }
    let each_watch = |strike: fn(&Proxy, &str) -> usize| -> usize {
        members.iter().flat_map(|member| watches.iter().map(move |plural| strike(&member.proxy, plural))).sum()
    };
    let mut struck = if is_silent { 0 } else { each_watch(Proxy::break_watches) };
    // Again and again, for the watches that begin during the spell.
    for _ in 0..12 {
        if is_silent {
            struck = struck.max(each_watch(Proxy::silence_watches));
        }
        sleep(length / 12).await;
    }
    members.iter().for_each(|member| member.steer(|_| Fault::Pass));
    if is_silent && !unaided {
        each_watch(Proxy::break_watches);
    }
    if !unaided {
        gate.open();
    }
    let disruptions = watches.iter().map(|plural| Disruption { plural, during: began..Timestamp::now(), is_silent });
    fleet.disruptions.borrow_mut().extend(disruptions);
    struck + hits.load(Ordering::Relaxed)
}

/// If the request is of this kind, a name that it shares with its retries.
fn series(kind: Requests, request: &Request, state: &State) -> Option<String> {
    let selectors = ["labelSelector", "fieldSelector"].map(|name| request.param(name));
    let collection = format!("{}{selectors:?}", request.path);
    match kind {
        Requests::WidgetWatches => (request.is_watch() && request.is_for("widgets")).then_some(collection),
        Requests::ConfigMapWatches => (request.is_watch() && request.is_for("configmaps")).then_some(collection),
        Requests::Lists => {
            let is_list = request.is_list_of("widgets") || request.is_list_of("configmaps");
            // A read of one object takes the form of a list, and these count as one series.
            is_list.then(|| {
                format!("{}{:?}", request.path, selectors.map(|text| text.filter(|text| !text.contains("name="))))
            })
        }
        Requests::Actions => {
            let is_action = request.is_delete() || (request.method == "POST" && request.is_for("jobs"));
            is_action.then(|| role(request.name()).to_owned())
        }
        Requests::StateWrites => state.is_write(request).then(String::new),
    }
}

/// Answers each series of one kind of request with 503s, as many in a row as the plan says, unless
/// `calm` comes first. Returns the length of the longest run.
pub async fn failures_in_a_row(
    plan: &Plan,
    stage: &Stage<'_>,
    fleet: &Fleet<'_>,
    calm: impl Future<Output = ()>,
) -> usize {
    let failures = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    let (counts, kind, length, state) = (failures.clone(), plan.failing, plan.failures_in_a_row, stage.state.clone());
    let rule = move |request: &Request| {
        let mut counts = counts.lock().unwrap();
        let count = counts.entry(series(kind, request, &state)?).or_default();
        (*count < length).then(|| {
            *count += 1;
            Fault::status(503)
        })
    };
    let watched = match kind {
        Requests::WidgetWatches => Some("widgets"),
        Requests::ConfigMapWatches => Some("configmaps"),
        Requests::Lists | Requests::Actions | Requests::StateWrites => None,
    };
    let during = async {
        if let Some(plural) = watched {
            let began = Timestamp::now();
            for member in &fleet.members {
                member.proxy.break_watches(plural);
            }
            fleet.disruptions.borrow_mut().push(Disruption {
                plural,
                during: began..Timestamp::now(),
                is_silent: false,
            });
        }
        calm.await;
    };
    sleep(Duration::from_millis(plan.rng(5).u64(..2000))).await;
    fleet.refuse("failures in a row", rule, during).await;
    failures.lock().unwrap().values().copied().max().unwrap_or_default()
}

pub async fn delete_state(
    deletion: StateDeletion,
    stage: &Stage<'_>,
    fleet: &Fleet<'_>,
    writer: &Writer<'_>,
    rng: &mut Rng,
) {
    sleep(Duration::from_millis(rng.u64(500..4000))).await;
    // Best just after an action, which shows that a leader is at work.
    next_request(fleet, Request::is_delete).await;
    let names = match deletion.extent {
        Extent::Main => vec![MAIN_STATE.to_owned()],
        Extent::All => stage.state.names(),
    };
    let rule = move |request: &Request| {
        (deletion.is_blocked && request.method == "POST" && request.is_for("configmaps")).then(|| Fault::status(403))
    };
    let during = async {
        join_all(names.iter().map(|name| writer.delete_config_map(name))).await;
        sleep(SPELL).await;
    };
    fleet.refuse("quota", rule, during).await;
}

pub async fn archive_outage(stage: &Stage<'_>, rng: &mut Rng) {
    sleep(Duration::from_millis(rng.u64(..6000))).await;
    stage.archive.set_writable(false);
    sleep(SPELL / 2).await;
    stage.archive.set_writable(true);
}

pub async fn event(event: Event, stage: &Stage<'_>, fleet: &Fleet<'_>, rng: &mut Rng) {
    sleep(Duration::from_millis(rng.u64(200..1200))).await;
    match event {
        Event::Kill => fleet.replace_leader(Signal::Kill).await,
        Event::Terminate => fleet.replace_leader(Signal::Terminate).await,
        Event::CrashLoop => {
            for _ in 0..3 {
                fleet.leader().await;
                sleep(Duration::from_millis(rng.u64(..700))).await;
                fleet.replace_leader(Signal::Kill).await;
            }
        }
        Event::Freeze => {
            let member = fleet.leader().await;
            member.process().signal(Signal::Stop);
            sleep(PAST_THE_LEASE).await;
            member.thaws.borrow_mut().push(Timestamp::now());
            member.process().signal(Signal::Continue);
        }
        Event::TokenRotated => fleet.members.iter().for_each(|member| member.rotate_token()),
        Event::RightsWithdrawn => {
            let needed = [("delete", "widgets"), ("list", "widgets"), ("list", "configmaps"), ("create", "jobs")];
            mid_sweep(fleet).await;
            grant(stage, fleet, rng.choice(needed)).await;
            sleep(SPELL).await;
            grant(stage, fleet, None).await;
        }
        Event::CrdRemoved => {
            mid_sweep(fleet).await;
            stage.remove_crd().await;
            sleep(SPELL.mul_f32(rng.f32())).await;
            stage.restore_crd().await;
        }
        Event::ClockJump => {
            fleet.leader().await;
            let clock = fleet.clock.as_ref().expect("the fleet has a false clock");
            for days in [400, -400] {
                clock.set_offset(SignedDuration::from_hours(24 * days));
                sleep(SPELL / 2).await;
            }
            clock.set_offset(SignedDuration::ZERO);
        }
        Event::ServerRestart => stage.servers.restart().await,
    }
}

async fn grant(stage: &Stage<'_>, fleet: &Fleet<'_>, except: Option<(&str, &str)>) {
    let _up = stage.servers.up.read().await;
    for member in &fleet.members {
        stage.servers.cluster.grant(member.proxy.user(), &stage.permissions(except)).await;
    }
}

/// Waits for a sweep's next delete.
pub async fn mid_sweep(fleet: &Fleet<'_>) {
    next_request(fleet, |request| request.is_delete() && request.name().starts_with("swept")).await;
}

/// Waits for such a request, unless other faults keep it from coming.
async fn next_request(fleet: &Fleet<'_>, is_wanted: fn(&Request) -> bool) {
    let since = Timestamp::now();
    let is_next = |request: &Request| request.time > since && is_wanted(request);
    let wait = async {
        while fleet.members.iter().all(|member| member.proxy.requests(is_next).is_empty()) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    let _ = timeout(SPELL, wait).await;
}
