//! What the stored state costs in writes, and how much of it survives a hand-over. Bytes are those of request bodies.

mod scene;

use std::time::{Duration, Instant};

use serde_json::json;
use testbed::state::JobState;
use testbed::{ControlPlane, Fault, Gate, Options, Replica, Reply, Request, Service, eventually, eventually_some};
use tokio::time::{interval, sleep};

use self::scene::{Install, Targets, stop, timer};
use crate::size;

const WAITING: &str = "sexton_waiting_objects";
const TIMED: &[(&str, &str)] = &[("job_name", "timed")];

pub async fn run() {
    let cluster = ControlPlane::private(Options { no_audit: true, ..Options::default() }).await;
    let (timed, some, many) = (Targets::new(&cluster).await, size(20_000, 500), size(100_000, 1_500));
    timed.seed(0..some).await;
    steady(&cluster, &timed, some).await;
    worst_case(&cluster, &timed, some).await;
    timed.seed(some..many).await;
    hand_over(&cluster, &timed, many).await;
}

fn megabytes(bytes: usize) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}

/// Waits until `count` timers run and the state has stopped growing, and returns what is saved.
async fn settled(install: &Install, replica: &Replica, count: usize) -> JobState {
    replica.wait_for_metric(WAITING, TIMED, count as f64).await;
    let mut saved = 0;
    eventually_some("the timers are saved", async || {
        sleep(Duration::from_secs(3)).await;
        let state = install.state.job("timed").await;
        let before = std::mem::replace(&mut saved, state.timers().len());
        (saved >= count || saved == before).then_some(state)
    })
    .await
}

/// Running timers, beside ten CloudEvents a second that must each be remembered.
async fn steady(cluster: &ControlPlane, timed: &Targets, timers: usize) {
    let (install, announced) = (Install::new(cluster).await, Targets::new(cluster).await);
    let service = Service::start(|_| Reply::status(200)).await;
    let announce = json!({"name": "announce", "when": "true", "action": {"cloudEvent": {"url": service.url()}}});
    let timing = timed.job("timed", json!({"rules": [timer("old", "true")]}));
    let sending = announced.job("sender", json!({"rules": [announce]}));
    let replica = install.replica(&[&timing, &sending, "--allow-host", service.host()]).await;
    settled(&install, &replica, timers).await;

    let (since, actions) = (Instant::now(), size(900, 50));
    let mut ticks = interval(Duration::from_millis(100));
    for number in 0..actions {
        ticks.tick().await;
        announced.seed(number..number + 1).await;
    }
    service.wait_for(actions).await;
    let rate = actions as f64 / since.elapsed().as_secs_f64();
    stop(replica).await;

    let (bytes, saved) =
        (install.state.busiest_minute(&install.proxy, since), install.state.job("sender").await.sent());
    println!("  {timers} timers and {rate:.1} CloudEvents a second (goal: at most 2 MB a minute)");
    println!("    busiest minute               {}, with {saved} of {actions} remembered", megabytes(bytes));
}

/// One related object starts and stops five timers on every object, again and again, beside a capped drain.
async fn worst_case(cluster: &ControlPlane, timed: &Targets, objects: usize) {
    const RULES: usize = 5;
    let install = Install::new(cluster).await;
    let (switches, doomed) = (Targets::new(cluster).await, Targets::new(cluster).await);
    doomed.seed(0..size(10_000, 200)).await;
    let switch =
        json!({"resources": ["configmaps"], "namespaces": [switches.namespace], "key": "object.metadata.name"});
    let rules = (0..RULES).map(|number| timer(&format!("old-{number}"), "size(related.switch('map-0')) > 0"));
    let churning = timed.job("timed", json!({"related": {"switch": switch}, "rules": Vec::from_iter(rules)}));
    let delete = json!({"name": "all", "when": "true", "action": {"delete": {}}});
    let draining = doomed.job("drain", json!({"limits": {"maxActions": 1_000_000}, "rules": [delete]}));

    let (since, length) = (Instant::now(), Duration::from_secs(size(75, 8) as u64));
    let replica = install.replica(&[&churning, &draining, "--rate=unlimited"]).await;
    // Each position is kept for a second, so that it is saved before it is undone.
    let hold = async |waiting: usize| {
        replica.wait_for_metric(WAITING, TIMED, waiting as f64).await;
        sleep(Duration::from_secs(1)).await;
    };
    let mut rounds = 0;
    while since.elapsed() < length {
        switches.seed(0..1).await;
        hold(objects).await;
        switches.objects.delete("map-0").await;
        hold(0).await;
        rounds += 1;
    }
    let (seconds, deletes) = (since.elapsed().as_secs(), install.proxy.requests(Request::is_delete).len());
    stop(replica).await;

    println!(
        "  {} timers start and stop {rounds} times in {seconds} s (goal: at most 10 MB a minute)",
        objects * RULES
    );
    let bytes = install.state.busiest_minute(&install.proxy, since);
    println!("    busiest minute               {}, with {deletes} capped deletes", megabytes(bytes));
}

/// A standby takes over from a leader that is told to stop.
async fn hand_over(cluster: &ControlPlane, timed: &Targets, timers: usize) {
    // It is listed last, so it is deleted only when the new leader has caught up with all the others.
    const DUE: &str = "zz-due";
    let install = Install::new(cluster).await;
    let due = json!({"name": "due", "when": format!("object.metadata.name == '{DUE}'"), "action": {"delete": {}}});
    let job = timed.job("timed", json!({"rules": [due, timer("old", "true")]}));
    let leader = install.replica(&[&job]).await;
    let before = settled(&install, &leader, timers).await;

    let heir = install.replica(&[&job]).await;
    let (gate, path) = (Gate::default(), timed.objects.path());
    let is_page = move |request: &Request| request.path == path && !request.is_watch();
    install.proxy.inject(Fault::Hold(gate.clone()), is_page.clone());
    stop(leader).await;
    timed.objects.create(json!({"metadata": {"name": DUE}})).await;
    gate.open();
    eventually("the new leader acts", async || timed.objects.get(DUE).await.is_none()).await;
    let after = settled(&install, &heir, timers).await;

    let write = install.proxy.requests(Request::is_delete)[0].arrived;
    let pages = install.proxy.requests(|request| is_page(request) && request.arrived < write);
    let delay = write - pages.last().expect("the new leader has listed").arrived;
    let kept = before.objects.iter().filter(|(key, records)| after.objects.get(key) == Some(records)).count();
    println!("  hand-over of {timers} timers (goal: all are kept, and at work within 5 s)");
    println!("    timers kept                  {kept}");
    println!("    last page to first write     {:.2} s", delay.as_secs_f64());
}
