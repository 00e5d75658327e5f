//! Each job has its own room in the state, and running out of it affects no other job.

use std::collections::BTreeMap;

use serde_json::json;
use testbed::state::{JobState, Key, Records};
use testbed::{Replica, eventually};

use super::scene::{HELD, Scene, format_1_with_sent, stop};

/// How many sent CloudEvents fill the 2 MiB of one job.
const MOST_SENT: u64 = 110_376;

/// Records of this many sent actions, of rules that the job no longer has.
fn sent(count: u64) -> Records {
    Records { sent: (0..count).map(|n| format!("{n:012x}")).collect(), ..Records::default() }
}

/// Spreads `count` sent actions evenly over the objects.
async fn fill(scene: &Scene, job: &str, objects: &[Key], count: u64) {
    let share = |n| sent((count + n) / objects.len() as u64);
    let records = objects.iter().copied().zip((0..).map(share));
    scene.state.edit(job, |state| state.objects.extend(records)).await;
}

/// Makes widgets that no job acts on, until there is one in each of this many shards.
/// Records are kept only for objects that exist, and no shard could hold all those of a full job.
async fn bystanders(scene: &Scene, shards: usize) -> Vec<Key> {
    let mut by_shard = BTreeMap::new();
    let widget = scene.resource.object("", json!({"metadata": {"generateName": "bystander-"}}));
    while by_shard.len() < shards {
        let key = Key::of(scene.widgets.create(widget.clone()).await["metadata"]["uid"].as_str().unwrap());
        by_shard.insert(key.shard(), key);
    }
    by_shard.into_values().collect()
}

/// Runs the jobs once, so that there is a state to edit.
async fn make_state(scene: &Scene, jobs: &[&str], one_name: &str) {
    let replica = scene.start(jobs).await;
    scene.wait_for_reason(one_name, "Active").await;
    stop(replica).await;
}

async fn held_as_full(replica: &Replica, job: &str) -> Option<f64> {
    replica.metric(HELD, &[("job_name", job), ("reason", "state-full")]).await
}

#[tokio::test]
async fn fourteen_thousand_sent_actions_of_one_job_block_no_other_job() {
    for is_removed in [false, true] {
        let scene = Scene::new().await;
        scene.seed_format_1(json!({"job.big": format_1_with_sent(14_000)})).await;
        // Suspended, it lists nothing, and so never learns that its objects are gone.
        let big = scene.job("big", json!({"suspend": true, "triggers": {"watch": true}}));
        let jobs = [scene.sending("sender"), scene.timing("timed", 1), big];
        let jobs = jobs.each_ref().map(String::as_str);
        let replica = scene.start(if is_removed { &jobs[..2] } else { &jobs }).await;
        scene.wait_for_reason("sender", "Active").await;

        scene.seed_stale("sender", 1).await;
        scene.seed_stale("timed", 1).await;

        let is_decided = async || !scene.sent().is_empty() || held_as_full(&replica, "sender").await > Some(0.0);
        eventually("the CloudEvent is sent or held", is_decided).await;
        assert_eq!(scene.sent(), ["sender-000"]);
        scene.state.wait_for("timed", "the timer is saved", |state| state.timers().len() == 1).await;
        assert_eq!(scene.state.job("big").await.sent(), 14_000);
    }
}

#[tokio::test]
async fn a_job_with_no_room_holds_what_it_would_send_and_says_so_until_it_has_room_again() {
    let scene = Scene::new().await;
    let jobs = [scene.sending("full"), scene.sending("other")];
    let jobs = jobs.each_ref().map(String::as_str);
    make_state(&scene, &jobs, "full").await;
    fill(&scene, "full", &bystanders(&scene, 4).await, MOST_SENT).await;
    let replica = scene.start(&jobs).await;

    scene.seed_stale("full", 1).await;
    eventually("the CloudEvent is held", async || held_as_full(&replica, "full").await == Some(1.0)).await;
    scene.wait_for_reason("full", "StateFull").await;
    scene.sexton(&["status"]).await.exits(0).says("StateFull");
    scene.seed_stale("other", 1).await;
    scene.state.wait_for("other", "the other job saves what it sent", |state| state.sent() == 1).await;

    replica.wait_for_metric("sexton_state_bytes", &[("job_name", "other")], 19.0).await;
    assert_eq!(scene.sent(), ["other-000"]);
    let metrics = replica.metrics().await;
    let of_both = |name| ["full", "other"].map(|job| metrics.get(name, &[("job_name", job)]).unwrap());
    assert_eq!(of_both("sexton_state_full"), [1.0, 0.0]);
    assert_eq!(of_both("sexton_job_ready"), [0.0, 1.0]);
    assert_eq!(of_both("sexton_state_bytes")[0], 19.0 * MOST_SENT as f64);
    assert_eq!(held_as_full(&replica, "other").await, Some(0.0));

    for name in scene.widgets.names().await.iter().filter(|name| name.starts_with("bystander")) {
        scene.widgets.delete(name).await;
    }
    scene.wait_until_sent("full-000").await;
    scene.wait_for_reason("full", "Active").await;
}

