//! Jobs that each store one kind of thing, and a service that receives their CloudEvents.

use std::ops::Deref;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Objects, Output, Replica, Reply, Service, Signal, eventually};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch, with_rule};

pub const MAIN: &str = "sexton-state";
pub const LOG: &str = "sexton-state-log";
pub const HELD: &str = "sexton_held_objects";

/// Each job works on the stale widgets that were seeded under its own name.
pub struct Scene {
    site: Site,
    service: Service,
}

impl Scene {
    pub async fn new() -> Self {
        Self { site: Site::new().await, service: Service::start(|_| Reply::status(200)).await }
    }

    pub fn config_maps(&self) -> Objects {
        self.cluster.objects("v1", "configmaps").within(&self.namespace)
    }

    pub fn job(&self, name: &str, mut spec: Value) -> String {
        spec["target"]["labelSelector"] = json!({"matchLabels": {"set": name}});
        self.site.job(name, spec)
    }

    /// A watch that deletes at once.
    pub fn deleting(&self, name: &str) -> String {
        self.job(name, watch(json!({})))
    }

    /// A watch with this many timers of 100 hours for each object. A few objects can then have many timers.
    pub fn timing(&self, name: &str, timers: usize) -> String {
        let rule = |n| json!({"name": format!("r{n}"), "when": "true", "for": "100h", "action": {"delete": {}}});
        self.job(name, watch(json!({"rules": Vec::from_iter((0..timers).map(rule))})))
    }

    /// A watch that sends one CloudEvent for each object. It has no selector, so it forgets an object that is deleted.
    pub fn sending(&self, name: &str) -> String {
        let action = json!({"cloudEvent": {"url": self.service.url(), "data": "{'name': object.metadata.name}"}});
        let when = format!("object.metadata.name.startsWith('{name}-')");
        self.site.job(name, watch(with_rule(json!({"when": when, "action": action}))))
    }

    /// The only replica.
    pub async fn start(&self, args: &[&str]) -> Replica {
        self.run(&[&[ALONE, "--allow-host", self.service.host()], args].concat()).await
    }

    /// Runs a command that operates the install.
    pub async fn sexton(&self, args: &[&str]) -> Output {
        SEXTON.output(&self.cluster.user(), &[args, &["-n", &self.namespace]].concat()).await
    }

    /// The name of the object in each CloudEvent so far, sorted.
    pub fn sent(&self) -> Vec<String> {
        let events = self.service.requests().into_iter().map(|request| serde_json::from_slice(&request.body).unwrap());
        let mut names = Vec::from_iter(events.map(|event: Value| event["data"]["name"].as_str().unwrap().to_owned()));
        names.sort();
        names
    }

    pub async fn wait_until_sent(&self, name: &str) {
        eventually(&format!("{name} is sent"), async || self.sent().iter().any(|sent| sent == name)).await;
    }

    /// Waits until the leader has saved this reason of the job's `Ready` condition.
    pub async fn wait_for_reason(&self, job: &str, reason: &str) {
        self.wait_for_state(job, &format!("{job} is {reason}"), |state| state["readiness"][0] == reason).await;
    }

    pub async fn uid(&self, widget: &str) -> String {
        self.widgets.get(widget).await.unwrap()["metadata"]["uid"].as_str().unwrap().to_owned()
    }

    /// Leaves a state of format 1 with these keys. A value that is not a string is stored as JSON text.
    pub async fn seed_format_1(&self, keys: Value) {
        let mut data = json!({"format": "1"});
        for (key, value) in keys.as_object().unwrap() {
            data[key] = value.as_str().map_or_else(|| value.to_string(), str::to_owned).into();
        }
        let labels = json!({"sexton.dev/keep": "true", "app.kubernetes.io/name": "sexton"});
        self.config_maps().create(json!({"metadata": {"name": MAIN, "labels": labels}, "data": data})).await;
    }
}

impl Deref for Scene {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub async fn stop(replica: Replica) {
    replica.signal(Signal::Terminate);
    assert!(replica.exit().await.success());
}

/// In whole seconds, as timers are stored.
pub fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap() - SignedDuration::from_mins(minutes)
}

/// A start is saved rounded up to a second. Once it has passed, a timer that starts again is sure to look different.
pub async fn wait_until_past(starts: &[Timestamp]) {
    eventually("the saved starts have passed", async || starts.iter().all(|start| *start < Timestamp::now())).await;
}

/// Format 1's entry for a job that has sent something for this many objects.
pub fn format_1_with_sent(count: usize) -> Value {
    let objects: Value = (0..count).map(|n| (format!("{n:036}"), json!({"fired": [format!("{n:012x}")]}))).collect();
    json!({"objects": objects})
}
