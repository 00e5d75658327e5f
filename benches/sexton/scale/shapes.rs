//! Work of an unusual shape, beside the same amount of it in the usual shape.
//!
//! `SHAPE_ROWS=far,jobs` runs only those rows. Each row has a control plane of its own.

use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use testbed::{ControlPlane, Metrics, Options, scratch_dir, scratch_file};

use super::Site;
use super::trial::{Cost, Trial};
use crate::relay::Relay;
use crate::seed::{Seed, plant};
use crate::size;

/// The cost in the usual shape, and in the unusual one.
type Measure = fn(&mut Site) -> LocalBoxFuture<Result<[Cost; 2]>>;

const ROWS: &[(&str, &str, Measure)] = &[
    ("far", "once at 20 ms a round trip: all namespaces; 100 named ones", |site| far(site).boxed_local()),
    ("named", "run ttl over 10,000 ConfigMaps: all namespaces; 500 named ones", |site| named(site).boxed_local()),
    ("jobs", "run over 10,000 ConfigMaps: one job; 100 more, each with a label", |site| jobs(site).boxed_local()),
    ("key", "run, as 2,000 related objects come: under as many keys; under one", |site| one_key(site).boxed_local()),
    ("owners", "once ttl of 1,000 in 200 namespaces: ConfigMaps; Deployments", |site| owners(site).boxed_local()),
    ("archive", "once ttl of 1,000 ConfigMaps: with no archive; with one", |site| archive(site).boxed_local()),
    ("large", "plan over 100 MB of ConfigMaps: of 20 kB each; of 1 MB", |site| large(site).boxed_local()),
];

pub async fn run() {
    let chosen = std::env::var("SHAPE_ROWS").ok();
    let is_chosen = |name| chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|own| own == name));
    for (name, work, measure) in ROWS.iter().filter(|(name, ..)| is_chosen(*name)) {
        println!("  {name}: {work}");
        let cluster = ControlPlane::private(Options { no_audit: true, ..Options::default() }).await;
        match measure(&mut Site { user: cluster.user(), cluster, unit: size(100, 2) }).await {
            Ok(costs) => costs.iter().for_each(|Cost { time, cpu, peak_bytes }| {
                println!(
                    "    {:6.2} s {:6.2} s of CPU {:5.0} MB",
                    time.as_secs_f64(),
                    cpu.as_secs_f64(),
                    peak_bytes / 1e6
                )
            }),
            Err(error) => println!("    failed: {error:#}"),
        }
    }
}

async fn namespaces(site: &Site, count: usize) -> Vec<String> {
    let names = Vec::from_iter((0..count).map(|number| format!("team-{number}")));
    plant(&site.cluster, names.iter().map(|name| Seed::new("v1/Namespace", "", name, json!({})))).await;
    names
}

fn config_maps(namespaces: &[String], count: usize) -> impl Iterator<Item = Seed> {
    let config_map = |number: usize| {
        Seed::new("v1/ConfigMap", &namespaces[number % namespaces.len()], &format!("map-{number}"), json!({}))
    };
    (0..count).map(move |number| config_map(number).label("group", &format!("g{}", number % 100)))
}

fn expired(seed: Seed) -> Seed {
    seed.annotate("janitor/expires", "2020-01-01")
}

fn naming(namespaces: &[String]) -> String {
    format!("--set=namespaces=[{}]", namespaces.join(","))
}

/// A file with a watch job that reports the ConfigMaps which match.
fn reporting(name: &str, when: &str, mut spec: Value) -> String {
    spec["target"]["resources"] = json!(["configmaps"]);
    spec["triggers"] = json!({"watch": true});
    spec["rules"] = json!([{"name": "found", "when": when, "action": {"report": {}}}]);
    let job =
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
    scratch_file("job.json", job.to_string())
}

fn are_up(jobs: usize) -> impl Fn(&Metrics) -> bool {
    let has_succeeded =
        |line: &&str| line.starts_with("sexton_last_success_timestamp_seconds{") && !line.ends_with(" 0");
    move |metrics| metrics.text.lines().filter(has_succeeded).count() == jobs
}

async fn finish(site: &Site, args: &[&str], count: usize, verdict: &str) -> Result<Cost> {
    let (cost, output) = Trial::finish(site, args).await?;
    let has_count = |line: &str| line.split_whitespace().take(2).eq([count.to_string().as_str(), verdict]);
    anyhow::ensure!(
        output.lines().any(has_count),
        "not {count} {verdict}: {}",
        output.lines().last().unwrap_or_default()
    );
    Ok(cost)
}

