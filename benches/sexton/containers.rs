//! How soon a batch Job is created, after an event and after a slot. Times are the audit log's.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::batch::v1::Job;
use kube::api::{Api, ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{AuditEvent, ControlPlane, User, eventually, scratch_file};
use tokio::time::sleep;

use crate::samples::Samples;
use crate::scene::{Scene, client_of};
use crate::{SEXTON, size};

/// Slots fall on whole seconds, so one job gives only 60 samples a minute. These all share their slots, and the
/// last of them waits for the others at the default `--rate`.
pub const SCHEDULED_JOBS: usize = 5;
/// Short enough that the default `maxRunning` holds nothing back.
const RUN_TIME: Duration = Duration::from_millis(100);

/// From the arrival of a widget's create to that of its Job's.
pub async fn event_to_job(cluster: &ControlPlane) -> Samples {
    let scene = Scene::start(cluster, json!({"action": {"createJob": {"template": template()}}}), &[]).await;
    let measure = async {
        let count = scene.create_widgets(|| json!({})).await;
        creates(cluster, &scene.replica.user, count).await
    };
    let jobs = while_ending_jobs(cluster, &scene.namespace, measure).await;
    Samples::new(cluster.audit(&scene.author).verb("create").iter().map(|widget| {
        let job = jobs.iter().find(|job| variable(job, "SEXTON_NAME") == widget.name).expect("each widget has a Job");
        job.received.duration_since(widget.received)
    }))
}

/// From the time of a slot to the arrival of its Job's create.
pub async fn slot_to_job(cluster: &ControlPlane) -> Samples {
    let (namespace, slots) = (cluster.namespace().await, size(60, 4));
    let job = |number| {
        json!({
            "apiVersion": "sexton.dev/v1alpha1",
            "kind": "SextonJob",
            "metadata": {"name": format!("scheduled-{number}")},
            "spec": {
                "triggers": {"schedule": "@every 1s"},
                "rules": [{"name": "run", "action": {"createJob": {"namespace": namespace, "template": template()}}}],
            },
        })
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..SCHEDULED_JOBS).map(job))});
    let file = scratch_file("jobs.yaml", format!("{list:#}"));
    let replica = SEXTON.replica(&cluster.user(), &["--leader-election-namespace", &namespace, &file]).await;
    let jobs = while_ending_jobs(cluster, &namespace, creates(cluster, &replica.user, SCHEDULED_JOBS * slots)).await;

    let slot = |job| variable(job, "SEXTON_SLOT").parse::<Timestamp>().expect("a slot");
    // A slot that is a second late is replaced by the next, and would leave no sample.
    for number in 0..SCHEDULED_JOBS {
        let own = jobs.iter().filter(|job| variable(job, "SEXTON_JOB") == format!("scheduled-{number}"));
        let seconds: Vec<_> = own.map(|job| slot(job).as_second()).collect();
        assert!(seconds.len() > 1 && seconds.windows(2).all(|pair| pair[1] == pair[0] + 1), "slots ran: {seconds:?}");
    }
    let delays = Samples::new(jobs.iter().map(|job| job.received.duration_since(slot(job))));
    assert!(!delays.percentile(0).is_negative(), "a Job was created before its slot");
    delays
}

fn template() -> Value {
    json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "work", "image": "work"}]}}}})
}

fn variable<'a>(create: &'a AuditEvent, name: &str) -> &'a str {
    let variables = create.body["spec"]["template"]["spec"]["containers"][0]["env"].as_array();
    let found = variables.into_iter().flatten().find(|variable| variable["name"] == name);
    found.and_then(|variable| variable["value"].as_str()).expect("the container has this variable")
}

/// Waits until the user has created `count` Jobs.
async fn creates(cluster: &ControlPlane, user: &User, count: usize) -> Vec<AuditEvent> {
    let creates = || cluster.audit(user).verb("create").resource("jobs").code(201);
    eventually("every Job is logged", async || creates().len() >= count).await;
    creates().to_vec()
}

/// Lets each Job succeed after [`RUN_TIME`], since the control plane has no Job controller.
async fn while_ending_jobs<T>(cluster: &ControlPlane, namespace: &str, measure: impl Future<Output = T>) -> T {
    let jobs = Api::<Job>::namespaced(client_of(cluster.admin()).await, namespace);
    let version = jobs.list(&ListParams::default()).await.expect("list the Jobs").metadata.resource_version;
    let events =
        jobs.watch(&WatchParams::default(), &version.expect("a list has a version")).await.expect("watch the Jobs");
    let end = async |event| {
        let job: Job = match event {
            WatchEvent::Added(job) => job,
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            _ => return Ok(()),
        };
        sleep(RUN_TIME).await;
        let (name, now) = (job.metadata.name.expect("a name"), Timestamp::now().to_string());
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
        let status = json!({"status": {"startTime": now, "completionTime": now, "conditions": conditions}});
        jobs.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await.map(drop)
    };
    tokio::select! {
        measured = measure => measured,
        ended = events.boxed().try_for_each_concurrent(None, end) => panic!("the Jobs are no longer ended: {ended:?}"),
    }
}
