//! SextonJobs in the cluster: what the status, the Event and the metrics say, and the annotation.

use regex::Regex;
use serde_json::{Value, json};
use testbed::{eventually_some, scratch_file};

use super::scene::{COUNT, INFO, revision, wait_until_held};
use crate::SEXTON;
use crate::resources::scene::{Scene, ready};
use crate::watching::with_rule;

async fn revision_of(job: &Value) -> String {
    revision(&[&scratch_file("job.json", job.to_string())]).await
}

/// The distinct widgets of the set `live` that a text names.
fn named_in(text: &str) -> Vec<String> {
    let mut names = Vec::from_iter(Regex::new(r"live-\d+").unwrap().find_iter(text).map(|name| name.as_str().into()));
    names.sort();
    names.dedup();
    names
}

#[tokio::test]
async fn an_edit_from_equal_to_unequal_deletes_nothing_until_it_is_approved() {
    let scene = Scene::new().await;
    scene.seed("scratch", 1).await;
    scene.seed("live", 57).await;
    let (name, mut job) = (scene.name("tidy"), scene.job("tidy"));
    job["spec"] = with_rule(json!({"when": "label(object, 'set') == 'scratch'"}));
    job["spec"]["target"] = json!({"resources": [scene.resource.name()]});
    job["spec"]["triggers"] = json!({"watch": true});
    scene.jobs.create(job.clone()).await;
    let replica = scene.run().await;
    scene.wait_until_gone("scratch").await;

    job["spec"]["rules"][0]["when"] = json!("label(object, 'set') != 'scratch'");
    scene.edit("tidy", job["spec"].clone()).await;

    let waiting = eventually_some("the job waits", async || {
        assert_eq!(scene.left("live").await, 57, "the edit deleted objects");
        scene.jobs.get(&name).await.filter(|job| ready(job)["reason"] == "NeedsApproval")
    })
    .await;
    let (revision, command) = (revision_of(&job).await, format!("sexton approve {name}"));
    assert_eq!((&ready(&waiting)["status"], &waiting["status"]["revision"]), (&json!("False"), &json!(revision)));
    let message = ready(&waiting)["message"].as_str().unwrap();
    for text in ["57 ", &command, &format!("sexton.dev/approved: {revision}")] {
        assert!(message.contains(text), "expected {text:?} in {message}");
    }
    assert_eq!(named_in(message).len(), 5, "{message}");

    let event = scene.wait_for_event("tidy", "NeedsApproval").await;
    assert_eq!((&event["type"], &event["message"]), (&json!("Warning"), &json!(message)));
    let operate =
        async |args| SEXTON.output(&scene.cluster.user(), &[args, &["-n", &scene.namespace][..]].concat()).await;
    eventually_some("status says why", async || operate(&["status"]).await.stdout.find(message)).await;

    wait_until_held(&replica, &name, 57).await;
    let metrics = replica.metrics().await;
    assert_eq!((metrics.get(COUNT, &[]), metrics.get("sexton_job_ready", &[])), (Some(57.0), Some(0.0)));
    assert_eq!(metrics.get(INFO, &[("job_name", &name), ("revision", &revision)]), Some(1.0));
    let info = metrics.text.lines().find(|line| line.starts_with(INFO)).unwrap();
    assert!(info.contains(&format!("command=\"{command}")) && info.contains("examples=\""), "{info}");
    assert_eq!(named_in(info), named_in(message));
    assert_eq!(scene.left("live").await, 57);

    operate(&["approve", &name]).await.exits(0);

    scene.wait_until_gone("live").await;
    scene.expect("tidy", "True", "Active", "").await;
    let metrics = replica.metrics().await;
    assert_eq!((metrics.get(COUNT, &[]), metrics.get(INFO, &[])), (Some(0.0), None));
}

#[tokio::test]
async fn the_annotation_approves_the_revision_that_it_names_and_no_other() {
    let scene = Scene::new().await;
    scene.seed("a", 3).await;
    scene.seed("b", 3).await;
    let mut job = scene.job("a");
    job["spec"]["limits"]["approveAbove"] = json!(2);
    job["metadata"]["annotations"] = json!({"sexton.dev/approved": "r0123456789"});
    scene.jobs.create(job.clone()).await;
    let _replica = scene.run().await;
    scene.expect("a", "False", "NeedsApproval", "a-0").await;
    assert_eq!(scene.left("a").await, 3);

    // An annotation does not change the generation, and must be noticed all the same.
    let approval = json!({"metadata": {"annotations": {"sexton.dev/approved": revision_of(&job).await}}});
    scene.jobs.patch(&scene.name("a"), approval).await;
    scene.wait_until_gone("a").await;
    scene.expect("a", "True", "Active", "").await;

    scene.edit("a", json!({"target": {"labelSelector": {"matchLabels": {"set": "b"}}}})).await;
    scene.expect("a", "False", "NeedsApproval", "b-0").await;
    assert_eq!(scene.left("b").await, 3);
}
