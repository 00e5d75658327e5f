//! The shipped job `finished-pods`.

use serde_json::json;
use testbed::ControlPlane;

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/finished-pods.yaml");

#[tokio::test]
async fn an_evicted_pod_goes_unless_a_job_owns_it() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let pods = cluster.objects("v1", "pods").within(&namespace);
    // A container that never ran has a null `finishedAt`.
    let container = json!({"name": "a", "image": "a", "state": {"terminated": {"exitCode": 137}}});
    let evicted = json!({"phase": "Failed", "reason": "Evicted", "containerStatuses": [container]});
    for (name, (api_version, kind), status) in [
        ("evicted", ("apps/v1", "ReplicaSet"), evicted.clone()),
        ("just-failed", ("apps/v1", "ReplicaSet"), json!({"phase": "Failed"})),
        ("of-a-job", ("batch/v1", "Job"), evicted),
        ("running", ("apps/v1", "ReplicaSet"), json!({"phase": "Running"})),
    ] {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "owner", "uid": "owner"});
        let metadata = json!({"name": name, "ownerReferences": [owner]});
        pods.create(json!({"metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}})).await;
        pods.patch_status(name, status).await;
    }

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope, "--set=evictedAge=0s"]).await.exits(0);

    assert_eq!(pods.names().await, ["just-failed", "of-a-job", "running"]);
}
