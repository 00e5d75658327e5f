//! An action fires again when the value of `again` changes.

use std::collections::HashSet;

use serde_json::{Value, json};
use testbed::state::mark;

use super::scene::{ASKED, Scene, body_of, id_of, merged, slot_of, stop};
use crate::scheduler::site::RARELY;
use crate::serverless::{container, name_of, variable};

fn on_request(scene: &Scene) -> String {
    let rule = scene.container_rule("run", json!({"env": {"ASKED": ASKED}}));
    scene.on_maps(json!({"rules": [merged(rule, json!({"again": ASKED}))]}))
}

fn values(scene: &Scene) -> Vec<String> {
    scene.created().iter().map(|job| variable(job, "ASKED").to_owned()).collect()
}

#[tokio::test]
async fn each_change_runs_the_container_again_and_plan_agrees() {
    let scene = Scene::with(&["a"]).await;
    let job = on_request(&scene);
    for (index, value) in ["A", "B", "A"].into_iter().enumerate() {
        scene.ask("a", value).await;
        assert_eq!(scene.plan(&job, &[]).await, "a:act", "before Job {index}");
        let replica = scene.start(&[&job]).await;
        scene.end(index, true).await;
        assert_eq!(scene.plan(&job, &[]).await, "a:skip:unchanged", "after Job {index}");
        stop(replica).await;
    }
    assert_eq!(values(&scene), ["A", "B", "A"]);
    assert_eq!(scene.batch_jobs().names().await.len(), 3);
}

#[tokio::test]
async fn once_and_run_do_not_repeat_each_other() {
    let scene = Scene::with(&["a"]).await;
    let job = on_request(&scene);
    for value in ["A", "A", "B", "A", "A"] {
        scene.ask("a", value).await;
        scene.once(&job, &[]).await.exits(0);
    }
    scene.started(2).await;
    let replica = scene.start(&[&job]).await;
    replica.wait_for_metric("sexton_target_objects", &[], 1.0).await;
    scene.trigger().await;
    scene.ask("a", "C").await;
    scene.started(3).await;
    stop(replica).await;
    scene.once(&job, &[]).await.exits(0).says("unchanged");
    assert_eq!(values(&scene), ["A", "B", "A", "C"]);
}

#[tokio::test]
async fn a_message_has_a_new_id_for_each_change_and_the_value_is_not_stored() {
    let scene = Scene::with(&["a"]).await;
    let data = "object.?data.orValue({})";
    let event =
        json!({"name": "tell", "again": data, "action": {"cloudEvent": {"url": scene.service.url(), "data": data}}});
    let hook = merged(scene.webhook_rule("hook", data), json!({"again": data, "after": {"rule": "tell"}}));
    let [first, second] = ["first-value", "second-value"].map(|text| json!({"x": text, "y": "1", "z": "2"}));
    scene.maps().patch("a", json!({"data": first})).await;
    let replica = scene.start(&[&scene.on_maps(json!({"rules": [event, hook]}))]).await;
    for (count, data) in [(2, &first), (4, &second), (6, &first)] {
        scene.maps().patch("a", json!({"data": data})).await;
        scene.service.wait_for(count).await;
        replica.wait_for_metric("sexton_actions_total", &[("outcome", "success")], count as f64).await;
        scene.ask("a", &count.to_string()).await;
    }
    stop(replica).await;

    let requests = scene.service.requests();
    assert_eq!(scene.calls(), ["/", "/hook"].repeat(3));
    let events = Vec::from_iter(requests.iter().step_by(2).map(body_of));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["data"])), [&first, &second, &first]);
    assert_eq!(HashSet::<&Value>::from_iter(events.iter().map(|event| &event["id"])).len(), 3);
    assert_eq!(HashSet::<String>::from_iter(requests.iter().skip(1).step_by(2).map(id_of)).len(), 3);
    assert!(!json!(scene.state().config_maps().await).to_string().contains("-value"));
}

#[tokio::test]
async fn again_slot_runs_every_object_in_every_run_within_max_running() {
    let scene = Scene::with(&["a", "b"]).await;
    let rule = merged(scene.container_rule("run", json!({"maxRunning": 1})), json!({"again": "slot"}));
    let _replica = scene.start(&[&scene.on_maps(json!({"triggers": {"schedule": RARELY}, "rules": [rule]}))]).await;
    for first in [0, 2] {
        let (output, jobs) = tokio::join!(scene.trigger_and_wait(), async {
            [scene.end(first, true).await, scene.end(first + 1, true).await]
        });
        output.exits(0);
        assert_eq!(slot_of(&jobs[0]), slot_of(&jobs[1]));
        assert_ne!(variable(&jobs[0], "SEXTON_NAME"), variable(&jobs[1], "SEXTON_NAME"));
    }
    assert_eq!(scene.created().len(), 4);
}

#[tokio::test]
async fn without_again_a_job_keeps_its_name_and_has_no_slot() {
    let scene = Scene::with(&["a"]).await;
    scene.once(&scene.on_maps(json!({"rules": [scene.container_rule("run", json!({}))]})), &[]).await.exits(0);
    let job = scene.started(0).await;
    assert_eq!(name_of(&job), format!("chore-run-{}", mark("chore", "run", variable(&job, "SEXTON_UID"))));
    assert!(!container(&job).to_string().contains("SEXTON_SLOT"));
}
