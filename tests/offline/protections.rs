//! The holds `holds-kept` and `system-object`, which no job can switch off, as planned from a dump.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::desk::{Desk, list};

const KEEP: &str = "sexton.dev/keep";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// `kind` is as in `apps/v1/Deployment`, and `path` is `NAMESPACE/NAME` or `NAME`. The path is also the uid.
fn object(kind: &str, path: &str) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut metadata = json!({"name": path, "uid": path});
    if let Some((namespace, name)) = path.split_once('/') {
        metadata = json!({"namespace": namespace, "name": name, "uid": path});
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn marked(mut object: Value, marks: &str, key: &str, value: &str) -> Value {
    object["metadata"][marks][key] = value.into();
    object
}

fn kept(object: Value) -> Value {
    marked(object, "labels", KEEP, "")
}

fn owned_by(owners: &[&Value], mut object: Value) -> Value {
    let reference = |owner: &&Value| {
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid})
    };
    object["metadata"]["ownerReferences"] = owners.iter().map(reference).collect();
    object
}

fn job(target: Value, rule: Value) -> String {
    let mut whole = json!({"name": "all", "when": "true", "action": {"delete": {}}});
    whole.as_object_mut().unwrap().extend(rule.as_object().unwrap().clone());
    let spec = json!({"target": target, "rules": [whole]});
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "tidy"}, "spec": spec})
        .to_string()
}

