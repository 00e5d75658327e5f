//! Revisions, limits and what counts, as `check` and `plan --from` show them. No cluster is needed.

use serde_json::{Value, json};
use testbed::scratch_file;

use super::scene::{FUTURE, create_job, document, mark_then_delete, revision};
use crate::SEXTON;
use crate::watching::with_rule;

/// A resource's name, API version and kind, and whether it is namespaced.
type Kind = (&'static str, &'static str, &'static str, bool);

const MAPS: Kind = ("configmaps", "v1", "ConfigMap", true);
const PODS: Kind = ("pods", "v1", "Pod", true);
const CLAIMS: Kind = ("persistentvolumeclaims", "v1", "PersistentVolumeClaim", true);
const VOLUMES: Kind = ("persistentvolumes", "v1", "PersistentVolume", false);
const NODES: Kind = ("nodes", "v1", "Node", false);
const NAMESPACES: Kind = ("namespaces", "v1", "Namespace", false);
const CRDS: Kind =
    ("customresourcedefinitions.apiextensions.k8s.io", "apiextensions.k8s.io/v1", "CustomResourceDefinition", false);

fn file(spec: Value) -> String {
    scratch_file("job.json", document("tidy", spec).to_string())
}

/// Whether `plan` says that the job would need approval, for so many objects of each kind.
async fn needs_approval(mut spec: Value, objects: &[(Kind, u32)]) -> bool {
    let mut items = Vec::new();
    for &((_, api_version, kind, is_namespaced), count) in objects {
        for n in 0..count {
            let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {
                "name": format!("object-{n}"), "uid": format!("{kind}-{n}"), "creationTimestamp": "2020-01-01T00:00:00Z",
                "labels": {"old": "mark"}, "annotations": {"old": "mark"}}});
            if is_namespaced {
                object["metadata"]["namespace"] = json!("shop");
            }
            if kind == "Node" {
                object["spec"]["taints"] = json!([{"key": "old", "effect": "NoSchedule"}]);
            }
            items.push(object);
        }
    }
    spec["target"] = json!({"resources": Vec::from_iter(objects.iter().map(|(kind, _)| kind.0))});
    spec["triggers"] = json!({"watch": true});
    let dump = scratch_file("dump.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let plan = SEXTON.offline(&["plan", &file(spec), "--from", &dump, "--allow-host=127.0.0.1:9"]).await.exits(0);
    plan.stdout.lines().last().is_some_and(|line| line.contains("approval"))
}

fn limited(mut spec: Value, limit: Value) -> Value {
    spec["limits"]["approveAbove"] = limit;
    spec
}

#[tokio::test]
async fn the_default_is_50_in_all_or_3_of_the_weighty_kinds_together() {
    let delete = || with_rule(json!({}));
    for (kind, limit) in [(MAPS, 50), (NAMESPACES, 3), (NODES, 3), (CRDS, 3), (CLAIMS, 3), (VOLUMES, 3)] {
        assert!(!needs_approval(delete(), &[(kind, limit)]).await, "{kind:?}");
        assert!(needs_approval(delete(), &[(kind, limit + 1)]).await, "{kind:?}");
    }
    assert!(needs_approval(delete(), &[(CLAIMS, 2), (VOLUMES, 2)]).await);
    assert!(!needs_approval(delete(), &[(CLAIMS, 3), (MAPS, 47)]).await);
    assert!(needs_approval(delete(), &[(CLAIMS, 3), (MAPS, 48)]).await);
}

#[tokio::test]
async fn a_limit_is_a_whole_number_or_unlimited_and_replaces_both_defaults() {
    let delete = |limit| limited(with_rule(json!({})), limit);
    assert!(needs_approval(delete(json!(0)), &[(MAPS, 1)]).await);
    assert!(!needs_approval(delete(json!(60)), &[(MAPS, 50), (NODES, 10)]).await);
    assert!(!needs_approval(delete(json!("unlimited")), &[(MAPS, 51), (NODES, 4)]).await);

    for limit in [json!(-1), json!(1.5), json!("none"), json!(true), Value::Null] {
        let mut spec = delete(limit);
        spec["target"] = json!({"resources": ["configmaps"]});
        SEXTON.offline(&["check", &file(spec)]).await.exits(2).says("approveAbove");
    }
}

