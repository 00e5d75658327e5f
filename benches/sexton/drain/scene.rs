//! A control plane with records, and the ways to drain it.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::json;
use testbed::cns::{Record, Records};
use testbed::jiff::SignedDuration;
use testbed::{ControlPlane, Options, Output, Tool, User, scratch_dir, unique};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::bare::Bare;
use crate::SEXTON;

const FLAGSHIP: &str = "builtin:cns-operation-requests";
/// Between the writes of a bystander: enough of them for a p99, and too few to be a load.
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub enum Cleaner {
    Unlimited,
    Defaults,
    Serial,
    Kubectl,
    InFlight(usize),
}

impl fmt::Display for Cleaner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unlimited => f.pad("sexton, unlimited"),
            Self::Defaults => f.pad("sexton, defaults"),
            Self::Serial => f.pad("serial loop"),
            Self::Kubectl => f.pad("kubectl delete --all"),
            Self::InFlight(count) => f.pad(&format!("bare, {count} in flight")),
        }
    }
}

pub struct Scene {
    pub cluster: ControlPlane,
    records: Records,
    namespace: String,
    kubectl_cache: String,
}

impl Scene {
    pub async fn start(options: Options) -> Self {
        let cluster = ControlPlane::private(options).await;
        let (records, namespace) = (Records::install(&cluster).await, cluster.namespace().await);
        Self { cluster, records, namespace, kubectl_cache: scratch_dir().display().to_string() }
    }

    /// Deletes a second over `count` new records. A program's start-up is part of its time.
    pub async fn rate(&self, cleaner: Cleaner, user: &User, count: usize) -> f64 {
        self.records.seed(&self.namespace, Record::Succeeded, count).await;
        let started = Instant::now();
        self.drain(cleaner, user).await;
        let elapsed = started.elapsed();
        self.assert_drained(cleaner).await;
        count as f64 / elapsed.as_secs_f64()
    }

    /// How long each write of another user takes while `count` new records are drained.
    pub async fn bystander_delays(&self, cleaner: Cleaner, count: usize) -> Vec<SignedDuration> {
        self.records.seed(&self.namespace, Record::Succeeded, count).await;
        let path = self.cluster.objects("v1", "configmaps").within(&self.namespace).path();
        let bystander = Bare::new(&self.cluster.user(), &path).await;
        let write = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": unique("bystander")}});
        // Opens the connection.
        bystander.create(&write()).await;
        let drained = CancellationToken::new();
        let stop = drained.clone();
        // A task of its own, so that it never waits for the bare client's turn to end.
        let writing = tokio::spawn(async move {
            let mut delays = Vec::new();
            while !stop.is_cancelled() {
                let started = Instant::now();
                bystander.create(&write()).await;
                delays.push(started.elapsed().try_into().expect("a short delay"));
                sleep(PAUSE).await;
            }
            delays
        });
        self.drain(cleaner, &self.cluster.user()).await;
        drained.cancel();
        let delays = writing.await.expect("the bystander's writes succeed");
        self.assert_drained(cleaner).await;
        delays
    }

    async fn drain(&self, cleaner: Cleaner, user: &User) {
        let path = self.records.within(&self.namespace).path();
        let command = match cleaner {
            Cleaner::Serial => return Bare::new(user, &path).await.drain_serially().await,
            Cleaner::InFlight(count) => return Bare::new(user, &path).await.drain(count).await,
            Cleaner::Unlimited => SEXTON.command_as(user, &["once", FLAGSHIP, "--rate", "unlimited"]),
            Cleaner::Defaults => SEXTON.command_as(user, &["once", FLAGSHIP]),
            Cleaner::Kubectl => {
                let mut command = user.tool(Tool::KUBECTL, &["delete", &self.records.resource.name(), "--all"]);
                command.args(["--wait=false", "--namespace", &self.namespace, "--cache-dir", &self.kubectl_cache]);
                command
            }
        };
        Output::of(command).await.exits(0);
    }

    async fn assert_drained(&self, cleaner: Cleaner) {
        assert_eq!(self.records.list().await.len(), 0, "records left by {cleaner}");
    }
}
