//! CnsVolumeOperationRequests, the records that the vSphere CSI driver leaves behind.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::jiff::Timestamp;
use crate::{ControlPlane, Objects, Resource, scratch_file, unique};

/// Our own small CRD for the records.
pub const CRD: &str = include_str!("../assets/cnsvolumeoperationrequests.yaml");
const GROUP: &str = "cns.vmware.com";

/// A kind of record. Tasks started two days ago unless the variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Record {
    Succeeded,
    Failed,
    TrackingAborted,
    /// Succeeded two minutes ago.
    Recent,
    /// First tried a month ago, and succeeded two minutes ago.
    Retried,
    /// In progress for two minutes.
    Running,
    /// In progress for two days.
    Stuck,
    PartiallyFailed,
    /// Failed with the error after which the driver still treats the task as running.
    ListViewError,
    /// Succeeded, and still reserves quota.
    ReservedQuota,
    UnknownStatus,
    /// Has no status at all.
    NoTask,
}

impl Record {
    /// The record's `status`.
    pub fn status(self) -> Value {
        let old = |state| task(state, Duration::from_hours(48));
        let recent = |state| task(state, Duration::from_mins(2));
        let failed = |error| with(old("Error"), "error", json!(error));
        match self {
            Self::Succeeded => status(&[old("Success")]),
            Self::Failed => status(&[failed("the datastore is full")]),
            Self::TrackingAborted => status(&[old("TrackingAborted")]),
            Self::Recent => status(&[recent("Success")]),
            Self::Retried => status(&[task("Error", Duration::from_hours(30 * 24)), recent("Success")]),
            Self::Running => status(&[recent("InProgress")]),
            Self::Stuck => status(&[old("InProgress")]),
            Self::PartiallyFailed => status(&[old("PartiallyFailed")]),
            Self::ListViewError => status(&[failed("failed to add task to list view: timed out")]),
            Self::ReservedQuota => with(status(&[old("Success")]), "quotaDetails", json!({"reserved": "5Gi"})),
            Self::UnknownStatus => status(&[old("Paused")]),
            Self::NoTask => Value::Null,
        }
    }
}

/// One vCenter task that started `age` ago.
pub fn task(state: &str, age: Duration) -> Value {
    let started = (Timestamp::now() - age).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    json!({"taskId": unique("task"), "taskInvocationTimestamp": started, "taskStatus": state})
}

/// The status of a record with these tasks, the current one last.
pub fn status(tasks: &[Value]) -> Value {
    json!({"firstOperationDetails": tasks.first(), "latestOperationDetails": tasks})
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

/// The installed CRD. It dereferences to the records of all namespaces.
pub struct Records {
    pub resource: Resource,
    objects: Objects,
}

impl Records {
    /// Installs the CRD in its real group. The shipped job sweeps every namespace, so this
    /// needs a private control plane.
    pub async fn install(cluster: &ControlPlane) -> Self {
        Self::new(cluster, cluster.install_crd(CRD).await)
    }

    /// Installs the CRD in a group that no other test sees. Aim jobs at it with [`Self::job_file`].
    pub async fn isolated(cluster: &ControlPlane) -> Self {
        Self::new(cluster, cluster.install_isolated_crd(CRD).await)
    }

    fn new(cluster: &ControlPlane, resource: Resource) -> Self {
        Self { objects: resource.objects(cluster), resource }
    }

    /// Copies a job file, changing only the API group to this one. Returns the copy's path.
    pub fn job_file(&self, path: impl AsRef<Path>) -> String {
        let job = fs::read_to_string(path).expect("read the job");
        scratch_file("job.yaml", job.replace(GROUP, self.resource.group()))
    }

    /// Creates one record.
    pub async fn add(&self, namespace: &str, name: &str, status: Value) -> Value {
        self.within(namespace).create(self.object(name, status)).await
    }

    /// Creates `count` records of one kind, and returns their names, sorted.
    pub async fn seed(&self, namespace: &str, record: Record, count: usize) -> Vec<String> {
        let mut names: Vec<_> = (0..count).map(|_| format!("pvc-{:032x}", fastrand::u128(..))).collect();
        names.sort();
        let objects = names.iter().map(|name| self.object(name, record.status()));
        self.within(namespace).create_all(objects).await;
        names
    }

    fn object(&self, name: &str, status: Value) -> Value {
        self.resource.object(name, json!({"spec": {"name": name}, "status": status}))
    }
}

impl Deref for Records {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}
