//! One seed: faults and a busy writer, then calm, then the judgement.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::time::{Duration, Instant};

use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::{AuditEvent, Signal, eventually};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::containers::{Containers, creator, is_recorded, slot, variable};
use crate::fleet::{Fleet, Member};
use crate::inject;
use crate::inventory::{ALWAYS_IN_USE, ALWAYS_UNKNOWN};
use crate::judge::{Evidence, Judgement};
use crate::plan::{Event, Plan};
use crate::receiver::NEVER_WARNED;
use crate::stage::{CAP, MAIN_STATE, NEWEST, STATE_LOG, Servers, Stage};
use crate::widget::{edition, is_among_newest, is_due, role, subject, text, uid};
use crate::writer::Writer;

/// A hung list's 65 seconds and a failed object's two minutes, with room to spare. A name that the
/// writer keeps re-creating is held as `contested` too, but for less time than the storm lasted.
const RECOVERY: Duration = Duration::from_secs(210);

/// Prints a line on the seed, and one for each breach.
pub async fn judged(servers: &Servers, plan: &Plan) -> Judgement {
    let started = Instant::now();
    let stage = Stage::new(servers, plan).await;
    let writer = Writer::new(&stage).await;
    for name in ["watched-0", "watched-1"] {
        writer.guard(name).await;
    }
    for name in [ALWAYS_IN_USE, ALWAYS_UNKNOWN, NEVER_WARNED, "paused-0"] {
        writer.create_due(name).await;
    }
    writer.fill(&mut plan.rng(0)).await;
    let fleet = Fleet::start(&stage, plan.events.contains(&Event::ClockJump)).await;
    eventually("a replica leads", async || stage.holder().await.is_some()).await;
    if !plan.hits_the_start {
        let is_at_work = |member: &Member| !member.proxy.requests(|request| request.is_for("widgets")).is_empty();
        eventually("the jobs start", async || fleet.members.iter().any(is_at_work)).await;
    }

    let containers = Containers::default();
    let story = async {
        let spells = storm(plan, &stage, &fleet, &writer).await;
        let calm = Instant::now();
        stage.inventory.calm_down();
        stage.receiver.calm_down();
        // Work that only a replica which has recovered can find.
        for role in ["timed", "warned", "swept", "watched", "fired", "repeated", "asked", "paused"] {
            writer.create_due(&format!("{role}-calm")).await;
        }
        for number in 0..=NEWEST {
            writer.create_due(&format!("ranked-calm-{number}")).await;
        }
        // Fills the cap, so that the next leader must find it full.
        for number in 0..=CAP {
            writer.create_due(&format!("capped-calm-{number}")).await;
        }
        // No fault can excuse missing this one.
        writer.interrupt("timed-calm", Duration::from_millis(300)).await;
        // Under a watch it has been warned by now, and that warning must not count for this edition.
        writer.set_edition("warned-calm", "second").await;
        let left = settle(&stage, &containers).await;
        let recovery = calm.elapsed();
        let left = if left.is_empty() { tempt_to_repeat(&stage, &fleet, &writer, &containers).await } else { left };
        (spells, recovery, left)
    };
    let (spells, recovery, left) = tokio::select! {
        outcome = story => outcome,
        () = fleet.measure() => unreachable!("measuring never ends"),
        () = containers.run(&stage, &writer, plan.rng(10)) => unreachable!("there are always more containers"),
    };

    let evidence = Evidence::gather(plan, &stage, &fleet, &writer).await;
    let mut judgement = Judgement::of(&evidence);
    judgement.breaches.extend(left.iter().map(|name| format!("left undone: {name}")));
    if !fleet.members.iter().all(|member| member.process().is_running()) {
        judgement.breaches.push("a replica ended by itself".into());
    }
    let (breaches, usage) = (&judgement.breaches, fleet.usage.get());
    let count = |is_one: fn(&AuditEvent) -> bool| evidence.requests.iter().filter(|event| is_one(event)).count();
    let mut report = format!(
        "seed {} {}: {} {:?}{}{}, by {}; {}; saw {} conflicts, {} expired, {} forbidden, {} false times; \
         {} MiB, {} threads, {} descriptors; recovered in {recovery:.0?}, took {:.0?}\n",
        plan.seed,
        if breaches.is_empty() { "ok" } else { "FAILED" },
        spells.join(" "),
        plan.events,
        plan.state_deletion.map(|deletion| format!(" {deletion:?}")).unwrap_or_default(),
        if plan.unaided { " unaided" } else { "" },
        plan.trigger,
        totals([&judgement]),
        count(|event| event.verb == "delete" && event.code == 409),
        count(|event| event.code == 410),
        count(|event| event.code == 403),
        count(has_false_time),
        usage.mebibytes,
        usage.threads,
        usage.descriptors,
        started.elapsed(),
    );
    report.extend(breaches.iter().map(|breach| format!("  {breach}\n")));
    // Not `print!`, which the test harness would keep until the end, and show only on a failure.
    stdout().write_all(report.as_bytes()).expect("print");
    for member in fleet.members.iter().filter(|_| !breaches.is_empty()) {
        println!("--- seed {}, {}\n{}", plan.seed, member.proxy.user().name, member.logs());
    }
    drop(fleet);
    stage.remove_crd().await;
    judgement
}

