//! What must not lead to a delete: a Job from elsewhere, or a slot that approval has not foreseen.

use serde_json::{Value, json};

use crate::desk::{Desk, list, objects};

const PLAN: &str = "plan job.yaml --from dump --at 2027-01-11T02:00:00Z";

fn archive(again: Option<&str>) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    let mut rule = json!({"name": "archive", "when": "true", "action": {"createJob": {"template": {"spec": {"template": {"spec": pod}}}}}});
    if let Some(again) = again {
        rule["again"] = json!(again);
    }
    rule
}

fn remove(more: Value) -> Value {
    let mut rule = json!({"name": "remove", "when": "true", "action": {"delete": {}}});
    rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    rule
}

/// A ConfigMap with the uid `old` in the namespace `shop`, and some Jobs.
fn desk(rules: Value, jobs: &[Value]) -> Desk {
    let spec = json!({"target": {"resources": ["configmaps"]}, "limits": {"approveAbove": 0}, "rules": rules});
    let job =
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "tidy"}, "spec": spec});
    let ([mut map, _], desk) = (objects(), Desk::new());
    map["metadata"]["uid"] = json!("old");
    desk.write("job.yaml", job.to_string()).write("dump", list(&[&[map], jobs].concat()).to_string());
    desk
}

fn ended(namespace: &str, end: &str, again: &str) -> Value {
    let labels = json!({"sexton.dev/job": "tidy", "sexton.dev/rule": "archive", "sexton.dev/uid": "old"});
    let metadata = json!({"namespace": namespace, "name": "any", "uid": namespace, "creationTimestamp": "2027-01-02T00:00:00Z",
        "labels": labels, "annotations": {"sexton.dev/again": again}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "status": {"conditions": [{"type": end, "status": "True"}]}})
}

#[test]
fn only_a_job_in_the_rules_own_namespace_gives_a_result() {
    let rules = json!([archive(None), remove(json!({"after": {"rule": "archive"}}))]);
    let elsewhere = ended("other", "Complete", "000000000000-9");
    for (end, expected) in [("Failed", "container-failed"), ("Complete", "remove")] {
        let printed = desk(rules.clone(), &[ended("shop", end, ""), elsewhere.clone()]).exits(0, PLAN);
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn a_delete_on_another_weekday_needs_approval_today() {
    let printed = desk(json!([remove(json!({"when": "slot.getDayOfWeek() == 0"}))]), &[]).exits(0, PLAN);
    assert!(printed.contains("needs approval"), "{printed}");
}

#[test]
fn a_rule_that_a_sweep_could_never_reach_is_refused() {
    let waiting = remove(json!({"after": {"rule": "archive", "wait": "1h"}}));
    desk(json!([archive(Some("slot")), waiting]), &[]).refuses("check job.yaml", &["would never apply"]);
}
