//! Widgets, a namespace and a proxy of a test's own, and replicas that sweep them.

use std::ops::Range;

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::state::{JobState, State};
use testbed::{ControlPlane, Objects, Proxy, Replica, Resource, User, eventually, scratch_file, unique};

use crate::SEXTON;

const STATE: &str = "sexton-state";
/// Its slots are a century apart, so none falls during a test.
pub const RARELY: &str = "@every 876000h";
pub const RUNS: &str = "sexton_runs_total";
pub const SUCCESS: &[(&str, &str)] = &[("outcome", "success")];
pub const ERROR: &[(&str, &str)] = &[("outcome", "error")];

pub struct Site {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub resource: Resource,
    pub widgets: Objects,
    pub proxy: Proxy,
    pub state: State,
    config_maps: Objects,
}

impl Site {
    pub async fn new() -> Self {
        let cluster = ControlPlane::shared().await;
        let (namespace, resource) = (cluster.namespace().await, cluster.widgets().await);
        Self {
            widgets: resource.objects(&cluster).within(&namespace),
            config_maps: cluster.objects("v1", "configmaps").within(&namespace),
            proxy: Proxy::start(&cluster, &cluster.user()).await,
            state: State::new(&cluster, &namespace),
            cluster,
            namespace,
            resource,
        }
    }

    /// Makes `PREFIX-NNN`, each with the label `set: PREFIX`.
    pub async fn seed(&self, prefix: &str, numbers: Range<u32>, spec: Value) {
        let fields = json!({"metadata": {"labels": {"set": prefix}}, "spec": spec});
        let widget = |n| self.resource.object(&format!("{prefix}-{n:03}"), fields.clone());
        self.widgets.create_all(numbers.map(widget)).await;
    }

    pub async fn seed_stale(&self, prefix: &str, count: u32) {
        self.seed(prefix, 0..count, json!({"stale": true})).await;
    }

    /// The file of a job that deletes stale widgets and needs no approval, unless `spec` says otherwise.
    pub fn job(&self, name: &str, mut spec: Value) -> String {
        if spec["target"]["resources"].is_null() {
            spec["target"]["resources"] = json!([self.resource.name()]);
        }
        if spec["limits"]["approveAbove"].is_null() {
            spec["limits"]["approveAbove"] = json!("unlimited");
        }
        if spec["rules"].is_null() {
            spec["rules"] = json!([{"name": "stale", "when": "object.spec.stale", "action": {"delete": {}}}]);
        }
        let job =
            json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
        scratch_file("job.yaml", format!("{job:#}"))
    }

    /// A replica behind the proxy.
    pub async fn run(&self, args: &[&str]) -> Replica {
        self.run_as(self.proxy.user(), args).await
    }

    /// The Lease is long, so that a busy machine cannot end a term and cause a run.
    pub async fn run_as(&self, user: &User, args: &[&str]) -> Replica {
        let own =
            ["-n", &self.namespace, "--leader-election-lease-duration=90s", "--leader-election-renew-deadline=60s"];
        SEXTON.replica(user, &[&own, args].concat()).await
    }

    /// Leaves the state of a leader that began these jobs' last slots at `slot`, and then went away.
    pub async fn last_ran(&self, jobs: &[&str], slot: Timestamp) {
        let mut data = json!({"format": "1"});
        for job in jobs {
            data[format!("job.{job}")] = json!({"lastSlot": slot.to_string()}).to_string().into();
        }
        self.config_maps.create(json!({"metadata": {"name": STATE}, "data": data})).await;
    }

    /// Waits until the job's saved report and progress, as one object, satisfy `holds`.
    pub async fn wait_for_state(&self, job: &str, what: &str, holds: impl Fn(&Value) -> bool) {
        let holds = |state: &JobState| {
            let fields = [&state.report, &state.progress].into_iter().filter_map(Value::as_object).flatten();
            let fields: Value = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
            fields != json!({}) && holds(&fields)
        };
        self.state.wait_for(job, what, holds).await;
    }

    /// How many runs the replica made unasked. Runs never overlap, so any that was owed is over
    /// by the time that one asked for afterwards is.
    pub async fn unasked_runs(&self, replica: &Replica, job: &str) -> f64 {
        let labels = [("job_name", job)];
        replica.wait_for_metric("sexton_job_active", &labels, 1.0).await;
        wait_for_at_least(replica, "sexton_next_run_timestamp_seconds", &labels, 1.0).await;
        let request = unique("request");
        self.config_maps.patch(STATE, json!({"data": {format!("trigger.{job}"): request}})).await;
        self.wait_for_state(job, "the request is answered", |state| state["answeredTrigger"] == request).await;
        replica.metric("sexton_runs_total", &labels).await.unwrap() - 1.0
    }

    pub async fn wait_until_empty(&self) {
        eventually("the widgets go", async || self.widgets.names().await.is_empty()).await;
    }

    /// The names in the deletes that reached the proxy, in order.
    pub fn deletes(&self) -> Vec<String> {
        let requests = self.proxy.requests(|request| request.is_delete());
        requests.iter().map(|request| request.name().to_owned()).collect()
    }
}

pub async fn wait_for_at_least(replica: &Replica, name: &str, labels: &[(&str, &str)], least: f64) {
    let what = format!("{name}{labels:?} reaches {least}");
    eventually(&what, async || replica.metric(name, labels).await >= Some(least)).await;
}
