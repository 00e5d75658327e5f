//! Sexton shares a Lease with kube-controller-manager, a real client-go candidate.

use testbed::{Process, Signal, Tool, User, eventually};

use super::{BRISK, PATIENT, Stage};

const RIVAL_LEASE_SECONDS: i64 = 10;

fn controller_manager(stage: &Stage) -> (Process, User) {
    let user = stage.cluster.user();
    let args = [
        &format!("--kubeconfig={}", user.kubeconfig),
        "--secure-port=0",
        // It must run some controller, and this one leaves other tests' objects alone.
        "--controllers=tokencleaner",
        "--leader-elect-resource-name=sexton",
        &format!("--leader-elect-resource-namespace={}", stage.namespace),
        &format!("--leader-elect-lease-duration={RIVAL_LEASE_SECONDS}s"),
        "--leader-elect-renew-deadline=9s",
        "--leader-elect-retry-period=500ms",
    ];
    (Process::spawn("kube-controller-manager", user.tool(Tool::CONTROLLER_MANAGER, &args)), user)
}

async fn wait_until_held_by(stage: &Stage, user: &User) {
    eventually("the controller manager takes the Lease", async || !stage.lease_writes(user).is_empty()).await;
}

#[tokio::test]
async fn the_controller_manager_respects_sextons_lease_until_it_is_released() {
    let stage = Stage::with_stale_records(0).await;
    let sexton = stage.leader(PATIENT, &[]).await;
    let (_rival, user) = controller_manager(&stage);
    eventually("the rival has looked thrice", async || stage.lease_calls(&user).verb("get").len() >= 3).await;
    assert!(stage.lease_calls(&user).writes().is_empty());

    sexton.signal(Signal::Terminate);
    wait_until_held_by(&stage, &user).await;

    assert_eq!(stage.lease().await["leaseTransitions"], 1);
}

#[tokio::test]
async fn sexton_and_the_controller_manager_take_an_expired_lease_from_each_other() {
    let stage = Stage::with_stale_records(0).await;
    let first = stage.leader(BRISK, &[]).await;
    let (rival, user) = controller_manager(&stage);
    eventually("the rival has looked", async || !stage.lease_calls(&user).is_empty()).await;
    first.signal(Signal::Kill);
    wait_until_held_by(&stage, &user).await;
    // client-go notices changes only to the second, so it may start counting that much early.
    stage.assert_waited(&first.user, &user, 5);

    let second = stage.standby(PATIENT).await;
    let watching = stage.lease_calls(&second.user)[0].received;
    eventually("the rival has renewed for longer than its Lease lasts", async || {
        let renewed = stage.lease_writes(&user).last().unwrap().received;
        renewed.duration_since(watching).as_secs() > RIVAL_LEASE_SECONDS
    })
    .await;
    assert!(stage.lease_calls(&second.user).writes().is_empty());

    rival.signal(Signal::Kill);
    second.wait_until_leading().await;
    stage.assert_waited(&user, &second.user, RIVAL_LEASE_SECONDS);
    assert_eq!(stage.lease().await["leaseTransitions"], 2);
}