#[tokio::test]
async fn the_room_of_a_removed_job_goes_to_a_job_that_needs_it() {
    let scene = Scene::new().await;
    let suspended = |name: &str| scene.job(name, json!({"suspend": true, "triggers": {"watch": true}}));
    let files = ["a", "b", "c", "d", "e", "removed"].map(suspended);
    let growing = scene.sending("growing");
    let jobs = Vec::from_iter([&growing].into_iter().chain(&files).map(String::as_str));
    make_state(&scene, &jobs, "growing").await;
    // Past 10 MiB in all, a job of over 64 KiB may not grow. Only `removed` takes the total past that.
    let bystander = bystanders(&scene, 1).await;
    fill(&scene, "growing", &bystander, 3500).await;
    fill(&scene, "removed", &bystander, 3500).await;
    let in_every_shard = Vec::from_iter((0..16).map(|shard| Key([shard << 4; 8])));
    for job in ["a", "b", "c", "d", "e"] {
        fill(&scene, job, &in_every_shard, MOST_SENT - 1000).await;
    }
    scene.seed_stale("growing", 1).await;

    let replica = scene.start(&jobs).await;
    eventually("the CloudEvent is held", async || held_as_full(&replica, "growing").await == Some(1.0)).await;
    assert!(scene.sent().is_empty());
    stop(replica).await;

    let _replica = scene.start(&jobs[..jobs.len() - 1]).await;
    scene.wait_until_sent("growing-000").await;
    scene.state.wait_for("removed", "its records are dropped", |state| state.sent() == 0).await;
}

#[tokio::test]
async fn a_removed_job_loses_its_timers_at_once_but_does_not_send_again_when_it_returns() {
    let scene = Scene::new().await;
    scene.seed_stale("timed", 1).await;
    scene.seed_stale("sender", 1).await;
    let sender = scene.sending("sender");
    let replica = scene.start(&[&sender, &scene.timing("timed", 1)]).await;
    scene.state.wait_for("timed", "the timer is saved", |state| state.timers().len() == 1).await;
    scene.state.wait_for("sender", "what was sent is saved", |state| state.sent() == 1).await;
    stop(replica).await;

    let replica = scene.start(&[&scene.deleting("other")]).await;
    scene.state.wait_for("timed", "the timer is dropped", |state| state.timers().is_empty()).await;
    stop(replica).await;

    let replica = scene.start(&[&sender]).await;
    scene.seed("sender", 1..2, json!({"stale": true})).await;
    scene.wait_until_sent("sender-001").await;
    stop(replica).await;
    assert_eq!(scene.sent(), ["sender-000", "sender-001"]);
}

#[tokio::test]
async fn more_changes_at_once_than_the_log_could_hold_are_all_saved() {
    let scene = Scene::new().await;
    let job = scene.deleting("big");
    make_state(&scene, &[&job], "big").await;
    // These objects are not listed, so the job notes for each, beside all its records, that it has left the selector.
    fill(&scene, "big", &[Key([0x00; 8]), Key([0x10; 8]), Key([0x20; 8])], 60_000).await;

    let _replica = scene.start(&[&job]).await;

    let have_left = |state: &JobState| state.objects.values().all(|records| records.left.is_some());
    assert_eq!(scene.state.wait_for("big", "the changes are saved", have_left).await.sent(), 60_000);
}
