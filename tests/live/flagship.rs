//! What the shipped job for CnsVolumeOperationRequests deletes and what it leaves.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::cns::{Record, Records, status, task};
use testbed::jiff::Timestamp;
use testbed::{ControlPlane, Fault, Gate, Output, Proxy, User, eventually, scratch_file};

use crate::{CNS_JOB, SEXTON};

pub const NOTHING: [&str; 0] = [];

/// The shipped job, aimed at records that no other test sees.
pub struct Scene {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub records: Records,
    pub user: User,
    pub job: String,
}

impl Scene {
    pub async fn new() -> Self {
        Self::on(ControlPlane::shared().await).await
    }

    pub async fn on(cluster: ControlPlane) -> Self {
        let records = Records::isolated(&cluster).await;
        let (namespace, user, job) = (cluster.namespace().await, cluster.user(), records.job_file(CNS_JOB));
        Self { cluster, namespace, records, user, job }
    }

    /// Its user has only the rights that `sexton rbac` prints for the job.
    async fn confined(cluster: ControlPlane) -> Self {
        let scene = Self::on(cluster).await;
        Self { user: SEXTON.least_user(&scene.cluster, &[&scene.job]).await, ..scene }
    }

    /// Replaces some text of the job.
    pub fn edit_job(&mut self, old: &str, new: &str) {
        let text = fs::read_to_string(&self.job).unwrap();
        assert!(text.contains(old), "the job has no {old:?}");
        self.job = scratch_file("job.yaml", text.replace(old, new));
    }

    pub async fn add(&self, name: &str, record: Record) -> Value {
        self.records.add(&self.namespace, name, record.status()).await
    }

    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        self.records.within(&self.namespace).patch(name, patch).await
    }

    pub async fn proxy(&self) -> Proxy {
        Proxy::start(&self.cluster, &self.user).await
    }

    pub async fn once(&self) -> Output {
        SEXTON.output(&self.user, &["once", &self.job]).await
    }

    pub async fn once_through(&self, proxy: &Proxy) -> Output {
        SEXTON.output(proxy.user(), &["once", &self.job]).await
    }

    /// Runs `once`, and `meddle` between its list and the arrival of its `deletes`.
    pub async fn once_overtaken(&self, deletes: usize, meddle: impl Future<Output = ()>) -> Output {
        let (proxy, gate) = (self.proxy().await, Gate::default());
        proxy.inject(Fault::Hold(gate.clone()), |request| request.is_delete());
        let overtake = async {
            gate.wait_for(deletes).await;
            meddle.await;
            gate.open();
        };
        tokio::join!(self.once_through(&proxy), overtake).0
    }

    pub async fn plan(&self) -> Vec<Value> {
        SEXTON.output(&self.user, &["plan", &self.job, "-o", "json"]).await.exits(0).json_lines()
    }

    /// The plan as sorted lines of name, verdict and reason.
    pub async fn verdicts(&self) -> Vec<String> {
        let words = |line: &Value| -> String {
            ["name", "verdict", "reason"].iter().filter_map(|key| line[key].as_str()).collect::<Vec<_>>().join(" ")
        };
        let mut lines: Vec<_> = self.plan().await.iter().map(words).collect();
        lines.sort();
        lines
    }

    /// The names in the deletes that the API server answered with `code`, once there are `count`.
    pub async fn deletes(&self, code: u16, count: usize) -> Vec<String> {
        let names = || self.cluster.audit(&self.user).verb("delete").code(code).names();
        eventually(&format!("{count} deletes are audited as {code}"), async || names().len() >= count).await;
        names()
    }
}

/// The closing counts of a command, such as `2 hold keep`, sorted.
pub fn counts(output: &Output) -> Vec<String> {
    let rows = output.stdout.lines().filter(|line| line.starts_with(' '));
    let mut rows: Vec<_> = rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    rows.sort();
    rows
}

#[tokio::test]
async fn only_a_record_whose_last_task_finished_over_15_minutes_ago_goes() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    for (name, state, minutes) in [("16m", "Success", 16), ("14m", "Success", 14), ("3d", "InProgress", 3 * 24 * 60)] {
        scene.records.add(&scene.namespace, name, status(&[task(state, Duration::from_mins(minutes))])).await;
    }
    scene.add("retried", Record::Retried).await;

    let plan = scene.plan().await;
    for (name, verdict, rule) in [
        ("16m", "act", "finished"),
        ("14m", "wait", "finished"),
        ("3d", "report", "stuck"),
        ("retried", "wait", "finished"),
    ] {
        let line = plan.iter().find(|line| line["name"] == name).unwrap();
        assert!(line["verdict"] == verdict && line["rule"] == rule, "{line}");
    }

    scene.once().await.exits(0).says("1  report");
    assert_eq!(scene.records.names().await, ["14m", "3d", "retried"]);
}

#[tokio::test]
async fn failed_and_abandoned_tasks_are_finished_too_and_a_running_one_is_not() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    scene.add("aborted", Record::TrackingAborted).await;
    scene.add("failed", Record::Failed).await;
    scene.add("running", Record::Running).await;

    assert_eq!(scene.verdicts().await, ["aborted act", "failed act", "running wait"]);
    scene.once().await.exits(0);
    assert_eq!(scene.records.names().await, ["running"]);
}

