//! A leader that is killed neither repeats nor loses a slot or a result.

use serde_json::{Value, json};
use testbed::{Fault, Gate, eventually};

use super::scene::{CONTAINERS, FAILED, HELD, RUNNING, SUCCEEDED, Scene, daily, kill, no_target, slot_of, stop};
use crate::scheduler::site::{ERROR, RUNS, SUCCESS};
use crate::serverless::name_of;

fn backup(scene: &Scene, schedule: &str) -> String {
    no_target(json!({"triggers": {"schedule": schedule}, "rules": [scene.container_rule("backup", json!({}))]}))
}

/// Kills the leader while `fault` holds its request to create the Job of a slot.
async fn slot_runs_once_despite(fault: fn(Gate) -> Fault) {
    let (scene, (schedule, slot), gate) = (Scene::with(&[]).await, daily(2), Gate::default());
    let job = backup(&scene, &schedule);
    scene.miss_slots(&["chore"]).await;
    scene.proxy.inject(fault(gate.clone()), |request| request.method == "POST" && request.is_for("jobs"));
    let leader = scene.leader_in(&scene.home, &job, &[]).await;
    gate.wait_for(1).await;
    kill(leader).await;
    scene.proxy.heal();

    let heir = scene.leader_in(&scene.home, &job, &[]).await;
    heir.wait_for_metric(RUNNING, &[], 1.0).await;
    scene.end(0, true).await;
    heir.wait_for_metric(RUNS, SUCCESS, 1.0).await;
    assert_eq!(Vec::from_iter(scene.created().iter().map(slot_of)), [slot]);
}

#[tokio::test]
async fn a_slot_whose_job_was_not_yet_created_is_not_lost() {
    slot_runs_once_despite(Fault::Hold).await;
}

#[tokio::test]
async fn a_slot_whose_job_was_created_without_an_answer_is_not_repeated() {
    slot_runs_once_despite(Fault::HoldAnswer).await;
}

#[tokio::test]
async fn a_finished_slot_is_not_repeated_when_its_job_is_gone() {
    let (scene, (schedule, slot)) = (Scene::with(&[]).await, daily(2));
    let job = backup(&scene, &schedule);
    scene.miss_slots(&["chore"]).await;
    let leader = scene.start(&[&job]).await;
    let first = scene.end(0, true).await;
    scene.wait_for_status("the run is saved", |row| row["lastSuccess"].is_string()).await;
    kill(leader).await;
    scene.batch_jobs().delete(name_of(&first)).await;

    let heir = scene.start(&[&job]).await;
    heir.wait_for_metric("sexton_job_active", &[], 1.0).await;
    tokio::join!(scene.trigger_and_wait(), scene.end(1, true)).0.exits(0);
    assert_eq!(scene.created().iter().filter(|job| slot_of(job) == slot).count(), 1);
}

#[tokio::test]
async fn a_job_that_ends_between_leaders_decides_the_run_that_is_waited_for() {
    for succeeded in [true, false] {
        let scene = Scene::with(&[]).await;
        let job = no_target(json!({"rules": [scene.container_rule("backup", json!({}))]}));
        let leader = scene.start(&[&job]).await;
        let (output, heir) = tokio::join!(scene.trigger_and_wait(), async {
            scene.started(0).await;
            kill(leader).await;
            scene.end(0, succeeded).await;
            scene.start(&[&job]).await
        });
        let output = output.exits(i32::from(!succeeded));
        assert_eq!(output.stderr.contains(name_of(&scene.created()[0])), !succeeded, "{output}");
        heir.wait_for_metric(RUNS, if succeeded { SUCCESS } else { ERROR }, 1.0).await;
        assert_eq!(scene.created().len(), 1);
    }
}

/// A job that runs a container for each ConfigMap, and labels it with the outcome once it is asked to.
fn recording(scene: &Scene) -> String {
    let when = "annotation(object, 'asked') != '' && outcome('run') in ['succeeded', 'failed']";
    let record = json!({"name": "record", "when": when, "action": {"label": {"set": {"result": "outcome('run')"}}}});
    scene.on_maps(json!({"rules": [record, scene.container_rule("run", json!({}))]}))
}

async fn recorded(scene: &Scene, name: &str) -> Value {
    scene.ask(name, "now").await;
    let result = async || scene.maps().get(name).await.unwrap()["metadata"]["labels"]["result"].take();
    eventually("the outcome is recorded", async || result().await.is_string()).await;
    result().await
}

#[tokio::test]
async fn a_result_outlives_its_job_and_its_leader() {
    for (succeeded, outcome) in [(true, SUCCEEDED), (false, FAILED)] {
        let scene = Scene::with(&["a"]).await;
        let job = recording(&scene);
        let leader = scene.start(&[&job]).await;
        let ended = scene.end(0, succeeded).await;
        leader.wait_for_metric(CONTAINERS, outcome, 1.0).await;
        scene.batch_jobs().delete(name_of(&ended)).await;
        stop(leader).await;

        let heir = scene.start(&[&job]).await;
        assert_eq!(recorded(&scene, "a").await, outcome[0].1);
        assert_eq!(heir.metric(CONTAINERS, &[]).await, Some(0.0), "a result is counted once");
        assert_eq!(scene.created().len(), 1);
    }
}

#[tokio::test]
async fn a_namesake_that_succeeded_does_not_count_for_a_deleted_job() {
    let scene = Scene::with(&["a"]).await;
    let job = recording(&scene);
    let leader = scene.start(&[&job]).await;
    let original = scene.started(0).await;
    leader.wait_for_metric(RUNNING, &[], 1.0).await;
    stop(leader).await;
    scene.batch_jobs().delete(name_of(&original)).await;
    let namesake = scene.batch_jobs().create(scene.created().remove(0)).await;
    scene.finish(&namesake, true).await;

    let heir = scene.start(&[&job]).await;
    heir.wait_for_metric(HELD, &[("reason", "container-failed")], 1.0).await;
    assert_eq!(recorded(&scene, "a").await, "failed");
}
