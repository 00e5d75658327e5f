//! A folder of jobs that each work on their own widgets, and may take two of them without approval.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use regex::Regex;
use serde_json::{Value, json};
use testbed::{
    Output, Replica, Reply, Request, Service, Signal, eventually, eventually_some, scratch_dir, scratch_file,
};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, lists, with_rule};

pub const COUNT: &str = "sexton_approval_objects";
pub const INFO: &str = "sexton_approval_info";
pub const FUTURE: &str = "timestamp('2999-01-01T00:00:00Z')";

pub struct Scene {
    site: Site,
    /// Answers lookups and receives CloudEvents.
    pub service: Service,
    folder: PathBuf,
}

impl Scene {
    pub async fn new() -> Self {
        Self { site: Site::new().await, service: Service::start(|_| Reply::status(200)).await, folder: scratch_dir() }
    }

    /// Unless `spec` says otherwise, a watch that deletes the widgets that were seeded under the job's name.
    pub fn job(&self, name: &str, spec: Value) -> Value {
        let mut whole = with_rule(json!({}));
        whole["target"] = json!({"resources": [self.resource.name()], "labelSelector": {"matchLabels": {"set": name}}});
        whole["triggers"] = json!({"watch": true});
        whole["limits"] = json!({"approveAbove": 2});
        whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        document(name, whole)
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.join(format!("{name}.json")).display().to_string()
    }

    /// Adds or replaces a job's file. It is renamed into place, so that a replica never reads half of it.
    pub fn save(&self, job: &Value) {
        let file = self.file(job["metadata"]["name"].as_str().unwrap());
        fs::rename(scratch_file("job.json", job.to_string()), file).unwrap();
    }

    pub fn write(&self, name: &str, spec: Value) {
        self.save(&self.job(name, spec));
    }

    /// Writes the job, and seeds one more widget than it may take.
    pub async fn add(&self, name: &str, spec: Value) {
        self.seed_stale(name, 3).await;
        self.write(name, spec);
    }

    pub async fn revision(&self, job: &str) -> String {
        revision(&[&self.file(job)]).await
    }

    /// A replica that runs the folder, and takes part in the election.
    pub async fn replica(&self, args: &[&str]) -> Replica {
        self.run(&[&[self.folder.to_str().unwrap(), "--allow-host", self.service.host()], args].concat()).await
    }

    /// The only replica.
    pub async fn start(&self) -> Replica {
        self.replica(&[ALONE]).await
    }

    /// Runs a command that operates the install.
    pub async fn sexton(&self, args: &[&str]) -> Output {
        SEXTON.output(&self.cluster.user(), &[args, &["-n", &self.namespace]].concat()).await
    }

    /// Waits until `sexton status` shows the revision that is now in the job's file, in one of these states.
    /// Returns the job's row.
    pub async fn wait_for_status(&self, job: &str, states: &[&str]) -> Value {
        let (revision, operator) = (self.revision(job).await, self.cluster.user());
        eventually_some(&format!("{job} is {states:?} at {revision}"), async || {
            let status = SEXTON.output(&operator, &["status", "-ojson", "-n", &self.namespace]).await;
            let status = status.json_lines().pop()?;
            let row = status["jobs"].as_array()?.iter().find(|row| row["name"] == job)?;
            (row["revision"] == revision && states.iter().any(|state| row["state"] == *state)).then(|| row.clone())
        })
        .await
    }

    /// Waits until the job asks for approval of the revision in its file, and checks its count.
    /// Fails as soon as the job deletes a widget instead.
    pub async fn expect_wait(&self, replica: &Replica, job: &str, count: u32) {
        let revision = self.revision(job).await;
        let (labels, deleted) = ([("job_name", job), ("revision", &revision)], self.deleted(job));
        let metrics = eventually_some(&format!("{job} waits for approval"), async || {
            assert_eq!(self.deleted(job), deleted, "{job} deleted without approval");
            Some(replica.metrics().await).filter(|metrics| metrics.get(INFO, &labels) == Some(1.0))
        })
        .await;
        assert_eq!(metrics.get(COUNT, &labels[..1]), Some(count.into()), "the count of {job}");
        self.wait_for_status(job, &["NeedsApproval"]).await;
    }

    /// Waits until the job's widgets are gone. Fails as soon as the job asks for approval instead.
    pub async fn expect_pass(&self, replica: &Replica, job: &str) {
        eventually(&format!("the widgets of {job} go"), async || {
            assert_eq!(replica.metric(INFO, &[("job_name", job)]).await, None, "{job} asks for approval");
            self.left(job).await == 0
        })
        .await;
    }

    pub async fn approve(&self, job: &str) {
        self.sexton(&["approve", job]).await.exits(0);
    }

    pub async fn left(&self, set: &str) -> usize {
        self.widgets.list().await.iter().filter(|widget| widget["metadata"]["labels"]["set"] == set).count()
    }

    pub async fn wait_until_gone(&self, set: &str) {
        eventually(&format!("the set {set} goes"), async || self.left(set).await == 0).await;
    }

    /// How many deletes were sent for the widgets of a set.
    pub fn deleted(&self, set: &str) -> usize {
        self.deletes().iter().filter(|name| name.rsplit_once('-').is_some_and(|(prefix, _)| prefix == set)).count()
    }

    /// How many times a job has listed its widgets.
    pub fn listed(&self, job: &str) -> usize {
        lists(&self.proxy, "widgets").iter().filter(|request| selects(request, job)).count()
    }
}

impl Deref for Scene {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub fn document(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec})
}

/// The revision that `sexton check ARGS` prints.
pub async fn revision(args: &[&str]) -> String {
    let output = SEXTON.offline(&[&["check"], args].concat()).await.exits(0);
    let found = Regex::new(r"(?m)^  revision (r[0-9a-f]{10})$").unwrap().captures(&output.stdout);
    found.unwrap_or_else(|| panic!("no revision in\n{output}"))[1].to_owned()
}

pub fn selects(request: &Request, set: &str) -> bool {
    request.param("labelSelector") == Some(format!("set={set}"))
}

pub fn create_job() -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    json!({"createJob": {"template": {"spec": {"template": {"spec": pod}}}}})
}

/// Rules that mark an object, and delete it once it has the mark. `field` is `label` or `annotation`.
pub fn mark_then_delete(field: &str) -> Value {
    let action = if field == "label" { "label" } else { "annotate" };
    json!({"rules": [
        {"name": "remove", "when": format!("{field}(object, 'doomed') == 'yes'"), "action": {"delete": {}}},
        {"name": "mark", "when": "true", "action": {action: {"set": {"doomed": "'yes'"}}}},
    ]})
}

pub async fn wait_until_held(replica: &Replica, job: &str, count: u32) {
    let labels = [("job_name", job), ("reason", "needs-approval")];
    replica.wait_for_metric("sexton_held_objects", &labels, count.into()).await;
}

pub async fn stop(replica: Replica) {
    replica.signal(Signal::Terminate);
    assert!(replica.exit().await.success());
}
