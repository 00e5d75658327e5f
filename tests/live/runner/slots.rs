//! A job with no target runs each rule once for each slot.

use serde_json::json;
use testbed::jiff::Timestamp;

use super::scene::{
    HELD, NO_ROOM, RUNNING, Scene, body_of, daily, id_of, no_target, seconds, slot_of, stop, wait_until,
};
use crate::scheduler::site::{RARELY, RUNS, SUCCESS};
use crate::serverless::{container, variable};

#[tokio::test]
async fn each_slot_gets_one_job_until_max_running_is_reached() {
    let scene = Scene::with(&[]).await;
    let rule = scene.container_rule("backup", json!({"maxRunning": 3, "env": {"AT": "string(int(slot))"}}));
    let replica = scene.start(&[&no_target(json!({"triggers": {"schedule": "@every 2s"}, "rules": [rule]}))]).await;
    replica.wait_for_metric(HELD, NO_ROOM, 1.0).await;
    replica.wait_for_metric(RUNNING, &[("job_name", "chore")], 3.0).await;

    let jobs = scene.created();
    assert_eq!(jobs.len(), 3);
    assert!(jobs.is_sorted_by(|earlier, later| slot_of(earlier) < slot_of(later)));
    for (job, request) in jobs.iter().zip(scene.writes("jobs").iter()) {
        assert_eq!(slot_of(job).as_millisecond() % 2000, 0);
        assert!(slot_of(job) <= request.received);
        assert_eq!(variable(job, "AT"), slot_of(job).as_second().to_string());
    }
    assert_eq!([variable(&jobs[0], "SEXTON_JOB"), variable(&jobs[0], "SEXTON_RULE")], ["chore", "backup"]);
    assert_eq!(container(&jobs[0])["env"].as_array().unwrap().len(), 4, "no variable names an object");
    assert_eq!(replica.metric(RUNS, &[]).await, Some(0.0), "a run lasts until its Job ends");
}

#[tokio::test]
async fn each_trigger_is_a_slot_for_every_rule_in_order() {
    let scene = Scene::with(&[]).await;
    let rules = ["first", "second"].map(|name| scene.webhook_rule(name, "{'slot': string(slot)}"));
    let job = no_target(json!({"rules": rules, "limits": {"concurrency": 1}}));
    let _replica = scene.start(&[&job]).await;
    let before = Timestamp::now() - seconds(1);
    for _ in 0..3 {
        scene.trigger_and_wait().await.exits(0);
    }

    assert_eq!(scene.calls(), ["/first", "/second"].repeat(3));
    let requests = scene.service.requests();
    for (index, request) in requests.iter().enumerate() {
        let slot: Timestamp = body_of(request)["slot"].as_str().unwrap().parse().unwrap();
        assert!((before..=request.time).contains(&slot), "{slot}");
        assert!(requests[..index].iter().all(|earlier| id_of(earlier) != id_of(request)));
    }
}

#[tokio::test]
async fn once_does_not_wait_for_its_job_and_does_not_overlap_it() {
    let scene = Scene::with(&[]).await;
    let job = no_target(json!({"rules": [scene.container_rule("backup", json!({}))]}));
    assert_eq!(scene.plan(&job, &[]).await, "backup:act");
    scene.once(&job, &[]).await.exits(0);
    let first = scene.started(0).await;
    wait_until(slot_of(&first) + seconds(1)).await;
    scene.once(&job, &[]).await.says("max-running");

    scene.finish(&first, false).await;
    scene.once(&job, &[]).await.exits(0);
    assert!(slot_of(&scene.started(1).await) > slot_of(&first));
    assert_eq!(scene.batch_jobs().list().await.len(), 2);
}

#[tokio::test]
async fn plan_holds_a_slot_while_the_earlier_job_runs() {
    let scene = Scene::with(&[]).await;
    let job = no_target(json!({"rules": [scene.container_rule("backup", json!({}))]}));
    scene.once(&job, &[]).await.exits(0);
    wait_until(slot_of(&scene.started(0).await) + seconds(1)).await;
    assert_eq!(scene.plan(&job, &[]).await, "backup:hold:max-running");
}

