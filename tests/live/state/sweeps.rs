//! What a restart, or a job's return, must not give a sweep: another run, or another cap.

use serde_json::json;
use testbed::eventually;

use super::scene::{Scene, minutes_ago, stop};
use crate::scheduler::site::{RARELY, RUNS, wait_for_at_least};

#[tokio::test]
async fn a_trigger_from_before_a_job_was_removed_for_over_a_week_starts_no_sweep() {
    let scene = Scene::new().await;
    let absent = json!({"answeredTrigger": "old", "absentSince": minutes_ago(8 * 24 * 60)});
    scene.seed_format_1(json!({"trigger.sweep": "old", "job.sweep": absent})).await;
    let replica = scene.start(&[&scene.deleting("other")]).await;
    scene.wait_for_reason("other", "Active").await;
    stop(replica).await;

    let replica = scene.start(&[&scene.job("sweep", json!({"triggers": {"schedule": RARELY}}))]).await;

    assert_eq!(scene.unasked_runs(&replica, "sweep").await, 0.0);
}

#[tokio::test]
async fn a_trigger_goes_with_its_job() {
    let scene = Scene::new().await;
    let job = scene.job("sweep", json!({"triggers": {"schedule": RARELY}}));
    let replica = scene.start(&[&job]).await;
    assert_eq!(scene.unasked_runs(&replica, "sweep").await, 0.0);
    stop(replica).await;

    let replica = scene.start(&[&scene.deleting("other")]).await;
    eventually("the trigger is removed", async || scene.state.controls().await["trigger.sweep"].is_null()).await;
    stop(replica).await;

    assert_eq!(scene.unasked_runs(&scene.start(&[&job]).await, "sweep").await, 0.0);
}

#[tokio::test]
async fn restarts_do_not_refill_the_cap_of_a_sweep_on_start_but_a_slot_or_a_trigger_does() {
    let scene = Scene::new().await;
    scene.seed_stale("sweep", 10).await;
    // The latest slot was two hours ago.
    let schedule = minutes_ago(120).strftime("%-M %-H * * *").to_string();
    let spec = json!({"triggers": {"schedule": schedule, "onStart": true}, "limits": {"maxActions": 2}});
    let job = scene.job("sweep", spec);
    let start_and_sweep = async || {
        let replica = scene.start(&[&job]).await;
        wait_for_at_least(&replica, RUNS, &[], 1.0).await;
        replica
    };

    for _ in 0..3 {
        stop(start_and_sweep().await).await;
    }
    assert_eq!(scene.deletes().len(), 2);

    scene.state.edit("sweep", |state| state.progress["lastSlot"] = json!(minutes_ago(26 * 60))).await;
    let replica = start_and_sweep().await;
    assert_eq!(scene.deletes().len(), 4);

    scene.unasked_runs(&replica, "sweep").await;
    assert_eq!(scene.deletes().len(), 6);
}

#[tokio::test]
async fn without_a_schedule_a_start_refills_the_cap_after_an_hour_but_a_resumed_sweep_does_not() {
    let scene = Scene::new().await;
    scene.seed_stale("sweep", 10).await;
    let job = scene.job("sweep", json!({"triggers": {"onStart": true}, "limits": {"maxActions": 2}}));
    let unfinished = json!({"since": minutes_ago(90), "trigger": null});
    for (unfinished, deletes) in [(json!(null), 2), (unfinished, 2), (json!(null), 4)] {
        if !scene.deletes().is_empty() {
            let edit = |state: &mut testbed::state::JobState| {
                state.progress["capRenewedAt"] = json!(minutes_ago(90));
                state.progress["unfinished"] = unfinished;
            };
            scene.state.edit("sweep", edit).await;
        }
        let replica = scene.start(&[&job]).await;
        wait_for_at_least(&replica, RUNS, &[], 1.0).await;
        stop(replica).await;
        assert_eq!(scene.deletes().len(), deletes);
    }
}
