//! The recipe `stuck-pods`. With no kubelet, every deleted pod that has a node stays Terminating.

use serde_json::json;
use testbed::{ControlPlane, Options, eventually};

use super::recipe;
use crate::SEXTON;
use crate::library::wait_for_event;

#[tokio::test]
async fn a_stuck_pod_goes_but_one_with_an_identity_or_a_claim_waits_until_its_node_is_out_of_service() {
    // Private, since other jobs would see the node.
    let cluster = ControlPlane::private(Options::default()).await;
    let (namespace, nodes) = (cluster.namespace().await, cluster.objects("v1", "nodes"));
    cluster.kubectl(&["label", "namespace", &namespace, "examples.sexton.dev/stuck-pods=true"]).await.exits(0);
    nodes.create(json!({"metadata": {"name": "worker"}})).await;
    let pods = cluster.objects("v1", "pods").within(&namespace);
    let set = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db"}]);
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    for (metadata, volumes) in [
        (json!({"name": "db-0", "ownerReferences": set}), json!([])),
        (json!({"name": "finalized", "finalizers": ["example.test/drain"]}), json!([])),
        (json!({"name": "running"}), json!([])),
        (json!({"name": "web"}), json!([])),
        (json!({"name": "writer"}), claim),
    ] {
        let spec = json!({"nodeName": "worker", "containers": [{"name": "main", "image": "none"}], "volumes": volumes});
        pods.create(json!({"metadata": metadata, "spec": spec})).await;
    }
    let delete = ["delete", "pod", "db-0", "finalized", "web", "writer", "--grace-period=2", "--wait=false"];
    cluster.kubectl(&[&delete[..], &["-n", &namespace]].concat()).await.exits(0);

    let args = [&recipe("stuck-pods"), "--set=stuckFor=1s", "-n", &cluster.namespace().await];
    let replica = SEXTON.replica(&SEXTON.least_user(&cluster, &args).await, &args).await;
    for reason in ["stateful-set", "has-claims"] {
        replica.wait_for_metric("sexton_held_objects", &[("reason", reason)], 1.0).await;
    }
    eventually("the plain pod goes", async || pods.names().await == ["db-0", "finalized", "running", "writer"]).await;
    wait_for_event(&cluster, &namespace, "web", "stuck").await;

    let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
    nodes.patch("worker", json!({"spec": {"taints": [taint]}})).await;
    eventually("the held pods go", async || pods.names().await == ["finalized", "running"]).await;
    let deletes = || cluster.audit(&replica.user).verb("delete").code(200);
    eventually("the audit log has the deletes", async || deletes().len() >= 4).await;
    assert_eq!(deletes().names(), ["db-0", "finalized", "web", "writer"]);
}
