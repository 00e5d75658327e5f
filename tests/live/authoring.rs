//! The tools of a job's author: `test`, `plan --from`, `explain`, the schema and the manual.

mod cases;
mod manual;
mod validator;

use std::fs;

use serde_json::json;
use testbed::{ControlPlane, Output, Tool, User, scratch_dir};

use crate::SEXTON;

const LATER: &str = "2100-01-01T00:00:00Z";

/// Deletes the day-old ConfigMaps of a namespace that no pod names.
fn job(namespace: &str) -> String {
    let rules = json!([
        {"name": "flagged", "when": "label(object, 'flag') != ''", "action": {"report": {}}},
        {
            "name": "unused",
            "when": "true",
            "due": "created(object) + duration('1d')",
            "unless": [{"reason": "in-use", "when": "size(related.users(object.metadata.name)) > 0"}],
            "action": {"delete": {}},
        },
    ]);
    let spec = json!({
        "target": {"resources": ["cm"], "namespaces": [namespace], "fieldSelector": "metadata.name!=outside"},
        "related": {"users": {"resources": ["pods"], "namespaces": [namespace], "key": "configMapNames(object)"}},
        "triggers": {"watch": true},
        "rules": rules,
    });
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "tidy"}, "spec": spec})
        .to_string()
}

/// A folder with the job, its cases, and what kubectl prints of a real namespace.
struct Desk {
    cluster: ControlPlane,
    user: User,
    namespace: String,
    folder: String,
    dump: String,
}

impl Desk {
    async fn new() -> Self {
        let cluster = ControlPlane::shared().await;
        let (user, namespace) = (cluster.user(), cluster.namespace().await);
        let labelled = [("idle", "a"), ("used", "a"), ("outside", "a"), ("odd", "flag"), ("kept", "sexton.dev/keep")];
        let maps = labelled.map(|(name, label)| json!({"metadata": {"name": name, "labels": {label: "yes"}}}));
        cluster.objects("v1", "configmaps").within(&namespace).create_all(maps).await;
        let container = json!({"name": "main", "image": "none", "envFrom": [{"configMapRef": {"name": "used"}}]});
        let pod = json!({"metadata": {"name": "web-1"}, "spec": {"containers": [container]}});
        cluster.objects("v1", "pods").within(&namespace).create(pod).await;

        let saved = Output::of(user.tool(Tool::KUBECTL, &["get", "cm,pods", "-n", &namespace, "-o", "yaml"])).await;
        let folder = scratch_dir().display().to_string();
        let dump = format!("{folder}/saved.test.yaml");
        let expect = json!({"idle": "act", "used": "hold in-use", "kept": "hold keep", "outside": "skip not-selected"});
        let case = json!({"name": "as saved", "at": LATER, "files": ["saved.test.yaml"], "expect": expect});
        let cases = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonTest", "cases": [case]});
        fs::write(&dump, saved.exits(0).stdout).unwrap();
        fs::write(format!("{folder}/tidy.yaml"), job(&namespace)).unwrap();
        fs::write(format!("{folder}/tidy.test.yaml"), cases.to_string()).unwrap();
        Self { cluster, user, namespace, folder, dump }
    }

    /// Runs a command on the cluster, and with no cluster on the dump; both must print the same.
    async fn both_ways(&self, args: &[&str]) -> Output {
        let live = SEXTON.output(&self.user, args).await.exits(0);
        let offline = SEXTON.offline(&[args, &["--from", &self.dump]].concat()).await.exits(0);
        assert_eq!(live.stdout, offline.stdout);
        live
    }

    async fn explain(&self, object: &str, at: &str) -> Output {
        self.both_ways(&["explain", &self.folder, object, "-n", &self.namespace, "--at", at]).await
    }
}

#[tokio::test]
async fn what_kubectl_prints_works_as_a_fixture() {
    SEXTON.offline(&["test", &Desk::new().await.folder]).await.exits(0).says("1 passed, 0 failed");
}

#[tokio::test]
async fn check_plan_once_and_run_on_a_folder_pass_over_cases_and_fixtures() {
    let Desk { user, namespace, folder, .. } = &Desk::new().await;
    for command in ["check", "plan", "once"] {
        SEXTON.output(user, &[command, folder]).await.exits(0).says("tidy");
    }
    let replica = SEXTON.replica(user, &[folder, "-n", namespace]).await;
    replica.wait_for_metric("sexton_reported_objects", &[("reason", "flagged")], 1.0).await;
}

#[tokio::test]
async fn a_plan_from_a_dump_equals_the_plan_on_the_cluster() {
    let desk = Desk::new().await;
    let lines = desk.both_ways(&["plan", &desk.folder, "--at", LATER, "-o", "json"]).await.json_lines();
    let verdicts: Vec<_> = lines.iter().map(|line| json!([line["name"], line["verdict"]])).collect();
    assert_eq!(json!(verdicts), json!([["idle", "act"], ["kept", "hold"], ["odd", "report"], ["used", "hold"]]));
    desk.both_ways(&["plan", &desk.folder, "--at", LATER]).await.says("in-use");
}

#[tokio::test]
async fn explain_names_each_rule_the_hold_the_related_object_and_the_due_time() {
    let desk = Desk::new().await;
    let held = desk.explain("cm/used", LATER).await.says("rule flagged").says("rule unused");
    held.says("verdict: hold (in-use)").says("related users: ").says("web-1");
    desk.explain("cm/odd", LATER).await.says("rule unused: not reached").says("verdict: report");
    desk.explain("cm/outside", LATER).await.says("skip (not-selected)");

    let idle = desk.cluster.objects("v1", "configmaps").within(&desk.namespace).get("idle").await.unwrap();
    let created = idle["metadata"]["creationTimestamp"].as_str().unwrap();
    let due = created.parse::<testbed::jiff::Timestamp>().unwrap() + testbed::jiff::SignedDuration::from_hours(24);
    desk.explain("configmap/idle", created).await.says("verdict: wait").says(&format!("due {due}"));
    SEXTON.output(&desk.user, &["explain", &desk.folder, "cm/absent"]).await.exits(1).says("there is no cm/absent");
}

#[tokio::test]
async fn explain_ignores_the_namespace_for_an_object_that_has_none() {
    let node = testbed::scratch_file("node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: one}}");
    let mut on_nodes: serde_json::Value = serde_json::from_str(&job("any")).unwrap();
    on_nodes["spec"]["target"] = json!({"resources": ["nodes"]});
    let job = testbed::scratch_file("job.yaml", on_nodes.to_string());
    SEXTON.offline(&["explain", &job, "node/one", "-n", "any", "--from", &node]).await.exits(0).says("verdict: ");
}

#[tokio::test]
async fn explain_says_why_a_job_cannot_run() {
    let desk = Desk::new().await;
    let job =
        testbed::scratch_file("job.yaml", job(&desk.namespace).replace(r#"["cm"]"#, r#"["cm", "gone.example.test"]"#));
    let output = SEXTON.output(&desk.user, &["explain", &job, "cm/idle", "-n", &desk.namespace]).await;
    output.exits(2).says("tidy cannot run").says("gone.example.test");
}
