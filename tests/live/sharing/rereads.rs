//! Live re-reads are spaced by what they cost, and are still live.

use std::time::Duration;

use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::{Fault, Gate, Replica, eventually};

use super::scene::{Scene, TARGETS, Users};
use crate::watching::{lists, wait_for_watch, wait_until_gone};

/// A replica whose job deletes widgets that have no user, each at its `spec.due`. Its users take 3 MB to list.
async fn start() -> (Scene, Users, Replica) {
    let scene = Scene::empty().await;
    let users = scene.users().await;
    let large = |number| {
        users
            .resource
            .object(&format!("large-{number}"), json!({"spec": {"widget": "none", "text": "x".repeat(1_000_000)}}))
    };
    users.objects.create_all((0..3).map(large)).await;
    scene.add("job", users.guard(json!({"when": "has(object.spec.due)", "due": "timestamp(object.spec.due)"})));
    scene.seed("w", 0..12, json!({})).await;
    let replica = scene.start(&[]).await;
    replica.wait_for_metric(TARGETS, &[], 12.0).await;
    wait_for_watch(&scene.proxy, "users").await;
    (scene, users, replica)
}

async fn make_due(scene: &Scene, name: &str, due: Timestamp) {
    scene.widgets.patch(name, json!({"spec": {"due": due.to_string()}})).await;
}

#[tokio::test]
async fn objects_that_fall_due_one_after_another_share_their_rereads() {
    let (scene, _, _replica) = start().await;
    // The proxy gives the costly answer itself, since a busy server would be slow, and slow reads are shared anyway.
    let list = json!({"metadata": {"resourceVersion": "1", "padding": "x".repeat(5_000_000)}, "items": []});
    let answer = Fault::Answer { status: 200, headers: Vec::new(), body: list.to_string() };
    scene.proxy.inject(answer, |request| request.is_list_of("users"));
    let (earlier, first) = (lists(&scene.proxy, "users").len(), Timestamp::now());
    // A re-read takes less time than there is between two of them, so only a rest after it makes them share.
    for number in 0..12 {
        make_due(&scene, &format!("w-{number:03}"), first + Duration::from_millis(500) * number).await;
    }
    scene.wait_until_empty().await;
    let rereads = lists(&scene.proxy, "users").len() - earlier;
    assert!((1..=8).contains(&rereads), "12 deletes took {rereads} re-reads");
}

#[tokio::test]
async fn a_user_that_appears_while_an_object_waits_for_its_reread_holds_it() {
    let (scene, users, replica) = start().await;
    make_due(&scene, "w-000", Timestamp::now()).await;
    wait_until_gone(&scene, "w-000").await;

    // Only a re-read can show the new user.
    let gate = Gate::default();
    scene.proxy.inject(Fault::Hold(gate.clone()), |request| request.is_for("users"));
    scene.proxy.silence_watches("users");
    make_due(&scene, "w-001", Timestamp::now()).await;
    make_due(&scene, "w-002", Timestamp::now()).await;
    eventually("a re-read is on its way", async || gate.waiting() > 0 || scene.deletes().len() > 1).await;
    users.add("w-001").await;
    gate.open();

    wait_until_gone(&scene, "w-002").await;
    assert_eq!(scene.deletes(), ["w-000", "w-002"]);
    replica.wait_for_metric("sexton_held_objects", &[("reason", "in-use")], 1.0).await;
}

#[tokio::test]
async fn a_reread_that_began_before_an_object_was_due_does_not_serve_it() {
    let (scene, users, replica) = start().await;
    let gate = Gate::default();
    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.is_list_of("users"));
    scene.proxy.silence_watches("users");
    make_due(&scene, "w-000", Timestamp::now()).await;
    gate.wait_for(1).await;

    users.add("w-001").await;
    make_due(&scene, "w-001", Timestamp::now()).await;
    make_due(&scene, "w-002", Timestamp::now()).await;
    gate.open();

    eventually("two widgets are deleted", async || scene.deletes().len() >= 2).await;
    assert!(!scene.deletes().contains(&"w-001".to_owned()));
    replica.wait_for_metric("sexton_held_objects", &[("reason", "in-use")], 1.0).await;
}
