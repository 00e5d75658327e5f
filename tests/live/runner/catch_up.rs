//! Missed slots of jobs on the same resource run in the order of the slots.

use std::time::Duration;

use serde_json::json;
use testbed::{Fault, Gate, Reply};

use super::scene::{Scene, daily, job_file};
use crate::scheduler::site::{RUNS, SUCCESS};

/// Job names and how many hours ago their slot was, in neither the order of the names nor that of the files.
const MISSED: [(&str, i64); 3] = [("b-noon", 8), ("a-morning", 2), ("c-evening", 13)];
const SLOW: Duration = Duration::from_millis(500);

#[tokio::test]
async fn the_job_with_the_latest_slot_writes_last() {
    let scene = Scene::with(&["a"]).await;
    scene.miss_slots(&MISSED.map(|(name, _)| name)).await;
    let jobs = MISSED.map(|(name, hours)| {
        let rule = json!({"name": "set", "action": {"label": {"set": {"by": format!("'{name}'")}}}});
        scene.named_on_maps(name, json!({"triggers": {"schedule": daily(hours).0}, "rules": [rule]}))
    });
    scene.proxy.inject(Fault::Delay(SLOW), |request| String::from_utf8_lossy(&request.body).contains(r#""by":"c-"#));
    let replica = scene.start(&jobs.each_ref().map(String::as_str)).await;
    replica.wait_for_metric(RUNS, SUCCESS, 3.0).await;

    let patches = scene.writes("configmaps").verb("patch").matching(|event| event.name == "a");
    let order = Vec::from_iter(patches.iter().map(|patch| &patch.body["metadata"]["labels"]["by"]));
    assert_eq!(order, ["c-evening", "b-noon", "a-morning"]);
}

#[tokio::test]
async fn jobs_with_no_target_wait_for_each_other_but_not_for_a_job_with_one() {
    let (scene, gate) = (Scene::with(&["a"]).await, Gate::default());
    scene.miss_slots(&[&MISSED.map(|(name, _)| name)[..], &["stuck"]].concat()).await;
    let spec =
        |name, hours| json!({"triggers": {"schedule": daily(hours).0}, "rules": [scene.webhook_rule(name, "{}")]});
    let mut jobs = Vec::from(MISSED.map(|(name, hours)| job_file(name, spec(name, hours))));
    jobs.push(scene.named_on_maps("stuck", spec("stuck", 20)));
    let held = gate.clone();
    scene.service.answer(move |request| match request.path.as_str() {
        "/stuck" => Reply::status(200).held(&held),
        _ => Reply::status(200).after(SLOW),
    });
    let replica = scene.start(&Vec::from_iter(jobs.iter().map(String::as_str))).await;
    replica.wait_for_metric(RUNS, SUCCESS, 3.0).await;
    gate.open();

    let calls = Vec::from_iter(scene.service.requests().into_iter().filter(|request| request.path != "/stuck"));
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.path)), ["/c-evening", "/b-noon", "/a-morning"]);
    assert!(calls.is_sorted_by(|earlier, later| earlier.arrived + SLOW <= later.arrived));
}
