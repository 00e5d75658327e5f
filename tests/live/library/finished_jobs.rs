//! The shipped job `finished-jobs`.

use std::fs;

use serde_json::json;
use testbed::{ControlPlane, Output, Tool, scratch_dir};

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/finished-jobs.yaml");

#[tokio::test]
async fn an_old_failed_job_goes_unless_flux_manages_it() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let jobs = cluster.objects("batch/v1", "jobs").within(&namespace);
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "shop"});
    for (name, labels) in [("failed", json!({})), ("in-git", flux), ("running", json!({}))] {
        jobs.create(json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).await;
    }
    let long_ago = "2020-01-01T00:00:00Z";
    let conditions =
        ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": long_ago}));
    for name in ["failed", "in-git"] {
        jobs.patch_status(name, json!({"startTime": long_ago, "conditions": conditions})).await;
    }

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope]).await.exits(0);

    assert_eq!(jobs.names().await, ["in-git", "running"]);
}

#[tokio::test]
async fn an_upgrade_after_a_sweep_does_not_run_a_job_of_the_chart_again() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let jobs = cluster.objects("batch/v1", "jobs").within(&namespace);
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    let job = |name| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
    let chart = scratch_dir();
    fs::create_dir(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}").unwrap();
    fs::write(chart.join("templates/seed.yaml"), format!("{:#}", job("seed"))).unwrap();
    let helm = async |verb| {
        let args = [verb, "shop", chart.to_str().unwrap(), "-n", &namespace];
        Output::of(cluster.admin().tool(Tool::HELM, &args)).await.exits(0);
    };
    helm("install").await;
    jobs.create(job("by-hand")).await;
    let long_ago = "2020-01-01T00:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": long_ago}));
    for name in ["seed", "by-hand"] {
        jobs.patch_status(name, json!({"startTime": long_ago, "completionTime": long_ago, "conditions": conditions}))
            .await;
    }
    let seed = async || jobs.get("seed").await.unwrap()["metadata"]["uid"].take();
    let first = seed().await;

    let scope = format!("--set=namespaces=[{namespace}]");
    let user = SEXTON.least_user(&cluster, &[JOB, &scope]).await;
    SEXTON.output(&user, &["once", JOB, &scope]).await.exits(0);
    helm("upgrade").await;

    assert_eq!(jobs.names().await, ["seed"]);
    assert_eq!(seed().await, first, "Helm created the Job again");
}
