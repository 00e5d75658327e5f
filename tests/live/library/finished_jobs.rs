//! The shipped job `finished-jobs`.

use serde_json::json;
use testbed::ControlPlane;

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/finished-jobs.yaml");

#[tokio::test]
async fn an_old_failed_job_goes_unless_flux_manages_it() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let jobs = cluster.objects("batch/v1", "jobs").within(&namespace);
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "shop"});
    for (name, labels) in [("failed", json!({})), ("in-git", flux), ("running", json!({}))] {
        jobs.create(json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).await;
    }
    let long_ago = "2020-01-01T00:00:00Z";
    let conditions =
        ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": long_ago}));
    for name in ["failed", "in-git"] {
        jobs.patch_status(name, json!({"startTime": long_ago, "conditions": conditions})).await;
    }

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope]).await.exits(0);

    assert_eq!(jobs.names().await, ["in-git", "running"]);
}
