//! How soon a watch job acts, and what it asks for when idle. Times are the audit log's.

use std::collections::HashMap;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, Options, Replica, Resource, User, eventually, scratch_file};
use tokio::time::{MissedTickBehavior, interval};

use crate::SEXTON;
use crate::samples::Samples;

const EVENTS: usize = 300;
/// Well under the default `--rate`, so that pacing is not what is measured.
const SPACING: Duration = Duration::from_millis(50);
/// How long before its due time an object is created.
const NOTICE: SignedDuration = SignedDuration::from_secs(2);
/// Objects that a guarded job keeps, each with the related object that holds it.
const IN_USE: usize = 200;

pub async fn run() {
    let cluster = ControlPlane::private(Options::default()).await;
    let plain = Scene::start(&cluster, json!({})).await;
    println!("  event to write, plain job      {}", plain.event_to_write().await);
    drop(plain);

    let timed = Scene::start(&cluster, json!({"due": "timestamp(object.spec.due)"})).await;
    let lateness = timed.lateness().await;
    println!("  due time to write              {lateness}");
    assert!(!lateness.percentile(0).is_negative(), "an object was deleted before it was due");
    drop(timed);

    let hold = json!({"reason": "in-use", "when": "size(related.users(object.metadata.name)) > 0"});
    let guarded = Scene::start(&cluster, json!({"unless": [hold]})).await;
    guarded.fill_with_objects_in_use().await;
    let started = Timestamp::now();
    let delays = guarded.event_to_write().await;
    let rereads = cluster.audit(&guarded.replica.user).since(started).verb("list").len();
    println!("  event to write, live re-read   {delays}, with {rereads} lists");
    assert!(rereads > 0, "the related objects were never read again");

    let (lists, idle) = guarded.idle_lists().await;
    println!("  idle                           {lists} lists in {} s", idle.as_secs());
}

/// One replica, whose job deletes widgets, and another user who creates them.
struct Scene {
    cluster: ControlPlane,
    namespace: String,
    targets: Resource,
    users: Resource,
    /// Not the administrator, whom the audit log leaves out.
    author: User,
    replica: Replica,
}

impl Scene {
    /// `rule` has the fields to add to a rule that deletes everything.
    async fn start(cluster: &ControlPlane, mut rule: Value) -> Self {
        let (namespace, targets, users) = (cluster.namespace().await, cluster.widgets().await, cluster.widgets().await);
        let related = match rule.get("unless") {
            Some(_) => json!({"users": {"resources": [users.name()], "key": "object.metadata.name"}}),
            None => json!({}),
        };
        (rule["name"], rule["when"], rule["action"]) = (json!("all"), json!("true"), json!({"delete": {}}));
        let job = json!({
            "apiVersion": "sexton.dev/v1alpha1",
            "kind": "SextonJob",
            "metadata": {"name": "widgets"},
            "spec": {
                "target": {"resources": [targets.name()]},
                "triggers": {"watch": true},
                "related": related,
                "rules": [rule],
            },
        });
        let job = scratch_file("job.yaml", format!("{job:#}"));
        let replica = SEXTON.replica(&cluster.user(), &[&job, "--leader-election-namespace", &namespace]).await;
        eventually("the job's watches are open", async || {
            replica.metric("sexton_last_success_timestamp_seconds", &[]).await.is_some_and(|time| time > 0.0)
        })
        .await;
        Self { cluster: cluster.clone(), namespace, targets, users, author: cluster.user(), replica }
    }

    async fn fill_with_objects_in_use(&self) {
        for resource in [&self.users, &self.targets] {
            let objects = (0..IN_USE).map(|number| resource.object(&format!("in-use-{number}"), json!({})));
            resource.objects(&self.cluster).within(&self.namespace).create_all(objects).await;
        }
        self.replica.wait_for_metric("sexton_held_objects", &[("reason", "in-use")], IN_USE as f64).await;
    }

    /// From the arrival of a create to that of its delete, so the create's own commit is included.
    async fn event_to_write(&self) -> Samples {
        let deleted = self.create_and_await_deletes(|| json!({})).await;
        let creates = self.cluster.audit(&self.author).verb("create");
        Samples::new(creates.iter().map(|create| deleted[&create.name].duration_since(create.received)))
    }

    /// From the time that an object names to the arrival of its delete.
    async fn lateness(&self) -> Samples {
        let fields = || json!({"spec": {"due": (Timestamp::now() + NOTICE).to_string()}});
        let deleted = self.create_and_await_deletes(fields).await;
        Samples::new(self.cluster.audit(&self.author).verb("create").iter().map(|create| {
            let due = create.body["spec"]["due"].as_str().and_then(|due| due.parse().ok()).expect("a due time");
            deleted[&create.name].duration_since(due)
        }))
    }

    /// Returns when each object's delete arrived, by name.
    async fn create_and_await_deletes(&self, fields: impl Fn() -> Value) -> HashMap<String, Timestamp> {
        let client = client_of(&self.author).await;
        let path = self.targets.objects(&self.cluster).within(&self.namespace).path();
        let mut ticks = interval(SPACING);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for number in 0..EVENTS {
            ticks.tick().await;
            let body = self.targets.object(&format!("widget-{number}"), fields()).to_string();
            let request = http::Request::post(&path).header("content-type", "application/json").body(body.into_bytes());
            client.request::<Value>(request.expect("a request")).await.expect("create a widget");
        }
        let deletes = || self.cluster.audit(&self.replica.user).verb("delete").code(200);
        eventually("every widget is deleted", async || deletes().len() >= EVENTS).await;
        deletes().iter().map(|delete| (delete.name.clone(), delete.received)).collect()
    }

    /// Counts lists until both watches have been renewed twice, since a renewal is where one would slip in.
    async fn idle_lists(&self) -> (usize, SignedDuration) {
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

async fn client_of(user: &User) -> kube::Client {
    let kubeconfig = Kubeconfig::read_from(&user.kubeconfig).expect("read a kubeconfig");
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    config.expect("a valid kubeconfig").try_into().expect("make a client")
}
