//! `event: true` records a Kubernetes Event for each action, at a bounded rate.

use std::time::Instant;

use serde_json::{Value, json};
use testbed::{Fault, eventually, unique};

use super::scene::{FAILED, Scene, job_file, merged};

const EVENTS: &str = "sexton_events_total";
const RECORDED: &[(&str, &str)] = &[("outcome", "recorded")];

fn removing() -> Value {
    json!({"rules": [{"name": "expired", "event": true, "action": {"delete": {}}}]})
}

#[tokio::test]
async fn an_action_leaves_an_event_on_its_object_and_a_dry_run_or_refusal_none() {
    let scene = Scene::with(&["a", "refused"]).await;
    let map = scene.maps().get("a").await.unwrap();
    scene.once(&scene.on_maps(merged(removing(), json!({"dryRun": true}))), &[]).await.exits(0);
    scene.proxy.inject(Fault::status(403), |request| request.is_delete() && request.name() == "refused");
    scene.once(&scene.on_maps(removing()), &[]).await.exits(1);

    let [event] = &scene.core("events").list().await[..] else { panic!("not one Event") };
    assert_eq!([&event["type"], &event["reason"]], ["Normal", "expired"]);
    let object = &event["involvedObject"];
    assert_eq!([&object["kind"], &object["name"]], ["ConfigMap", "a"]);
    assert_eq!(object["uid"], map["metadata"]["uid"]);
    assert!(event["message"].as_str().unwrap().contains("chore"), "{event}");
}

#[tokio::test]
async fn the_event_of_a_namespace_or_of_a_job_with_no_target_is_in_default() {
    let (scene, name) = (Scene::with(&[]).await, unique("nightly"));
    let rule = merged(scene.webhook_rule("tell", "{}"), json!({"when": "true", "event": true}));
    let target = json!({"resources": ["namespaces"], "namespaces": [scene.namespace]});
    for (spec, kind, object) in [
        (json!({"rules": [rule]}), "SextonJob", &name),
        (json!({"rules": [rule], "target": target}), "Namespace", &scene.namespace),
    ] {
        scene.once(&job_file(&name, spec), &["--allow-host", scene.service.host()]).await.exits(0);
        let events = scene.cluster.objects("v1", "events").within("default").list().await;
        let involved = events.iter().map(|event| &event["involvedObject"]).filter(|found| found["name"] == *object);
        assert_eq!(Vec::from_iter(involved.map(|found| &found["kind"])), [kind]);
    }
}

#[tokio::test]
async fn on_a_report_it_is_the_warning_of_that_report() {
    let scene = Scene::with(&["a"]).await;
    let job = scene.on_maps(json!({"rules": [{"name": "dusty", "event": true, "action": {"report": {}}}]}));
    scene.once(&job, &[]).await.exits(0);
    assert_eq!(Vec::from_iter(scene.core("events").list().await.iter().map(|event| &event["type"])), ["Warning"]);
}

#[tokio::test]
async fn an_event_that_fails_is_counted_and_does_not_fail_the_action() {
    let scene = Scene::with(&[]).await;
    scene.proxy.inject(Fault::status(403), |request| request.is_for("events"));
    let replica = scene.start(&[&scene.on_maps(removing())]).await;
    for outcome in ["recorded", "dropped", "failed"] {
        replica.wait_for_metric(EVENTS, &[("job_name", "chore"), ("outcome", outcome)], 0.0).await;
    }
    scene.maps().create(json!({"metadata": {"name": "a"}})).await;
    replica.wait_for_metric(EVENTS, FAILED, 1.0).await;
    replica.wait_for_metric("sexton_actions_total", &[("outcome", "success")], 1.0).await;
    assert_eq!(replica.metric("sexton_actions_total", &[]).await, Some(1.0));
}

/// Has each of `jobs` act on 150 objects, and checks that the Events are a burst and then a steady rate.
async fn assert_bounded(jobs: usize, burst: f64, per_second: f64) {
    let scene = Scene::with(&[]).await;
    scene.maps().create_all((0..150).map(|n| json!({"metadata": {"name": format!("map-{n}")}}))).await;
    let rule = merged(scene.webhook_rule("tell", "{}"), json!({"event": true}));
    let spec = json!({"rules": [rule], "limits": {"approveAbove": "unlimited"}});
    let files = Vec::from_iter((0..jobs).map(|n| scene.named_on_maps(&format!("job-{n}"), spec.clone())));
    let started = Instant::now();
    let replica = scene.start(&Vec::from_iter(files.iter().map(String::as_str))).await;
    scene.service.wait_for(150 * jobs).await;
    replica.wait_for_metric(EVENTS, &[], 150.0 * jobs as f64).await;

    let (recorded, most) =
        (replica.metric(EVENTS, RECORDED).await.unwrap(), burst + per_second * started.elapsed().as_secs_f64());
    assert!((burst..=most).contains(&recorded), "{recorded} Events, and at most {most}");
    assert_eq!(replica.metric(EVENTS, FAILED).await, Some(0.0));
    eventually("each is in the cluster", async || scene.core("events").list().await.len() as f64 == recorded).await;
}

#[tokio::test]
async fn one_job_records_100_events_and_then_one_a_second() {
    assert_bounded(1, 100.0, 1.0).await;
}

#[tokio::test]
async fn all_jobs_record_250_events_and_then_five_a_second() {
    assert_bounded(4, 250.0, 5.0).await;
}
