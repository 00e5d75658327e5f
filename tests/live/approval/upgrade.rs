//! Jobs that a release without approval has run.

use serde_json::{Value, json};

use super::scene::{Scene, stop};
use crate::watching::with_rule;

/// What format 1 holds for a watch job that has run.
fn has_run() -> Value {
    let sample: Value = serde_saphyr::from_str(include_str!("../../formats/state-1.yaml")).unwrap();
    sample["data"]["job.capped"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_job_that_has_run_counts_as_approved_unless_this_release_widens_it() {
    let scene = Scene::new().await;
    let mut rehearsed = has_run();
    rehearsed["summary"]["tally"] = json!({"act": {"dry-run": 3}});
    let mut failing = has_run();
    failing["summary"]["lastSuccess"] = Value::Null;
    let (passing, widened) = (["veteran", "ttlish"], ["ttl", "ttl-team", "helm-history", "pipeline-runs"]);
    let mut data = json!({"format": "1", "job.dry": rehearsed.to_string(), "job.failing": failing.to_string()});
    for job in passing.iter().chain(&widened) {
        data[format!("job.{job}")] = has_run().to_string().into();
    }
    let config_maps = scene.cluster.objects("v1", "configmaps").within(&scene.namespace);
    config_maps.create(json!({"metadata": {"name": "sexton-state"}, "data": data})).await;
    let waiting = [&widened[..], &["dry", "failing", "new"]].concat();
    for job in passing.iter().chain(&waiting) {
        scene.add(job, json!({})).await;
    }

    let replica = scene.start().await;

    for job in passing {
        scene.expect_pass(&replica, job).await;
    }
    for job in waiting {
        scene.expect_wait(&replica, job, 3).await;
    }
    assert_eq!(scene.deletes().len(), 6);

    // Only the revision that the upgrade met counts as approved.
    stop(replica).await;
    scene.add("veteran", with_rule(json!({"when": "object.spec.stale"}))).await;
    scene.seed_stale("ttlish", 3).await;
    let replica = scene.start().await;
    scene.expect_wait(&replica, "veteran", 3).await;
    scene.expect_pass(&replica, "ttlish").await;
}
