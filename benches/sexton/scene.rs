//! A watch job and its objects. Times are the audit log's.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, Replica, Resource, User, eventually, scratch_file};
use tokio::time::{MissedTickBehavior, interval};

use crate::samples::Samples;
use crate::{SEXTON, size};

/// Well under the default `--rate`, so that pacing is not what is measured.
const SPACING: Duration = Duration::from_millis(50);
/// How long before its due time an object is created.
const NOTICE: SignedDuration = SignedDuration::from_secs(2);
/// Objects that a guarded job keeps, each with the related object that holds it.
const IN_USE: usize = 200;

/// One replica, whose job acts on widgets, and another user who creates them.
pub struct Scene {
    cluster: ControlPlane,
    pub namespace: String,
    targets: Resource,
    users: Resource,
    /// Not the administrator, whom the audit log leaves out.
    pub author: User,
    pub replica: Replica,
}

impl Scene {
    /// `rule` has the fields to add to a rule that matches everything, and by default deletes it; `args` are more jobs
    /// and flags.
    pub async fn start(cluster: &ControlPlane, mut rule: Value, args: &[&str]) -> Self {
        let (namespace, targets, users) = (cluster.namespace().await, cluster.widgets().await, cluster.widgets().await);
        // The API server delays each create by two seconds while a CRD is under five seconds old.
        let probes = targets.objects(cluster).within(&namespace);
        eventually("creates are no longer delayed", async || {
            let started = Instant::now();
            probes.create(targets.object("probe", json!({}))).await;
            probes.delete("probe").await;
            started.elapsed() < Duration::from_secs(2)
        })
        .await;
        let related = match rule.get("unless") {
            Some(_) => json!({"users": {"resources": [users.name()], "key": "object.metadata.name"}}),
            None => json!({}),
        };
        (rule["name"], rule["when"]) = (json!("all"), json!("true"));
        if rule["action"].is_null() {
            rule["action"] = json!({"delete": {}});
        }
        let job = json!({
            "apiVersion": "sexton.dev/v1alpha1",
            "kind": "SextonJob",
            "metadata": {"name": "widgets"},
            "spec": {
                "target": {"resources": [targets.name()]},
                "triggers": {"watch": true},
                "limits": {"approveAbove": "unlimited"},
                "related": related,
                "rules": [rule],
            },
        });
        let job = scratch_file("job.yaml", format!("{job:#}"));
        let args = [&["--leader-election-namespace", &namespace, &job], args].concat();
        let replica = SEXTON.replica(&cluster.user(), &args).await;
        eventually("the job's watches are open", async || {
            replica.metric("sexton_last_success_timestamp_seconds", &[]).await.is_some_and(|time| time > 0.0)
        })
        .await;
        Self { cluster: cluster.clone(), namespace, targets, users, author: cluster.user(), replica }
    }

    pub async fn fill_with_objects_in_use(&self) {
        for resource in [&self.users, &self.targets] {
            let objects = (0..IN_USE).map(|number| resource.object(&format!("in-use-{number}"), json!({})));
            resource.objects(&self.cluster).within(&self.namespace).create_all(objects).await;
        }
        self.replica.wait_for_metric("sexton_held_objects", &[("reason", "in-use")], IN_USE as f64).await;
    }

    /// From the arrival of a create to that of its delete, so the create's own commit is included.
    pub async fn event_to_write(&self) -> Samples {
        Samples::new(self.reactions().await.into_iter().map(|(_, delay)| delay))
    }

    /// When each create arrived, and how much later its delete did.
    pub async fn reactions(&self) -> Vec<(Timestamp, SignedDuration)> {
        let deleted = self.create_and_await_deletes(|| json!({})).await;
        let creates = self.cluster.audit(&self.author).verb("create");
        creates.iter().map(|create| (create.received, deleted[&create.name].duration_since(create.received))).collect()
    }

    /// From the time that an object names to the arrival of its delete.
    pub async fn lateness(&self) -> Samples {
        let fields = || json!({"spec": {"due": (Timestamp::now() + NOTICE).to_string()}});
        let deleted = self.create_and_await_deletes(fields).await;
        Samples::new(self.cluster.audit(&self.author).verb("create").iter().map(|create| {
            let due = create.body["spec"]["due"].as_str().and_then(|due| due.parse().ok()).expect("a due time");
            deleted[&create.name].duration_since(due)
        }))
    }

    /// Creates widgets at an even pace, and returns their number.
    pub async fn create_widgets(&self, fields: impl Fn() -> Value) -> usize {
        let client = client_of(&self.author).await;
        let widgets = self.targets.objects(&self.cluster).within(&self.namespace);
        let (path, events) = (widgets.path(), size(300, 20));
        let mut ticks = interval(SPACING);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for number in 0..events {
            ticks.tick().await;
            let body = self.targets.object(&format!("widget-{number}"), fields()).to_string();
            let request = http::Request::post(&path).header("content-type", "application/json").body(body.into_bytes());
            client.request::<Value>(request.expect("a request")).await.expect("create a widget");
        }
        events
    }

    /// Returns when each object's delete arrived, by name.
    async fn create_and_await_deletes(&self, fields: impl Fn() -> Value) -> HashMap<String, Timestamp> {
        let events = self.create_widgets(fields).await;
        let widgets = self.targets.objects(&self.cluster).within(&self.namespace);
        // Reading a long audit log would slow the deletes that are still to come.
        eventually("every widget is gone", async || {
            !widgets.names().await.iter().any(|name| name.starts_with("widget-"))
        })
        .await;
        let deletes = || self.cluster.audit(&self.replica.user).verb("delete").resource(&self.targets.plural).code(200);
        eventually("every delete is logged", async || deletes().len() >= events).await;
        deletes().iter().map(|delete| (delete.name.clone(), delete.received)).collect()
    }

    /// Counts lists until both watches have been renewed twice, since a renewal is where one would slip in.
    pub async fn idle_lists(&self) -> (usize, SignedDuration) {
        let started = Timestamp::now();
        let requests = || self.cluster.audit(&self.replica.user).since(started);
        for resource in [&self.targets, &self.users] {
            let path = resource.objects(&self.cluster).path();
            let renewals = || requests().verb("watch").matching(|watch| watch.uri.starts_with(&path)).len();
            eventually("the watch is renewed twice", async || renewals() >= 2).await;
        }
        (requests().verb("list").len(), Timestamp::now().duration_since(started))
    }
}

pub async fn client_of(user: &User) -> kube::Client {
    let kubeconfig = Kubeconfig::read_from(&user.kubeconfig).expect("read a kubeconfig");
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    config.expect("a valid kubeconfig").try_into().expect("make a client")
}
