//! The `ttl` job, with only the rights that it asks for.

use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::{ControlPlane, eventually};

use super::wait_for_event;
use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/ttl.yaml");

#[tokio::test]
async fn a_watch_deletes_what_has_expired_and_warns_of_what_will_or_cannot_be_read() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let maps = cluster.objects("v1", "configmaps").within(&namespace);
    let expired = json!({"cleanup.kyverno.io/ttl": "0"});
    let owners = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "web"}]);
    maps.create_all([
        json!({"metadata": {"name": "expired", "labels": expired}}),
        json!({"metadata": {"name": "owned", "labels": expired, "ownerReferences": owners}}),
        json!({"metadata": {"name": "soon", "annotations": {"janitor/ttl": "50m"}}}),
        json!({"metadata": {"name": "unreadable", "labels": expired, "annotations": {"janitor/ttl": "6months"}}}),
    ])
    .await;
    let created = Timestamp::now();

    let args = [JOB, "--set", &format!("namespaces=[{namespace}]"), "-n", &cluster.namespace().await];
    let replica = SEXTON.replica(&SEXTON.least_user(&cluster, &args).await, &args).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "owned")], 1.0).await;
    let events = cluster.objects("v1", "events").within(&namespace);
    eventually("two are warned, and one delete is recorded", async || events.list().await.len() == 3).await;
    for (name, says) in [("soon", "expiring; the job acts on this object at"), ("unreadable", "unreadable-mark")] {
        let event = events.list().await.into_iter().find(|event| event["involvedObject"]["name"] == name).unwrap();
        assert_eq!(event["type"], "Warning");
        assert!(event["message"].as_str().unwrap().contains(says), "{event}");
    }

    // An expiry that moves but is still ahead is warned of again, and Sexton's clock may lag by a second.
    eventually("the new expiry is past", async || Timestamp::now().duration_since(created).as_secs() >= 3).await;
    maps.patch("soon", json!({"metadata": {"annotations": {"janitor/ttl": "1s"}}})).await;
    eventually("the expired ones are gone", async || maps.names().await == ["owned", "unreadable"]).await;
    for name in ["expired", "soon"] {
        wait_for_event(&cluster, &namespace, name, "expired").await;
    }
    assert_eq!(events.list().await.len(), 4);
}

#[tokio::test]
async fn a_namespace_expires_on_request_but_never_the_one_that_sexton_runs_from() {
    let cluster = ControlPlane::shared().await;
    let (home, preview) = (cluster.namespace().await, cluster.namespace().await);
    let namespaces = cluster.objects("v1", "namespaces");
    for name in [&home, &preview] {
        namespaces.patch(name, json!({"metadata": {"annotations": {"janitor/expires": "2020-01-01"}}})).await;
    }

    let args =
        [JOB, "--set", "resources=[namespaces]", "--set", &format!("namespaces=[{home}, {preview}]"), "-n", &home];
    let replica = SEXTON.replica(&SEXTON.least_user(&cluster, &args).await, &args).await;
    let is_going = async |name| namespaces.get(name).await.unwrap()["status"]["phase"] == "Terminating";
    replica.wait_for_metric("sexton_held_objects", &[("reason", "holds-kept")], 1.0).await;
    eventually("the preview is deleted", async || is_going(&preview).await).await;
    assert!(!is_going(&home).await);
    wait_for_event(&cluster, "default", &preview, "expired").await;
}
