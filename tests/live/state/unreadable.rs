//! An entry that cannot be read stops its own job, and nothing else.

use serde_json::json;
use testbed::eventually;

use super::scene::{LOG, Scene, stop};
use crate::watching::wait_until_gone;

const CUT_SHORT: &str = r#"{"progress": {"caps"#;

#[tokio::test]
async fn an_unreadable_key_of_a_job_that_is_long_gone_stops_nothing() {
    let scene = Scene::new().await;
    scene.seed_stale("other", 1).await;
    scene.seed_format_1(json!({"job.gone": CUT_SHORT, "job.other": {}})).await;
    scene.sexton(&["status"]).await.exits(0).says("other");

    let _replica = scene.start(&[&scene.deleting("other")]).await;

    scene.wait_until_empty().await;
    let is_mentioned =
        async || scene.state.controls().await.as_object().unwrap().keys().any(|key| key.ends_with(".gone"));
    eventually("the key is dropped", async || !is_mentioned().await).await;
    scene.sexton(&["status"]).await.exits(0).says("other");
    scene.sexton(&["pause", "other"]).await.exits(0);
    scene.wait_for_reason("other", "Paused").await;
}

/// The state has an unreadable entry of the job `damaged`.
async fn assert_only_its_job_stops_until_it_is_resumed(scene: &Scene) {
    scene.seed_stale("damaged", 1).await;
    let jobs = [scene.deleting("damaged"), scene.deleting("other")];
    let start_and_see_only_the_other_work = async |number: u32| {
        let replica = scene.start(&jobs.each_ref().map(String::as_str)).await;
        replica.wait_for_metric("sexton_state_unreadable", &[("job_name", "damaged")], 1.0).await;
        scene.wait_for_reason("damaged", "StateUnreadable").await;
        scene.seed("other", number..number + 1, json!({"stale": true})).await;
        wait_until_gone(scene, &format!("other-{number:03}")).await;
        assert_eq!(replica.metric("sexton_state_unreadable", &[("job_name", "other")]).await, Some(0.0));
        assert_eq!(replica.metric("sexton_job_ready", &[("job_name", "damaged")]).await, Some(0.0));
        replica
    };
    // The first leader may write over the entry. The second must still know that something was lost.
    stop(start_and_see_only_the_other_work(0).await).await;
    let replica = start_and_see_only_the_other_work(1).await;
    assert_eq!(scene.deletes(), ["other-000", "other-001"]);
    scene.sexton(&["status"]).await.exits(0).says("StateUnreadable");

    scene.sexton(&["resume", "damaged"]).await.exits(0);
    scene.wait_until_empty().await;
    replica.wait_for_metric("sexton_state_unreadable", &[], 0.0).await;
    stop(replica).await;

    // Nothing of the entry is left to stop the job again.
    scene.seed_stale("damaged", 1).await;
    let _replica = scene.start(&[&jobs[0]]).await;
    scene.wait_until_empty().await;
}

async fn damaged_in(config_map: &str, entry: &str) -> Scene {
    let scene = Scene::new().await;
    let replica = scene.start(&[&scene.deleting("damaged")]).await;
    scene.wait_for_reason("damaged", "Active").await;
    stop(replica).await;
    scene.state.set(config_map, "job.damaged", Some(entry)).await;
    scene
}

#[tokio::test]
async fn an_unreadable_key_in_the_log_stops_its_job_until_it_is_resumed() {
    assert_only_its_job_stops_until_it_is_resumed(&damaged_in(LOG, CUT_SHORT).await).await;
}

#[tokio::test]
async fn a_record_that_is_cut_short_in_a_shard_stops_its_job_until_it_is_resumed() {
    let scene = damaged_in("sexton-state-3", r#"{"sent": "MDAwMDAw"}"#).await;
    assert_only_its_job_stops_until_it_is_resumed(&scene).await;
}

#[tokio::test]
async fn an_unreadable_key_of_format_1_stops_its_job_until_it_is_resumed() {
    let scene = Scene::new().await;
    scene.seed_format_1(json!({"job.damaged": CUT_SHORT})).await;
    assert_only_its_job_stops_until_it_is_resumed(&scene).await;
}
