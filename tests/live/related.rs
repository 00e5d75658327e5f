//! Facts from other objects, in `plan`, `once` and `run`.

use serde_json::{Value, json};
use testbed::{ControlPlane, Fault, Gate, Objects, Options, Proxy, Request, eventually, rule};

use crate::SEXTON;
use crate::scheduler::site::{Site, wait_for_at_least};
use crate::watching::{ALONE, SCANNED, job_file, lists, start, wait_for_watch, wait_until_gone, watch, with_rule};

const HELD: &str = "sexton_held_objects";
const IN_USE: &[(&str, &str)] = &[("reason", "in-use")];
const UNKNOWN: &[(&str, &str)] = &[("reason", "related-unknown")];

fn pod(name: &str, node: &str, uses: &str) -> Value {
    let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "none"}]});
    json!({"metadata": {"name": name, "labels": {"uses": uses}}, "spec": spec})
}

fn pods(site: &Site) -> Objects {
    site.cluster.objects("v1", "pods").within(&site.namespace)
}

/// Three widgets, of which a pod uses the first.
async fn site_with_a_user() -> Site {
    let site = Site::new().await;
    site.seed_stale("w", 3).await;
    pods(&site).create(pod("user", "here", "w-000")).await;
    site
}

fn held_if(users: Value, is_used: &str) -> Value {
    let mut spec = with_rule(json!({"when": "object.spec.stale", "unless": [{"reason": "in-use", "when": is_used}]}));
    spec["related"]["users"] = users;
    spec
}

/// Deletes the stale widgets that no pod's `uses` label names.
fn unused(site: &Site) -> Value {
    let users = json!({"resources": ["pods"], "namespaces": [site.namespace], "key": "object.metadata.labels.uses"});
    held_if(users, "size(related.users(object.metadata.name)) > 0")
}

/// For each widget in order, the reason, or else the verdict.
async fn plan(site: &Site, spec: Value) -> Vec<String> {
    let lines = SEXTON.output(site.proxy.user(), &["plan", &site.job("job", spec), "-o", "json"]).await.json_lines();
    lines.iter().map(|line| line["reason"].as_str().or(line["verdict"].as_str()).unwrap().to_owned()).collect()
}

#[tokio::test]
async fn plan_once_and_run_spare_the_same_object_and_run_lets_go_when_its_user_does() {
    let site = site_with_a_user().await;
    assert_eq!(plan(&site, unused(&site)).await, ["in-use", "act", "act"]);
    SEXTON.output(site.proxy.user(), &["once", &site.job("job", unused(&site))]).await.exits(0).says("in-use");
    assert_eq!(site.widgets.names().await, ["w-000"]);
    assert!(site.proxy.requests(Request::is_watch).is_empty());

    site.seed("w", 1..3, json!({"stale": true})).await;
    let replica = start(&site, unused(&site)).await;
    replica.wait_for_metric(HELD, IN_USE, 1.0).await;
    eventually("only the used one is left", async || site.widgets.names().await == ["w-000"]).await;
    pods(&site).delete("user").await;
    site.wait_until_empty().await;
}

#[tokio::test]
async fn a_related_list_that_fails_once_is_not_taken_for_empty() {
    let site = site_with_a_user().await;
    let (mut first, retry) = (true, Gate::default());
    let gate = retry.clone();
    site.proxy.steer(move |request| match request.is_list_of("pods") {
        true if std::mem::take(&mut first) => Fault::status(500),
        true => Fault::Hold(gate.clone()),
        false => Fault::Pass,
    });
    let _replica = start(&site, unused(&site)).await;
    retry.wait_for(1).await;
    wait_for_watch(&site.proxy, "widgets").await;
    assert!(site.deletes().is_empty());

    retry.open();
    eventually("only the used one is left", async || site.widgets.names().await == ["w-000"]).await;
}

