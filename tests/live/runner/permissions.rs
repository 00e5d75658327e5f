//! The permissions that `sexton rbac` prints are enough for following Jobs, webhooks and Events.

use serde_json::json;
use testbed::{Proxy, eventually};

use super::scene::{ASKED, Scene, merged, no_target};
use crate::SEXTON;

async fn limit_to(scene: &mut Scene, job: &str) {
    let user = SEXTON.least_user(&scene.cluster, &[job, "-n", &scene.home]).await;
    scene.desk.proxy = Proxy::start(&scene.cluster, &user).await;
}

fn assert_nothing_was_forbidden(scene: &Scene) {
    let forbidden = scene.cluster.audit(scene.proxy.user()).code(403);
    assert_eq!(Vec::from_iter(forbidden.iter().map(|event| &event.uri)), [""; 0]);
}

#[tokio::test]
async fn a_job_with_no_target_runs_prunes_and_tells() {
    let mut scene = Scene::with(&[]).await;
    let secret = json!({"metadata": {"name": "slack"}, "stringData": {"url": scene.service.url()}});
    scene.core("secrets").create(secret).await;
    let from = json!({"secret": {"namespace": scene.namespace, "name": "slack", "key": "url"}});
    let alarm = json!({
        "name": "alarm",
        "when": "outcome('backup') == 'failed'",
        "event": true,
        "action": {"webhook": {"urlFrom": from, "body": "{}"}},
    });
    let job = no_target(json!({"rules": [scene.container_rule("backup", json!({})), alarm]}));
    limit_to(&mut scene, &job).await;
    let replica = scene.start(&[&job]).await;
    for index in 0..2 {
        tokio::join!(scene.trigger_and_wait(), scene.end(index, false)).0.exits(1);
    }
    replica.wait_for_metric("sexton_events_total", &[("outcome", "recorded")], 2.0).await;
    eventually("the older Job goes", async || scene.batch_jobs().list().await.len() == 1).await;
    assert_eq!(scene.calls().len(), 2);
    assert_nothing_was_forbidden(&scene);
}

#[tokio::test]
async fn a_job_with_a_target_follows_its_containers_in_the_namespace_of_each_object() {
    let mut scene = Scene::with(&["a"]).await;
    let mut archive = merged(scene.container_rule("archive", json!({})), json!({"again": ASKED}));
    archive["action"]["createJob"].as_object_mut().unwrap().remove("namespace");
    let remove = json!({"name": "remove", "after": {"rule": "archive"}, "event": true, "action": {"delete": {}}});
    let job = scene.on_maps(json!({"rules": [archive, remove]}));
    limit_to(&mut scene, &job).await;
    assert_eq!(scene.plan(&job, &[]).await, "a:act");
    let _replica = scene.start(&[&job]).await;
    scene.end(0, true).await;
    scene.deleted_at("a").await;
    eventually("the Event is recorded", async || scene.core("events").list().await.len() == 1).await;
    assert_nothing_was_forbidden(&scene);
}
