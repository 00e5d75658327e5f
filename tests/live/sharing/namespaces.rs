//! What a command asks for when its objects are spread over many namespaces.

use futures::future::join_all;
use serde_json::{Value, json};
use testbed::{Fault, Gate, Request};

use super::scene::{Scene, reports};
use crate::watching::lists;

async fn namespaces(scene: &Scene, count: usize) -> Vec<String> {
    let names = Vec::from_iter((0..count).map(|number| format!("{}-{number:02}", scene.namespace)));
    join_all(names.iter().map(|name| scene.cluster.create_namespace(name))).await;
    names
}

#[tokio::test]
async fn short_lists_are_read_side_by_side_and_keep_their_order() {
    let (scene, gate) = (Scene::empty().await, Gate::default());
    let names = namespaces(&scene, 20).await;
    for name in &names {
        scene.widgets.within(name).create(scene.resource.object("w", json!({}))).await;
    }
    let (job, held) = (scene.add("job", reports(json!({"namespaces": names}))), names[8..].to_vec());
    let is_held = move |request: &Request| held.iter().any(|name| request.path.contains(name));
    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), is_held);
    let open_once_several_wait = async {
        gate.wait_for(4).await;
        gate.open();
    };
    let args = ["plan", &job, "-o", "json"];
    let (output, ()) = tokio::join!(scene.sexton(&args), open_once_several_wait);
    let planned = output.exits(0).json_lines();
    assert_eq!(Vec::from_iter(planned.iter().map(|line| line["namespace"].as_str().unwrap())), names);
    assert_eq!(lists(&scene.proxy, "widgets").len(), names.len());
}

#[tokio::test]
async fn the_dependents_of_owners_in_many_namespaces_are_read_in_one_list() {
    let scene = Scene::empty().await;
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}});
    let metadata = json!({"name": "old", "annotations": {"janitor/expires": "2020-01-01"}});
    let job: Value = json!({"metadata": metadata, "spec": {"template": pod}});
    for name in namespaces(&scene, 20).await {
        scene.cluster.objects("batch/v1", "jobs").within(&name).create(job.clone()).await;
    }
    let only_these = format!("--set=namespaces=['{}-*']", scene.namespace);
    scene.sexton(&["plan", "builtin:ttl", &only_these]).await.exits(0).says("20  act");
    let narrow_reads = lists(&scene.proxy, "persistentvolumeclaims").len() - 1;
    assert!(narrow_reads <= 8, "{narrow_reads}");
}
