//! The newest three Jobs that succeeded and the newest that failed are kept.

use serde_json::{Value, json};
use testbed::eventually;

use super::scene::{ASKED, CONTAINERS, Scene, merged, no_target};
use crate::serverless::name_of;

const OUTCOMES: [bool; 8] = [true, false, true, false, true, true, true, true];

fn sorted_names(jobs: &[Value], indexes: &[usize]) -> Vec<String> {
    let mut names = Vec::from_iter(indexes.iter().map(|&index| name_of(&jobs[index]).to_owned()));
    names.sort();
    names
}

#[tokio::test]
async fn run_deletes_older_jobs_except_one_that_is_marked() {
    let scene = Scene::with(&[]).await;
    let _replica = scene.start(&[&no_target(json!({"rules": [scene.container_rule("backup", json!({}))]}))]).await;
    for (index, succeeded) in OUTCOMES.into_iter().enumerate() {
        let (output, job) = tokio::join!(scene.trigger_and_wait(), scene.end(index, succeeded));
        output.exits(i32::from(!succeeded));
        if index == 0 {
            scene.batch_jobs().patch(name_of(&job), json!({"metadata": {"labels": {"sexton.dev/keep": "yes"}}})).await;
        }
    }

    eventually("three Jobs are deleted", async || scene.writes("jobs").verb("delete").code(200).len() >= 3).await;
    assert_eq!(scene.batch_jobs().names().await, sorted_names(&scene.created(), &[0, 3, 5, 6, 7]));
    for delete in scene.writes("jobs").verb("delete").iter() {
        assert_eq!(delete.body["propagationPolicy"], "Background");
    }
}

#[tokio::test]
async fn once_keeps_a_history_for_each_object() {
    let scene = Scene::with(&["quiet"]).await;
    let job =
        scene.on_maps(json!({"rules": [merged(scene.container_rule("run", json!({})), json!({"again": ASKED}))]}));
    scene.once(&job, &[]).await.exits(0);
    scene.end(0, true).await;
    scene.maps().create(json!({"metadata": {"name": "busy"}})).await;
    for (index, succeeded) in (1..).zip(OUTCOMES) {
        scene.ask("busy", &index.to_string()).await;
        scene.once(&job, &[]).await.exits(0);
        scene.end(index, succeeded).await;
    }

    scene.once(&job, &[]).await.exits(0);
    assert_eq!(scene.batch_jobs().names().await, sorted_names(&scene.created(), &[0, 4, 6, 7, 8]));
}

#[tokio::test]
async fn a_rule_without_again_deletes_no_job() {
    let scene = Scene::with(&["a", "b", "c", "d", "e"]).await;
    let job = scene.on_maps(json!({"rules": [scene.container_rule("run", json!({}))]}));
    let replica = scene.start(&[&job]).await;
    for index in 0..5 {
        scene.end(index, false).await;
    }
    replica.wait_for_metric(CONTAINERS, &[], 5.0).await;
    scene.once(&job, &[]).await;
    assert_eq!(scene.batch_jobs().list().await.len(), 5);
}
