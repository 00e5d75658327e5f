//! A delete is held if it would take a kept object with it, or is of one of Kubernetes' own objects.
//! No garbage collector runs here, so a deleted Namespace stays, as terminating.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{ControlPlane, Fault, Gate, Objects, Options, Replica, Request, eventually, eventually_some, rule};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, job_file, watch, with_rule};

const KEEP: &str = "sexton.dev/keep";

fn objects(site: &Site, api_version: &str, plural: &str) -> Objects {
    site.cluster.objects(api_version, plural).within(&site.namespace)
}

fn pod_spec() -> Value {
    json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]})
}

fn job_spec() -> Value {
    json!({"template": {"spec": pod_spec()}})
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn owned_by(owner: &Value, name: &str, spec: Value) -> Value {
    let (of_owner, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": of_owner, "uid": uid});
    json!({"metadata": {"name": name, "ownerReferences": [reference]}, "spec": spec})
}

async fn set_mark(objects: &Objects, name: &str, value: Value) {
    objects.patch(name, json!({"metadata": {"annotations": {KEEP: value}}})).await;
}

/// A Job and its pod, both with this name.
async fn add_job(site: &Site, name: &str) {
    let job = objects(site, "batch/v1", "jobs").create(json!({"metadata": {"name": name}, "spec": job_spec()})).await;
    objects(site, "v1", "pods").create(owned_by(&job, name, pod_spec())).await;
}

/// The Jobs `free` and `held`. The pod of the second is kept.
async fn site_with_two_jobs() -> Site {
    let site = Site::new().await;
    add_job(&site, "free").await;
    add_job(&site, "held").await;
    set_mark(&objects(&site, "v1", "pods"), "held", json!("true")).await;
    site
}

fn deleting(resource: &str, namespaces: &[&str]) -> Value {
    let mut spec = with_rule(json!({}));
    spec["target"] = json!({"resources": [resource], "namespaces": namespaces});
    spec
}

/// Waits until one object is held for this reason, and fails at once if `name` is deleted instead.
async fn wait_for_hold(site: &Site, replica: &Replica, reason: &str, name: &str) {
    eventually(&format!("{name} is held as {reason}"), async || {
        assert!(!site.deletes().iter().any(|deleted| deleted == name), "{name} was deleted");
        replica.metric("sexton_held_objects", &[("reason", reason)]).await == Some(1.0)
    })
    .await;
}

#[tokio::test]
async fn a_namespace_with_a_kept_claim_is_held_and_the_printed_permissions_are_enough() {
    let site = Site::new().await;
    let (free, claims) = (site.cluster.namespace().await, objects(&site, "v1", "persistentvolumeclaims"));
    claims.create(json!({"metadata": {"name": "database", "labels": {KEEP: "true"}}, "spec": claim_spec()})).await;
    claims.within(&free).create(json!({"metadata": {"name": "scratch"}, "spec": claim_spec()})).await;
    let job = site.job("job", deleting("namespaces", &[&site.namespace, &free]));
    let user = SEXTON.least_user(&site.cluster, &[&job]).await;

    let object = format!("namespace/{}", site.namespace);
    SEXTON.output(&user, &["explain", &job, &object]).await.exits(0).says("holds-kept").says("database");
    let output = SEXTON.output(&user, &["once", &job]).await.exits(0).says("holds-kept");

    let audit = site.cluster.audit(&user);
    assert_eq!(audit.verb("delete").names(), [free], "{output}");
    assert!(audit.code(403).is_empty() && audit.resource("secrets").is_empty(), "{:?}", audit.code(403));
}

#[tokio::test]
async fn a_sweep_follows_a_chain_of_owners_with_metadata_lists_in_the_jobs_namespaces() {
    let site = Site::new().await;
    for name in ["free", "held"] {
        let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": job_spec()}});
        let mut owner =
            objects(&site, "batch/v1", "cronjobs").create(json!({"metadata": {"name": name}, "spec": spec})).await;
        for (api_version, plural, spec) in [
            ("batch/v1", "jobs", job_spec()),
            ("v1", "pods", pod_spec()),
            ("v1", "persistentvolumeclaims", claim_spec()),
        ] {
            owner = objects(&site, api_version, plural).create(owned_by(&owner, name, spec)).await;
        }
    }
    set_mark(&objects(&site, "v1", "persistentvolumeclaims"), "held", json!("")).await;

    let job = site.job("job", deleting("cronjobs.batch", &[&site.namespace]));
    SEXTON.output(site.proxy.user(), &["once", &job]).await.exits(0).says("holds-kept");

    assert_eq!(site.deletes(), ["free"]);
    for plural in ["jobs", "pods", "persistentvolumeclaims", "configmaps", "services"] {
        let lists = site.proxy.requests(|request| request.is_list_of(plural));
        let is_narrow = |list: &Request| {
            list.is_for(&site.namespace) && list.headers["accept"].to_str().unwrap().contains("PartialObjectMetadata")
        };
        assert!(!lists.is_empty() && lists.iter().all(is_narrow), "{plural}: {lists:?}");
    }
}

#[tokio::test]
async fn nothing_more_is_read_unless_a_delete_that_cascades_is_due() {
    let site = site_with_two_jobs().await;
    for rule in
        [json!({"due": "created(object) + duration('1d')"}), json!({"action": {"delete": {"propagation": "Orphan"}}})]
    {
        let mut spec = deleting("jobs.batch", &[&site.namespace]);
        spec["rules"] = with_rule(rule)["rules"].take();
        SEXTON.output(site.proxy.user(), &["once", &site.job("job", spec)]).await.exits(0);
    }
    assert_eq!(site.deletes().len(), 2);
    assert!(site.proxy.requests(|request| request.is_for("pods")).is_empty());
}

#[tokio::test]
async fn a_watch_holds_a_job_without_watching_pods_and_lets_go_when_the_mark_is_removed() {
    let site = site_with_two_jobs().await;
    let replica = site.run(&[ALONE, &site.job("job", watch(deleting("jobs.batch", &[&site.namespace])))]).await;
    wait_for_hold(&site, &replica, "holds-kept", "held").await;
    let jobs = objects(&site, "batch/v1", "jobs");
    eventually("only the held one is left", async || jobs.names().await == ["held"]).await;

    set_mark(&objects(&site, "v1", "pods"), "held", Value::Null).await;

    eventually("the other one goes", async || jobs.names().await.is_empty()).await;
    assert!(site.proxy.requests(|request| request.is_watch() && request.is_for("pods")).is_empty());
}

#[tokio::test]
async fn a_mark_that_is_added_after_the_first_list_holds_the_delete_of_a_sweep() {
    let (site, gate) = (Site::new().await, Gate::default());
    add_job(&site, "early").await;
    add_job(&site, "late").await;
    site.proxy
        .inject(Fault::Hold(gate.clone()), |request| request.is_for("jobs") && request.param("continue").is_some());
    let mut spec = deleting("jobs.batch", &[&site.namespace]);
    spec["limits"] = json!({"pageSize": 1});
    let once = ["once", &site.job("job", spec)];
    let started = Instant::now();
    let mark_between_the_pages = async {
        eventually("the first one goes", async || !site.deletes().is_empty()).await;
        set_mark(&objects(&site, "v1", "pods"), "late", json!("true")).await;
        // One read serves the writes of the next two seconds, or of as long as it took.
        let expires = Instant::now() + started.elapsed().max(Duration::from_secs(2));
        eventually("the first read has expired", async || Instant::now() > expires).await;
        gate.open();
    };

    let (output, ()) = tokio::join!(SEXTON.output(site.proxy.user(), &once), mark_between_the_pages);

    assert_eq!(site.deletes(), ["early"]);
    output.exits(0).says("holds-kept");
}

#[tokio::test]
async fn a_mark_that_is_added_after_the_first_list_holds_the_delete_of_a_watch() {
    let (site, gate) = (Site::new().await, Gate::default());
    add_job(&site, "late").await;
    let mut spec = watch(deleting("jobs.batch", &[&site.namespace]));
    spec["rules"][0]["when"] = json!("label(object, 'done') == 'true'");
    let replica = site.run(&[ALONE, &site.job("job", spec)]).await;
    replica.wait_for_metric("sexton_target_objects", &[], 1.0).await;
    site.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.is_list_of("pods"));

    objects(&site, "batch/v1", "jobs").patch("late", json!({"metadata": {"labels": {"done": "true"}}})).await;
    eventually("the pods are listed", async || gate.waiting() > 0 || !site.deletes().is_empty()).await;
    set_mark(&objects(&site, "v1", "pods"), "late", json!("true")).await;
    gate.open();

    wait_for_hold(&site, &replica, "holds-kept", "late").await;
}

#[tokio::test]
async fn the_rest_after_a_costly_search_comes_before_the_other_facts_are_read() {
    let site = Site::new().await;
    add_job(&site, "done").await;
    // So much to read earns the longest rest.
    for number in 0..64 {
        let metadata = json!({"name": format!("large-{number}"), "annotations": {"text": "x".repeat(250_000)}});
        objects(&site, "v1", "configmaps").create(json!({"metadata": metadata})).await;
    }
    let mut spec = watch(deleting("jobs.batch", &[&site.namespace]));
    spec["related"] = json!({"limits": {"resources": ["limitranges"], "namespaces": [site.namespace]}});
    spec["rules"][0]["when"] = json!("size(related.limits()) == 0");
    let _replica = site.run(&[ALONE, &site.job("job", spec)]).await;
    eventually("the Job is deleted", async || !site.proxy.requests(Request::is_delete).is_empty()).await;

    let lists = |plural| site.proxy.requests(|request| request.is_list_of(plural));
    let reread = lists("limitranges").pop().unwrap().arrived;
    let searches: Vec<_> = lists("configmaps").iter().map(|list| list.arrived).filter(|at| *at > reread).collect();
    let first_ended = lists("services")[0].arrived;
    assert!(
        searches[0] - reread < reread - first_ended,
        "the limits were {:?} old at the second search",
        searches[0] - reread
    );
}

#[tokio::test]
async fn a_list_that_is_forbidden_holds_the_delete_until_it_is_allowed() {
    let site = Site::new().await;
    add_job(&site, "free").await;
    let mut rules = vec![
        rule("batch", &["jobs"], &["*"]),
        rule("", &["configmaps", "pods", "persistentvolumeclaims"], &["*"]),
        rule("snapshot.storage.k8s.io", &["volumesnapshots"], &["list"]),
    ];
    let user = site.cluster.user_with(&rules).await;
    let job = site.job("job", watch(deleting("jobs.batch", &[&site.namespace])));
    SEXTON.output(&user, &["once", &job]).await.says("related-unknown").says("services");
    let replica = site.run_as(&user, &[ALONE, &job]).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "related-unknown")], 1.0).await;
    replica.wait_for_metric("sexton_job_ready", &[], 0.0).await;
    assert!(site.cluster.audit(&user).verb("delete").is_empty());

    rules.push(rule("", &["services"], &["list"]));
    site.cluster.grant(&user, &rules).await;
    eventually("the Job goes", async || objects(&site, "batch/v1", "jobs").names().await.is_empty()).await;
}

