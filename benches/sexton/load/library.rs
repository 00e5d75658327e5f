//! All shipped jobs in one process.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;
use testbed::cns::{Record, Records};
use testbed::{ControlPlane, Metrics, Options};
use tokio::time::{Instant, sleep, sleep_until};

use super::install::{Install, STARTS, borrowed};
use super::objects::{add_pods, add_teams, applied_config_map, pod_name, team};
use super::traffic::Meter;
use super::{heading, show};
use crate::measure::{self, Usage};
use crate::seed::plant;
use crate::{SEXTON, size};

const TEAMS: usize = 20;

async fn all_jobs() -> Vec<String> {
    let listing = SEXTON.offline(&["jobs"]).await.exits(0).stdout;
    listing.lines().skip(1).filter_map(|line| line.split(' ').next()).map(|name| format!("builtin:{name}")).collect()
}

/// It has the flagship's CRD, and the namespace in which `csi-node-selector` looks for its driver.
async fn cluster() -> (ControlPlane, Records) {
    let cluster = ControlPlane::private(Options::default()).await;
    cluster.create_namespace("d8-csi-nfs").await;
    add_teams(&cluster, TEAMS).await;
    let records = Records::install(&cluster).await;
    (cluster, records)
}

async fn plan_all(meter: &Meter, pods: usize) -> Usage {
    let jobs = all_jobs().await;
    let usage = Usage::of(SEXTON.command_as(meter.user(), &[&["plan"], &borrowed(&jobs)[..]].concat())).await;
    assert!(usage.stdout().contains(&format!("finished-pods: {pods} objects")), "not every pod was decided");
    usage
}

pub async fn plan() {
    let (pods, count) = (size(3_000, 100), size(20_000, 200));
    let work = format!("all shipped jobs over {pods} pods and {count} records");
    heading("plan", work, "each resource once, and a tenth of 116 MB");
    let (cluster, records) = cluster().await;
    add_pods(&cluster, pods, TEAMS).await;
    records.seed(&cluster.namespace().await, Record::Succeeded, count).await;

    let meter = Meter::start(&cluster, &cluster.user()).await;
    let usage = plan_all(&meter, pods).await;
    assert!(
        usage.stdout().contains(&format!("cns-operation-requests: {count} objects")),
        "not every record was decided"
    );
    show("read", meter.read());
    show("listed more than once", meter.read().repeats());
}

pub async fn changes() {
    let (pods, changes) = (size(1_000, 100), size(1_000, 100));
    heading("changes", format!("all shipped jobs, with 100 changes a second among {pods} pods"), "one copy of each");
    let (cluster, _) = cluster().await;
    let pod_bytes = add_pods(&cluster, pods, TEAMS).await;
    let own_watches = pod_watches(&cluster).await;
    let mut install = Install::as_cluster_admin(&cluster, &all_jobs().await).await;
    for start in STARTS {
        let started = install.start().await;
        let traffic = install.meter.take();
        show(start, format!("{traffic}; more than once: {}", traffic.repeats()));

        let began = Instant::now();
        let change = async |number: usize| {
            sleep_until(began + Duration::from_millis(10) * number as u32).await;
            let objects = cluster.objects("v1", "pods").within(&team(number * TEAMS / pods));
            objects.patch(&pod_name(number), json!({"metadata": {"annotations": {"seen": start}}})).await;
        };
        stream::iter(0..changes).for_each_concurrent(16, change).await;
        let rate = changes as f64 / began.elapsed().as_secs_f64();
        // The last changes are still on their way.
        sleep(Duration::from_secs(1)).await;
        let copies = install.meter.take().bytes as f64 / (changes * pod_bytes) as f64;
        let watches = pod_watches(&cluster).await - own_watches;
        show(
            "  then each change",
            format!("{copies:.2} times a pod's bytes, {watches} pod watches, at {rate:.0} a second"),
        );
        started.stop().await;
    }
}

/// How many the API server has open, its own included.
async fn pod_watches(cluster: &ControlPlane) -> f64 {
    let request = http::Request::get("/metrics").body(Vec::new()).expect("a request");
    let text = cluster.client().request_text(request).await.expect("read the API server's metrics");
    let labels = [("resource", "pods"), ("verb", "WATCH")];
    Metrics { text }.get("apiserver_longrunning_requests", &labels).unwrap_or_default()
}

pub async fn memory() {
    let (pods, config_maps) = (size(2_000, 100), size(600, 20));
    let work =
        format!("all shipped jobs, {pods} pods, and {config_maps} ConfigMaps with a 100 kB last-applied annotation");
    heading("memory", work, "a peak of 50 MB");
    let (cluster, _) = cluster().await;
    add_pods(&cluster, pods, TEAMS).await;
    // Their namespace has not opted in, so they are only reported.
    let namespace = cluster.namespace().await;
    plant(&cluster, (0..config_maps).map(|number| applied_config_map(&namespace, number))).await;

    let mut install = Install::as_cluster_admin(&cluster, &all_jobs().await).await;
    for start in STARTS {
        let started = install.start().await;
        let [peak, rest] =
            ["VmHWM", "VmRSS"].map(|field| measure::memory(started.replica.pid(), field).expect("it runs") / 1e6);
        show(start, format!("peak {peak:.0} MB, then {rest:.0} MB; read {}", install.meter.take()));
        started.stop().await;
    }
    install.meter.take();
    let peak = plan_all(&install.meter, pods).await.peak_mb;
    show("plan", format!("peak {peak:.0} MB; read {}", install.meter.take()));
}
