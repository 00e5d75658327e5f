//! The shipped job `released-volumes`.

use serde_json::json;
use testbed::ControlPlane;

use super::wait_for_event;
use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/released-volumes.yaml");

#[tokio::test]
async fn a_released_volume_goes_only_if_it_opted_in_and_is_retained() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let volumes = cluster.objects("v1", "persistentvolumes");
    for (name, opted_in, policy, phase) in [
        ("bound", "true", "Retain", "Bound"),
        ("reclaimed", "true", "Delete", "Released"),
        ("released", "true", "Retain", "Released"),
        ("reported", "false", "Retain", "Released"),
    ] {
        let name = format!("{namespace}-{name}");
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": namespace, "name": "data"},
            "csi": {"driver": "disks.example.test", "volumeHandle": name},
            "persistentVolumeReclaimPolicy": policy,
        });
        volumes
            .create(
                json!({"metadata": {"name": name, "labels": {"sexton.dev/released-volumes": opted_in}}, "spec": spec}),
            )
            .await;
        volumes.patch_status(&name, json!({"phase": phase, "lastPhaseTransitionTime": "2020-01-01T00:00:00Z"})).await;
    }

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope]).await.exits(0).says("being-reclaimed");

    // With no controller to lift its finalizer, a deleted volume remains.
    assert_eq!(cluster.audit(&user).verb("delete").code(200).names(), [format!("{namespace}-released")]);
    wait_for_event(&cluster, "default", &format!("{namespace}-released"), "opted-in").await;
}
