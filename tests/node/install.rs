//! An example under `sexton run`, with only the permissions that `sexton rbac` prints for it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::{
    ControlPlane, Node, Objects, Output, Replica, Signal, User, eventually, eventually_some, scratch_dir, scratch_file,
    unique,
};

use crate::SEXTON;

const WAIT_FOR_CODE: &str = "until [ -s /codes/$JOB ]; do sleep 0.2; done; read -r code < /codes/$JOB; exit $code";

pub struct Install {
    pub cluster: ControlPlane,
    /// Where the test's objects and the Jobs are.
    pub namespace: String,
    /// The name of the SextonJob.
    pub name: String,
    pub leader: Replica,
    file: String,
    /// Where the Lease and the state are.
    home: String,
    /// The prefix of the example's labels and annotations.
    domain: String,
    codes: PathBuf,
}

impl Install {
    /// The file as it is shipped. It acts in all namespaces, so only one test may do this for each example.
    pub async fn shipped(example: &str) -> Self {
        let namespace = match read(example)["spec"]["rules"][0]["action"]["createJob"]["namespace"].as_str() {
            Some(fixed) => fixed.to_owned(),
            None => Node::shared().await.namespace().await,
        };
        Self::start(path(example), example, namespace, "examples.sexton.dev", scratch_dir()).await
    }

    /// A copy with names of its own. Its containers do their work, and then wait for [`Self::end`].
    pub async fn steered(example: &str) -> Self {
        Self::edited(example, |_| ()).await
    }

    /// As [`Self::steered`], with a change to the `spec`.
    pub async fn edited(example: &str, edit: impl FnOnce(&mut Value)) -> Self {
        let (namespace, codes) = (Node::shared().await.namespace().await, scratch_dir());
        let (mut job, name, domain) = (read(example), unique(example), format!("{namespace}.example.test"));
        job["metadata"]["name"] = json!(name);
        edit(&mut job["spec"]);
        let mut rules = job["spec"]["rules"].as_array_mut().unwrap().iter_mut();
        let action = rules.find_map(|rule| rule["action"].get_mut("createJob")).unwrap();
        if let Some(fixed) = action.get_mut("namespace") {
            *fixed = json!(namespace);
        }
        action["template"]["spec"]["backoffLimit"] = json!(0);
        let pod = &mut action["template"]["spec"]["template"]["spec"];
        pod["volumes"] = json!([{"name": "codes", "hostPath": {"path": codes}}]);
        let container = &mut pod["containers"][0];
        container["volumeMounts"] = json!([{"name": "codes", "mountPath": "/codes"}]);
        let job_name = json!({"fieldRef": {"fieldPath": "metadata.labels['batch.kubernetes.io/job-name']"}});
        container["env"] = json!([{"name": "JOB", "valueFrom": job_name}]);
        container["command"][2] = json!(format!("{}; {WAIT_FOR_CODE}", container["command"][2].as_str().unwrap()));
        let file = scratch_file("job.json", job.to_string().replace("examples.sexton.dev", &domain));
        Self::start(file, &name, namespace, &domain, codes).await
    }

    async fn start(file: String, name: &str, namespace: String, domain: &str, codes: PathBuf) -> Self {
        let cluster = Node::shared().await.cluster().await;
        let home = cluster.namespace().await;
        let leader = lead(&SEXTON.least_user(&cluster, &[&file, "-n", &home]).await, &file, &home).await;
        let install =
            Self { cluster, namespace, name: name.to_owned(), leader, file, home, domain: domain.to_owned(), codes };
        let is_ready = async || install.leader.metric("sexton_job_ready", &[]).await == Some(1.0);
        eventually("the job is ready", is_ready).await;
        install
    }

    /// Stops the leader, and starts the next one.
    pub async fn hand_over(&mut self) {
        self.leader.signal(Signal::Terminate);
        self.leader.exit().await;
        self.leader = lead(&self.leader.user, &self.file, &self.home).await;
    }

    /// Runs a command such as `status` against this install.
    pub fn sexton(&self, args: &[&str]) -> impl Future<Output = Output> + use<> {
        Output::of(SEXTON.command_as(self.cluster.admin(), &[args, &["-n", &self.home]].concat()))
    }