pub fn totals<'a>(judgements: impl IntoIterator<Item = &'a Judgement>) -> String {
    let (mut counts, mut state_bytes) = (BTreeMap::<_, usize>::new(), 0);
    for judgement in judgements {
        for (what, count) in &judgement.counts {
            *counts.entry(what).or_default() += count;
        }
        state_bytes = state_bytes.max(judgement.state_bytes);
    }
    let counts: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {what}")).collect();
    format!("judged {}; at most {} kB of state written in a minute", counts.join(", "), state_bytes.div_ceil(1000))
}

/// Whether it is a renewal that shows a replica's wall clock to have jumped.
fn has_false_time(event: &AuditEvent) -> bool {
    let written = text(&event.body, "/spec/renewTime").parse::<Timestamp>();
    written.is_ok_and(|written| written.duration_since(event.sent).as_hours() != 0)
}

/// Returns each spell, with the number of its hits.
async fn storm(plan: &Plan, stage: &Stage<'_>, fleet: &Fleet<'_>, writer: &Writer<'_>) -> Vec<String> {
    let (mut spells, calm) = (Vec::new(), CancellationToken::new());
    let weather = async {
        let mut rng = plan.rng(1);
        for &weather in &plan.weather {
            spells.push(format!("{weather:?}:{}", inject::spell(weather, plan.unaided, fleet, &mut rng).await));
        }
    };
    let events = async {
        let mut rng = plan.rng(2);
        for &event in &plan.events {
            inject::event(event, stage, fleet, &mut rng).await;
        }
    };
    let deletion = async {
        if let Some(deletion) = plan.state_deletion {
            inject::delete_state(deletion, stage, fleet, writer, &mut plan.rng(6)).await;
        }
    };
    let faults = async {
        let mut rng = plan.rng(7);
        tokio::join!(weather, events, deletion, inject::archive_outage(stage, &mut rng));
        calm.cancel();
    };
    let changes = async {
        let mut rng = plan.rng(3);
        while !calm.is_cancelled() {
            writer.step(&mut rng).await;
        }
    };
    let races = async {
        while !calm.is_cancelled() {
            writer.bait(inject::mid_sweep(fleet)).await;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let interruptions = async {
        let mut rng = plan.rng(8);
        while !calm.is_cancelled() {
            // So often that neither timer should ever run out.
            for name in ["timed-bait-0", "timed-bait-1"] {
                writer.interrupt(name, Duration::from_millis(rng.u64(..200))).await;
                let _ = timeout(Duration::from_millis(rng.u64(500..1000)), calm.cancelled()).await;
            }
        }
    };
    let revisions = async {
        let mut rng = plan.rng(11);
        while !calm.is_cancelled() {
            writer.revise(&mut rng).await;
            sleep(Duration::from_millis(rng.u64(..600))).await;
        }
    };
    let stale_warnings = async {
        // Each edition ends soon after its warning, so the wait should always start again.
        for edition in (0..).map(|number| format!("bait{number}")) {
            writer.set_edition("warned-bait", &edition).await;
            while !stage.receiver.has_accepted(&edition) {
                if timeout(Duration::from_millis(500), calm.cancelled()).await.is_ok() {
                    return;
                }
            }
        }
    };
    let failures = inject::failures_in_a_row(plan, stage, fleet, calm.cancelled());
    let (longest_run, ..) = tokio::join!(failures, faults, changes, races, interruptions, revisions, stale_warnings);
    spells.push(format!("{:?}:{longest_run} in a row", plan.failing));
    spells
}

/// Waits until all that is due is done. Returns the widgets for which it never was, the
/// ConfigMaps that were never made again, and the schedule if no new slot ran.
async fn settle(stage: &Stage<'_>, containers: &Containers) -> Vec<String> {
    let (started, since) = (Instant::now(), Timestamp::now());
    loop {
        let jobs = containers.seen.borrow().clone();
        let mut left = undone(stage, &jobs).await;
        if !jobs.iter().any(|job| creator(job) == "slotted" && slot(job) > since) {
            left.push("the next slot".into());
        }
        if left.is_empty() || started.elapsed() > RECOVERY {
            return left;
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn undone(stage: &Stage<'_>, jobs: &[Value]) -> Vec<String> {
    let _up = stage.servers.up.read().await;
    let config_maps = stage.objects("v1", "configmaps").list().await;
    let named = |name| config_maps.iter().find(|map| text(map, "/metadata/name") == name);
    let (fired, repeated) = (stage.state.job("fired").await, stage.state.job("repeated").await);
    let widgets = stage.widgets().list().await;
    let due = widgets.iter().filter(|widget| is_due(widget, Timestamp::now() + Duration::from_secs(60)));
    let left = due.filter_map(|widget| {
        let (name, uid) = (text(widget, "/metadata/name"), uid(widget));
        let is_done = match role(name) {
            // A crash may use up a place under the cap, so there is no least number of these.
            "capped" => true,
            "fired" => !fired.records(uid).sent.is_empty() && jobs.iter().any(|job| subject(job) == uid),
            "repeated" => jobs.iter().any(|job| {
                subject(job) == uid && variable(job, "EDITION") == edition(widget) && is_recorded(job, &repeated)
            }),
            "warned" => name == NEVER_WARNED,
            "asked" => [ALWAYS_IN_USE, ALWAYS_UNKNOWN].contains(&name),
            "ranked" => is_among_newest(widget, &widgets),
            "paused" => true,
            _ => named(name).is_some(),
        };
        (!is_done).then_some(name)
    });
    let missing = [MAIN_STATE, STATE_LOG].into_iter().filter(|name| named(name).is_none());
    left.chain(missing).map(str::to_owned).collect()
}

/// While a Job exists, its name alone prevents another. So remove them, as their TTL would, and
/// let a new leader meet the same widgets.
async fn tempt_to_repeat(
    stage: &Stage<'_>,
    fleet: &Fleet<'_>,
    writer: &Writer<'_>,
    containers: &Containers,
) -> Vec<String> {
    let up = stage.servers.up.read().await;
    let (mut removed, widgets) = (stage.objects("batch/v1", "jobs").list().await, stage.widgets().list().await);
    drop(up);
    removed.retain(|job| widgets.iter().any(|widget| uid(widget) == subject(job) && is_due(widget, Timestamp::now())));
    for job in &removed {
        writer.delete_job(job).await;
    }
    fleet.replace_leader(Signal::Terminate).await;
    for name in ["capped-last", "paused-last", "swept-last", "fired-last", "repeated-last"] {
        writer.create_due(name).await;
    }
    settle(stage, containers).await
}