#[tokio::test]
async fn a_related_object_holds_the_container() {
    let scene = Scene::with(&["restore"]).await;
    let mut rule = scene.container_rule("backup", json!({}));
    rule["unless"] = json!([{"reason": "restoring", "when": "size(related.restores()) > 0"}]);
    let related = json!({"restores": {"resources": ["configmaps"], "namespaces": [scene.namespace]}});
    let replica = scene.start(&[&no_target(json!({"related": related, "rules": [rule]}))]).await;
    scene.trigger_and_wait().await.exits(0);
    replica.wait_for_metric(HELD, &[("reason", "restoring")], 1.0).await;
    assert!(scene.batch_jobs().list().await.is_empty());

    scene.maps().delete("restore").await;
    tokio::join!(scene.trigger_and_wait(), scene.end(0, true)).0.exits(0);
}

#[tokio::test]
async fn on_start_makes_no_new_slot() {
    let scene = Scene::with(&[]).await;
    let triggers = json!({"schedule": RARELY, "onStart": true});
    let job = no_target(json!({"triggers": triggers, "rules": [scene.webhook_rule("hello", "{}")]}));
    for _ in 0..2 {
        let replica = scene.start(&[&job]).await;
        replica.wait_for_metric(RUNS, SUCCESS, 1.0).await;
        assert_eq!(scene.calls(), ["/hello"]);
        stop(replica).await;
    }
}

#[tokio::test]
async fn an_explicit_again_replaces_the_slot() {
    let scene = Scene::with(&["a"]).await;
    let mut rule = scene.webhook_rule("count", "{'maps': size(related.maps())}");
    rule["again"] = json!("size(related.maps())");
    let related = json!({"maps": {"resources": ["configmaps"], "namespaces": [scene.namespace]}});
    let _replica = scene.start(&[&no_target(json!({"related": related, "rules": [rule]}))]).await;
    scene.trigger_and_wait().await.exits(0);
    scene.trigger_and_wait().await.exits(0);
    scene.maps().delete("a").await;
    scene.trigger_and_wait().await.exits(0);
    assert_eq!(Vec::from_iter(scene.service.requests().iter().map(body_of)), [json!({"maps": 1}), json!({"maps": 0})]);
}

#[tokio::test]
async fn a_held_slot_starts_when_the_earlier_job_ends() {
    let (scene, (schedule, slot)) = (Scene::with(&[]).await, daily(2));
    let job =
        no_target(json!({"triggers": {"schedule": schedule}, "rules": [scene.container_rule("backup", json!({}))]}));
    scene.once(&job, &[]).await.exits(0);
    scene.miss_slots(&["chore"]).await;
    let replica = scene.start(&[&job]).await;
    replica.wait_for_metric(HELD, NO_ROOM, 1.0).await;
    assert_eq!(scene.batch_jobs().list().await.len(), 1);

    scene.end(0, true).await;
    assert_eq!(slot_of(&scene.started(1).await), slot);
}

#[tokio::test]
async fn a_later_slot_replaces_a_held_one() {
    let scene = Scene::with(&[]).await;
    let rules = [scene.container_rule("backup", json!({})), scene.webhook_rule("tick", "{'slot': string(slot)}")];
    let _replica = scene.start(&[&no_target(json!({"triggers": {"schedule": "@every 1s"}, "rules": rules}))]).await;
    scene.service.wait_for(4).await;
    let latest: Timestamp = body_of(&scene.service.requests()[3])["slot"].as_str().unwrap().parse().unwrap();
    assert_eq!(scene.batch_jobs().list().await.len(), 1);

    scene.end(0, true).await;
    assert!(slot_of(&scene.started(1).await) >= latest);
}

#[tokio::test]
async fn a_held_slot_lapses_at_the_starting_deadline() {
    let (scene, (schedule, slot)) = (Scene::with(&[]).await, daily(2));
    let rules = [scene.container_rule("backup", json!({}))];
    scene.once(&no_target(json!({"rules": rules})), &[]).await.exits(0);
    scene.miss_slots(&["chore"]).await;
    let deadline = Timestamp::now().as_second() - slot.as_second() + 10;
    let triggers = json!({"schedule": schedule, "startingDeadline": format!("{deadline}s")});
    let replica = scene.start(&[&no_target(json!({"triggers": triggers, "rules": rules}))]).await;
    replica.wait_for_metric(HELD, NO_ROOM, 1.0).await;
    wait_until(slot + seconds(deadline + 1)).await;

    scene.end(0, true).await;
    replica.wait_for_metric(RUNNING, &[], 0.0).await;
    scene.trigger().await;
    assert!(slot_of(&scene.started(1).await) > slot, "the next Job is the trigger's");
}
