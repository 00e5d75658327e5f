//! How long nobody may watch before a long timer starts again.

use testbed::state::JobState;

use super::scene::{Scene, minutes_ago, stop};
use crate::watching::WAITING;

/// One widget whose timer of 100 hours has run out, and was last watched this long ago. Returns the job's file too.
async fn unwatched_for(minutes: i64) -> (Scene, String) {
    let scene = Scene::new().await;
    scene.seed_stale("timed", 1).await;
    let job = scene.timing("timed", 1);
    let replica = scene.start(&[&job]).await;
    scene.state.wait_for("timed", "the timer is saved", |state| state.timers().len() == 1).await;
    stop(replica).await;
    scene.state.backdate("timed", minutes_ago(200 * 60), minutes_ago(minutes)).await;
    (scene, job)
}

#[tokio::test]
async fn a_gap_of_less_than_a_hundredth_of_its_length_keeps_a_timer() {
    let (scene, job) = unwatched_for(45).await;
    let replica = scene.start(&[&job]).await;

    let has_ended = |state: &JobState| state.timers().iter().all(|start| *start > minutes_ago(60));
    scene.state.wait_for("timed", "the timer fires or starts again", has_ended).await;
    assert_eq!(scene.deletes(), ["timed-000"]);
    assert!(!replica.logs().contains("timers start again"));
}

#[tokio::test]
async fn a_longer_gap_starts_a_timer_again_and_the_log_says_why() {
    let (scene, job) = unwatched_for(90).await;
    let replica = scene.start(&[&job]).await;

    let is_new = |state: &JobState| state.timers().pop() > Some(minutes_ago(60));
    scene.state.wait_for("timed", "a new timer is saved", is_new).await;
    replica.wait_for_metric(WAITING, &[], 1.0).await;
    assert!(scene.deletes().is_empty());
    let logs = replica.logs();
    let line = logs.lines().find(|line| line.contains("timers start again")).expect("the restart is logged");
    assert!(line.contains("timed") && line.contains("1h"), "it names neither the job nor the gap: {line}");
}
