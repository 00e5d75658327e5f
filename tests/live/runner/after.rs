//! A rule that waits until another rule's action has succeeded.

use std::fs;

use serde_json::{Value, json};
use testbed::{Replica, Reply, eventually};

use super::scene::{ASKED, CONTAINERS, SUCCEEDED, Scene, body_of, merged, seconds, stop, wait_until};
use crate::scheduler::site::wait_for_at_least;

const ACTIONS: &str = "sexton_actions_total";
const SENT: &[(&str, &str)] = &[("outcome", "success")];
const WAIT: i64 = 2;

fn warn(scene: &Scene) -> Value {
    merged(scene.webhook_rule("warn", "{'name': object.metadata.name}"), json!({"again": ASKED}))
}

fn remove_after(rule: &str) -> Value {
    json!({"name": "remove", "after": {"rule": rule, "wait": format!("{WAIT}s")}, "action": {"delete": {}}})
}

/// Warns `a`, and lets the wait pass. The delete also needs the label `expired`, so a test chooses its moment.
async fn warned_long_ago() -> (Scene, String, Replica) {
    let scene = Scene::with(&["a"]).await;
    let remove = merged(remove_after("warn"), json!({"when": "label(object, 'expired') == 'yes'"}));
    let job = scene.on_maps(json!({"rules": [warn(&scene), remove]}));
    let replica = scene.start(&[&job]).await;
    scene.service.wait_for(1).await;
    wait_until(scene.service.requests()[0].time + seconds(WAIT + 1)).await;
    (scene, job, replica)
}

async fn assert_deleted_a_wait_after_the_second_warning(scene: &Scene) {
    let deleted = scene.deleted_at("a").await;
    let [_, second] = &scene.service.requests()[..] else { panic!("not two warnings: {:?}", scene.calls()) };
    assert!(deleted >= second.time + seconds(WAIT), "warned at {}, deleted at {deleted}", second.time);
}

/// Renames the edit into place, and waits until the replica has it.
async fn edit(scene: &Scene, job: &str, spec: Value) {
    let before = scene.wait_for_status("the job has a revision", |row| row["revision"].is_string()).await;
    fs::rename(scene.on_maps(spec), job).unwrap();
    scene.wait_for_status("the edit is read", |row| row["revision"] != before["revision"]).await;
}

#[tokio::test]
async fn nothing_is_deleted_while_every_attempt_at_its_warning_fails() {
    let scene = Scene::with(&["reached", "unreached"]).await;
    scene.service.answer(|request| Reply::status(if body_of(request)["name"] == "reached" { 200 } else { 500 }));
    let _replica = scene.start(&[&scene.on_maps(json!({"rules": [warn(&scene), remove_after("warn")]}))]).await;
    let deleted = scene.deleted_at("reached").await;
    eventually("the warning is tried again", async || scene.service.requests().last().unwrap().time > deleted).await;
    assert_eq!(scene.maps().names().await, ["unreached"]);

    scene.service.answer(|_| Reply::status(200));
    let deleted = scene.deleted_at("unreached").await;
    assert!(deleted >= scene.service.requests().last().unwrap().time + seconds(WAIT));
}

#[tokio::test]
async fn a_second_warning_starts_the_wait_again() {
    let (scene, _, _replica) = warned_long_ago().await;
    scene.maps().patch("a", json!({"metadata": {"labels": {"expired": "yes"}, "annotations": {"asked": "2"}}})).await;
    assert_deleted_a_wait_after_the_second_warning(&scene).await;
}

#[tokio::test]
async fn a_lost_state_repeats_the_warning_and_the_wait() {
    let (scene, job, replica) = warned_long_ago().await;
    stop(replica).await;
    let maps = scene.cluster.objects("v1", "configmaps").within(&scene.home);
    for name in maps.names().await {
        maps.delete(&name).await;
    }
    scene.maps().patch("a", json!({"metadata": {"labels": {"expired": "yes"}}})).await;
    let _replica = scene.start(&[&job]).await;
    assert_deleted_a_wait_after_the_second_warning(&scene).await;
}

