//! Which edits of a job that has passed need approval again.

use serde_json::{Value, json};
use testbed::{Replica, eventually};

use super::scene::{COUNT, FUTURE, INFO, Scene, mark_then_delete, stop, wait_until_held};
use crate::watching::with_rule;

const JOB: &str = "tidy";

/// A job that would delete, far in the future, the widgets whose `spec.size` is under `below`.
/// Its first rule deletes a canary at once, which shows whether the job may write.
fn sized(below: u32, days_later: i32) -> Value {
    json!({
        "params": {"below": below},
        "variables": {"expiry": format!("{FUTURE} + duration('{}h')", 24 * days_later)},
        "rules": [
            {"name": "canary", "when": "has(object.spec.canary)", "action": {"delete": {}}},
            {"name": "small", "when": "object.spec.size < params.below", "due": "expiry", "action": {"delete": {}}},
        ],
    })
}

/// Widgets of the sizes 0 to 9, and a replica that runs the job for those under 5, with approval.
async fn approved_job() -> (Scene, Replica) {
    let scene = Scene::new().await;
    for size in 0..10 {
        scene.seed(JOB, size..size + 1, json!({"size": size})).await;
    }
    scene.write(JOB, sized(5, 0));
    let replica = scene.start().await;
    scene.expect_wait(&replica, JOB, 5).await;
    scene.approve(JOB).await;
    scene.wait_for_status(JOB, &["Active"]).await;
    (scene, replica)
}

async fn assert_passes(scene: &Scene, replica: &Replica, spec: Value) {
    scene.write(JOB, spec);
    let row = scene.wait_for_status(JOB, &["Active", "NeedsApproval"]).await;
    assert_eq!(row["state"], "Active", "{row}");
    scene.seed(JOB, 999..1000, json!({"canary": true})).await;
    eventually("the canary goes", async || {
        assert_eq!(replica.metric(INFO, &[]).await, None, "the edit needs approval");
        scene.widgets.get("tidy-999").await.is_none()
    })
    .await;
}

async fn assert_waits(scene: &Scene, replica: &Replica, spec: Value, count: u32) {
    scene.write(JOB, spec);
    scene.expect_wait(replica, JOB, count).await;
}

#[tokio::test]
async fn an_edit_counts_only_what_it_adds_or_brings_forward() {
    let (scene, replica) = approved_job().await;

    assert_passes(&scene, &replica, sized(4, 0)).await;
    assert_passes(&scene, &replica, sized(4, 2)).await;
    assert_waits(&scene, &replica, sized(4, 1), 4).await;
    // A revision that only waited is nothing to compare with: the count is against the last that passed.
    assert_waits(&scene, &replica, sized(3, 1), 3).await;
    assert_waits(&scene, &replica, sized(7, 2), 3).await;
    assert_passes(&scene, &replica, sized(4, 2)).await;
    assert_passes(&scene, &replica, sized(6, 2)).await;
}

#[tokio::test]
async fn a_narrowing_edit_asks_when_the_approved_revision_is_not_at_hand() {
    let (scene, replica) = approved_job().await;
    stop(replica).await;
    scene.write(JOB, sized(4, 0));

    let replica = scene.start().await;

    scene.expect_wait(&replica, JOB, 4).await;
    assert_passes(&scene, &replica, sized(5, 0)).await;
}

/// Runs each job on three widgets with approval of its first spec, then gives it the second.
/// The count is of the objects for which it must then wait; with 0 it must pass.
async fn assert_edits(scene: &Scene, edits: &[(&str, Value, Value, u32)]) {
    for (job, before, ..) in edits {
        scene.seed_stale(job, 3).await;
        let mut approved = scene.job(job, before.clone());
        scene.save(&approved);
        approved["metadata"]["annotations"] = json!({"sexton.dev/approved": scene.revision(job).await});
        scene.save(&approved);
    }
    let replica = scene.start().await;
    for (job, _, after, _) in edits {
        scene.wait_for_status(job, &["Active"]).await;
        scene.write(job, after.clone());
    }
    for (job, .., count) in edits {
        scene.wait_for_status(job, &["Active", "NeedsApproval"]).await;
        assert_eq!(replica.metric(COUNT, &[("job_name", job)]).await, Some((*count).into()), "the count of {job}");
    }
    assert_eq!(scene.deletes(), [""; 0]);
}

