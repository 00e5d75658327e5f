//! Keeps changing and re-creating the objects, as a user whom the audit log records.

use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, User};
use tokio::time::sleep;

use crate::stage::Stage;
use crate::widget::{role, text};

/// A widget is named `ROLE-NUMBER`. A ConfigMap of the same name guards a watched one, and a ranked
/// one has its group after its role.
const ROLES: [(&str, usize); 8] = [
    ("swept", 12),
    ("watched", 8),
    ("capped", 5),
    ("fired", 4),
    ("timed", 3),
    ("asked", 4),
    ("ranked-a", 4),
    ("ranked-b", 4),
];
/// The widgets whose `edition` keeps changing.
const REVISED: [&str; 5] = ["repeated-0", "repeated-1", "warned-0", "warned-1", "warned-2"];
const PAST: SignedDuration = SignedDuration::from_hours(-1);
const SOON: SignedDuration = SignedDuration::from_secs(2);
/// Due only to a clock that has jumped.
const FAR: SignedDuration = SignedDuration::from_hours(24);

pub struct Writer<'a> {
    pub user: User,
    stage: &'a Stage<'a>,
    client: ControlPlane,
}

fn names() -> Vec<String> {
    ROLES.iter().flat_map(|(role, count)| (0..*count).map(move |number| format!("{role}-{number}"))).collect()
}

fn spec(done: bool, after: SignedDuration) -> Value {
    let at = (Timestamp::now() + after).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    json!({"done": done, "order": 0, "edition": "first", "at": at})
}

fn any_spec(rng: &mut Rng) -> Value {
    let (done, after) = [(true, PAST), (true, PAST), (true, SOON), (true, FAR), (false, PAST)][rng.usize(..5)];
    let mut spec = spec(done, after);
    spec["order"] = rng.u8(..4).into();
    spec
}

impl<'a> Writer<'a> {
    pub async fn new(stage: &'a Stage<'a>) -> Self {
        let user = stage.servers.cluster.user();
        Self { client: stage.servers.cluster.acting_as(&user).await, user, stage }
    }

    /// Creates the widgets that are missing, most of them due.
    pub async fn fill(&self, rng: &mut Rng) {
        let widgets: Vec<_> = names().into_iter().map(|name| (name, any_spec(rng))).collect();
        join_all(widgets.iter().map(|(name, spec)| self.create(name, spec))).await;
    }

    pub async fn create_due(&self, name: &str) {
        self.create(name, &spec(true, PAST)).await;
    }

    pub async fn guard(&self, name: &str) {
        self.send(Method::POST, self.config_maps(), Some(json!({"metadata": {"name": name}}))).await;
    }

    /// Makes one change, and pauses.
    pub async fn step(&self, rng: &mut Rng) {
        let name = rng.choice(names()).expect("there are names");
        let (spec, path) = (any_spec(rng), format!("{}/{name}", self.stage.widgets().path()));
        match (rng.u8(..8), role(&name)) {
            (0, "watched") => self.guard(&name).await,
            (1, "watched") => self.delete_config_map(&name).await,
            (2 | 3, _) => {
                self.send(Method::DELETE, path, None).await;
                self.create(&name, &spec).await;
            }
            _ => self.set(&name, &spec).await,
        }
        sleep(Duration::from_millis(80)).await;
    }

    /// Gives one widget another `edition`. Most are new, and some go back to the first.
    pub async fn revise(&self, rng: &mut Rng) {
        let name = rng.choice(REVISED).expect("there are names");
        let edition = if rng.u8(..4) > 0 { format!("e{}", rng.u32(..)) } else { "first".to_owned() };
        self.set_edition(name, &edition).await;
    }

    pub async fn set_edition(&self, name: &str, edition: &str) {
        let mut spec = spec(true, PAST);
        spec["edition"] = edition.into();
        self.set(name, &spec).await;
    }

    /// Sets the status that the Job controller would.
    pub async fn end_job(&self, job: &Value, has_succeeded: bool) {
        let (start, now) = (&job["metadata"]["creationTimestamp"], Timestamp::now().to_string());
        let types = if has_succeeded { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
        let conditions = types.map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
        let status = json!({
            "startTime": start,
            "completionTime": has_succeeded.then_some(&now),
            "succeeded": u8::from(has_succeeded),
            "conditions": conditions,
        });
        self.send(Method::PATCH, format!("{}/status", self.path_of_job(job)), Some(json!({"status": status}))).await;
    }

    pub async fn delete_job(&self, job: &Value) {
        self.send(Method::DELETE, format!("{}?propagationPolicy=Background", self.path_of_job(job)), None).await;
    }

    /// Makes a few widgets due, and takes that back once a sweep has listed them.
    pub async fn bait(&self, listed: impl Future<Output = ()>) {
        let names = ["swept-bait-0", "swept-bait-1", "swept-bait-2"];
        let (due, not_due) = (spec(true, PAST), spec(false, PAST));
        join_all(names.map(|name| self.set(name, &due))).await;
        listed.await;
        join_all(names.map(|name| self.set(name, &not_due))).await;
    }

    /// Ends a due widget's match for a moment.
    pub async fn interrupt(&self, name: &str, length: Duration) {
        self.set(name, &spec(false, PAST)).await;
        sleep(length).await;
        self.set(name, &spec(true, PAST)).await;
    }

    pub async fn delete_config_map(&self, name: &str) {
        self.send(Method::DELETE, format!("{}/{name}", self.config_maps()), None).await;
    }

    async fn set(&self, name: &str, spec: &Value) {
        let path = format!("{}/{name}", self.stage.widgets().path());
        if !self.send(Method::PATCH, path, Some(json!({"spec": spec}))).await {
            self.create(name, spec).await;
        }
    }

    fn path_of_job(&self, job: &Value) -> String {
        format!("{}/{}", self.stage.objects("batch/v1", "jobs").path(), text(job, "/metadata/name"))
    }

    fn config_maps(&self) -> String {
        self.stage.objects("v1", "configmaps").path()
    }

    async fn create(&self, name: &str, spec: &Value) {
        let fields = json!({"metadata": {"labels": {"role": role(name)}}, "spec": spec});
        self.send(Method::POST, self.stage.widgets().path(), Some(self.stage.widget.object(name, fields))).await;
    }

    /// A refusal is no failure: the writer races Sexton, and the audit log says who won.
    async fn send(&self, method: Method, path: String, body: Option<Value>) -> bool {
        let _up = self.stage.servers.up.read().await;
        self.client.request(method, &path, body.as_ref()).await.is_ok()
    }
}