#[tokio::test]
async fn secrets_and_custom_kinds_are_read_only_if_the_job_names_them() {
    let site = Site::new().await;
    let with_widget = site.cluster.namespace().await;
    let kept = json!({"metadata": {"name": "precious", "labels": {KEEP: "true"}}});
    objects(&site, "v1", "secrets").create(kept.clone()).await;
    site.widgets.within(&with_widget).create(site.resource.object("precious", kept)).await;
    let mut spec = deleting("namespaces", &[&site.namespace, &with_widget]);
    let plan = async |spec: &Value| {
        SEXTON.output(site.proxy.user(), &["plan", &site.job("job", spec.clone()), "-o", "json"]).await
    };

    let lines = plan(&spec).await.exits(0).json_lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["verdict"])), ["act"; 2]);
    assert!(site.proxy.requests(|request| request.is_for("secrets")).is_empty());

    spec["target"]["dependents"] = json!(["secrets", site.resource.name()]);
    let lines = plan(&spec).await.exits(0).json_lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["reason"])), ["holds-kept"; 2]);

    // A misspelt name must not pass for a resource that has no objects.
    spec["target"]["dependents"] = json!(["secrest"]);
    let output = SEXTON.output(site.proxy.user(), &["once", &site.job("job", spec)]).await.says("secrest");
    assert!(output.code != Some(0) && site.deletes().is_empty(), "{output}");
}

