//! The live re-reads of `unused-configmaps`, which looks for users among nine resources before each delete.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Audit, ControlPlane, Options, eventually, scratch_file};
use tokio::time::interval;

use super::install::{Install, Started};
use super::objects::{add_pods, add_teams, config_map, team};
use super::{heading, show};
use crate::samples::Samples;
use crate::seed::plant;
use crate::{SEXTON, size};

const JOB: &str = "unused-configmaps";

fn args(job: String, unused_for: SignedDuration) -> [String; 2] {
    [job, format!("--set=unusedFor={}s", unused_for.as_secs())]
}

/// Returns the deletes, once the audit log has `count` of them.
async fn wait_for_deletes(install: &Install, started: &Started, count: usize) -> Audit {
    let labels = [("action", "delete"), ("outcome", "success")];
    started.replica.wait_for_metric("sexton_actions_total", &labels, count as f64).await;
    let deletes = || install.meter.read().requests.verb("delete").code(200);
    eventually("every delete is logged", async || deletes().len() == count).await;
    deletes()
}

pub async fn trickle() {
    let (pods, count, unused_for) = (size(1_000, 50), size(40, 8), SignedDuration::from_secs(2));
    let work = format!("{JOB}, {pods} pods in one namespace, and {count} ConfigMaps that fall due 4 a second");
    heading("trickle", work, "50 lists, 25 MB");
    let cluster = ControlPlane::private(Options::default()).await;
    add_teams(&cluster, 1).await;
    add_pods(&cluster, pods, 1).await;
    let mut install = Install::as_cluster_admin(&cluster, &args(format!("builtin:{JOB}"), unused_for)).await;
    let started = install.start().await;
    show("first start", install.meter.take());

    let (mut ticks, mut due) = (interval(Duration::from_millis(250)), HashMap::new());
    for name in (0..count).map(|number| format!("unused-{number}")) {
        ticks.tick().await;
        due.insert(name.clone(), Timestamp::now() + unused_for);
        plant(&cluster, [config_map(&team(0), &name)]).await;
    }
    let deletes = wait_for_deletes(&install, &started, count).await;
    show("the deletes", install.meter.take());
    show(
        "due time to delete",
        Samples::new(deletes.iter().map(|delete| delete.received.duration_since(due[&delete.name]))),
    );
}

pub async fn backlog() {
    // The timers outlast the start, so that the lists of the deletes can be told from those of the start.
    let (teams, unused_for) = (size(200, 20), SignedDuration::from_secs(12));
    let (pods, count) = (10 * teams, 5 * teams);
    heading("backlog", format!("{JOB}, {pods} pods and {count} ConfigMaps in {teams} namespaces, all due"), "90 lists");
    let cluster = ControlPlane::private(Options::default()).await;
    add_teams(&cluster, teams).await;
    add_pods(&cluster, pods, teams).await;
    plant(&cluster, (0..count).map(|number| config_map(&team(number % teams), &format!("unused-{number}")))).await;

    let mut install = Install::as_cluster_admin(&cluster, &args(format!("builtin:{JOB}"), unused_for)).await;
    let started = install.start().await;
    show("start, not yet approved", install.meter.take());
    let approved = approved_job(&started).await;
    started.stop().await;

    // With a new state, the timers start again.
    let mut install = Install::as_cluster_admin(&cluster, &args(approved, unused_for)).await;
    let started = install.start().await;
    let start = install.meter.take();
    assert!(start.requests.verb("delete").is_empty(), "the start took longer than the timers");
    show("start, approved", start);
    let deletes = wait_for_deletes(&install, &started, count).await;
    let seconds = deletes[count - 1].received.duration_since(deletes[0].received).as_secs_f64();
    show("the deletes", format!("{}, in {seconds:.1} s", install.meter.take()));
}

/// The job's file, with the annotation that approves the revision for which the replica waits.
async fn approved_job(started: &Started) -> String {
    let metrics = started.replica.metrics().await.text;
    let info = metrics.lines().find(|line| line.starts_with("sexton_approval_info")).expect("it waits for approval");
    let revision = info.split_once("revision=\"").and_then(|(_, rest)| rest.split('"').next()).expect("a revision");
    let mut job: Value =
        serde_saphyr::from_str(&SEXTON.offline(&["jobs", JOB]).await.exits(0).stdout).expect("valid YAML");
    job["metadata"]["annotations"] = json!({"sexton.dev/approved": revision});
    scratch_file("job.json", job.to_string())
}
