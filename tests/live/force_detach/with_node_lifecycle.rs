//! force-detach beside node-lifecycle, which deletes the Node that it needs to see.

use serde_json::json;
use testbed::{Reply, Service, eventually};

use super::JOB;
use super::scene::{Scene, wait_for_held};
use crate::SEXTON;

const NODE_LIFECYCLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/node-lifecycle.yaml");

#[tokio::test]
async fn a_gone_machines_volume_is_freed_and_only_then_its_node_is_deleted() {
    let scene = Scene::new().await;
    let nodes = scene.core("nodes");
    scene.dead_node("gone").await;
    scene.pod("gone", "gone").await;
    scene.attachments.patch("gone", json!({"metadata": {"finalizers": ["example.test/attacher"]}})).await;
    let probe = Service::start(|_| Reply::json(json!({"state": "gone"}))).await;
    let url = format!("--set=probeUrl={}", probe.url());
    let args = [JOB, NODE_LIFECYCLE, "-n", &scene.namespace, &url, "--allow-host", probe.host(), "--set=goneFor=1s"];
    let replica = SEXTON.replica(&SEXTON.least_user(&scene.cluster, &args).await, &args).await;

    let taint = json!({"key": "node.kubernetes.io/out-of-service", "value": "machine-gone", "effect": "NoExecute"});
    eventually("the node is out of service", async || {
        let node = nodes.get("gone").await.expect("the Node stays while its volume is attached");
        node["spec"]["taints"].as_array().is_some_and(|taints| taints.contains(&taint))
    })
    .await;

    // The test stands in for Kubernetes, which removes the pods of such a node, and then for the driver.
    scene.core("pods").delete("gone").await;
    let detaching = async || scene.attachments.get("gone").await.unwrap()["metadata"]["deletionTimestamp"].is_string();
    eventually("the attachment is deleted", detaching).await;
    wait_for_held(&replica, "volumes-attached", 1).await;
    assert_eq!(nodes.names().await, ["gone"]);

    scene.attachments.patch("gone", json!({"metadata": {"finalizers": null}})).await;
    eventually("the Node is deleted", async || nodes.get("gone").await.is_none()).await;
}