#[tokio::test]
async fn an_action_counts_if_it_takes_something_away_or_sends_something() {
    let taint = |verb: &str, key: &str, effect: &str| json!({"taint": {verb: {"key": key, "effect": effect}}});
    for (kind, action, counts) in [
        (MAPS, json!({"delete": {}}), true),
        (PODS, json!({"evict": {}}), true),
        (MAPS, json!({"patch": {"merge": "{'data': {'new': 'value'}}"}}), true),
        (MAPS, json!({"label": {"remove": ["old"]}}), true),
        (MAPS, json!({"annotate": {"remove": ["old"]}}), true),
        (NODES, taint("remove", "old", "NoSchedule"), true),
        (NODES, taint("add", "new", "NoExecute"), true),
        (MAPS, create_job(), true),
        (MAPS, json!({"cloudEvent": {"url": "http://127.0.0.1:9"}}), true),
        (MAPS, json!({"report": {"alert": true}}), false),
        (MAPS, json!({"label": {"set": {"new": "'mark'"}}}), false),
        (MAPS, json!({"annotate": {"set": {"new": "'mark'"}}}), false),
        (NODES, taint("add", "new", "NoSchedule"), false),
        // These would change nothing.
        (MAPS, json!({"label": {"remove": ["absent"]}}), false),
        (NODES, taint("remove", "absent", "NoSchedule"), false),
    ] {
        let spec = limited(with_rule(json!({"action": action})), json!(0));
        assert_eq!(needs_approval(spec, &[(kind, 1)]).await, counts, "{action}");
    }
}

#[tokio::test]
async fn an_object_counts_once_if_time_alone_would_let_it_be_taken() {
    let two_rules = json!({"rules": [
        {"name": "warn", "when": "true", "action": create_job()},
        {"name": "remove", "when": "true", "due": FUTURE, "action": {"delete": {}}},
    ]});
    let mut capped = with_rule(json!({}));
    capped["limits"] = json!({"maxActions": 1});
    let mut unknown = with_rule(json!({"when": "lookups.inventory.retired"}));
    unknown["lookups"] = json!({"inventory": {"url": ""}});
    for (spec, count) in [
        (with_rule(json!({"due": FUTURE})), 3),
        (with_rule(json!({"for": "7d"})), 3),
        (with_rule(json!({"unless": [{"reason": "young", "when": "true", "until": FUTURE}]})), 3),
        (mark_then_delete("label"), 3),
        (mark_then_delete("annotation"), 3),
        (two_rules, 3),
        (capped, 3),
        (unknown, 3),
        (with_rule(json!({"when": "object.metadata.name == 'object-0'"})), 1),
        (with_rule(json!({"unless": [{"reason": "busy", "when": "object.metadata.name != 'object-0'"}]})), 1),
        (with_rule(json!({"keep": {"newest": 2}})), 1),
    ] {
        assert!(needs_approval(limited(spec.clone(), json!(count - 1)), &[(MAPS, 3)]).await, "too few: {spec}");
        assert!(!needs_approval(limited(spec.clone(), json!(count)), &[(MAPS, 3)]).await, "too many: {spec}");
    }
}

#[tokio::test]
async fn the_revision_changes_with_what_a_job_takes_and_with_nothing_else() {
    let mut spec = with_rule(json!({"when": "isOld && size(related.users()) == 0 && lookups.inventory.retired"}));
    spec["target"] = json!({"resources": ["configmaps"]});
    spec["params"] = json!({"mark": "old"});
    spec["variables"] = json!({"isOld": "label(object, 'age') == params.mark"});
    spec["related"] = json!({"users": {"resources": ["pods"]}});
    spec["lookups"] = json!({"inventory": {"url": ""}});
    let first = revision(&[&file(spec.clone())]).await;

    for (parent, key, value, changes) in [
        ("/target", "namespaces", json!(["shop"]), true),
        ("/params", "mark", json!("new"), true),
        ("/variables", "isOld", json!("label(object, 'age') != params.mark"), true),
        ("/related/users", "resources", json!(["services"]), true),
        ("/lookups/inventory", "query", json!({"name": "object.metadata.name"}), true),
        ("/rules/0", "due", json!(FUTURE), true),
        ("", "description", json!("Tidies up."), false),
        ("", "triggers", json!({"schedule": "@daily"}), false),
        ("", "limits", json!({"rate": 5, "approveAbove": 7}), false),
        ("", "dryRun", json!(true), false),
        ("", "suspend", json!(true), false),
    ] {
        let mut edited = spec.clone();
        edited.pointer_mut(parent).unwrap()[key] = value;
        assert_eq!(revision(&[&file(edited)]).await != first, changes, "{parent}/{key}");
    }
    assert_ne!(revision(&[&file(spec.clone()), "--set=mark=new"]).await, first);
    let as_yaml = format!("# A comment.\n{}", serde_saphyr::to_string(&document("tidy", spec)).unwrap());
    assert_eq!(revision(&[&scratch_file("job.yaml", as_yaml)]).await, first);
}

#[tokio::test]
async fn the_flagship_and_the_node_jobs_never_ask() {
    for name in ["cns-operation-requests", "csi-node-selector", "force-detach", "node-lifecycle"] {
        let job: Value = serde_saphyr::from_str(&SEXTON.offline(&["jobs", name]).await.exits(0).stdout).unwrap();
        let jobs = job["items"].as_array().cloned().unwrap_or_else(|| vec![job.clone()]);
        for job in jobs {
            assert_eq!(job["spec"]["limits"]["approveAbove"], "unlimited", "{}", job["metadata"]["name"]);
        }
    }
}
