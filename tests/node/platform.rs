//! The node itself.

use std::fs;

use serde_json::json;
use testbed::{Node, eventually_some, scratch_dir};

#[tokio::test]
async fn a_pod_runs_an_added_image_has_a_token_and_reaches_the_api_server() {
    let node = Node::shared().await;
    let (cluster, namespace, root) = (node.cluster().await, node.namespace().await, scratch_dir());
    fs::write(root.join("greeting"), "hello\n").unwrap();
    node.add_image("greeting:1", &root, &json!({"Cmd": ["/tools/busybox", "cat", "/greeting"]})).unwrap();
    let script = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token \
        && echo 'GET / HTTP/1.0' | nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT | grep 'HTTPS server' \
        && cp /bin/busybox /tools";
    let mounts = json!([{"name": "tools", "mountPath": "/tools"}]);
    let spec = json!({
        "restartPolicy": "Never",
        "volumes": [{"name": "tools", "emptyDir": {}}],
        "initContainers": [{"name": "a", "image": "busybox:1.37", "command": ["sh", "-c", script], "volumeMounts": mounts}],
        "containers": [{"name": "b", "image": "greeting:1", "volumeMounts": mounts}],
    });
    let pods = cluster.objects("v1", "pods").within(&namespace);
    pods.create(json!({"metadata": {"name": "it"}, "spec": spec})).await;
    let status = eventually_some("the Pod ends", async || {
        let status = pods.get("it").await?["status"].take();
        (status["phase"] == "Succeeded" || status["phase"] == "Failed").then_some(status)
    })
    .await;
    assert_eq!(status["phase"], "Succeeded", "{status:#}");
    assert_eq!(cluster.kubectl(&["logs", "-n", &namespace, "it", "-c", "b"]).await.exits(0).stdout, "hello\n");
}
