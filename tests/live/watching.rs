//! Jobs under `triggers.watch`: what wakes an object, and what a watch costs the API server.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{ControlPlane, Fault, Gate, Options, Proxy, Replica, Request, eventually, scratch_file, unique};

use crate::SEXTON;
use crate::scheduler::site::{RUNS, SUCCESS, Site, wait_for_at_least};

pub const SCANNED: &str = "sexton_objects_scanned_total";
pub const WAITING: &str = "sexton_waiting_objects";
pub const ALONE: &str = "--leader-elect=false";

pub fn watch(mut spec: Value) -> Value {
    spec["triggers"]["watch"] = json!(true);
    spec
}

/// The file of a job that needs no approval, unless `spec` says otherwise.
pub fn job_file(mut spec: Value) -> String {
    if spec["limits"]["approveAbove"].is_null() {
        spec["limits"]["approveAbove"] = json!("unlimited");
    }
    let job =
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "job"}, "spec": spec});
    scratch_file("job.json", job.to_string())
}

/// A job with one rule, which always matches unless it has a `when`, and deletes unless it has an `action`.
pub fn with_rule(mut rule: Value) -> Value {
    for (field, default) in [("name", json!("rule")), ("when", json!("true")), ("action", json!({"delete": {}}))] {
        rule.as_object_mut().unwrap().entry(field).or_insert(default);
    }
    json!({"rules": [rule]})
}

pub async fn start(site: &Site, spec: Value) -> Replica {
    site.run(&[ALONE, &site.job("job", watch(spec))]).await
}

pub async fn wait_until_gone(site: &Site, name: &str) {
    eventually(&format!("{name} goes"), async || site.widgets.get(name).await.is_none()).await;
}

pub async fn wait_for_watch(proxy: &Proxy, plural: &str) {
    let is_watched = async || !proxy.requests(|request| request.is_watch() && request.is_for(plural)).is_empty();
    eventually(&format!("{plural} are watched"), is_watched).await;
}

pub fn lists(proxy: &Proxy, plural: &str) -> Vec<Request> {
    proxy.requests(|request| request.is_list_of(plural))
}

pub fn in_seconds(seconds: u64) -> Timestamp {
    Timestamp::now() + Duration::from_secs(seconds)
}

pub fn first_delete(site: &Site, name: &str) -> Timestamp {
    site.proxy.requests(|request| request.is_delete() && request.name() == name)[0].time
}

fn patches(site: &Site) -> Vec<Request> {
    site.proxy.requests(|request| request.method == "PATCH" && request.is_for("widgets"))
}

fn when_due() -> Value {
    with_rule(json!({"due": "timestamp(object.spec.due)"}))
}

#[tokio::test]
async fn objects_from_before_the_start_and_from_an_outage_that_ends_in_410_all_go() {
    let cluster = ControlPlane::private(Options { short_history: true, ..Options::default() }).await;
    let (namespace, resource) = (cluster.namespace().await, cluster.widgets().await);
    let widgets = resource.objects(&cluster).within(&namespace);
    let seed = |numbers: std::ops::Range<u32>| numbers.map(|n| resource.object(&format!("w-{n}"), json!({})));
    widgets.create_all(seed(0..50)).await;
    let proxy = Proxy::start(&cluster, &cluster.user()).await;
    let mut spec = watch(with_rule(json!({})));
    spec["target"] = json!({"resources": [resource.name()]});
    let _replica = SEXTON.replica(proxy.user(), &[ALONE, "-n", &namespace, &job_file(spec)]).await;
    eventually("the first 50 go", async || widgets.names().await.is_empty()).await;
    wait_for_watch(&proxy, "widgets").await;

    let (outage, listed) = (Gate::default(), lists(&proxy, "widgets").len());
    proxy.inject(Fault::Hold(outage.clone()), |request| request.is_for("widgets"));
    proxy.break_watches("widgets");
    outage.wait_for(1).await;
    widgets.create_all(seed(50..55)).await;
    let version = widgets.get("w-54").await.unwrap()["metadata"]["resourceVersion"].take();
    let past = format!("{}?resourceVersionMatch=Exact&resourceVersion={}", widgets.path(), version.as_str().unwrap());
    eventually("the history is compacted", async || {
        widgets.patch("w-54", json!({"spec": {"noise": unique("noise")}})).await;
        let answer = cluster.request("GET".parse().unwrap(), &past, None).await;
        matches!(answer, Err(kube::Error::Api(status)) if status.code == 410)
    })
    .await;
    outage.open();

    eventually("the last 5 go", async || widgets.names().await.is_empty()).await;
    assert!(lists(&proxy, "widgets").len() > listed);
    assert_eq!(proxy.requests(Request::is_delete).len(), 55);
}

#[tokio::test]
async fn a_job_that_patches_its_own_target_writes_once_for_each_change() {
    let site = Site::new().await;
    site.seed("w", 0..1, json!({"want": 1})).await;
    let copy = json!({"patch": {"merge": "{'spec': {'have': object.spec.want}}"}});
    let replica = start(&site, with_rule(json!({"action": copy}))).await;

    wait_for_at_least(&replica, SCANNED, &[], 2.0).await;
    site.widgets.patch("w-000", json!({"spec": {"want": 2}})).await;
    wait_for_at_least(&replica, SCANNED, &[], 4.0).await;
    site.seed("z", 0..1, json!({"want": 1, "have": 1})).await;
    replica.wait_for_metric("sexton_target_objects", &[], 2.0).await;

    assert_eq!(site.widgets.get("w-000").await.unwrap()["spec"]["have"], 2);
    assert_eq!(patches(&site).len(), 2);
}

