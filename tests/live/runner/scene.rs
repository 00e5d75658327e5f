//! A namespace for ConfigMaps and Jobs, another for the install, and a service that receives messages.

use std::ops::Deref;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::state::State;
use testbed::{Output, Replica, Reply, Request, Service, Signal, eventually, eventually_some, scratch_file};

use crate::SEXTON;
use crate::actions::Desk;
use crate::scheduler::site::RARELY;
use crate::serverless::{name_of, variable};
use crate::watching::ALONE;

pub const CONTAINERS: &str = "sexton_containers_total";
pub const RUNNING: &str = "sexton_running_containers";
pub const HELD: &str = "sexton_held_objects";
pub const SUCCEEDED: &[(&str, &str)] = &[("outcome", "succeeded")];
pub const FAILED: &[(&str, &str)] = &[("outcome", "failed")];
pub const NO_ROOM: &[(&str, &str)] = &[("reason", "max-running")];
/// An `again` that [`Scene::ask`] changes.
pub const ASKED: &str = "annotation(object, 'asked')";

pub struct Scene {
    pub desk: Desk,
    pub home: String,
    pub service: Service,
}

impl Scene {
    /// With a ConfigMap for each name.
    pub async fn with(names: &[&str]) -> Self {
        let desk = Desk::with(names).await;
        Self { home: desk.cluster.namespace().await, service: Service::start(|_| Reply::status(200)).await, desk }
    }

    /// The job `chore` on the ConfigMaps. It watches them, and a rule matches all, unless `spec` says otherwise.
    pub fn on_maps(&self, spec: Value) -> String {
        self.named_on_maps("chore", spec)
    }

    pub fn named_on_maps(&self, name: &str, spec: Value) -> String {
        let target = json!({"resources": ["configmaps"], "namespaces": [self.namespace]});
        let mut spec = merged(json!({"target": target, "triggers": {"watch": true}}), spec);
        for rule in spec["rules"].as_array_mut().unwrap() {
            *rule = merged(json!({"when": "true"}), rule.take());
        }
        job_file(name, spec)
    }

    /// The rule `name`, which creates a Job in this namespace. `fields` go into its `createJob`.
    pub fn container_rule(&self, name: &str, fields: Value) -> Value {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
        let action = json!({"namespace": self.namespace, "template": {"spec": {"template": {"spec": pod}}}});
        json!({"name": name, "action": {"createJob": merged(action, fields)}})
    }

    /// The rule `name`, which posts `body` to the service's path `/NAME`.
    pub fn webhook_rule(&self, name: &str, body: &str) -> Value {
        json!({"name": name, "action": {"webhook": {"url": format!("{}/{name}", self.service.url()), "body": body}}})
    }

    /// The only replica. It needs no Lease, so it can follow a killed one at once.
    pub async fn start(&self, args: &[&str]) -> Replica {
        let own = ["-n", &self.home, ALONE, "--allow-host", self.service.host()];
        let replica = SEXTON.replica(self.proxy.user(), &[args, &own].concat()).await;
        eventually("the state names a job", async || {
            let controls = self.state().controls().await;
            controls.as_object().is_some_and(|keys| keys.keys().any(|key| key.starts_with("job.")))
        })
        .await;
        replica
    }

    pub fn state(&self) -> State {
        State::new(&self.cluster, &self.home)
    }

    /// Leaves the state of a leader that last ran these jobs three days ago.
    pub async fn miss_slots(&self, jobs: &[&str]) {
        let last = json!({"lastSlot": (Timestamp::now() - SignedDuration::from_hours(72)).to_string()}).to_string();
        let keys = jobs.iter().map(|job| (format!("job.{job}"), last.clone())).collect();
        let state = json!({"metadata": {"name": "sexton-state"}, "data": merged(json!({"format": "1"}), keys)});
        self.cluster.objects("v1", "configmaps").within(&self.home).create(state).await;
    }

    /// Runs a command that operates the install.
    pub async fn sexton(&self, args: &[&str]) -> Output {
        SEXTON.output(self.cluster.admin(), &[args, &["-n", &self.home]].concat()).await
    }

    pub async fn trigger(&self) {
        self.sexton(&["trigger", "chore"]).await.exits(0);
    }

    pub async fn trigger_and_wait(&self) -> Output {
        self.sexton(&["trigger", "chore", "--wait", "--timeout=2m"]).await
    }

    /// Waits until the row of `chore` in `sexton status` satisfies `holds`.
    pub async fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually_some(what, async || {
            let status = self.sexton(&["status", "-ojson"]).await.json_lines().pop()?;
            Some(status["jobs"][0].clone()).filter(&holds)
        })
        .await
    }

    pub async fn ask(&self, name: &str, value: &str) {
        self.maps().patch(name, json!({"metadata": {"annotations": {"asked": value}}})).await;
    }

    /// The Jobs that Sexton has created, as it sent them, in order. They may be gone.
    pub fn created(&self) -> Vec<Value> {
        self.writes("jobs").verb("create").code(201).iter().map(|event| event.body.clone()).collect()
    }

    /// Waits for the Job with this index in [`Self::created`].
    pub async fn started(&self, index: usize) -> Value {
        let sent =
            eventually_some(&format!("Job {index} is created"), async || self.created().get(index).cloned()).await;
        self.batch_jobs().get(name_of(&sent)).await.expect("the Job is still there")
    }

    /// Waits for a Job as [`Self::started`] does, and ends it.
    pub async fn end(&self, index: usize, succeeded: bool) -> Value {
        let job = self.started(index).await;
        self.finish(&job, succeeded).await;
        job
    }

    /// The paths that the service was called on, in order.
    pub fn calls(&self) -> Vec<String> {
        self.service.requests().into_iter().map(|request| request.path).collect()
    }

    /// Waits until a ConfigMap is deleted, and gives the time of the request.
    pub async fn deleted_at(&self, name: &str) -> Timestamp {
        eventually_some(&format!("{name} is deleted"), async || {
            self.writes("configmaps").verb("delete").iter().find(|event| event.name == name).map(|event| event.received)
        })
        .await
    }
}

impl Deref for Scene {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

/// `base`, with the keys of `more` added or replaced.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn job_file(name: &str, spec: Value) -> String {
    let job =
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
    scratch_file("job.yaml", format!("{job:#}"))
}

/// The job `chore` with no target. It runs only on request, unless `spec` says otherwise.
pub fn no_target(spec: Value) -> String {
    job_file("chore", merged(json!({"triggers": {"schedule": RARELY}}), spec))
}

/// A daily schedule, and its latest slot, which was this many hours ago.
pub fn daily(hours_ago: i64) -> (String, Timestamp) {
    let slot = Timestamp::from_second((Timestamp::now().as_second() / 60 - 60 * hours_ago) * 60).unwrap();
    (slot.strftime("%-M %-H * * *").to_string(), slot)
}

pub fn slot_of(job: &Value) -> Timestamp {
    variable(job, "SEXTON_SLOT").parse().unwrap()
}

pub fn body_of(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

pub fn id_of(request: &Request) -> String {
    request.headers["idempotency-key"].to_str().unwrap().to_owned()
}

pub fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

pub async fn wait_until(time: Timestamp) {
    eventually(&format!("it is {time}"), async || Timestamp::now() > time).await;
}

pub async fn kill(replica: Replica) {
    replica.signal(Signal::Kill);
    replica.exit().await;
}

pub async fn stop(replica: Replica) {
    replica.signal(Signal::Terminate);
    assert!(replica.exit().await.success());
}
