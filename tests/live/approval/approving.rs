//! `sexton approve`, and the annotation in a job's file.

use serde_json::json;
use testbed::{eventually, rule, unique};

use super::scene::{Scene, wait_until_held};
use crate::SEXTON;
use crate::scheduler::site::RARELY;
use crate::watching::with_rule;

#[tokio::test]
async fn the_command_approves_one_revision_of_one_job_and_its_failed_run_is_done_again() {
    let scene = Scene::new().await;
    let on_request = json!({"triggers": {"schedule": RARELY}});
    scene.add("tidy", on_request.clone()).await;
    scene.add("other", json!({})).await;
    let replica = scene.start().await;
    scene.expect_wait(&replica, "tidy", 3).await;
    scene.expect_wait(&replica, "other", 3).await;
    scene.sexton(&["trigger", "tidy", "--wait"]).await.exits(1).says("needs-approval");
    let rules = [rule("coordination.k8s.io", &["leases"], &["get"]), rule("", &["configmaps"], &["get", "patch"])];
    let (operator, revision) = (scene.cluster.user_with(&rules).await, scene.revision("tidy").await);
    let approve =
        async |args: &[&str]| SEXTON.output(&operator, &[&["approve", "-n", &scene.namespace], args].concat()).await;

    approve(&["tidey"]).await.exits(2).says("no job `tidey`");
    approve(&["tidy", "--revision", &scene.revision("other").await]).await.exits(2).says(&revision);
    approve(&[]).await.exits(2);
    assert!(scene.cluster.audit(&operator).writes().is_empty());
    assert_eq!(scene.deletes(), [""; 0]);

    approve(&["tidy", "--revision", &revision]).await.exits(0).says(&revision);

    scene.wait_until_gone("tidy").await;
    assert!(scene.state.controls().await["approve.tidy"].is_string());
    scene.wait_for_status("tidy", &["Active"]).await;

    let mut wider = scene.job("tidy", on_request);
    wider["spec"]["target"]["labelSelector"]["matchLabels"]["set"] = json!("other");
    scene.save(&wider);
    scene.expect_wait(&replica, "tidy", 3).await;
    assert_eq!(scene.left("other").await, 3);
}

#[tokio::test]
async fn the_command_finds_the_install_by_its_name_as_status_does() {
    let scene = Scene::new().await;
    scene.add("tidy", json!({})).await;
    let (operator, lease) = (scene.cluster.user(), format!("--leader-election-lease-name={}", unique("install")));
    let sexton = async |args: &[&str]| SEXTON.output(&operator, &[args, &[&lease]].concat()).await;
    sexton(&["approve", "tidy"]).await.exits(1).says("no install has run here");
    let _replica = scene.replica(&[&lease]).await;
    eventually("the job waits", async || sexton(&["status"]).await.stdout.contains("NeedsApproval")).await;

    sexton(&["approve", "tidy"]).await.exits(0);

    scene.wait_until_gone("tidy").await;
}

#[tokio::test]
async fn the_annotation_in_a_file_approves_ahead_or_afterwards() {
    let scene = Scene::new().await;
    let annotate = |job: &str, revision: &str| {
        let mut job = scene.job(job, with_rule(json!({})));
        job["metadata"]["annotations"] = json!({"sexton.dev/approved": revision});
        scene.save(&job);
    };
    for job in ["ahead", "afterwards"] {
        scene.add(job, json!({})).await;
    }
    let ahead = scene.revision("ahead").await;
    annotate("ahead", &ahead);
    annotate("afterwards", &ahead);

    let replica = scene.start().await;

    scene.expect_pass(&replica, "ahead").await;
    scene.expect_wait(&replica, "afterwards", 3).await;
    wait_until_held(&replica, "afterwards", 3).await;
    annotate("afterwards", &scene.revision("afterwards").await);
    scene.wait_until_gone("afterwards").await;
}
