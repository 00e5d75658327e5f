//! On seeded random objects, `plan`, `plan --from`, `once`, a replica's sweep and a watch reach the same verdicts.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{Replica, eventually, scratch_file};

use crate::SEXTON;
use crate::scheduler::site::{RARELY, RUNS, SUCCESS, Site};
use crate::watching::{ALONE, WAITING, start, wait_for_watch, with_rule};

const WIDGETS: usize = 30;
const DUE: &str = "timestamp(object.spec.due)";

fn widget(site: &Site, random: &mut Rng, number: usize) -> Value {
    let [stale, past, pinned, kept] = [85, 75, 20, 8].map(|percent| random.u8(..100) < percent);
    let labels = if kept { json!({"sexton.dev/keep": ""}) } else { json!({}) };
    let spec = json!({
        "stale": stale, "pinned": pinned, "group": random.u8(..3), "order": random.i8(-3..3),
        "due": format!("{}-01-01T00:00:00Z", random.u32(..9) + if past { 2000 } else { 2200 }),
    });
    let metadata = json!({"namespace": site.namespace, "labels": labels});
    site.resource.object(&format!("w-{number:02}"), json!({"metadata": metadata, "spec": spec}))
}

/// The lines of a plan, by name.
async fn plan(site: &Site, args: &[&str]) -> Vec<Value> {
    let mut lines =
        SEXTON.output(site.proxy.user(), &[&["plan", "-o", "json"], args].concat()).await.exits(0).json_lines();
    lines.sort_by_key(|line| line["name"].to_string());
    lines
}

/// Waits until the replica counts as many waiting objects as the plan, and as many held for each reason.
async fn wait_for_counts(replica: &Replica, plan: &[Value]) {
    let mut held = BTreeMap::new();
    for line in plan.iter().filter(|line| line["verdict"] == "hold") {
        *held.entry(line["reason"].as_str().unwrap()).or_default() += 1.0;
    }
    for (reason, count) in held {
        replica.wait_for_metric("sexton_held_objects", &[("reason", reason)], count).await;
    }
    replica.wait_for_metric(WAITING, &[], plan.iter().filter(|line| line["verdict"] == "wait").count() as f64).await;
}

/// `shown` are the verdicts and reasons that the objects must bring about, lest the modes agree on nothing.
async fn all_modes_agree(seed: u64, spec: impl Fn(&Site) -> Value, shown: &[&str]) {
    println!("seed {seed}");
    let (site, mut random) = (Site::new().await, Rng::with_seed(seed));
    let widgets: Vec<_> = (0..WIDGETS).map(|number| widget(&site, &mut random, number)).collect();
    let users = site.cluster.objects("v1", "configmaps").within(&site.namespace);
    let mut dump = Vec::new();
    for number in 0..10 {
        let labels = json!({"uses": format!("w-{:02}", random.usize(..WIDGETS))});
        dump.push(users.create(json!({"metadata": {"name": format!("user-{number}"), "labels": labels}})).await);
    }
    site.widgets.create_all(widgets.clone()).await;
    dump.extend(site.widgets.list().await);
    let dump = scratch_file("dump.json", json!({"apiVersion": "v1", "kind": "List", "items": dump}).to_string());
    let mut spec = spec(&site);
    spec["limits"] = json!({"pageSize": 7});
    let job = site.job("job", spec.clone());

    let planned = plan(&site, &[&job]).await;
    assert_eq!(planned.len(), WIDGETS);
    for word in shown {
        assert!(planned.iter().any(|line| line["verdict"] == *word || line["reason"] == *word), "no object is {word}");
    }
    assert_eq!(plan(&site, &[&job, "--from", &dump]).await, planned, "plan --from");
    let (doomed, spared): (Vec<_>, Vec<_>) =
        widgets.into_iter().zip(&planned).partition(|(_, line)| line["verdict"] == "act");
    let doomed: Vec<_> = doomed.into_iter().map(|(widget, _)| widget).collect();
    let spared: Vec<_> = spared.iter().map(|(_, line)| line["name"].as_str().unwrap()).collect();

    SEXTON.output(site.proxy.user(), &["once", &job]).await.exits(0);
    assert_eq!(site.widgets.names().await, spared, "once");

    site.widgets.create_all(doomed.clone()).await;
    let mut scheduled = spec.clone();
    scheduled["triggers"] = json!({"schedule": RARELY, "onStart": true});
    let sweeper = site.run(&[ALONE, &site.job("job", scheduled)]).await;
    sweeper.wait_for_metric(RUNS, SUCCESS, 1.0).await;
    wait_for_counts(&sweeper, &planned).await;
    assert_eq!(site.widgets.names().await, spared, "a replica's sweep");
    drop(sweeper);

    // The watch meets some of the objects in its first list, and the rest as events.
    let (early, late) = doomed.split_at(doomed.len() / 2);
    site.widgets.create_all(early.to_vec()).await;
    let watcher = start(&site, spec).await;
    wait_for_watch(&site.proxy, "widgets").await;
    site.widgets.create_all(late.to_vec()).await;
    eventually("the watch has acted", async || site.widgets.names().await.len() <= spared.len()).await;
    wait_for_counts(&watcher, &planned).await;
    assert_eq!(site.widgets.names().await, spared, "a watch");
}

#[tokio::test]
async fn every_mode_agrees_on_due_times_and_holds_across_rules() {
    let spec = json!({"rules": [
        {"name": "due", "when": "object.spec.stale", "due": DUE, "action": {"delete": {}},
         "unless": [{"reason": "pinned", "when": "object.spec.pinned"}]},
        {"name": "first-group", "when": "object.spec.group == 0", "action": {"delete": {}}},
    ]});
    all_modes_agree(1, |_| spec.clone(), &["act", "wait", "skip", "pinned"]).await;
}

#[tokio::test]
async fn every_mode_agrees_on_what_related_objects_hold() {
    let spec = |site: &Site| {
        let in_use = json!({"reason": "in-use", "when": "size(related.users(object.metadata.name)) > 0"});
        let mut spec = with_rule(json!({"when": "object.spec.stale", "due": DUE, "unless": [in_use]}));
        spec["related"]["users"] =
            json!({"resources": ["configmaps"], "namespaces": [site.namespace], "key": "label(object, 'uses')"});
        spec
    };
    all_modes_agree(2, spec, &["act", "wait", "in-use"]).await;
}

#[tokio::test]
async fn every_mode_agrees_on_the_newest_of_each_group() {
    let spec = with_rule(json!({
        "when": "object.spec.stale",
        "unless": [{"reason": "pinned", "when": "object.spec.pinned"}],
        "keep": {"newest": 2, "groupBy": "object.spec.group", "orderBy": "object.spec.order"},
    }));
    all_modes_agree(3, |_| spec.clone(), &["act", "newest", "pinned"]).await;
}
