//! Each leader-election flag changes what happens.

use testbed::{ControlPlane, eventually};

use super::{PATIENT, Stage, block_lease_calls, wait_until_following};
use crate::{CNS_JOB, SEXTON};

const OTHER_LEASE: &str = "--leader-election-lease-name=other";

#[tokio::test]
async fn by_default_the_lease_is_named_sexton_lasts_15s_and_names_host_and_process() {
    let stages = [Stage::with_stale_records(0).await, Stage::with_stale_records(0).await];
    let mut holders = Vec::new();
    for stage in &stages {
        let args = [&stage.job, "--leader-election-namespace", &stage.namespace];
        let replica = SEXTON.replica(&stage.cluster.user(), &args).await;
        replica.wait_until_leading().await;
        let lease = stage.lease().await;
        assert_eq!(lease["leaseDurationSeconds"], 15);
        let (host, suffix) = lease["holderIdentity"].as_str().unwrap().rsplit_once('_').unwrap();
        holders.push((host.to_owned(), suffix.to_owned()));
    }
    assert_eq!(holders[0].0, holders[1].0);
    assert_ne!(holders[0].1, holders[1].1);
}

#[tokio::test]
async fn replicas_with_different_lease_names_both_lead_with_their_own_identity_and_duration() {
    let stage = Stage::with_stale_records(0).await;
    let first = stage.leader(PATIENT, &[]).await;
    let second = stage.leader(["270s", "240s", "60s"], &[OTHER_LEASE]).await;

    for (replica, name, seconds) in [(first, "sexton", 137), (second, "other", 270)] {
        let lease = stage.leases().get(name).await.unwrap();
        assert_eq!(lease["spec"]["holderIdentity"], replica.user.name);
        assert_eq!(lease["spec"]["leaseDurationSeconds"], seconds);
        assert_eq!(replica.metric("leader_election_master_status", &[("name", name)]).await, Some(1.0));
    }
}

#[tokio::test]
async fn without_leader_election_a_replica_sweeps_though_another_holds_the_lease() {
    let stage = Stage::with_stale_records(200).await;
    let holder = stage.leader(PATIENT, &["--rate=1"]).await;

    let loner = stage.leader(PATIENT, &["--leader-elect=false"]).await;
    stage.wait_until_swept().await;

    assert!(!stage.deletes(&loner).is_empty());
    assert!(stage.lease_calls(&loner.user).is_empty());
    assert!(holder.leads().await);
}

#[tokio::test]
async fn the_retry_period_sets_how_often_the_lease_is_renewed() {
    let stage = Stage::with_stale_records(0).await;
    let slow = stage.leader(["300s", "250s", "200s"], &[]).await;
    let fast = stage.leader(["300s", "250s", "100ms"], &[OTHER_LEASE]).await;

    eventually("one replica has renewed 60 times", async || stage.lease_writes(&fast.user).len() > 60).await;

    assert_eq!(stage.lease_writes(&slow.user).len(), 1);
}

#[tokio::test]
async fn the_renew_deadline_sets_how_long_a_leader_rides_out_an_outage() {
    let stage = Stage::with_stale_records(0).await;
    let (patient, patient_proxy) = stage.proxied_leader(["300s", "250s", "300ms"], &[]).await;
    block_lease_calls(&patient_proxy);
    let (hasty, hasty_proxy) = stage.proxied_leader(["300s", "3s", "300ms"], &[OTHER_LEASE]).await;
    block_lease_calls(&hasty_proxy);

    wait_until_following(&hasty).await;

    assert!(patient.leads().await);
}

#[tokio::test]
async fn zero_or_inconsistent_timings_are_refused_before_any_request() {
    let cluster = ControlPlane::shared().await;
    let user = cluster.user();
    for (flag, cause) in [
        ("lease-duration=0s", "above zero"),
        ("renew-deadline=0s", "above zero"),
        ("retry-period=0s", "above zero"),
        ("lease-duration=10s", "must be longer than --leader-election-renew-deadline"),
        ("renew-deadline=6s", "1.2 times"),
        ("retry-period=9s", "1.2 times"),
        ("retry-period=-1s", "--leader-election-retry-period"),
        ("lease-duration=15", "--leader-election-lease-duration"),
    ] {
        let args = ["run", CNS_JOB, "--listen=127.0.0.1:0", &format!("--leader-election-{flag}")];
        SEXTON.output(&user, &args).await.exits(2).says(cause);
    }
    assert!(cluster.audit(&user).is_empty());
}