#[tokio::test]
async fn a_shorter_timer_a_wider_target_a_lost_guard_or_a_harsher_action_needs_approval() {
    let scene = Scene::new().await;
    scene.seed_stale("other", 4).await;
    let timer = |period: &str| with_rule(json!({"for": period}));
    let aimed = |sets: &[&str], namespace: &str| {
        let mut spec = timer("7d");
        let selector = json!({"matchExpressions": [{"key": "set", "operator": "In", "values": sets}]});
        spec["target"] =
            json!({"resources": [scene.resource.name()], "namespaces": [namespace], "labelSelector": selector});
        spec
    };
    let later = |mut rule: Value| {
        rule["due"] = json!(FUTURE);
        with_rule(rule)
    };
    let send = |path| json!({"action": {"cloudEvent": {"url": format!("{}/{path}", scene.service.url())}}});
    let here = &scene.namespace;

    let edits = [
        ("longer", timer("7d"), timer("8d"), 0),
        ("shorter", timer("7d"), timer("1d"), 3),
        ("narrower", aimed(&["narrower", "other"], here), aimed(&["narrower"], here), 0),
        ("wider", aimed(&["wider"], here), aimed(&["wider", "other"], here), 4),
        ("moved", aimed(&["moved"], "default"), aimed(&["moved"], here), 3),
        ("unheld", later(json!({"unless": [{"reason": "busy", "when": "true"}]})), later(json!({})), 3),
        ("unranked", later(json!({"keep": {"newest": 3}})), later(json!({})), 3),
        ("harsher", later(send("a")), later(json!({})), 3),
        ("redirected", later(send("a")), later(send("b")), 3),
    ];
    assert_edits(&scene, &edits).await;
}

#[tokio::test]
async fn a_delete_that_follows_an_approved_warning_counts_by_itself() {
    let scene = Scene::new().await;
    let warn =
        json!({"name": "warn", "when": "true", "due": FUTURE, "action": {"cloudEvent": {"url": scene.service.url()}}});
    let then_delete = |after: &str| {
        let due = format!("{FUTURE} + duration('{after}')");
        json!({"rules": [{"name": "remove", "when": "true", "due": due, "action": {"delete": {}}}, warn]})
    };

    let edits = [
        ("later", then_delete("7d"), then_delete("8d"), 0),
        ("added", json!({"rules": [warn]}), then_delete("7d"), 3),
        ("sooner", then_delete("7d"), then_delete("7s"), 3),
    ];
    assert_edits(&scene, &edits).await;
}

#[tokio::test]
async fn a_wider_rule_for_marking_sets_no_mark_that_the_approved_revision_would_delete_for() {
    let scene = Scene::new().await;
    let mut narrow = mark_then_delete("label");
    narrow["rules"][1]["when"] = json!("!object.spec.stale");
    scene.add(JOB, narrow).await;
    let replica = scene.start().await;
    scene.wait_for_status(JOB, &["Active"]).await;

    assert_waits(&scene, &replica, mark_then_delete("label"), 3).await;

    wait_until_held(&replica, JOB, 3).await;
    assert!(scene.proxy.requests(|request| request.is_for("widgets") && request.method != "GET").is_empty());
}

#[tokio::test]
async fn each_end_of_a_dry_run_needs_its_own_approval() {
    let scene = Scene::new().await;
    scene.write(JOB, json!({"dryRun": true}));
    let replica = scene.start().await;

    for round in [1.0, 2.0] {
        scene.write(JOB, json!({"dryRun": true}));
        replica.wait_for_metric("sexton_job_dry_run", &[], 1.0).await;
        scene.seed_stale(JOB, 3).await;
        let logged = async || replica.metric("sexton_actions_total", &[("outcome", "dry-run")]).await;
        eventually("the dry run sees the widgets", async || logged().await >= Some(3.0 * round)).await;
        assert_eq!(replica.metric(INFO, &[]).await, None);

        assert_waits(&scene, &replica, json!({}), 3).await;
        wait_until_held(&replica, JOB, 3).await;
        scene.approve(JOB).await;
        scene.wait_until_gone(JOB).await;
    }

    // The same holds when the dry run ends between two leaders.
    scene.write(JOB, json!({"dryRun": true}));
    replica.wait_for_metric("sexton_job_dry_run", &[], 1.0).await;
    scene.wait_for_status(JOB, &["Active"]).await;
    stop(replica).await;
    scene.add(JOB, json!({})).await;
    scene.expect_wait(&scene.start().await, JOB, 3).await;
}

#[tokio::test]
async fn suspending_does_not_get_around_approval_and_a_higher_limit_ends_the_wait() {
    let scene = Scene::new().await;
    scene.add(JOB, json!({})).await;
    let replica = scene.start().await;
    scene.expect_wait(&replica, JOB, 3).await;

    scene.write(JOB, json!({"suspend": true}));
    scene.wait_for_status(JOB, &["Suspended"]).await;
    // Otherwise the alert would fire for a job that was switched off.
    assert_eq!((replica.metric(COUNT, &[]).await, replica.metric(INFO, &[]).await), (Some(0.0), None));
    assert_waits(&scene, &replica, json!({}), 3).await;

    scene.write(JOB, json!({"limits": {"approveAbove": 3}}));
    scene.wait_until_gone(JOB).await;
}
