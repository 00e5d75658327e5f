//! When a new job looks, what it counts, and what is held while it waits.

use serde_json::{Value, json};
use testbed::{Request, eventually};

use super::scene::{COUNT, FUTURE, INFO, Scene, create_job, mark_then_delete, wait_until_held};
use crate::scheduler::site::{RARELY, RUNS};
use crate::watching::{WAITING, with_rule};

fn one_sweep(mut spec: Value) -> Value {
    spec["triggers"] = json!({"schedule": RARELY, "onStart": true});
    spec
}

#[tokio::test]
async fn by_default_a_new_job_may_take_50_objects_or_3_claims() {
    let scene = Scene::new().await;
    let claims = scene.cluster.objects("v1", "persistentvolumeclaims").within(&scene.namespace);
    for (job, count) in [("three", 3), ("four", 4)] {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let claim = |n| json!({"metadata": {"name": format!("{job}-{n}"), "labels": {"set": job}}, "spec": spec});
        claims.create_all((0..count).map(claim)).await;
        let target = json!({"resources": ["pvc"], "namespaces": [scene.namespace], "labelSelector": {"matchLabels": {"set": job}}});
        scene.write(job, one_sweep(json!({"target": target, "limits": {}})));
    }
    for (job, count) in [("within", 50), ("over", 51)] {
        scene.seed_stale(job, count).await;
        scene.write(job, one_sweep(json!({"limits": {}})));
    }

    let replica = scene.start().await;

    replica.wait_for_metric(RUNS, &[], 4.0).await;
    assert_eq!(["within", "over", "three", "four"].map(|job| scene.deleted(job)), [50, 0, 3, 0]);
    for (job, count) in [("over", 51), ("four", 4)] {
        scene.expect_wait(&replica, job, count).await;
        wait_until_held(&replica, job, count).await;
        assert_eq!(replica.metric(RUNS, &[("job_name", job), ("outcome", "error")]).await, Some(1.0));
    }
}

#[tokio::test]
async fn a_look_is_one_more_list_and_is_made_only_where_it_could_hold_something() {
    let scene = Scene::new().await;
    let jobs = [
        ("within", json!({"limits": {"approveAbove": 3}}), 2),
        ("unlimited", json!({"limits": {"approveAbove": "unlimited"}}), 1),
        ("dry", json!({"dryRun": true}), 1),
        ("reporting", with_rule(json!({"action": {"report": {}}})), 1),
        ("labelling", with_rule(json!({"action": {"label": {"set": {"seen": "'yes'"}}}})), 1),
    ];
    for (job, spec, _) in &jobs {
        scene.add(job, one_sweep(spec.clone())).await;
    }

    let replica = scene.start().await;

    replica.wait_for_metric(RUNS, &[], jobs.len() as f64).await;
    assert_eq!(replica.metric(RUNS, &[("outcome", "error")]).await, Some(0.0));
    assert_eq!((replica.metric(COUNT, &[]).await, replica.metric(INFO, &[]).await), (Some(0.0), None));
    for (job, _, lists) in jobs {
        assert_eq!(scene.listed(job), lists, "the lists of {job}");
    }
    assert_eq!(scene.deletes().len(), 6);
}

#[tokio::test]
async fn what_falls_due_later_counts_and_is_held_when_its_time_comes() {
    let scene = Scene::new().await;
    let hold = json!({"reason": "young", "when": "true", "until": FUTURE});
    let jobs = [
        ("due", with_rule(json!({"due": FUTURE}))),
        ("held", with_rule(json!({"unless": [hold]}))),
        ("timed", with_rule(json!({"for": "7d"}))),
        ("soon", with_rule(json!({"for": "1s"}))),
        ("labelled", mark_then_delete("label")),
        ("annotated", mark_then_delete("annotation")),
        ("capped", with_rule(json!({"maxActions": {"count": 1, "per": "24h"}}))),
    ];
    for (job, spec) in &jobs {
        scene.add(job, spec.clone()).await;
    }

    let replica = scene.start().await;

    for (job, _) in jobs {
        scene.expect_wait(&replica, job, 3).await;
    }
    // The jobs run while they wait, so timers count. No mark is set, since it may lead to a delete.
    replica.wait_for_metric(WAITING, &[("job_name", "timed")], 3.0).await;
    for job in ["soon", "labelled", "annotated", "capped"] {
        wait_until_held(&replica, job, 3).await;
    }
    assert!(scene.proxy.requests(|request| request.is_for("widgets") && request.method != "GET").is_empty());

    for job in ["soon", "labelled"] {
        scene.approve(job).await;
        scene.wait_until_gone(job).await;
    }
    // Holding the objects has not used up the cap.
    scene.approve("capped").await;
    replica.wait_for_metric("sexton_held_objects", &[("job_name", "capped"), ("reason", "max-actions")], 2.0).await;
    eventually("one capped widget goes", async || scene.left("capped").await == 2).await;
    assert_eq!(scene.left("annotated").await, 3);
}

#[tokio::test]
async fn containers_messages_and_patches_wait_and_are_sent_once_when_approved() {
    let scene = Scene::new().await;
    let jobs = [
        ("spawner", create_job()),
        ("sender", json!({"cloudEvent": {"url": scene.service.url()}})),
        ("patcher", json!({"patch": {"merge": "{'spec': {'stale': false}}"}})),
        ("unlabeller", json!({"label": {"remove": ["set"]}})),
    ];
    for (job, action) in &jobs {
        scene.add(job, with_rule(json!({"action": action}))).await;
    }
    let sent = || {
        let spawns = |request: &Request| request.method == "POST" && request.name() == "jobs";
        let patches = |request: &Request| request.method == "PATCH" && request.is_for("widgets");
        [scene.proxy.requests(spawns).len(), scene.service.requests().len(), scene.proxy.requests(patches).len()]
    };

    let replica = scene.start().await;

    for (job, _) in &jobs {
        scene.expect_wait(&replica, job, 3).await;
        wait_until_held(&replica, job, 3).await;
    }
    assert_eq!(sent(), [0, 0, 0]);

    for (job, _) in &jobs {
        scene.approve(job).await;
    }
    replica.wait_for_metric("sexton_actions_total", &[("outcome", "success")], 12.0).await;
    assert_eq!(sent(), [3, 3, 6]);
}
