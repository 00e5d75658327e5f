//! What `/metrics` says about a job before, during and after its sweeps.

use std::ops::Range;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Fault, Gate, eventually};

use crate::scheduler::site::{ERROR, RARELY, RUNS, SUCCESS, Site, wait_for_at_least};

const BACKLOG: &str = "sexton_backlog_objects";
const AGE: &str = "sexton_backlog_oldest_seconds";
const ACTIONS: &str = "sexton_actions_total";
const LAST_SUCCESS: &str = "sexton_last_success_timestamp_seconds";
const STATE_WRITTEN: &str = "sexton_state_written_bytes_total";

fn one_sweep(limits: Value) -> Value {
    json!({"triggers": {"schedule": RARELY, "onStart": true}, "limits": limits})
}

#[tokio::test]
async fn what_a_cap_leaves_over_is_backlog_and_not_failure() {
    let site = Site::new().await;
    site.seed_stale("w", 500).await;
    let job = site.job("sweep", one_sweep(json!({"maxActions": 100, "pageSize": 150})));
    let replica = site.run(&[&job]).await;

    replica.wait_for_metric(RUNS, SUCCESS, 1.0).await;
    assert_eq!(site.widgets.names().await.len(), 400);
    assert_eq!(site.deletes().len(), 100);
    let metrics = replica.metrics().await;
    assert_eq!(metrics.get(BACKLOG, &[]), Some(400.0));
    assert_eq!(metrics.get(ACTIONS, SUCCESS), Some(100.0));
    assert_eq!(metrics.get("sexton_objects_scanned_total", &[]), Some(500.0));
    assert_eq!(metrics.get("sexton_cap_reached", &[]), Some(1.0));
    assert!(metrics.get(AGE, &[]) > Some(0.0));
}

/// Stalls a sweep of 120 widgets, in pages of 10, after its fifth delete.
async fn assert_backlog_of_a_stalled_sweep(stale: &[Range<u32>]) {
    let site = Site::new().await;
    let is_stale = |n: &u32| stale.iter().any(|range| range.contains(n));
    let widget = |n| site.resource.object(&format!("w-{n:03}"), json!({"spec": {"stale": is_stale(&n)}}));
    site.widgets.create_all((0..120).map(widget)).await;
    let due = (0..120).filter(is_stale).count();
    let (gate, mut deletes) = (Gate::default(), 0);
    site.proxy.inject(Fault::Hold(gate.clone()), move |request| {
        deletes += u32::from(request.is_delete());
        request.is_delete() && deletes > 5
    });
    let job = site.job("sweep", one_sweep(json!({"pageSize": 10, "concurrency": 2})));
    let replica = site.run(&[&job]).await;

    gate.wait_for(2).await;
    replica.wait_for_metric(ACTIONS, SUCCESS, 5.0).await;
    replica.wait_for_metric(BACKLOG, &[], (due - 5) as f64).await;
    let metrics = replica.metrics().await;
    assert_eq!(metrics.get("sexton_sweep_running", &[]), Some(1.0));
    assert!(metrics.get("sexton_objects_scanned_total", &[]) < Some(120.0));

    gate.open();
    replica.wait_for_metric(RUNS, SUCCESS, 1.0).await;
    let metrics = replica.metrics().await;
    assert_eq!((metrics.get(BACKLOG, &[]), metrics.get(AGE, &[])), (Some(0.0), Some(0.0)));
    assert_eq!(site.widgets.names().await.len(), 120 - due);
}

#[tokio::test]
async fn the_backlog_is_exact_mid_sweep_when_the_due_objects_come_early() {
    assert_backlog_of_a_stalled_sweep(&[0..25, 40..42]).await;
}

#[tokio::test]
async fn the_backlog_is_exact_mid_sweep_when_the_due_objects_come_late() {
    assert_backlog_of_a_stalled_sweep(&[30..43, 70..120]).await;
}

#[tokio::test]
async fn the_backlog_ages_from_sweep_to_sweep_while_deletes_are_refused() {
    let site = Site::new().await;
    site.seed_stale("w", 4).await;
    site.proxy.inject(Fault::status(403), |request| request.is_delete());
    let replica = site.run(&[&site.job("sweep", json!({"triggers": {"schedule": "@every 1s"}}))]).await;
    wait_for_at_least(&replica, RUNS, ERROR, 1.0).await;

    let mut age = 0.0;
    eventually("the backlog is several slots old", async || {
        let metrics = replica.metrics().await;
        assert_eq!(metrics.get(BACKLOG, &[]), Some(4.0));
        let earlier = std::mem::replace(&mut age, metrics.get(AGE, &[]).unwrap());
        // The server's clock, which ages are read from, is known only to the second.
        assert!(age > earlier - 1.0, "the age fell from {earlier} to {age}");
        age > 5.0 && metrics.get(RUNS, ERROR) > Some(4.0)
    })
    .await;

    site.proxy.heal();
    wait_for_at_least(&replica, LAST_SUCCESS, &[], 1.0).await;
    let metrics = replica.metrics().await;
    assert_eq!((metrics.get(BACKLOG, &[]), metrics.get(AGE, &[])), (Some(0.0), Some(0.0)));
}