#[tokio::test]
async fn a_restart_keeps_the_warning() {
    let (scene, job, replica) = warned_long_ago().await;
    stop(replica).await;
    scene.maps().patch("a", json!({"metadata": {"labels": {"expired": "yes"}}})).await;
    let _replica = scene.start(&[&job]).await;
    scene.deleted_at("a").await;
    assert_eq!(scene.calls(), ["/warn"]);
}

#[tokio::test]
async fn a_chain_runs_in_order_and_reaches_no_other_rule() {
    let scene = Scene::with(&["a"]).await;
    let rules = [
        warn(&scene),
        scene.webhook_rule("unrelated", "{}"),
        merged(scene.container_rule("archive", json!({})), json!({"after": {"rule": "warn"}})),
        merged(scene.webhook_rule("archived", "{}"), json!({"after": {"rule": "archive"}})),
        remove_after("archived"),
    ];
    let _replica = scene.start(&[&scene.on_maps(json!({"rules": rules}))]).await;
    scene.started(0).await;
    assert_eq!(scene.calls(), ["/warn"]);
    scene.end(0, true).await;
    scene.deleted_at("a").await;
    assert_eq!(scene.calls(), ["/warn", "/archived"]);
}

#[tokio::test]
async fn a_new_rule_follows_an_action_that_was_sent_before_the_edit() {
    for is_container in [false, true] {
        let scene = Scene::with(&["a"]).await;
        let first =
            if is_container { scene.container_rule("first", json!({})) } else { scene.webhook_rule("first", "{}") };
        let job = scene.on_maps(json!({"rules": [first]}));
        let replica = scene.start(&[&job]).await;
        replica.wait_for_metric(ACTIONS, SENT, 1.0).await;
        if is_container {
            scene.end(0, true).await;
            replica.wait_for_metric(CONTAINERS, SUCCEEDED, 1.0).await;
        }
        edit(&scene, &job, json!({"rules": [first, remove_after("first")]})).await;
        scene.deleted_at("a").await;
        assert_eq!(scene.calls().len() + scene.created().len(), 1);
    }
}

#[tokio::test]
async fn a_rule_that_gains_after_is_not_sent_again() {
    let scene = Scene::with(&["a"]).await;
    let [first, second] = ["first", "second"].map(|name| scene.webhook_rule(name, "{}"));
    let job = scene.on_maps(json!({"rules": [second]}));
    let replica = scene.start(&[&job]).await;
    replica.wait_for_metric(ACTIONS, SENT, 1.0).await;
    let second = merged(second, json!({"after": {"rule": "first"}}));
    edit(&scene, &job, json!({"rules": [first, second, remove_after("second")]})).await;
    scene.deleted_at("a").await;
    assert_eq!(scene.calls(), ["/second", "/first"]);
}

#[tokio::test]
async fn approval_counts_what_would_follow_an_action_that_is_not_yet_due() {
    let on_failure = json!({"name": "remove", "when": "outcome('run') == 'failed'", "action": {"delete": {}}});
    for remove in [remove_after("run"), on_failure] {
        let scene = Scene::with(&["a", "b", "c"]).await;
        let run = merged(scene.container_rule("run", json!({})), json!({"due": "timestamp('2999-01-01T00:00:00Z')"}));
        let job = scene.on_maps(json!({"rules": [run], "limits": {"approveAbove": 3}}));
        let replica = scene.start(&[&job]).await;
        wait_for_at_least(&replica, "sexton_waiting_objects", &[], 3.0).await;

        let rules = if remove["after"].is_null() { [remove, run] } else { [run, remove] };
        edit(&scene, &job, json!({"rules": rules, "limits": {"approveAbove": 2}})).await;
        replica.wait_for_metric("sexton_approval_objects", &[], 3.0).await;
    }
}
