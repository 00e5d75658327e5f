//! The Lease passes from one replica to another.

use serde_json::json;
use testbed::Signal;

use super::{BRISK, PATIENT, Stage};

#[tokio::test]
async fn a_released_lease_passes_on_without_waiting_for_it_to_expire() {
    let stage = Stage::with_stale_records(200).await;
    let leader = stage.leader(PATIENT, &["--rate=1"]).await;
    let standby = stage.standby(PATIENT).await;

    leader.signal(Signal::Terminate);
    standby.wait_until_leading().await;
    stage.wait_until_swept().await;

    let lease = stage.lease().await;
    assert_eq!(lease["holderIdentity"], standby.user.name);
    assert_eq!(lease["leaseTransitions"], 1);
    // The watch brought the news: a standby that polled would have read the Lease again.
    let calls = stage.lease_calls(&standby.user);
    let polls = calls.since(calls.verb("watch")[0].received).matching(|event| ["get", "list"].contains(&&*event.verb));
    assert!(polls.is_empty(), "{polls:#?}");
}

#[tokio::test]
async fn after_a_crash_a_standby_waits_out_the_holders_lease_and_finishes_the_sweep() {
    let stage = Stage::with_stale_records(200).await;
    let leader = stage.leader(BRISK, &["--rate=1"]).await;
    let standby = stage.standby(PATIENT).await;
    stage.wait_for_deletes(&leader, 1).await;

    leader.signal(Signal::Kill);
    standby.wait_until_leading().await;
    stage.wait_until_swept().await;

    stage.assert_waited(&leader.user, &standby.user, 6);
    assert_eq!(stage.lease().await["leaseTransitions"], 1);
}

#[tokio::test]
async fn the_times_written_in_a_lease_do_not_decide_when_it_expires() {
    for renewed in ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
        let stage = Stage::with_stale_records(0).await;
        let spec = json!({"holderIdentity": "skewed", "leaseDurationSeconds": 2, "renewTime": renewed});
        stage.leases().create(json!({"metadata": {"name": "sexton"}, "spec": spec})).await;

        let replica = stage.leader(PATIENT, &[]).await;

        let first_sight = stage.lease_calls(&replica.user)[0].received;
        let waited = stage.lease_writes(&replica.user)[0].received.duration_since(first_sight);
        assert!(waited.as_secs() >= 2, "{renewed}: taken after {waited:#}");
    }
}
