//! The shipped job `unused-claims`.

use serde_json::json;
use testbed::{ControlPlane, eventually};

use super::wait_for_event;
use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/unused-claims.yaml");

#[tokio::test]
async fn an_unused_claim_goes_only_if_it_opted_in_and_no_workload_expects_it() {
    let cluster = ControlPlane::shared().await;
    let (namespace, home) = (cluster.namespace().await, cluster.namespace().await);
    let claims = cluster.objects("v1", "persistentvolumeclaims").within(&namespace);
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    for (name, opted_in) in [("data-db-0", "true"), ("mounted", "true"), ("reported", "false"), ("unused", "true")] {
        claims
            .create(json!({"metadata": {"name": name, "labels": {"sexton.dev/unused-claims": opted_in}}, "spec": spec}))
            .await;
    }
    let (containers, labels) = (json!([{"name": "a", "image": "a"}]), json!({"app": "db"}));
    let volumes = json!([{"name": "a", "persistentVolumeClaim": {"claimName": "mounted"}}]);
    let pods = cluster.objects("v1", "pods").within(&namespace);
    pods.create(json!({"metadata": {"name": "web"}, "spec": {"containers": containers, "volumes": volumes}})).await;
    let set = json!({"metadata": {"name": "db"}, "spec": {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}],
    }});
    cluster.objects("apps/v1", "statefulsets").within(&namespace).create(set).await;

    let args = [JOB, "-n", &home, &format!("--set=namespaces=[{namespace}]"), "--set=unusedFor=1s"];
    let user = SEXTON.least_user(&cluster, &args).await;
    let _replica = SEXTON.replica(&user, &args).await;
    // With no controller to lift its finalizer, a deleted claim remains.
    let deleted = || cluster.audit(&user).verb("delete").resource("persistentvolumeclaims").code(200).names();
    eventually("a claim goes", async || !deleted().is_empty()).await;
    assert_eq!(deleted(), ["unused"]);
    wait_for_event(&cluster, &namespace, "unused", "opted-in").await;

    pods.delete("web").await;
    eventually("the pod's claim goes", async || deleted().len() > 1).await;
    assert_eq!(deleted(), ["mounted", "unused"]);
}