#[tokio::test]
async fn what_rests_on_a_forbidden_source_is_held_until_the_right_is_granted() {
    let site = site_with_a_user().await;
    let own = [rule(site.resource.group(), &["widgets"], &["*"]), rule("", &["configmaps"], &["*"])];
    let user = site.cluster.user_with(&own).await;
    let job = site.job("job", watch(unused(&site)));
    SEXTON.output(&user, &["once", &job]).await.says("related-unknown");
    let replica = site.run_as(&user, &[ALONE, &job]).await;
    replica.wait_for_metric("sexton_job_ready", &[], 0.0).await;
    replica.wait_for_metric(HELD, UNKNOWN, 3.0).await;
    assert_eq!(site.widgets.names().await.len(), 3);

    site.cluster.grant(&user, &[&own[..], &[rule("", &["pods"], &["get", "list", "watch"])]].concat()).await;
    eventually("only the used one is left", async || site.widgets.names().await == ["w-000"]).await;
}

#[tokio::test]
async fn a_target_survives_a_new_user_that_a_stalled_watch_did_not_show() {
    let site = site_with_a_user().await;
    site.seed("late", 0..1, json!({"stale": false})).await;
    let replica = start(&site, unused(&site)).await;
    wait_until_gone(&site, "w-001").await;
    wait_until_gone(&site, "w-002").await;
    eventually("the watch stalls", async || site.proxy.silence_watches("pods") == 1).await;

    pods(&site).create(pod("unseen", "here", "late-000")).await;
    site.widgets.patch("late-000", json!({"spec": {"stale": true}})).await;

    replica.wait_for_metric(HELD, IN_USE, 2.0).await;
    assert_eq!(site.widgets.names().await, ["late-000", "w-000"]);
}

#[tokio::test]
async fn when_key_value_and_by_namespace_each_change_the_verdicts() {
    let site = site_with_a_user().await;
    let edited = |field: &str, value: &str| {
        let mut spec = unused(&site);
        spec["related"]["users"][field] = json!(value);
        spec
    };
    assert_eq!(plan(&site, edited("when", "object.spec.nodeName != 'here'")).await, ["act"; 3]);
    assert_eq!(plan(&site, edited("key", "['w-001', 'w-002']")).await, ["act", "in-use", "in-use"]);
    assert_eq!(plan(&site, edited("key", "object.metadata.labels.?missing")).await, ["act"; 3]);
    assert_eq!(plan(&site, edited("key", "object.metadata.labels.missing")).await, ["related-unknown"; 3]);
    for (value, verdict) in [("object.spec.nodeName", "in-use"), ("object.metadata.name", "act")] {
        let mut spec = edited("value", value);
        spec["rules"][0]["unless"][0]["when"] = json!("'here' in related.users(object.metadata.name)");
        assert_eq!(plan(&site, spec).await, [verdict, "act", "act"]);
    }

    let elsewhere = site.cluster.namespace().await;
    pods(&site).within(&elsewhere).create(pod("stranger", "here", "w-001")).await;
    let mut spec = unused(&site);
    spec["related"]["users"]["namespaces"] = json!([site.namespace, elsewhere]);
    assert_eq!(plan(&site, spec.clone()).await, ["in-use", "in-use", "act"]);
    spec["related"]["users"]["byNamespace"] = json!(true);
    spec["rules"][0]["unless"][0]["when"] =
        json!("size(related.users(object.metadata.namespace, object.metadata.name)) > 0");
    assert_eq!(plan(&site, spec).await, ["in-use", "act", "act"]);
}

#[tokio::test]
async fn a_source_that_is_not_installed_is_empty_only_if_it_is_optional() {
    let site = site_with_a_user().await;
    let spec = |optional| {
        held_if(json!({"resources": ["ghosts.absent.test"], "optional": optional}), "size(related.users()) > 0")
    };
    assert_eq!(plan(&site, spec(false)).await, ["related-unknown"; 3]);
    assert_eq!(plan(&site, spec(true)).await, ["act"; 3]);

    let replica = start(&site, spec(false)).await;
    replica.wait_for_metric(HELD, UNKNOWN, 3.0).await;
    drop(replica);
    assert!(site.deletes().is_empty());
    let _replica = start(&site, spec(true)).await;
    site.wait_until_empty().await;
}

