//! The control plane that seeds share, and each seed's own part of it.

use std::time::Duration;

use serde_json::Value;
use testbed::{ControlPlane, Objects, Options, Resource, eventually, rule, scratch_file};
use tokio::sync::RwLock;
use tokio::time::sleep;

/// The limits of each job in `jobs.yaml`.
pub const RATE: u32 = 4;
pub const CONCURRENCY: usize = 4;
pub const CAP: usize = 3;

pub struct Servers {
    pub cluster: ControlPlane,
    /// Read for the test's own requests and written for a restart, so that the two never meet.
    pub up: RwLock<()>,
}

impl Servers {
    pub async fn start() -> Self {
        let policy = scratch_file("policy.yaml", include_str!("audit-policy.yaml"));
        let flags = vec![format!("--audit-policy-file={policy}")];
        let cluster = ControlPlane::private(Options { short_history: true, flags, ..Options::default() }).await;
        Self { cluster, up: RwLock::default() }
    }

    pub async fn restart(&self) {
        let _down = self.up.write().await;
        // An audit event is written after its answer, and none of the writer's may be lost.
        sleep(Duration::from_millis(300)).await;
        self.cluster.restart_api_server().await;
    }
}

pub struct Stage<'a> {
    pub servers: &'a Servers,
    pub namespace: String,
    pub widget: Resource,
}

impl<'a> Stage<'a> {
    pub async fn new(servers: &'a Servers) -> Self {
        let _up = servers.up.read().await;
        Self { servers, namespace: servers.cluster.namespace().await, widget: servers.cluster.widgets().await }
    }

    pub fn objects(&self, api_version: &str, plural: &str) -> Objects {
        self.servers.cluster.objects(api_version, plural).within(&self.namespace)
    }

    pub fn widgets(&self) -> Objects {
        self.objects(&self.widget.api_version, "widgets")
    }

    pub fn job_file(&self) -> String {
        let jobs = include_str!("jobs.yaml")
            .replace("GROUP", self.widget.group())
            .replace("NAMESPACE", &self.namespace)
            .replace("RATE", &RATE.to_string())
            .replace("CONCURRENCY", &CONCURRENCY.to_string())
            .replace("CAP", &CAP.to_string());
        scratch_file("jobs.yaml", jobs)
    }

    /// A replica's rights, but for one verb on one resource.
    pub fn rights(&self, except: Option<(&str, &str)>) -> Vec<Value> {
        let resources = [
            (self.widget.group(), "widgets"),
            ("", "configmaps"),
            ("batch", "jobs"),
            ("coordination.k8s.io", "leases"),
        ];
        let rules = resources.map(|(group, resource)| {
            let mut verbs = vec!["get", "list", "watch", "create", "update", "patch", "delete"];
            verbs.retain(|verb| except != Some((verb, resource)));
            rule(group, &[resource], &verbs)
        });
        rules.into()
    }

    /// Who holds the Lease.
    pub async fn holder(&self) -> Option<String> {
        let _up = self.servers.up.read().await;
        let lease = self.objects("coordination.k8s.io/v1", "leases").get("sexton").await?;
        lease["spec"]["holderIdentity"].as_str().map(str::to_owned)
    }

    pub async fn remove_crd(&self) {
        let _up = self.servers.up.read().await;
        let crds = self.servers.cluster.objects("apiextensions.k8s.io/v1", "customresourcedefinitions");
        crds.delete(&self.widget.name()).await;
        eventually("the CRD is gone", async || crds.get(&self.widget.name()).await.is_none()).await;
    }

    pub async fn restore_crd(&self) {
        let _up = self.servers.up.read().await;
        let crd = include_str!("../testbed/assets/widgets.yaml").replace("example.test", self.widget.group());
        self.servers.cluster.install_crd(&crd).await;
    }
}
