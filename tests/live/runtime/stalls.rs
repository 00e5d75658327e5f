//! Work that hangs does not hold up the work of other namespaces or rules.

use serde_json::{Value, json};
use testbed::{Fault, Objects, Process, Request, eventually};

use super::{Hang, TARGETS};
use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, start, wait_for_watch};

const DEFAULT_CONCURRENCY: usize = 64;

#[derive(Clone, Copy)]
enum Mode {
    Watch,
    Sweep,
    Once,
}

fn is_hanging_delete(request: &Request) -> bool {
    request.is_delete() && request.name().starts_with("hanging")
}

/// Fills the namespace that is listed first with `count` widgets of this spec, and gives those of a later one.
async fn two_namespaces(site: &Site, count: u32, spec: Value) -> Objects {
    let (all, [broken, healthy]) =
        (site.resource.objects(&site.cluster), ["a", "b"].map(|end| format!("{}-{end}", site.namespace)));
    for (namespace, prefix, count, spec) in [(&broken, "hanging", count, spec), (&healthy, "healthy", 20, stale())] {
        site.cluster.create_namespace(namespace).await;
        let widget = |n| site.resource.object(&format!("{prefix}-{n:03}"), json!({"spec": spec}));
        all.within(namespace).create_all((0..count).map(widget)).await;
    }
    all.within(&healthy)
}

fn stale() -> Value {
    json!({"stale": true})
}

/// Deletes hang in the namespace that is listed first, as they do behind a broken webhook.
async fn assert_a_healthy_namespace_goes_first(mode: Mode, hanging: u32, spec: Value, concurrency: Option<usize>) {
    let site = Site::new().await;
    let (all, healthy) = (site.resource.objects(&site.cluster), two_namespaces(&site, hanging, spec).await);
    let deletes = Hang::start(&site.proxy, Fault::Hold, is_hanging_delete);
    let mut spec = concurrency.map_or(json!({}), |concurrency| json!({"limits": {"concurrency": concurrency}}));
    spec["triggers"] = match mode {
        Mode::Watch => json!({"watch": true}),
        Mode::Sweep | Mode::Once => json!({"onStart": true}),
    };
    let job = site.job("job", spec);
    let args: &[&str] = match mode {
        Mode::Watch | Mode::Sweep => &["run", &job, ALONE, "-n", &site.namespace, "--listen=127.0.0.1:0"],
        Mode::Once => &["once", &job],
    };
    let sexton = Process::spawn("sexton", SEXTON.command_as(site.proxy.user(), args));

    deletes.meanwhile("the healthy namespace is emptied", async || healthy.names().await.is_empty()).await;
    assert!(deletes.count() <= concurrency.unwrap_or(DEFAULT_CONCURRENCY), "{} deletes hang at once", deletes.count());

    deletes.end();
    eventually("the other namespace is emptied", async || all.names().await.is_empty()).await;
    if let Mode::Once = mode {
        assert!(sexton.exit().await.success());
    }
}

#[tokio::test]
async fn a_watch_works_past_a_namespace_whose_deletes_hang() {
    assert_a_healthy_namespace_goes_first(Mode::Watch, 500, stale(), None).await;
}

#[tokio::test]
async fn a_watch_with_little_concurrency_works_past_a_namespace_whose_deletes_hang() {
    assert_a_healthy_namespace_goes_first(Mode::Watch, 40, stale(), Some(4)).await;
}

#[tokio::test]
async fn once_works_past_a_namespace_whose_deletes_hang() {
    assert_a_healthy_namespace_goes_first(Mode::Once, 500, stale(), None).await;
}

#[tokio::test]
async fn a_sweep_with_little_concurrency_works_past_a_namespace_whose_deletes_hang() {
    assert_a_healthy_namespace_goes_first(Mode::Sweep, 40, stale(), Some(4)).await;
}

#[tokio::test]
async fn once_works_past_more_hanging_objects_than_it_keeps_in_memory() {
    let large = json!({"stale": true, "filler": "x".repeat(200_000)});
    assert_a_healthy_namespace_goes_first(Mode::Once, 70, large, Some(4)).await;
}

#[tokio::test]
async fn a_watch_works_past_a_namespace_whose_deletes_keep_failing() {
    let site = Site::new().await;
    let healthy = two_namespaces(&site, 40, stale()).await;
    let later = Fault::Answer { status: 503, headers: vec![("retry-after", "60".into())], body: String::new() };
    site.proxy.inject(later, is_hanging_delete);
    let _replica = start(&site, json!({"limits": {"concurrency": 4}})).await;

    let failed = || site.proxy.requests(is_hanging_delete).len();
    eventually("the healthy namespace is emptied", async || healthy.names().await.is_empty() || failed() > 4).await;
    assert!(failed() <= 4, "it waited for the retries");
}

/// One rule must read the pods again before each delete. The other needs no facts.
fn two_rules(site: &Site) -> Value {
    let in_use = json!({"reason": "in-use", "when": "size(related.users(object.metadata.name)) > 0"});
    json!({
        "related": {"users": {"resources": ["pods"], "namespaces": [site.namespace], "key": "object.metadata.labels.uses"}},
        "rules": [
            {"name": "guarded", "when": "object.spec.kind == 'guarded'", "unless": [in_use], "action": {"delete": {}}},
            {"name": "plain", "when": "object.spec.kind == 'plain'", "action": {"delete": {}}},
        ],
        "limits": {"concurrency": 4},
    })
}

#[tokio::test]
async fn a_slow_read_of_related_objects_for_one_rule_does_not_stall_another_rule() {
    let site = Site::new().await;
    let replica = start(&site, two_rules(&site)).await;
    wait_for_watch(&site.proxy, "pods").await;
    let reads = Hang::start(&site.proxy, Fault::Hold, |request| request.is_list_of("pods"));
    // They are enough to take every place that the job has.
    site.seed("guarded", 0..6, json!({"kind": "guarded"})).await;
    replica.wait_for_metric(TARGETS, &[], 6.0).await;
    reads.gate.wait_for(1).await;

    site.seed("plain", 0..1, json!({"kind": "plain"})).await;

    reads.meanwhile("the other rule deletes", async || site.widgets.get("plain-000").await.is_none()).await;
    assert_eq!(site.deletes(), ["plain-000"]);
    reads.end();
    site.wait_until_empty().await;
}
