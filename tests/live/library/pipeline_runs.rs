//! The shipped job `pipeline-runs`.

use serde_json::json;
use testbed::ControlPlane;

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/pipeline-runs.yaml");

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

#[tokio::test]
async fn surplus_runs_go_with_tekton_alone_and_with_argo_too() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let args = [JOB, &format!("--set=namespaces=[{namespace}]"), "--set=keep=1"];
    let user = SEXTON.least_user(&cluster, &args).await;
    let sweep = async || SEXTON.output(&user, &[&["once"], &args[..]].concat()).await.exits(0);

    let tekton = cluster.install_crd(include_str!("../../testbed/assets/pipelineruns.yaml")).await;
    let runs = tekton.objects(&cluster).within(&namespace);
    for (name, status) in [("a", "False"), ("b", "True"), ("running", "Unknown")] {
        runs.create(tekton.object(name, json!({"metadata": {"labels": {"tekton.dev/pipeline": "build"}}}))).await;
        let conditions = json!([{"type": "Succeeded", "status": status}]);
        runs.patch_status(name, json!({"completionTime": LONG_AGO, "conditions": conditions})).await;
    }
    sweep().await;
    assert_eq!(runs.names().await, ["b", "running"]);

    let argo = cluster.install_crd(include_str!("../../testbed/assets/workflows.yaml")).await;
    let workflows = argo.objects(&cluster).within(&namespace);
    for (name, archiving) in [("archiving", "Pending"), ("c", "Archived"), ("d", "Archived")] {
        let labels = json!({"workflows.argoproj.io/completed": "true", "workflows.argoproj.io/workflow-archiving-status": archiving});
        let (spec, status) = (json!({"workflowTemplateRef": {"name": "build"}}), json!({"finishedAt": LONG_AGO}));
        workflows
            .create(argo.object(name, json!({"metadata": {"labels": labels}, "spec": spec, "status": status})))
            .await;
    }
    sweep().await;
    assert_eq!(workflows.names().await, ["archiving", "d"]);
    assert_eq!(runs.names().await, ["b", "running"], "a Workflow of the same name is another group");
}
