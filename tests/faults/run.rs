//! One seed: faults and a busy writer, then calm, then the judgement.

use std::cell::Cell;
use std::io::{Write, stdout};
use std::time::{Duration, Instant};

use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::{Audit, Signal, eventually};
use tokio::time::sleep;

use crate::fleet::Fleet;
use crate::inject;
use crate::judge::{Judgement, is_due, subject, text};
use crate::plan::{Event, Plan};
use crate::stage::{CAP, Servers, Stage};
use crate::writer::{Writer, role};

/// A hung list's 65 seconds and a failed object's two minutes, with room to spare.
const RECOVERY: Duration = Duration::from_secs(210);

/// Prints a line on the seed, and one for each breach.
pub async fn passes(servers: &Servers, plan: &Plan) -> bool {
    let started = Instant::now();
    let stage = Stage::new(servers).await;
    let writer = Writer::new(&stage).await;
    for name in ["watched-0", "watched-1"] {
        writer.guard(name).await;
    }
    writer.fill(&mut plan.rng(0)).await;
    let fleet = Fleet::start(&stage, plan.events.contains(&Event::ClockJump)).await;
    eventually("a replica leads", async || stage.holder().await.is_some()).await;

    let story = async {
        let spells = storm(plan, &stage, &fleet, &writer).await;
        let calm = Instant::now();
        // Work that only a replica which has recovered can find.
        for name in ["swept-calm", "watched-calm", "fired-calm"] {
            writer.create_due(name).await;
        }
        // Fills the cap, so that the next leader must find it full.
        for number in 0..=CAP {
            writer.create_due(&format!("capped-calm-{number}")).await;
        }
        let left = settle(&stage, &[]).await;
        let recovery = calm.elapsed();
        (spells, recovery, if left.is_empty() { tempt_to_repeat(&stage, &fleet, &writer).await } else { left })
    };
    let (spells, recovery, left) = tokio::select! {
        outcome = story => outcome,
        () = fleet.measure() => unreachable!("measuring never ends"),
    };

    let audit = |user| servers.cluster.audit(user);
    let replicas: Vec<_> = fleet.members.iter().map(|member| (member, audit(member.proxy.user()))).collect();
    let usage = fleet.usage.get();
    let Judgement { mut breaches, writes, deletes, capped, jobs } =
        Judgement::of(&audit(&writer.user), &replicas, usage);
    breaches.extend(left.iter().map(|name| format!("left undone: {name}")));
    if !fleet.members.iter().all(|member| member.process().is_running()) {
        breaches.push("a replica ended by itself".into());
    }
    let count = |narrow: &dyn Fn(&Audit) -> Audit| replicas.iter().map(|(_, audit)| narrow(audit).len()).sum::<usize>();
    let mut report = format!(
        "seed {} {}: {} {:?}{}; judged {writes} writes, {deletes} deletes ({capped} capped), {jobs} Jobs; \
         saw {} conflicts, {} expired, {} forbidden, {} false times; {} MiB, {} threads, {} descriptors; \
         recovered in {recovery:.0?}, took {:.0?}\n",
        plan.seed,
        if breaches.is_empty() { "ok" } else { "FAILED" },
        spells.join(" "),
        plan.events,
        if plan.unaided { " unaided" } else { "" },
        count(&|audit| audit.verb("delete").code(409)),
        count(&|audit| audit.code(410)),
        count(&|audit| audit.code(403)),
        count(&false_times),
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
    breaches.is_empty()
}

/// The renewals that show a replica's wall clock to have jumped.
fn false_times(audit: &Audit) -> Audit {
    audit.resource("leases").matching(|renewal| {
        let written = text(&renewal.body, "/spec/renewTime").parse::<Timestamp>();
        written.is_ok_and(|written| written.duration_since(renewal.sent).as_hours() != 0)
    })
}

/// Returns each spell, with the number of its hits.
async fn storm(plan: &Plan, stage: &Stage<'_>, fleet: &Fleet<'_>, writer: &Writer<'_>) -> Vec<String> {
    let (mut spells, is_over) = (Vec::new(), Cell::new(false));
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
    let faults = async {
        tokio::join!(weather, events);
        is_over.set(true);
    };
    let changes = async {
        let mut rng = plan.rng(3);
        while !is_over.get() {
            writer.step(&mut rng).await;
        }
    };
    let races = async {
        while !is_over.get() {
            writer.bait(inject::mid_sweep(fleet)).await;
            sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::join!(faults, changes, races);
    spells
}

/// Waits until all that is due is done. Returns the widgets for which it never was.
async fn settle(stage: &Stage<'_>, removed_jobs: &[Value]) -> Vec<String> {
    let started = Instant::now();
    loop {
        let left = undone(stage, removed_jobs).await;
        if left.is_empty() || started.elapsed() > RECOVERY {
            return left;
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn undone(stage: &Stage<'_>, removed_jobs: &[Value]) -> Vec<String> {
    let _up = stage.servers.up.read().await;
    let config_maps = stage.objects("v1", "configmaps").list().await;
    let named = |name| config_maps.iter().find(|map| text(map, "/metadata/name") == name);
    let state = named("sexton-state").map_or("", |state| text(state, "/data/job.fired"));
    let (widgets, jobs) = (stage.widgets().list().await, stage.objects("batch/v1", "jobs").list().await);
    let due = widgets.iter().filter(|widget| is_due(widget, Timestamp::now() + Duration::from_secs(60)));
    due.filter_map(|widget| {
        let (name, uid) = (text(widget, "/metadata/name"), text(widget, "/metadata/uid"));
        let is_done = match role(name) {
            // A crash may use up a place under the cap, so there is no least number of these.
            "capped" => true,
            "fired" => state.contains(uid) && jobs.iter().chain(removed_jobs).any(|job| subject(job) == uid),
            _ => named(name).is_some(),
        };
        (!is_done).then(|| name.to_owned())
    })
    .collect()
}

/// While a Job exists, its name alone prevents another. So remove them, as their TTL would, and
/// let a new leader meet the same widgets.
async fn tempt_to_repeat(stage: &Stage<'_>, fleet: &Fleet<'_>, writer: &Writer<'_>) -> Vec<String> {
    let up = stage.servers.up.read().await;
    let (jobs, widgets) = (stage.objects("batch/v1", "jobs"), stage.widgets().list().await);
    let mut removed = jobs.list().await;
    removed.retain(|job| {
        widgets.iter().any(|widget| text(widget, "/metadata/uid") == subject(job) && is_due(widget, Timestamp::now()))
    });
    for job in &removed {
        jobs.delete(text(job, "/metadata/name")).await;
    }
    drop(up);
    fleet.replace_leader(Signal::Terminate).await;
    for name in ["capped-last", "swept-last", "fired-last"] {
        writer.create_due(name).await;
    }
    settle(stage, &removed).await
}
