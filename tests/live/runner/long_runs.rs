//! Runs that outlast their slot, their starting deadline or their leader.

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{Fault, Gate, eventually};

use super::scene::{HELD, NO_ROOM, RUNNING, Scene, daily, merged, no_target, seconds, slot_of, stop, wait_until};
use crate::scheduler::site::{ERROR, RUNS, SUCCESS, wait_for_at_least};

fn backup_and_alarm(scene: &Scene) -> [Value; 2] {
    let alarm = merged(scene.webhook_rule("alarm", "{}"), json!({"when": "outcome('backup') == 'failed'"}));
    [scene.container_rule("backup", json!({})), alarm]
}

#[tokio::test]
async fn a_slot_that_comes_due_while_a_job_starts_does_not_wait_for_the_one_before_it() {
    let (scene, gate) = (Scene::with(&[]).await, Gate::default());
    let job =
        no_target(json!({"triggers": {"schedule": "@every 1s"}, "rules": [scene.container_rule("backup", json!({}))]}));
    scene.miss_slots(&["chore"]).await;
    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.is_list_of("jobs"));
    let _replica = scene.start(&[&job]).await;
    gate.wait_for(1).await;
    wait_until(Timestamp::now() + seconds(2)).await;
    gate.open();
    scene.started(0).await;
}

#[tokio::test]
async fn later_slots_do_not_hide_the_failure_that_a_rule_waits_for() {
    let scene = Scene::with(&[]).await;
    let job = no_target(json!({"triggers": {"schedule": "@every 1s"}, "rules": backup_and_alarm(&scene)}));
    let _replica = scene.start(&[&job]).await;
    wait_until(slot_of(&scene.started(0).await) + seconds(3)).await;
    scene.end(0, false).await;
    scene.started(1).await;
    assert_eq!(scene.calls(), ["/alarm"]);
}

#[tokio::test]
async fn a_held_slot_fails_at_its_starting_deadline() {
    let (scene, (schedule, slot)) = (Scene::with(&[]).await, daily(2));
    scene.once(&no_target(json!({"rules": [scene.container_rule("backup", json!({}))]})), &[]).await.exits(0);
    scene.miss_slots(&["chore"]).await;
    let deadline = format!("{}s", Timestamp::now().as_second() - slot.as_second() + 10);
    let triggers = json!({"schedule": schedule, "startingDeadline": deadline});
    let replica = scene.start(&[&no_target(json!({"triggers": triggers, "rules": backup_and_alarm(&scene)}))]).await;
    replica.wait_for_metric(HELD, NO_ROOM, 1.0).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;
    assert_eq!(scene.created().len(), 1);
}

#[tokio::test]
async fn a_run_that_has_started_is_followed_to_its_end_after_its_deadline_and_a_restart() {
    let (scene, (schedule, _)) = (Scene::with(&[]).await, daily(2));
    let job = |deadline| {
        no_target(
            json!({"triggers": {"schedule": schedule, "startingDeadline": deadline}, "rules": backup_and_alarm(&scene)}),
        )
    };
    scene.miss_slots(&["chore"]).await;
    let leader = scene.start(&[&job("3h")]).await;
    leader.wait_for_log("the sweep is done").await;
    stop(leader).await;
    scene.end(0, false).await;

    let _heir = scene.start(&[&job("1m")]).await;
    eventually("the alarm is sent", async || scene.calls() == ["/alarm"]).await;
}

#[tokio::test]
async fn a_trigger_whose_container_outlasts_a_later_run_is_not_begun_again_by_the_next_leader() {
    let scene = Scene::with(&[]).await;
    let job = |schedule| {
        let rule = merged(
            scene.container_rule("backup", json!({"maxRunning": 9})),
            json!({"when": "slot.getMilliseconds() != 0"}),
        );
        no_target(json!({"triggers": {"schedule": schedule}, "rules": [rule]}))
    };
    let leader = scene.start(&[&job("@every 1s")]).await;
    // One trigger in a thousand has a whole second as its slot, and so starts nothing.
    while scene.created().is_empty() {
        scene.trigger().await;
        let runs = leader.metric(RUNS, SUCCESS).await.unwrap();
        wait_for_at_least(&leader, RUNS, SUCCESS, runs + 3.0).await;
    }
    stop(leader).await;
    let created = scene.created().len();

    let heir = scene.start(&[&job("0 0 1 1 *")]).await;
    heir.wait_for_log("the sweep is done").await;
    heir.wait_for_metric(RUNNING, &[], created as f64).await;
    assert_eq!(scene.created().len(), created);
}
