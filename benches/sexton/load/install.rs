//! One replica with default settings, which can be stopped and started again.

use std::fs;
use std::time::{Duration, Instant};

use testbed::jiff::Timestamp;
use testbed::{ControlPlane, Metrics, Replica, Signal, User, eventually};
use tokio::time::sleep;

use super::traffic::Meter;
use crate::SEXTON;

/// A start has ended when the jobs are up, and no list or review has come for this long.
const QUIET: Duration = Duration::from_secs(2);
/// A new job looks at its targets before it starts, to see whether it needs approval. After a restart it does not.
pub const STARTS: [&str; 2] = ["first start", "restart"];

pub struct Install {
    pub meter: Meter,
    args: Vec<String>,
}

impl Install {
    /// `namespace` is for the Lease and the state.
    pub async fn new(cluster: &ControlPlane, user: &User, namespace: &str, jobs: &[String]) -> Self {
        let args = [jobs, &[format!("--namespace={namespace}")]].concat();
        Self { meter: Meter::start(cluster, user).await, args }
    }

    pub async fn as_cluster_admin(cluster: &ControlPlane, jobs: &[String]) -> Self {
        Self::new(cluster, &cluster.user(), &cluster.namespace().await, jobs).await
    }

    /// Waits until the start has ended. The meter then holds what the start cost.
    pub async fn start(&mut self) -> Started {
        self.meter.take();
        let began = Timestamp::now();
        let replica = SEXTON.replica(self.meter.user(), &borrowed(&self.args)).await;
        let mut most_files = 0;
        let pid = replica.pid();
        let counting = async {
            loop {
                most_files = most_files.max(fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count));
                sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! { () = self.settle(&replica, began) => {}, () = counting => {} }
        Started { replica, most_files }
    }

    async fn settle(&self, replica: &Replica, began: Timestamp) {
        let (mut reads, mut changed) = (None, Instant::now());
        eventually("the jobs have started", async || {
            // Reading a long audit log again and again would slow the start.
            let traffic = jobs_are_up(&replica.metrics().await, began).then(|| self.meter.read());
            let now = traffic.map(|traffic| traffic.lists() + traffic.reviews());
            if now.is_none() || now != reads {
                (reads, changed) = (now, Instant::now());
            }
            changed.elapsed() >= QUIET
        })
        .await;
    }
}

pub struct Started {
    pub replica: Replica,
    /// The most files that were seen open during the start.
    pub most_files: usize,
}

impl Started {
    /// Stops as in a rolling upgrade, which saves the state and releases the Lease.
    pub async fn stop(self) {
        self.replica.signal(Signal::Terminate);
        assert!(self.replica.exit().await.success(), "sexton did not stop cleanly");
    }
}

/// Whether each job that runs has looked at all its objects since `began`, or waits for approval.
fn jobs_are_up(metrics: &Metrics, began: Timestamp) -> bool {
    let active = metrics.text.lines().filter_map(|line| line.strip_prefix("sexton_job_active{job_name=\""));
    let jobs: Vec<_> = active.filter_map(|line| line.strip_suffix("\"} 1")).collect();
    let is_up = |job: &&str| {
        let value = |name| metrics.get(name, &[("job_name", job)]).unwrap_or_default();
        value("sexton_last_success_timestamp_seconds") >= began.as_second() as f64
            || value("sexton_approval_objects") > 0.0
    };
    !jobs.is_empty() && jobs.iter().all(is_up)
}

pub fn borrowed(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).collect()
}
