//! The shipped job `orphaned-leases`. Its namespace is fixed, so the test has its own control plane.

use serde_json::json;
use testbed::{ControlPlane, Options};

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/orphaned-leases.yaml");

#[tokio::test]
async fn only_the_stale_lease_of_a_missing_node_goes() {
    let cluster = ControlPlane::private(Options::default()).await;
    cluster.create_namespace("kube-node-lease").await;
    cluster.objects("v1", "nodes").create(json!({"metadata": {"name": "silent"}})).await;
    let leases = cluster.objects("coordination.k8s.io/v1", "leases").within("kube-node-lease");
    for (name, holder) in [("gone", "gone"), ("lock", "an-operator"), ("silent", "silent")] {
        let spec = json!({"holderIdentity": holder, "renewTime": "2020-01-01T00:00:00.000000Z"});
        leases.create(json!({"metadata": {"name": name}, "spec": spec})).await;
    }

    let user = SEXTON.least_user(&cluster, &[JOB]).await;
    SEXTON.output(&user, &["once", JOB]).await.exits(0);

    assert_eq!(leases.names().await, ["lock", "silent"]);
}
