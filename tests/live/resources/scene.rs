//! Widgets of a test's own, and SextonJobs that only the test's installs select.

use serde_json::{Value, json};
use testbed::{
    ControlPlane, Fault, Gate, Objects, Proxy, Replica, Resource, User, eventually, eventually_some, scratch_file,
};

use crate::SEXTON;

pub struct Scene {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub resource: Resource,
    pub widgets: Objects,
    pub jobs: Objects,
    pub proxy: Proxy,
}

pub async fn crd() -> String {
    SEXTON.offline(&["crd"]).await.exits(0).stdout
}

pub fn ready(job: &Value) -> &Value {
    &job["status"]["conditions"][0]
}

impl Scene {
    pub async fn new() -> Self {
        Self::on(ControlPlane::shared().await).await
    }

    pub async fn on(cluster: ControlPlane) -> Self {
        let jobs = cluster.install_crd(&crd().await).await.objects(&cluster);
        let (namespace, resource) = (cluster.namespace().await, cluster.widgets().await);
        let widgets = resource.objects(&cluster).within(&namespace);
        Self { proxy: Proxy::start(&cluster, &cluster.user()).await, cluster, namespace, resource, widgets, jobs }
    }

    /// Makes `SET-N`, each with the label `set: SET`.
    pub async fn seed(&self, set: &str, count: usize) {
        let widget = |n| self.resource.object(&format!("{set}-{n}"), json!({"metadata": {"labels": {"set": set}}}));
        self.widgets.create_all((0..count).map(widget)).await;
    }

    pub async fn left(&self, set: &str) -> usize {
        self.widgets.list().await.iter().filter(|widget| widget["metadata"]["labels"]["set"] == set).count()
    }

    pub async fn wait_until_gone(&self, set: &str) {
        eventually(&format!("the set {set} goes"), async || self.left(set).await == 0).await;
    }

    pub fn name(&self, set: &str) -> String {
        format!("{}-{set}", self.namespace)
    }

    /// A job that deletes one set of widgets when it starts, one at a time.
    pub fn job(&self, set: &str) -> Value {
        json!({
            "apiVersion": "sexton.dev/v1alpha1",
            "kind": "SextonJob",
            "metadata": {"name": self.name(set), "labels": {"test": self.namespace, "set": set}},
            "spec": {
                "target": {"resources": [self.resource.name()], "labelSelector": {"matchLabels": {"set": set}}},
                "triggers": {"onStart": true, "schedule": "@every 876000h"},
                "limits": {"concurrency": 1},
                "rules": [{"name": "all", "when": "true", "action": {"delete": {}}}],
            },
        })
    }

    pub async fn kubectl(&self, args: &[&str], job: &Value) {
        let file = scratch_file("job.json", job.to_string());
        self.cluster.kubectl(&[args, &["-f", &file]].concat()).await.exits(0);
    }

    pub async fn edit(&self, set: &str, spec: Value) {
        self.jobs.patch(&self.name(set), json!({"spec": spec})).await;
    }

    /// A replica behind the proxy that runs all of the test's jobs.
    pub async fn run(&self) -> Replica {
        self.run_as(self.proxy.user(), "test", &[]).await
    }

    /// A replica that runs those of the test's jobs that `selector` picks.
    pub async fn run_as(&self, user: &User, selector: &str, args: &[&str]) -> Replica {
        self.replica(user, &[&["--job-selector", &format!("test={},{selector}", self.namespace)], args].concat()).await
    }

    /// The Lease is long, so that a busy machine cannot end a term.
    pub async fn replica(&self, user: &User, args: &[&str]) -> Replica {
        let own =
            ["-n", &self.namespace, "--leader-election-lease-duration=90s", "--leader-election-renew-deadline=60s"];
        SEXTON.replica(user, &[&own, args].concat()).await
    }

    /// Waits until the status is about the current spec and satisfies `holds`; returns the job.
    pub async fn wait_for(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually_some(&format!("{name} {what}"), async || {
            let is_current = |job: &Value| ready(job)["observedGeneration"] == job["metadata"]["generation"];
            self.jobs.get(name).await.filter(|job| is_current(job) && holds(job))
        })
        .await
    }

    /// Waits for a `Ready` condition, and checks its status and message.
    pub async fn expect(&self, set: &str, status: &str, reason: &str, says: &str) {
        let job = self.wait_for(&self.name(set), reason, |job| ready(job)["reason"] == reason).await;
        assert_eq!(ready(&job)["status"], status, "{job}");
        assert!(ready(&job)["message"].as_str().unwrap().contains(says), "expected {says:?} in {}", ready(&job));
    }

    pub async fn events(&self, set: &str) -> Vec<Value> {
        let mut events = self.cluster.objects("v1", "events").within("default").list().await;
        events.retain(|event| event["involvedObject"]["name"] == self.name(set));
        events
    }

    pub async fn wait_for_event(&self, set: &str, reason: &str) -> Value {
        let find = async || self.events(set).await.into_iter().find(|event| event["reason"] == reason);
        eventually_some(&format!("{set} has the Event {reason}"), find).await
    }

    /// Holds the deletes of one set at the proxy.
    pub fn hold(&self, set: &str) -> Gate {
        let (gate, prefix) = (Gate::default(), format!("{set}-"));
        self.proxy.inject(Fault::Hold(gate.clone()), move |request| {
            request.is_delete() && request.name().starts_with(&prefix)
        });
        gate
    }
}

/// Waits until Sexton has given up every request at the gate.
pub async fn wait_until_cancelled(gate: &Gate) {
    eventually("the held delete is cancelled", async || gate.waiting() == 0).await;
}
