//! The result of a container decides its run, and shows wherever a run does.

use serde_json::{Value, json};
use testbed::eventually;
use testbed::jiff::Timestamp;

use super::scene::{
    ASKED, CONTAINERS, FAILED, HELD, RUNNING, SUCCEEDED, Scene, body_of, merged, no_target, seconds, slot_of,
};
use crate::scheduler::site::{ERROR, RARELY, RUNS, SUCCESS};
use crate::serverless::name_of;

const LAST_SUCCESS: &str = "sexton_last_success_timestamp_seconds";

#[tokio::test]
async fn a_failed_container_fails_the_run_in_trigger_status_and_metrics() {
    let scene = Scene::with(&[]).await;
    let replica = scene.start(&[&no_target(json!({"rules": [scene.container_rule("backup", json!({}))]}))]).await;
    for outcome in [SUCCEEDED, FAILED] {
        replica.wait_for_metric(CONTAINERS, &[("job_name", "chore"), outcome[0]], 0.0).await;
    }
    tokio::join!(scene.trigger_and_wait(), scene.end(0, true)).0.exits(0);
    let good = scene.wait_for_status("the success shows", |row| row["lastSuccess"].is_string()).await;
    let last_success = replica.metric(LAST_SUCCESS, &[]).await;
    assert!(last_success > Some(0.0));

    let (output, job) = tokio::join!(scene.trigger_and_wait(), scene.end(1, false));
    let failure = format!("the Job {}/{} failed", scene.namespace, name_of(&job));
    output.exits(1).says(&failure);
    let bad = scene.wait_for_status("the failure shows", |row| row["lastRun"]["failure"].is_string()).await;
    assert_eq!(bad["lastSuccess"], good["lastSuccess"]);
    scene.sexton(&["status"]).await.exits(0).says(&failure);
    let metrics = replica.metrics().await;
    let counters = [(RUNS, SUCCESS), (RUNS, ERROR), (CONTAINERS, SUCCEEDED), (CONTAINERS, FAILED)];
    assert_eq!(counters.map(|(name, labels)| metrics.get(name, labels)), [Some(1.0); 4]);
    assert_eq!((metrics.get(RUNNING, &[]), metrics.get(LAST_SUCCESS, &[])), (Some(0.0), last_success));

    tokio::join!(scene.trigger_and_wait(), scene.end(2, true)).0.exits(0);
}

#[tokio::test]
async fn a_job_that_is_deleted_before_it_ends_has_failed() {
    let scene = Scene::with(&["a"]).await;
    let rules = [scene.container_rule("run", json!({}))];
    let replica = scene.start(&[&scene.on_maps(json!({"triggers": {"schedule": RARELY}, "rules": rules}))]).await;
    let (output, job) = tokio::join!(scene.trigger_and_wait(), async {
        let job = scene.started(0).await;
        scene.batch_jobs().delete(name_of(&job)).await;
        job
    });
    output.exits(1).says(&format!("the Job {}/{} failed", scene.namespace, name_of(&job)));
    replica.wait_for_metric(CONTAINERS, FAILED, 1.0).await;

    scene.trigger_and_wait().await;
    replica.wait_for_metric(HELD, &[("reason", "container-failed")], 1.0).await;
    assert_eq!(scene.created().len(), 1);
}

#[tokio::test]
async fn overlapping_runs_each_get_the_result_of_their_own_job() {
    let scene = Scene::with(&[]).await;
    let rules = [scene.container_rule("backup", json!({"maxRunning": 2}))];
    let replica = scene.start(&[&no_target(json!({"rules": rules}))]).await;
    scene.trigger().await;
    scene.started(0).await;
    tokio::join!(scene.trigger_and_wait(), scene.end(1, true)).0.exits(0);

    scene.end(0, false).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;
    assert_eq!(replica.metric(RUNS, SUCCESS).await, Some(1.0));
}

#[tokio::test]
async fn under_a_watch_a_failure_is_a_failed_run_and_holds_until_again_changes() {
    let scene = Scene::with(&["a"]).await;
    let record = json!({
        "name": "record",
        "when": "outcome('run') == 'succeeded'",
        "action": {"label": {"set": {"done": ASKED}}},
    });
    let run = merged(scene.container_rule("run", json!({})), json!({"again": ASKED}));
    let replica = scene.start(&[&scene.on_maps(json!({"rules": [record, run]}))]).await;
    let failed = scene.end(0, false).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;
    replica.wait_for_metric(HELD, &[("reason", "container-failed")], 1.0).await;
    let is_named = |row: &Value| row["lastRun"]["failure"].to_string().contains(name_of(&failed));
    scene.wait_for_status("the failure shows", is_named).await;
    assert_eq!(scene.created().len(), 1);

    for (index, value) in [(1, "second"), (2, "third")] {
        let done = async || scene.maps().get("a").await.unwrap()["metadata"]["labels"]["done"] == value;
        scene.ask("a", value).await;
        scene.started(index).await;
        assert!(!done().await, "an older success counts as none");
        scene.end(index, true).await;
        eventually("the result is written back", done).await;
    }
}

#[tokio::test]
async fn a_run_with_no_target_goes_on_with_its_slot_when_its_job_ends() {
    let scene = Scene::with(&[]).await;
    let body = "{'slot': string(slot)}";
    let rules = [
        scene.container_rule("backup", json!({})),
        merged(scene.webhook_rule("alarm", body), json!({"when": "outcome('backup') == 'failed'"})),
        merged(scene.webhook_rule("done", body), json!({"after": {"rule": "backup", "wait": "2s"}})),
    ];
    let _replica = scene.start(&[&no_target(json!({"rules": rules}))]).await;
    tokio::join!(scene.trigger_and_wait(), scene.end(0, false)).0.exits(1);
    assert_eq!(scene.calls(), ["/alarm"]);
    let (output, job) = tokio::join!(scene.trigger_and_wait(), scene.end(1, true));
    output.exits(0);
    assert_eq!(scene.calls(), ["/alarm", "/done"]);

    let done = &scene.service.requests()[1];
    let ended: Timestamp = job["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    assert!(done.time >= ended + seconds(2));
    assert_eq!(body_of(done)["slot"].as_str().unwrap().parse::<Timestamp>().unwrap(), slot_of(&job));
}