#[tokio::test]
async fn the_backlog_is_as_old_as_its_due_time_and_ages_between_sweeps() {
    let site = Site::new().await;
    let due = Timestamp::now() - SignedDuration::from_hours(1);
    site.seed("w", 0..2, json!({"due": due.to_string()})).await;
    site.proxy.inject(Fault::status(403), |request| request.is_delete());
    let mut spec = one_sweep(json!({}));
    spec["rules"] =
        json!([{"name": "due", "when": "true", "due": "timestamp(object.spec.due)", "action": {"delete": {}}}]);
    let replica = site.run(&[&site.job("sweep", spec)]).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;

    let age = replica.metric(AGE, &[]).await.unwrap();
    assert!((3595.0..4200.0).contains(&age), "{age}");
    wait_for_at_least(&replica, AGE, &[], age + 2.0).await;
    assert_eq!(replica.metric(RUNS, &[]).await, Some(1.0));
}

#[tokio::test]
async fn the_series_of_a_job_that_has_never_run_exist_at_zero() {
    let site = Site::new().await;
    let rules = json!([
        {"name": "stale", "when": "object.spec.stale", "unless": [{"reason": "busy", "when": "object.spec.busy"}], "action": {"delete": {}}},
        {"name": "stuck", "when": "true", "action": {"report": {"alert": true}}},
    ]);
    let job = site.job("sweep", json!({"triggers": {"schedule": RARELY}, "rules": rules}));
    let leader = site.run(&[&job]).await;
    wait_for_at_least(&leader, "sexton_next_run_timestamp_seconds", &[], 1.0).await;
    let follower = site.run(&[&job]).await;
    follower.wait_for_metric("leader_election_master_status", &[], 0.0).await;
    let (leading, following) = (leader.metrics().await, follower.metrics().await);

    let job = ("job_name", "sweep");
    for (name, labels) in [
        ("sexton_objects_scanned_total", &[job][..]),
        (RUNS, &[job, SUCCESS[0]]),
        (RUNS, &[job, ERROR[0]]),
        (ACTIONS, &[job, ("action", "delete"), SUCCESS[0]]),
        (ACTIONS, &[job, ("action", "delete"), ERROR[0]]),
        ("sexton_api_throttled_total", &[]),
    ] {
        assert_eq!(leading.get(name, labels), Some(0.0), "{name}{labels:?}");
        assert_eq!(following.get(name, labels), Some(0.0), "{name}{labels:?}");
    }
    for (name, labels) in [
        (BACKLOG, &[job][..]),
        (AGE, &[job]),
        (LAST_SUCCESS, &[job]),
        ("sexton_error_objects", &[job]),
        ("sexton_held_objects", &[job, ("reason", "busy")]),
        ("sexton_held_objects", &[job, ("reason", "contested")]),
        ("sexton_held_objects", &[job, ("reason", "state-full")]),
        ("sexton_held_objects", &[job, ("reason", "needs-approval")]),
        ("sexton_approval_objects", &[job]),
        ("sexton_stuck_objects", &[job, ("reason", "stuck")]),
        ("sexton_state_full", &[job]),
        ("sexton_state_unreadable", &[job]),
    ] {
        assert_eq!(leading.get(name, labels), Some(0.0), "{name}{labels:?}");
        assert_eq!(following.get(name, labels), None, "a follower cannot know {name}");
    }
    assert!(leading.get("sexton_state_bytes", &[job]).is_some());
    assert_eq!(following.get("sexton_state_bytes", &[job]), None);
    assert!(leading.get(STATE_WRITTEN, &[]) > Some(0.0));
    assert_eq!(following.get(STATE_WRITTEN, &[]), Some(0.0));
    // With no success to count from, an alert still needs a time by which one is overdue.
    let deadline = leading.get("sexton_success_deadline_timestamp_seconds", &[job]);
    assert!(deadline > Some(Timestamp::now().as_second() as f64));
}