/// Sweeps so slowly that the last write comes after the first list's batch, and returns the lists of pods.
async fn slow_sweep(one_way: bool) -> Vec<Request> {
    let site = Site::new().await;
    site.seed_stale("w", 3).await;
    let users = json!({"resources": ["pods"], "byNamespace": true, "key": "object.spec.?nodeName", "oneWay": one_way});
    let mut spec = held_if(users, "size(related.users(object.metadata.namespace, object.metadata.name)) > 0");
    spec["limits"] = json!({"rate": 0.3, "concurrency": 1});
    spec["triggers"] = json!({"onStart": true});
    let _replica = site.run(&[ALONE, &site.job("job", spec)]).await;
    site.wait_until_empty().await;
    assert!(site.proxy.requests(|request| request.is_watch() && request.is_for("pods")).is_empty());
    lists(&site.proxy, "pods")
}

#[tokio::test]
async fn a_sweep_holds_no_watch_and_reads_again_only_the_key_that_a_write_rests_on() {
    let lists = slow_sweep(false).await;
    let last = lists.last().unwrap();
    assert!(last.path.contains("/namespaces/"), "{lists:#?}");
    assert_eq!(last.param("fieldSelector").as_deref(), Some("spec.nodeName=w-002"));
}

#[tokio::test]
async fn one_list_of_a_one_way_source_serves_a_whole_sweep() {
    assert_eq!(slow_sweep(true).await.len(), 1);
}

#[tokio::test]
async fn nodes_are_listed_once_for_1500_targets_and_one_pod_of_10000_decides_one_node_again() {
    let cluster = ControlPlane::private(Options { no_audit: true, ..Options::default() }).await;
    let (namespace, proxy) = (cluster.namespace().await, Proxy::start(&cluster, &cluster.user()).await);
    let pods = cluster.objects("v1", "pods").within(&namespace);
    let seed = |n: u32| pod(&format!("pod-{n}"), &format!("node-{}", n % 1000), "nothing");
    cluster
        .objects("v1", "nodes")
        .create_all((0..1000).map(|n| json!({"metadata": {"name": format!("node-{n}")}})))
        .await;
    pods.create_all((0..1500).map(seed)).await;

    let mut placed =
        with_rule(json!({"when": "size(related.nodes(object.spec.nodeName)) > 0", "action": {"report": {}}}));
    placed["target"] = json!({"resources": ["pods"]});
    placed["related"] = json!({"nodes": {"resources": ["nodes"], "key": "object.metadata.name"}});
    SEXTON.output(proxy.user(), &["once", &job_file(placed)]).await.exits(0).says("1500  report");
    let first_pages = proxy.requests(|request| request.is_for("nodes") && request.param("continue").is_none());
    assert_eq!(first_pages.len(), 1);

    pods.create_all((1500..10_000).map(seed)).await;
    let mut busy = with_rule(json!({"when": "'disk' in related.pods(object.metadata.name)", "action": {"report": {}}}));
    busy["target"] = json!({"resources": ["nodes"]});
    busy["related"]["pods"] =
        json!({"resources": ["pods"], "key": "object.spec.?nodeName", "value": "object.metadata.labels.uses"});
    let replica = SEXTON.replica(proxy.user(), &[ALONE, "-n", &namespace, &job_file(watch(busy))]).await;
    replica.wait_for_metric("sexton_target_objects", &[], 1000.0).await;
    wait_for_at_least(&replica, SCANNED, &[], 1000.0).await;
    let before = replica.metric(SCANNED, &[]).await.unwrap();

    pods.patch("pod-1", json!({"metadata": {"labels": {"unread": "yes"}}})).await;
    pods.patch("pod-2", json!({"metadata": {"labels": {"uses": "disk"}}})).await;
    replica.wait_for_metric("sexton_reported_objects", &[], 1.0).await;
    assert_eq!(replica.metric(SCANNED, &[]).await, Some(before + 1.0));
}