#[tokio::test]
async fn sexton_does_not_delete_the_namespace_that_it_runs_from() {
    let site = Site::new().await;
    let other = site.cluster.namespace().await;
    let replica = site.run(&[&site.job("job", watch(deleting("namespaces", &[&site.namespace, &other])))]).await;
    wait_for_hold(&site, &replica, "holds-kept", &site.namespace).await;
    eventually("the other Namespace goes", async || site.deletes() == [other.as_str()]).await;
}

#[tokio::test]
async fn all_that_a_new_api_server_has_made_for_itself_is_held() {
    let cluster = ControlPlane::private(Options::default()).await;
    let roles = cluster.objects("rbac.authorization.k8s.io/v1", "clusterroles");
    roles.create(json!({"metadata": {"name": "mine"}})).await;
    let resources = [
        "clusterroles",
        "clusterrolebindings",
        "roles",
        "rolebindings",
        "apiservices",
        "flowschemas",
        "prioritylevelconfigurations",
        "services",
        "servicecidrs",
        "configmaps",
        "priorityclasses",
    ];
    let mut spec = with_rule(json!({"when": "object.metadata.name != 'testbed'"}));
    spec["target"] = json!({"resources": resources, "systemNamespaces": true});
    let (user, job) = (cluster.user(), job_file(spec));

    // Some of these are made a moment after the server is ready.
    let lines = eventually_some("each resource has an object", async || {
        let lines = SEXTON.output(&user, &["plan", &job, "-o", "json"]).await.exits(0).json_lines();
        let seen: BTreeSet<_> = lines.iter().map(|line| line["resource"].as_str()).collect();
        (seen.len() == resources.len()).then_some(lines)
    })
    .await;
    let others = lines.iter().filter(|line| line["reason"] != "system-object" && line["verdict"] != "skip");
    assert_eq!(Vec::from_iter(others.map(|line| &line["name"])), ["mine"]);

    SEXTON.output(&user, &["once", &job]).await.exits(0).says("system-object");
    assert_eq!(cluster.audit(&user).writes().names(), ["mine"]);
}

#[tokio::test]
async fn a_watch_holds_a_system_object() {
    let site = Site::new().await;
    let names = ["kube-root-ca.crt", "mine"];
    let labelled = |name| json!({"metadata": {"name": name, "labels": {"a": "b"}}});
    objects(&site, "v1", "configmaps").create_all(names.map(labelled)).await;
    let mut spec = watch(deleting("configmaps", &[&site.namespace]));
    spec["target"]["labelSelector"] = json!({"matchLabels": {"a": "b"}});
    let replica = site.run(&[ALONE, &site.job("job", spec)]).await;
    wait_for_hold(&site, &replica, "system-object", "kube-root-ca.crt").await;
    eventually("the other one goes", async || site.deletes() == ["mine"]).await;
}
