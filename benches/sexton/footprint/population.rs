//! Records and claims that grow, and single measured runs over them, each checked.

use std::fs;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testbed::cns::{Record, Records};
use testbed::{ControlPlane, Options, Tool, User, scratch_file};

use super::bare::{self, NEVER_DUE};
use crate::SEXTON;
use crate::measure::{Usage, memory, own_binary};

const FLAGSHIP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/cns-operation-requests.yaml");

pub struct Population {
    cluster: ControlPlane,
    namespace: String,
    user: User,
    records: Records,
    claims: usize,
}

impl Population {
    pub async fn empty() -> Self {
        let cluster = ControlPlane::private(Options { no_audit: true, ..Options::default() }).await;
        let (namespace, records) = (cluster.namespace().await, Records::install(&cluster).await);
        Self { user: cluster.user(), cluster, namespace, records, claims: 0 }
    }

    /// Tops up to `records`, with a claim for every ten. One claim in ten stays Pending.
    pub async fn grow_to(&mut self, records: usize) {
        self.records.seed(&self.namespace, Record::Succeeded, records - self.count().await).await;
        let claims = self.cluster.objects("v1", "persistentvolumeclaims").within(&self.namespace);
        let add = async |number: usize| {
            let name = format!("data-{number}");
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
            claims.create(json!({"metadata": {"name": name}, "spec": spec})).await;
            if !number.is_multiple_of(10) {
                claims.patch_status(&name, json!({"phase": "Bound"})).await;
            }
        };
        stream::iter(self.claims..records / 10).for_each_concurrent(16, add).await;
        self.claims = records / 10;
    }

    /// A flagship sweep that deletes every record, or only `part` of them.
    pub async fn drain(&self, part: Option<usize>) -> Usage {
        let before = self.count().await;
        let job = flagship_with(|spec| spec["limits"] = part.map_or(json!({}), |part| json!({"maxActions": part})));
        let usage = self.sexton(&["once", &job, "--rate=unlimited"]).await;
        assert_eq!(before - self.count().await, part.unwrap_or(before), "records deleted");
        usage
    }

    pub async fn plan(&self) -> Usage {
        self.sexton(&["plan", FLAGSHIP]).await
    }

    /// A flagship sweep with nothing due.
    pub async fn scan(&self) -> Usage {
        let before = self.count().await;
        let usage = self.sexton(&["once", FLAGSHIP, &format!("--set=minAge={NEVER_DUE}")]).await;
        assert_eq!(self.count().await, before, "nothing is due");
        usage
    }

    pub async fn bare_scan(&self) -> Usage {
        let mut command = own_binary();
        command.env(bare::SWITCH, "1").env("KUBECONFIG", &self.user.kubeconfig);
        let usage = Usage::of(command).await;
        assert_eq!(usage.stdout().trim().parse(), Ok(self.count().await), "records that wait");
        usage
    }

    pub async fn kubectl_get(&self) -> Usage {
        let args = ["get", &self.records.resource.name(), "--all-namespaces", "-o", "json"];
        let usage = Usage::of(self.user.tool(Tool::KUBECTL, &args)).await;
        assert_eq!(usage.stdout().matches("\"uid\":").count(), self.count().await, "records printed");
        usage
    }

    /// The resident bytes of a replica whose watch job waits for every record.
    pub async fn watcher_bytes(&self) -> f64 {
        let job = flagship_with(|spec| {
            (spec["triggers"], spec["related"]) = (json!({"watch": true}), json!({}));
            spec["params"]["minAge"] = json!(NEVER_DUE);
            let holds = spec["rules"][1]["unless"].as_array_mut().expect("the rule has holds");
            holds.retain(|hold| !hold["when"].to_string().contains("related."));
        });
        let replica = SEXTON.replica(&self.user, &[&job, "-n", &self.cluster.namespace().await]).await;
        replica.wait_for_metric("sexton_waiting_objects", &[], self.count().await as f64).await;
        memory(replica.pid(), "VmRSS").expect("the replica runs")
    }

    /// Runs a command that must look at every record.
    async fn sexton(&self, args: &[&str]) -> Usage {
        let summary = format!(": {} objects", self.count().await);
        let usage = Usage::of(SEXTON.command_as(&self.user, args)).await;
        assert!(usage.stdout().contains(&summary), "sexton {args:?} did not say {summary:?}");
        usage
    }

    async fn count(&self) -> usize {
        let request = http::Request::get(format!("{}?limit=1", self.records.path())).body(Vec::new());
        let page: Value = self.cluster.client().request(request.expect("a request")).await.expect("count the records");
        let remaining = page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0);
        page["items"].as_array().map_or(0, Vec::len) + remaining as usize
    }
}

fn flagship_with(edit: impl FnOnce(&mut Value)) -> String {
    let mut job: Value =
        serde_saphyr::from_str(&fs::read_to_string(FLAGSHIP).expect("read the job")).expect("valid YAML");
    edit(&mut job["spec"]);
    scratch_file("job.yaml", format!("{job:#}"))
}
