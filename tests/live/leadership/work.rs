//! Only the holder of the Lease works.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::json;
use testbed::{Replica, Signal, eventually};

use super::{BRISK, PATIENT, Stage, block_lease_calls, wait_until_following};

#[tokio::test]
async fn of_three_replicas_one_sweeps_and_the_others_touch_only_the_lease() {
    let stage = Stage::with_stale_records(1000).await;
    let users = [(); 3].map(|()| stage.cluster.user());
    let start = users.iter().map(|user| stage.replica_as(user, PATIENT, &[]));
    let replicas = futures::future::join_all(start).await;
    stage.wait_until_swept().await;

    let lease = stage.lease().await;
    let (leaders, followers): (Vec<&Replica>, Vec<_>) =
        replicas.iter().partition(|replica| lease["holderIdentity"] == replica.user.name);
    stage.wait_for_deletes(leaders[0], 1000).await;
    assert_eq!(stage.deletes(leaders[0]).len(), 1000);
    assert_eq!(followers.len(), 2);
    for follower in followers {
        eventually("the follower has seen the Lease", async || !stage.lease_calls(&follower.user).is_empty()).await;
        let others = stage.cluster.audit(&follower.user).matching(|event| event.resource != "leases");
        assert!(others.is_empty(), "{others:#?}");
        assert!(!follower.leads().await);
    }
}

#[tokio::test]
async fn a_follower_is_healthy_and_ready_and_exports_no_job_gauges() {
    let stage = Stage::with_stale_records(0).await;
    let leader = stage.leader(PATIENT, &[]).await;
    let follower = stage.standby(PATIENT).await;
    leader.wait_for_metric("sexton_backlog_objects", &[], 0.0).await;

    eventually("the follower is ready", async || follower.get("/readyz").await.0 == 200).await;
    assert_eq!(follower.get("/healthz").await.0, 200);
    assert_eq!(follower.metric("leader_election_master_status", &[("name", "sexton")]).await, Some(0.0));
    assert_eq!(follower.metric("sexton_backlog_objects", &[]).await, None);
}

#[tokio::test]
async fn renewals_do_not_queue_behind_thousands_of_slow_deletes() {
    let stage = Stage::with_stale_records(10_000).await;
    let timings = ["10s", "8s", "1s"];
    let leader = stage.leader(timings, &["--rate=5"]).await;
    let standby = stage.standby(timings).await;

    // At five a second, these deletes outlast the Lease.
    stage.wait_for_deletes(&leader, stage.deletes(&leader).len() + 60).await;

    let lease = stage.lease().await;
    assert_eq!(lease["holderIdentity"], leader.user.name);
    assert_eq!(lease["leaseTransitions"], 0);
    assert_eq!(leader.metric("sexton_leader_transitions_total", &[]).await, Some(1.0));
    assert!(leader.metric("sexton_backlog_objects", &[]).await > Some(0.0));
    assert!(stage.cluster.audit(&standby.user).writes().is_empty());
}

#[tokio::test]
async fn a_leader_cut_off_from_the_lease_stops_by_its_deadline_and_a_standby_finishes() {
    let stage = Stage::with_stale_records(300).await;
    let (leader, proxy) = stage.proxied_leader(BRISK, &["--rate=5"]).await;
    stage.wait_for_deletes(&leader, 3).await;

    block_lease_calls(&proxy);
    let blocked = Instant::now();
    let standby = stage.standby(PATIENT).await;
    stage.wait_until_swept().await;

    let writes = proxy.requests(|request| request.method != Method::GET);
    let (renewals, work): (Vec<_>, Vec<_>) = writes.iter().partition(|request| request.is_for("leases"));
    let renewed = renewals.iter().rfind(|request| request.arrived < blocked).unwrap().arrived;
    let worked_on = work.last().unwrap().arrived.saturating_duration_since(renewed);
    // The deadline is 3 s. The proxy may be late to note a request on a busy machine.
    assert!(worked_on < Duration::from_secs(4), "a write came {worked_on:?} after the last renewal");
    assert!(work.last().unwrap().time < stage.lease_writes(&standby.user)[0].received);
    assert!(!stage.deletes(&standby).is_empty());
    assert!(!leader.leads().await);
    assert_eq!(leader.get("/healthz").await.0, 200);

    proxy.heal();
    proxy.break_watches("leases");
    standby.signal(Signal::Terminate);
    leader.wait_until_leading().await;
}

#[tokio::test]
async fn a_leader_that_sees_another_holder_steps_down_and_drops_its_job_gauges() {
    let stage = Stage::with_stale_records(200).await;
    let leader = stage.leader(PATIENT, &["--rate=1"]).await;
    stage.wait_for_deletes(&leader, 1).await;
    let gauges = ["sexton_backlog_objects", "sexton_backlog_oldest_seconds", "sexton_last_success_timestamp_seconds"];
    let before = leader.metrics().await;

    stage.leases().patch("sexton", json!({"spec": {"holderIdentity": "rival", "leaseTransitions": 1}})).await;
    wait_until_following(&leader).await;

    let after = leader.metrics().await;
    for gauge in gauges {
        assert!(before.get(gauge, &[]).is_some(), "{gauge}");
        assert_eq!(after.get(gauge, &[]), None, "{gauge}");
    }
    assert!(after.get("sexton_objects_scanned_total", &[]) > Some(0.0));

    leader.signal(Signal::Terminate);
    assert!(leader.exit().await.success());
    assert_eq!(stage.lease().await["holderIdentity"], "rival", "only the holder may release");
}

#[tokio::test]
async fn sigterm_stops_the_work_and_then_releases_the_lease() {
    let stage = Stage::with_stale_records(300).await;
    let (leader, proxy) = stage.proxied_leader(PATIENT, &["--rate=10"]).await;
    stage.wait_for_deletes(&leader, 3).await;

    leader.signal(Signal::Terminate);
    assert!(leader.exit().await.success());

    let lease = stage.lease().await;
    assert_eq!((&lease["holderIdentity"], &lease["leaseDurationSeconds"]), (&json!(""), &json!(1)));
    let last = proxy.requests(|request| request.method != Method::GET).pop().unwrap();
    assert!(last.is_for("leases"), "a write came after the release: {last:?}");
    assert!(!stage.records.names().await.is_empty(), "the sweep was to be cut short");
}