fn plan(job: &str, objects: &[Value]) -> Vec<Value> {
    let desk = Desk::new();
    desk.write("job.yaml", job).write("dump", list(objects).to_string());
    let printed = desk.exits(0, "plan job.yaml --from dump -o json");
    printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// By name, the reason of each object that is held, and the verdict of each other one.
fn outcomes(job: &str, objects: &[Value]) -> Value {
    let outcome = |line: Value| {
        let key = if line["verdict"] == "hold" { "reason" } else { "verdict" };
        (line["name"].as_str().unwrap().to_owned(), line[key].clone())
    };
    json!(plan(job, objects).into_iter().map(outcome).collect::<BTreeMap<_, _>>())
}

fn deleting(resources: &[&str]) -> String {
    job(json!({"resources": resources}), json!({}))
}

#[test]
fn a_namespace_is_held_by_a_kept_object_of_any_built_in_kind_or_a_snapshot() {
    let groups = [
        ("v1", "ConfigMap Endpoints LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController"),
        ("v1", "ResourceQuota Service ServiceAccount"),
        ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("batch/v1", "CronJob Job"),
        ("coordination.k8s.io/v1", "Lease"),
        ("discovery.k8s.io/v1", "EndpointSlice"),
        ("networking.k8s.io/v1", "Ingress NetworkPolicy"),
        ("policy/v1", "PodDisruptionBudget"),
        (RBAC, "Role RoleBinding"),
        ("storage.k8s.io/v1", "CSIStorageCapacity"),
        ("snapshot.storage.k8s.io/v1", "VolumeSnapshot"),
    ];
    let mut objects = vec![object("v1/Namespace", "free"), object("v1/Pod", "free/plain")];
    let mut expected = json!({"free": "act"});
    for (api_version, kinds) in groups {
        for kind in kinds.split(' ') {
            let namespace = kind.to_lowercase();
            objects.push(object("v1/Namespace", &namespace));
            objects.push(kept(object(&format!("{api_version}/{kind}"), &format!("{namespace}/precious"))));
            expected[namespace] = json!("holds-kept");
        }
    }
    assert_eq!(outcomes(&deleting(&["namespaces"]), &objects), expected);
}

#[test]
fn the_annotation_holds_as_the_label_does_and_the_message_names_the_object() {
    let claim = marked(object("v1/PersistentVolumeClaim", "preview/database"), "annotations", KEEP, "false");
    let lines = plan(&deleting(&["namespaces"]), &[object("v1/Namespace", "preview"), claim]);
    assert_eq!(lines[0]["reason"], "holds-kept");
    assert!(lines[0]["message"].as_str().unwrap().contains("database"), "{}", lines[0]);
}

#[test]
fn a_workload_is_held_by_a_kept_object_at_the_end_of_a_chain_of_owners() {
    for (resource, chain) in [
        ("jobs.batch", &["batch/v1/Job", "v1/Pod"][..]),
        ("cronjobs.batch", &["batch/v1/CronJob", "batch/v1/Job", "v1/Pod", "v1/PersistentVolumeClaim"]),
        ("deployments.apps", &["apps/v1/Deployment", "apps/v1/ReplicaSet"]),
        ("deployments.apps", &["apps/v1/Deployment", "apps/v1/ReplicaSet", "v1/Pod", "v1/ConfigMap"]),
        ("replicasets.apps", &["apps/v1/ReplicaSet", "v1/Service"]),
        ("replicationcontrollers", &["v1/ReplicationController", "v1/Pod"]),
        (
            "statefulsets.apps",
            &["apps/v1/StatefulSet", "v1/PersistentVolumeClaim", "snapshot.storage.k8s.io/v1/VolumeSnapshot"],
        ),
        ("daemonsets.apps", &["apps/v1/DaemonSet", "apps/v1/ControllerRevision"]),
        ("pipelineruns.tekton.dev", &["tekton.dev/v1/PipelineRun", "tekton.dev/v1/TaskRun", "v1/Pod"]),
        ("taskruns.tekton.dev", &["tekton.dev/v1/TaskRun", "v1/Pod"]),
        ("workflows.argoproj.io", &["argoproj.io/v1alpha1/Workflow", "v1/PersistentVolumeClaim"]),
    ] {
        let mut objects = Vec::new();
        for name in ["free", "held"] {
            let mut last = object(chain[0], &format!("shop/{name}"));
            for (depth, kind) in chain.iter().enumerate().skip(1) {
                let next = owned_by(&[&last], object(kind, &format!("shop/{name}-{depth}")));
                objects.push(std::mem::replace(&mut last, next));
            }
            objects.push(if name == "held" { kept(last) } else { last });
        }
        assert_eq!(
            outcomes(&deleting(&[resource]), &objects),
            json!({"free": "act", "held": "holds-kept"}),
            "{chain:?}"
        );
    }
}

#[test]
fn owners_count_by_uid_each_of_several_is_held_and_a_loop_of_owners_ends() {
    let [first, second, looped, mut renewed] =
        ["first", "second", "looped", "renewed"].map(|name| object("batch/v1/Job", &format!("shop/{name}")));
    let shared = kept(owned_by(&[&first, &second], object("v1/Pod", "shop/shared")));
    let of_an_earlier_job = kept(owned_by(&[&renewed], object("v1/Pod", "shop/earlier")));
    renewed["metadata"]["uid"] = json!("another");
    let (hen, egg) = (object("v1/Pod", "shop/hen"), object("v1/Pod", "shop/egg"));
    let circle = [kept(owned_by(&[&egg], hen.clone())), owned_by(&[&hen, &looped], egg)];
    let objects = [&[first, second, looped, renewed, shared, of_an_earlier_job][..], &circle].concat();
    let expected = json!({"first": "holds-kept", "second": "holds-kept", "looped": "holds-kept", "renewed": "act"});
    assert_eq!(outcomes(&deleting(&["jobs.batch"]), &objects), expected);
}

#[test]
fn only_a_delete_that_is_due_and_would_cascade_is_held() {
    let batch = object("batch/v1/Job", "shop/batch");
    let objects = [kept(owned_by(&[&batch], object("v1/Pod", "shop/pod"))), batch, object("v1/Namespace", "shop")];
    for (rule, of_job, of_namespace) in [
        (json!({"action": {"delete": {"propagation": "Foreground"}}}), "holds-kept", "holds-kept"),
        // A Namespace takes its contents with it under any propagation.
        (json!({"action": {"delete": {"propagation": "Orphan"}}}), "act", "holds-kept"),
        (json!({"action": {"label": {"set": {"a": "'b'"}}}}), "act", "act"),
        (json!({"due": "timestamp('2999-01-01T00:00:00Z')"}), "wait", "wait"),
        (json!({"unless": [{"reason": "mine", "when": "true"}]}), "mine", "mine"),
    ] {
        let job = job(json!({"resources": ["jobs.batch", "namespaces"]}), rule.clone());
        assert_eq!(outcomes(&job, &objects), json!({"batch": of_job, "shop": of_namespace}), "{rule}");
    }
}

#[test]
fn secrets_custom_kinds_and_other_targets_count_only_when_the_job_names_dependents() {
    let pod = object("v1/Pod", "c/pod");
    let objects = [
        object("v1/Namespace", "a"),
        kept(object("v1/Secret", "a/key")),
        object("v1/Namespace", "b"),
        kept(object("example.test/v1/Widget", "b/widget")),
        kept(owned_by(&[&pod], object("v1/Secret", "c/key"))),
        pod,
    ];
    let mut target = json!({"resources": ["namespaces", "pods"]});
    assert_eq!(outcomes(&job(target.clone(), json!({})), &objects), json!({"a": "act", "b": "act", "pod": "act"}));
    target["dependents"] = json!(["secrets", "widgets.example.test"]);
    let held = json!({"a": "holds-kept", "b": "holds-kept", "pod": "holds-kept"});
    assert_eq!(outcomes(&job(target.clone(), json!({})), &objects), held);

    let reports = job(target, json!({"action": {"report": {}}}));
    Desk::new().write("job.yaml", reports).refuses("check job.yaml", &["spec.target.dependents", "delete"]);
}

#[test]
fn named_dependents_are_also_found_across_scopes_behind_a_crd_and_before_an_eviction() {
    let claim = object("v1/PersistentVolumeClaim", "shop/data");
    let assert_held = |resource: &str, dependent: &str, action: &str, name: &str, objects: &[Value]| {
        let job = job(json!({"resources": [resource], "dependents": [dependent]}), json!({"action": {action: {}}}));
        // The last object is the one that may be kept.
        let (last, others) = objects.split_last().unwrap();
        assert_eq!(outcomes(&job, objects), json!({name: "act"}), "{resource}");
        let with_a_mark = [others, &[kept(last.clone())]].concat();
        assert_eq!(outcomes(&job, &with_a_mark), json!({name: "holds-kept"}), "{resource}");
    };
    let namespace = object("v1/Namespace", "shop");
    let volume = owned_by(&[&namespace], object("v1/PersistentVolume", "disk"));
    assert_held("namespaces", "persistentvolumes", "delete", "shop", &[namespace.clone(), volume]);

    let tenant = object("example.test/v1/Tenant", "one");
    let objects = [owned_by(&[&tenant], namespace), tenant, claim.clone()];
    assert_held("tenants.example.test", "namespaces", "delete", "one", &objects);

    let widgets = "widgets.example.test";
    let crd = object("apiextensions.k8s.io/v1/CustomResourceDefinition", widgets);
    let objects = [crd, object("example.test/v1/Widget", "shop/widget")];
    assert_held("customresourcedefinitions.apiextensions.k8s.io", widgets, "delete", widgets, &objects);

    let pod = object("v1/Pod", "shop/web");
    assert_held("pods", "persistentvolumeclaims", "evict", "web", &[pod.clone(), owned_by(&[&pod], claim)]);
}

#[test]
fn the_objects_that_kubernetes_makes_for_itself_are_never_deleted() {
    let bootstrap = ("labels", "kubernetes.io/bootstrapping", "rbac-defaults");
    let automanaged = ("labels", "kube-aggregator.kubernetes.io/automanaged", "onstart");
    let updated = ("annotations", "apf.kubernetes.io/autoupdate-spec", "true");
    let none = ("labels", "a", "b");
    for (resource, kind, system, (marks, key, value), ordinary) in [
        ("clusterroles", "rbac.authorization.k8s.io/v1/ClusterRole", "cluster-admin", bootstrap, "mine"),
        ("clusterrolebindings", "rbac.authorization.k8s.io/v1/ClusterRoleBinding", "cluster-admin", bootstrap, "mine"),
        ("roles", "rbac.authorization.k8s.io/v1/Role", "kube-system/reader", bootstrap, "kube-system/mine"),
        (
            "rolebindings",
            "rbac.authorization.k8s.io/v1/RoleBinding",
            "kube-public/signer",
            bootstrap,
            "kube-public/mine",
        ),
        (
            "apiservices.apiregistration.k8s.io",
            "apiregistration.k8s.io/v1/APIService",
            "v1.apps",
            automanaged,
            "v1.mine",
        ),
        (
            "flowschemas.flowcontrol.apiserver.k8s.io",
            "flowcontrol.apiserver.k8s.io/v1/FlowSchema",
            "probes",
            updated,
            "mine",
        ),
        (
            "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io",
            "flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration",
            "exempt",
            updated,
            "mine",
        ),
        ("services", "v1/Service", "default/kubernetes", none, "shop/kubernetes"),
        ("endpoints", "v1/Endpoints", "default/kubernetes", none, "default/mine"),
        ("endpointslices", "discovery.k8s.io/v1/EndpointSlice", "default/kubernetes", none, "default/mine"),
        ("servicecidrs.networking.k8s.io", "networking.k8s.io/v1/ServiceCIDR", "kubernetes", none, "mine"),
        ("configmaps", "v1/ConfigMap", "shop/kube-root-ca.crt", none, "default/kubernetes"),
        ("configmaps", "v1/ConfigMap", "kube-system/extension-apiserver-authentication", none, "kube-system/mine"),
        ("priorityclasses", "scheduling.k8s.io/v1/PriorityClass", "system-node-critical", none, "mine"),
    ] {
        let objects = [marked(object(kind, system), marks, key, value), object(kind, ordinary)];
        let lines = plan(&job(json!({"resources": [resource], "systemNamespaces": true}), json!({})), &objects);
        let outcome_of = |object: &Value| {
            let is_it = |line: &&Value| {
                ["name", "namespace"]
                    .iter()
                    .all(|key| line[key].as_str().unwrap_or("") == object["metadata"][key].as_str().unwrap_or(""))
            };
            lines.iter().find(is_it).map(|line| json!([line["verdict"], line["reason"]]))
        };
        assert_eq!(
            json!(objects.each_ref().map(outcome_of)),
            json!([["hold", "system-object"], ["act", null]]),
            "{kind} {system}"
        );
    }
}

#[test]
fn a_system_object_may_still_be_labelled_and_its_mark_protects_no_other_kind() {
    let label = job(json!({"resources": ["services"]}), json!({"action": {"label": {"set": {"a": "'b'"}}}}));
    assert_eq!(outcomes(&label, &[object("v1/Service", "default/kubernetes")]), json!({"kubernetes": "act"}));
    let pod =
        marked(object("v1/Pod", "shop/kube-root-ca.crt"), "labels", "kubernetes.io/bootstrapping", "rbac-defaults");
    assert_eq!(outcomes(&deleting(&["pods"]), &[pod]), json!({"kube-root-ca.crt": "act"}));
}
