//! The shipped job `snapshots`.

use serde_json::json;
use testbed::{ControlPlane, Options};

use super::wait_for_event;
use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/snapshots.yaml");

#[tokio::test]
async fn the_newest_ready_snapshots_stay_and_so_does_one_that_is_being_restored() {
    // Private, since other jobs behave differently once this CRD is installed.
    let cluster = ControlPlane::private(Options::default()).await;
    let namespace = cluster.namespace().await;
    let resource = cluster.install_crd(include_str!("../../testbed/assets/volumesnapshots.yaml")).await;
    let snapshots = resource.objects(&cluster).within(&namespace);
    for name in ["a-restoring", "b-surplus", "c", "d", "e", "f-failed", "g-not-opted-in"] {
        let labels = json!({"sexton.dev/snapshots": (name != "g-not-opted-in").to_string()});
        let fields = json!({"metadata": {"labels": labels}, "spec": {"source": {"persistentVolumeClaimName": "data"}}});
        snapshots.create(resource.object(name, fields)).await;
        snapshots.patch_status(name, json!({"readyToUse": name != "f-failed"})).await;
    }
    let copy = json!({"metadata": {"name": "copy"}, "spec": {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "dataSource": {"apiGroup": resource.group(), "kind": resource.kind, "name": "a-restoring"},
    }});
    cluster.objects("v1", "persistentvolumeclaims").within(&namespace).create(copy).await;

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope]).await.exits(0);

    assert_eq!(snapshots.names().await, ["a-restoring", "c", "d", "e", "f-failed", "g-not-opted-in"]);
    wait_for_event(&cluster, &namespace, "b-surplus", "surplus").await;
}