    pub fn trigger_and_wait(&self) -> impl Future<Output = Output> + use<> {
        self.sexton(&["trigger", &self.name, "--wait", "--timeout=2m"])
    }

    /// Triggers a run, and makes its container exit with `code`. Returns also the name of its Job.
    pub async fn trigger_and_end(&self, known: &[String], code: u8) -> (Output, String) {
        tokio::join!(self.trigger_and_wait(), async {
            let job = self.next_job(known).await;
            self.end(&job, code);
            job
        })
    }

    /// The full key of one of the example's labels or annotations.
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.domain)
    }

    pub fn objects(&self, api_version: &str, plural: &str) -> Objects {
        self.cluster.objects(api_version, plural).within(&self.namespace)
    }

    pub fn jobs(&self) -> Objects {
        self.objects("batch/v1", "jobs")
    }

    /// Creates a ConfigMap that has one of the example's labels.
    pub async fn config_map(&self, name: &str, label: &str, data: Value) -> Value {
        let metadata = json!({"name": name, "labels": {self.key(label): "true"}});
        self.objects("v1", "configmaps").create(json!({"metadata": metadata, "data": data})).await
    }

    /// Waits for a Job that is not among `known`, and returns its name.
    pub async fn next_job(&self, known: &[String]) -> String {
        let find = async || self.jobs().names().await.into_iter().find(|job| !known.contains(job));
        eventually_some("there is a new Job", find).await
    }

    /// Waits until the Job's container has printed whole lines, and returns them.
    pub async fn log(&self, job: &str) -> String {
        eventually_some(&format!("{job} has a log"), async || {
            let pod = self.pods_of(job).await.pop()?;
            let path = format!("{}/{}/log", self.objects("v1", "pods").path(), name_of(&pod));
            let log = self.cluster.client().request_text(http::Request::get(path).body(Vec::new()).unwrap()).await;
            log.ok().filter(|log| log.ends_with('\n'))
        })
        .await
    }

    /// Makes the Job's container exit with `code`.
    pub fn end(&self, job: &str, code: u8) {
        fs::write(self.codes.join(job), format!("{code}\n")).unwrap();
    }

    pub async fn pods_of(&self, job: &str) -> Vec<Value> {
        let mut pods = self.objects("v1", "pods").list().await;
        pods.retain(|pod| pod["metadata"]["labels"]["batch.kubernetes.io/job-name"] == job);
        pods
    }

    /// Waits until the leader has counted exactly this many containers.
    pub async fn wait_for_results(&self, succeeded: u8, failed: u8) {
        for (outcome, count) in [("succeeded", succeeded), ("failed", failed)] {
            self.leader.wait_for_metric("sexton_containers_total", &[("outcome", outcome)], count.into()).await;
        }
    }

    pub async fn wait_for_held(&self, reason: &str, count: u8) {
        self.leader.wait_for_metric("sexton_held_objects", &[("reason", reason)], count.into()).await;
    }

    /// Waits until only these Jobs, and only their Pods, are left.
    pub async fn wait_for_history(&self, kept: &[String]) {
        let mut kept = kept.to_vec();
        kept.sort();
        eventually(&format!("the Jobs are {kept:?}"), async || self.jobs().names().await == kept).await;
        let pods = self.objects("v1", "pods");
        eventually("the other Pods are gone", async || pods.names().await.len() == kept.len()).await;
        for job in kept {
            assert_eq!(self.pods_of(&job).await.len(), 1, "{job}");
        }
    }

    pub fn assert_nothing_was_forbidden(&self) {
        let refused = self.cluster.audit(&self.leader.user).code(403);
        assert!(refused.is_empty(), "{refused:?}");
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn path(example: &str) -> String {
    format!("{}/jobs/examples/{example}.yaml", env!("CARGO_MANIFEST_DIR"))
}

fn read(example: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path(example)).unwrap()).unwrap()
}

async fn lead(user: &User, file: &str, home: &str) -> Replica {
    let replica = SEXTON.replica(user, &[file, "-n", home]).await;
    replica.wait_until_leading().await;
    replica
}