#[tokio::test]
async fn old_records_that_the_driver_may_still_need_are_held_each_with_its_reason() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    scene.add("list-view", Record::ListViewError).await;
    scene.add("partial", Record::PartiallyFailed).await;
    scene.add("paused", Record::UnknownStatus).await;
    scene.add("released", Record::ReservedQuota).await;
    scene.patch("released", json!({"status": {"quotaDetails": {"reserved": "0"}}})).await;
    scene.add("reserved", Record::ReservedQuota).await;

    assert_eq!(
        scene.verdicts().await,
        [
            "list-view hold list-view-error",
            "partial hold partially-failed",
            "paused hold unknown-status",
            "released act",
            "reserved hold quota-reserved"
        ]
    );
    let output = scene.once().await.exits(0);
    for reason in ["list-view-error", "partially-failed", "unknown-status", "quota-reserved"] {
        assert!(counts(&output).contains(&format!("1 hold {reason}")), "{output}");
    }
    assert_eq!(scene.records.names().await, ["list-view", "partial", "paused", "reserved"]);
}

#[tokio::test]
async fn stale_records_in_kube_system_go() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    let names = scene.records.seed("kube-system", Record::Succeeded, 2).await;

    scene.once().await.exits(0);

    assert_eq!(scene.deletes(200, 2).await, names);
    assert_eq!(scene.records.names().await, NOTHING);
}

#[tokio::test]
async fn a_job_that_does_not_ask_for_kube_system_leaves_it_alone() {
    let mut scene = Scene::confined(ControlPlane::shared().await).await;
    scene.edit_job("systemNamespaces: true", "");
    scene.add("ordinary", Record::Succeeded).await;
    scene.records.add("kube-system", "system", Record::Succeeded.status()).await;

    assert_eq!(scene.verdicts().await, ["ordinary act", "system hold system-namespace"]);
    scene.once().await.exits(0);
    assert_eq!(scene.records.names().await, ["system"]);
}

#[tokio::test]
async fn a_record_with_no_task_ages_from_its_creation() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    let bare = scene.add("bare", Record::NoTask).await;
    scene.records.add(&scene.namespace, "empty", json!({"latestOperationDetails": []})).await;
    let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();

    let due = time(&bare["metadata"]["creationTimestamp"]) + Duration::from_mins(15);
    assert_eq!(time(&scene.plan().await[0]["due"]), due);
    scene.once().await.exits(0);
    assert_eq!(scene.records.names().await, ["bare", "empty"]);

    eventually("both go when they are a second old", async || {
        SEXTON.output(&scene.user, &["once", &scene.job, "--set", "minAge=1s"]).await.exits(0);
        scene.records.names().await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn records_that_are_reused_or_created_anew_between_list_and_delete_survive() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    for name in ["recreated", "reused", "untouched"] {
        scene.add(name, Record::Succeeded).await;
    }

    let driver = async {
        scene.patch("reused", json!({"status": Record::Running.status()})).await;
        scene.records.within(&scene.namespace).delete("recreated").await;
        scene.add("recreated", Record::Recent).await;
    };
    scene.once_overtaken(3, driver).await.exits(0);

    assert_eq!(scene.records.names().await, ["recreated", "reused"]);
    assert_eq!(scene.deletes(409, 2).await, ["recreated", "reused"]);
}

fn record_name(prefix: &str, owner: &Value) -> String {
    format!("{prefix}-{}", owner["metadata"]["uid"].as_str().unwrap())
}

#[tokio::test]
async fn a_record_whose_claim_is_pending_is_held_and_claims_are_listed_once_for_a_sweep() {
    let scene = Scene::confined(ControlPlane::shared().await).await;
    let claims = scene.cluster.objects("v1", "persistentvolumeclaims").within(&scene.namespace);
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        async |name| record_name("pvc", &claims.create(json!({"metadata": {"name": name}, "spec": spec})).await);
    let (pending, bound) = (claim("pending").await, claim("bound").await);
    claims.patch_status("bound", json!({"phase": "Bound"})).await;
    for name in [&pending, &bound, "pvc-of-no-claim"] {
        scene.add(name, Record::Succeeded).await;
    }

    let proxy = scene.proxy().await;
    let output = scene.once_through(&proxy).await.exits(0);

    assert!(counts(&output).contains(&"1 hold claim-pending".to_owned()), "{output}");
    assert_eq!(scene.records.names().await, [pending]);
    let reads =
        proxy.requests(|request| request.is_for("persistentvolumeclaims") && request.param("continue").is_none());
    assert_eq!(reads.len(), 1);
}

#[tokio::test]
async fn the_snapshot_crd_is_optional_and_with_it_a_record_is_held_until_its_snapshot_is_ready() {
    let scene = Scene::confined(ControlPlane::private(testbed::Options::default()).await).await;
    scene.add("snapshot-00000000-0000-0000-0000-000000000000-volume", Record::Succeeded).await;
    scene.once().await.exits(0);
    assert_eq!(scene.records.names().await, NOTHING);

    let resource = scene.cluster.install_crd(include_str!("../testbed/assets/volumesnapshots.yaml")).await;
    let snapshots = resource.objects(&scene.cluster).within(&scene.namespace);
    let snapshot = snapshots.create(resource.object("nightly", json!({"spec": {"source": {}}}))).await;
    let name = record_name("snapshot", &snapshot) + "-volume";
    scene.add(&name, Record::Succeeded).await;
    scene.once().await.exits(0).says("snapshot-not-ready");
    assert_eq!(scene.records.names().await, [name]);

    snapshots.patch_status("nightly", json!({"readyToUse": true})).await;
    scene.once().await.exits(0);
    assert_eq!(scene.records.names().await, NOTHING);
}
