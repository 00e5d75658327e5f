//! Three jobs that name their namespaces, with only the Roles that `sexton rbac` prints for that.

use std::time::Duration;

use testbed::{ControlPlane, Options};
use tokio::time::sleep;

use super::install::{Install, STARTS, borrowed};
use super::objects::{add_pods, add_teams, claim, config_map, team};
use super::{heading, show};
use crate::seed::plant;
use crate::{SEXTON, size};

const JOBS: [&str; 3] = ["ttl", "unused-configmaps", "unused-claims"];

fn teams() -> usize {
    size(100, 5)
}

/// Each namespace has two pods, and the ConfigMap and the claim that they use.
async fn install() -> Install {
    let cluster = ControlPlane::private(Options::default()).await;
    let names: Vec<_> = (0..teams()).map(team).collect();
    add_teams(&cluster, teams()).await;
    add_pods(&cluster, 2 * teams(), teams()).await;
    plant(&cluster, names.iter().flat_map(|name| [config_map(name, "settings"), claim(name)])).await;

    let args = |job| [format!("builtin:{job}"), format!("--set={job}.namespaces=[{}]", names.join(","))];
    let (jobs, namespace) = (JOBS.map(args).concat(), cluster.namespace().await);
    let user = SEXTON.least_user(&cluster, &[&borrowed(&jobs)[..], &["-n", &namespace]].concat()).await;
    Install::new(&cluster, &user, &namespace, &jobs).await
}

pub async fn start() {
    let work = format!("{} with {} named namespaces", JOBS.join(", "), teams());
    heading("named", work, "64 files, one list for each resource and namespace, 200 reviews");
    let mut install = install().await;
    for start in STARTS {
        let started = install.start().await;
        let (traffic, files) = (install.meter.take(), started.most_files);
        let (lists, places, reviews) = (traffic.lists(), traffic.passes().len(), traffic.reviews());
        show(start, format!("{files} files, {lists} lists for {places} resources and namespaces, {reviews} reviews"));
        let ready = started.replica.metric("sexton_job_ready", &[]).await;
        assert_eq!(ready, Some(JOBS.len() as f64), "a job is not ready");
        started.stop().await;
    }
}

pub async fn idle() {
    heading("idle", format!("{} with {} named namespaces", JOBS.join(", "), teams()), "40 requests a second");
    let mut install = install().await;
    let _started = install.start().await;
    // Watches that began together are renewed together, every 32.5 s on average. This covers four whole such waves.
    sleep(Duration::from_secs(size(8, 0) as u64)).await;
    install.meter.take();
    let seconds = size(130, 2);
    sleep(Duration::from_secs(seconds as u64)).await;
    let requests = install.meter.take().requests;
    let [all, watches] = [requests.len(), requests.verb("watch").len()].map(|count| count as f64 / seconds as f64);
    show(&format!("over {seconds} s"), format!("{all:.1} requests a second, of which {watches:.1} are watches"));
}