async fn far(site: &mut Site) -> Result<[Cost; 2]> {
    let (names, count) = (namespaces(site, site.unit).await, site.unit * 10);
    plant(&site.cluster, config_maps(&names, count)).await;
    let relay = Relay::start(&site.user, Duration::from_millis(20)).await;
    site.user = relay.user.clone();
    let once = async |namespaces: &str| {
        finish(site, &["once", "builtin:unused-configmaps", namespaces], count, "report").await
    };
    Ok([once("--set=namespaces=['team-*']").await?, once(&naming(&names)).await?])
}

async fn named(site: &mut Site) -> Result<[Cost; 2]> {
    let names = namespaces(site, site.unit * 5).await;
    plant(&site.cluster, config_maps(&names, site.unit * 100)).await;
    let all = Trial::serve(site, &["builtin:ttl"], are_up(1)).await?.0.cost;
    Ok([all, Trial::serve(site, &["builtin:ttl", &naming(&names)], are_up(1)).await?.0.cost])
}

async fn jobs(site: &mut Site) -> Result<[Cost; 2]> {
    plant(&site.cluster, config_maps(&namespaces(site, 1).await, site.unit * 100)).await;
    let narrow = |number| {
        let selector = json!({"matchLabels": {"group": format!("g{number}")}});
        reporting(&format!("job-{number}"), "true", json!({"target": {"labelSelector": selector}}))
    };
    let files = Vec::from_iter([reporting("wide", "true", json!({}))].into_iter().chain((0..site.unit).map(narrow)));
    let args = Vec::from_iter(files.iter().map(String::as_str));
    let one = Trial::serve(site, &args[..1], are_up(1)).await?.0.cost;
    Ok([one, Trial::serve(site, &args, are_up(args.len())).await?.0.cost])
}

/// Every ConfigMap asks for its key, and matches once the last service account has come.
async fn one_key(site: &mut Site) -> Result<[Cost; 2]> {
    let (names, count) = (namespaces(site, 2).await, site.unit * 20);
    let mut costs = [Cost::default(); 2];
    for (place, (key, size)) in [("object.metadata.name", 1), ("'all'", count)].into_iter().enumerate() {
        let own = &names[place..=place];
        plant(&site.cluster, config_maps(own, count)).await;
        let related = json!({"users": {"resources": ["serviceaccounts"], "namespaces": own, "key": key}});
        let spec = json!({"target": {"namespaces": own}, "related": related});
        let job = reporting("job", &format!("size(related.users({key})) == {size}"), spec);
        let (trial, address) = Trial::serve(site, &[&job], are_up(1)).await?;
        let account = |number| Seed::new("v1/ServiceAccount", &own[0], &format!("map-{number}"), json!({}));
        let all_match = |metrics: &Metrics| metrics.get("sexton_reported_objects", &[]) == Some(count as f64);
        costs[place] =
            tokio::join!(trial.until(&address, all_match), plant(&site.cluster, (0..count).map(account))).0?;
    }
    Ok(costs)
}

async fn owners(site: &mut Site) -> Result<[Cost; 2]> {
    let (names, count) = (namespaces(site, site.unit * 2).await, site.unit * 10);
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "none"}]}});
    let spec = json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}});
    let deployment = |number: usize| {
        Seed::new("apps/v1/Deployment", &names[number % names.len()], &format!("app-{number}"), spec.clone())
    };
    let once = async |seeds: Vec<Seed>| {
        plant(&site.cluster, seeds.into_iter().map(expired)).await;
        finish(site, &["once", "builtin:ttl", "--rate=unlimited"], count, "act").await
    };
    Ok([once(config_maps(&names, count).collect()).await?, once((0..count).map(deployment).collect()).await?])
}

async fn archive(site: &mut Site) -> Result<[Cost; 2]> {
    let (names, count) = (namespaces(site, 1).await, site.unit * 10);
    let once = async |more: &[&str]| {
        plant(&site.cluster, config_maps(&names, count).map(expired)).await;
        finish(site, &[&["once", "builtin:ttl", "--rate=unlimited"], more].concat(), count, "act").await
    };
    let folder = format!("--archive-dir={}", scratch_dir().display());
    Ok([once(&[]).await?, once(&["--set=archive=true", &folder]).await?])
}

async fn large(site: &mut Site) -> Result<[Cost; 2]> {
    let names = namespaces(site, 2).await;
    let plan = async |namespace: &str, bytes: usize| {
        let (count, text) =
            (site.unit * 1_000_000 / bytes, || String::from_iter((0..bytes).map(|_| fastrand::digit(16))));
        let config_map =
            |number| Seed::new("v1/ConfigMap", namespace, &format!("map-{number}"), json!({"data": {"text": text()}}));
        plant(&site.cluster, (0..count).map(config_map)).await;
        let job = reporting("job", "has(object.data.text)", json!({"target": {"namespaces": [namespace]}}));
        finish(site, &["plan", &job], count, "report").await
    };
    Ok([plan(&names[0], 20_000).await?, plan(&names[1], 1_000_000).await?])
}