#[tokio::test]
async fn a_namespace_selector_selects_nothing_until_a_namespace_starts_to_match() {
    let site = Site::new().await;
    site.seed_stale("w", 2).await;
    let labels = json!({"tidy": site.namespace});
    let replica = start(&site, json!({"target": {"namespaceSelector": {"matchLabels": labels}}})).await;
    wait_for_at_least(&replica, "sexton_last_success_timestamp_seconds", &[], 1.0).await;
    assert_eq!(replica.metric("sexton_backlog_objects", &[]).await, Some(0.0));
    assert!(site.deletes().is_empty());

    site.cluster.objects("v1", "namespaces").patch(&site.namespace, json!({"metadata": {"labels": labels}})).await;

    site.wait_until_empty().await;
}

#[tokio::test]
async fn changes_during_a_write_coalesce_and_start_no_second_write_beside_it() {
    let (site, gate) = (Site::new().await, Gate::default());
    site.seed("w", 0..1, json!({"want": 0})).await;
    site.proxy
        .inject(Fault::HoldAnswer(gate.clone()), |request| request.method == "PATCH" && request.is_for("widgets"));
    let copy = json!({"patch": {"merge": "{'spec': {'have': object.spec.want}}"}});
    let replica = start(&site, with_rule(json!({"action": copy}))).await;
    gate.wait_for(1).await;

    for want in 1..=20 {
        site.widgets.patch("w-000", json!({"spec": {"want": want}})).await;
    }
    // Events come in order, so once this one is counted all the changes have been heard.
    site.seed("z", 0..1, json!({"want": 1, "have": 1})).await;
    replica.wait_for_metric("sexton_target_objects", &[], 2.0).await;
    assert_eq!(patches(&site).len(), 1);
    gate.open();

    eventually("the last change is copied", async || site.widgets.get("w-000").await.unwrap()["spec"]["have"] == 20)
        .await;
    assert_eq!(patches(&site).len(), 2);
}

#[tokio::test]
async fn a_waiting_object_wakes_when_it_is_due_or_changes_and_the_idle_watch_lists_nothing() {
    let site = Site::new().await;
    site.seed("w", 0..3, json!({"due": in_seconds(3600).to_string()})).await;
    let replica = start(&site, when_due()).await;
    replica.wait_for_metric(WAITING, &[], 3.0).await;
    let listed = lists(&site.proxy, "widgets").len();

    let due = in_seconds(5);
    site.widgets.patch("w-000", json!({"spec": {"due": due.to_string()}})).await;
    site.widgets.patch("w-001", json!({"spec": {"due": "2020-01-01T00:00:00Z"}})).await;
    wait_until_gone(&site, "w-001").await;
    wait_until_gone(&site, "w-000").await;

    assert!(first_delete(&site, "w-000") >= due, "{} is before {due}", first_delete(&site, "w-000"));
    assert_eq!(site.widgets.names().await, ["w-002"]);
    assert_eq!(lists(&site.proxy, "widgets").len(), listed);
}

#[tokio::test]
async fn a_failure_backs_off_for_that_object_alone() {
    let site = Site::new().await;
    site.seed_stale("bad", 1).await;
    site.proxy.inject(Fault::status(403), |request| request.is_delete() && request.name() == "bad-000");
    let replica = start(&site, json!({})).await;
    let attempts = || site.proxy.requests(|request| request.is_delete() && request.name() == "bad-000");
    eventually("three attempts fail", async || attempts().len() >= 3).await;
    let spent = attempts()[2].arrived - attempts()[0].arrived;
    assert!(spent >= Duration::from_millis(1500), "three attempts in {spent:?}");

    site.seed_stale("good", 1).await;
    wait_until_gone(&site, "good-000").await;
    replica.wait_for_metric("sexton_error_objects", &[], 1.0).await;

    site.proxy.heal();
    site.wait_until_empty().await;
    replica.wait_for_metric("sexton_backlog_objects", &[], 0.0).await;
}

#[tokio::test]
async fn two_jobs_share_one_watch() {
    let site = Site::new().await;
    let job = |name| site.job(name, watch(with_rule(json!({"when": format!("object.spec.owner == '{name}'")}))));
    let replica = site.run(&[ALONE, &job("a"), &job("b")]).await;
    for name in ["a", "b"] {
        wait_for_at_least(&replica, "sexton_last_success_timestamp_seconds", &[("job_name", name)], 1.0).await;
        site.seed(name, 0..1, json!({"owner": name})).await;
    }
    site.wait_until_empty().await;

    eventually("one watch is open", async || site.proxy.silence_watches("widgets") == 1).await;
}

#[tokio::test]
async fn a_slot_of_the_schedule_lists_again_and_finds_what_a_stalled_watch_missed() {
    let site = Site::new().await;
    let replica = start(&site, json!({"triggers": {"schedule": "@every 3s"}})).await;
    wait_for_at_least(&replica, RUNS, SUCCESS, 1.0).await;
    let listed = lists(&site.proxy, "widgets").len();

    site.proxy.silence_watches("widgets");
    site.seed_stale("missed", 1).await;

    site.wait_until_empty().await;
    wait_for_at_least(&replica, RUNS, SUCCESS, 3.0).await;
    assert!(lists(&site.proxy, "widgets").len() > listed);
}
