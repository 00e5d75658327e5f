//! A control plane of a test's own, with nodes, volumes and pods as their controllers leave them.

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::state::State;
use testbed::{ControlPlane, Objects, Options, Proxy, Replica, eventually, eventually_some};

use super::JOB;
use crate::SEXTON;

pub const DRIVER: &str = "csi.vsphere.vmware.com";
const JOB_NAME: &str = "force-detach";

pub fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

pub struct Scene {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub proxy: Proxy,
    pub attachments: Objects,
}

impl Scene {
    pub async fn new() -> Self {
        let cluster = ControlPlane::private(Options::default()).await;
        cluster.create_namespace("kube-node-lease").await;
        let namespace = cluster.namespace().await;
        let user = SEXTON.least_user(&cluster, &[JOB, "-n", &namespace]).await;
        Self {
            namespace,
            proxy: Proxy::start(&cluster, &user).await,
            attachments: cluster.objects("storage.k8s.io/v1", "volumeattachments"),
            cluster,
        }
    }

    pub fn core(&self, plural: &str) -> Objects {
        let objects = self.cluster.objects("v1", plural);
        if ["nodes", "persistentvolumes"].contains(&plural) { objects } else { objects.within(&self.namespace) }
    }

    /// A node whose Ready condition and Lease were last written two hours ago.
    pub async fn node(&self, name: &str, ready: &str) {
        let since = minutes_ago(120);
        let status = json!({"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since}]});
        self.core("nodes").create(json!({"metadata": {"name": name}, "status": status})).await;
        self.heartbeat(name, since).await;
    }

    /// A node that is cut off, with an attached volume of the same name.
    pub async fn dead_node(&self, name: &str) {
        self.node(name, "Unknown").await;
        self.attached_volume(name, name).await;
    }

    pub async fn heartbeat(&self, node: &str, time: Timestamp) {
        let metadata = json!({"name": node, "namespace": "kube-node-lease"});
        let spec = json!({"renewTime": format!("{time:.6}")});
        let lease =
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
        self.cluster.apply(lease).await;
    }

    pub async fn take_out_of_service(&self, node: &str) {
        let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
        self.core("nodes").patch(node, json!({"spec": {"taints": [taint]}})).await;
    }

    /// A volume and its claim, both called `name`.
    pub async fn volume(&self, name: &str, disk: &str) {
        let (modes, size) = (["ReadWriteOnce"], json!({"storage": "1Gi"}));
        let volume = json!({
            "accessModes": modes,
            "capacity": size,
            "csi": {"driver": DRIVER, "volumeHandle": disk},
            "claimRef": {"namespace": self.namespace, "name": name},
        });
        self.core("persistentvolumes").create(json!({"metadata": {"name": name}, "spec": volume})).await;
        let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name});
        self.core("persistentvolumeclaims").create(json!({"metadata": {"name": name}, "spec": claim})).await;
    }

    pub async fn attach(&self, name: &str, node: &str, driver: &str, source: Value) {
        let spec = json!({"attacher": driver, "nodeName": node, "source": source});
        self.attachments.create(json!({"metadata": {"name": name}, "spec": spec})).await;
    }

    pub async fn attached_volume(&self, name: &str, node: &str) {
        self.volume(name, name).await;
        self.attach(name, node, DRIVER, json!({"persistentVolumeName": name})).await;
    }

    /// A running pod that is named after the claim that it mounts.
    pub async fn pod(&self, claim: &str, node: &str) {
        let spec = json!({
            "nodeName": node,
            "containers": [{"name": "main", "image": "none"}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        });
        self.core("pods").create(json!({"metadata": {"name": claim}, "spec": spec})).await;
        self.report_container(claim, json!({"running": {}})).await;
    }

    pub async fn report_container(&self, pod: &str, state: Value) {
        let status = json!({"phase": "Running", "containerStatuses": [{"name": "main", "state": state}]});
        self.core("pods").patch_status(pod, status).await;
    }

    pub async fn wait_until_detached(&self, name: &str) {
        eventually(&format!("{name} is detached"), async || self.attachments.get(name).await.is_none()).await;
    }

    /// The attachments that a replica asked to delete, sorted.
    pub fn deletes(&self) -> Vec<String> {
        let requests = self.proxy.requests(|request| request.is_delete());
        let mut names: Vec<_> = requests.iter().map(|request| request.name().to_owned()).collect();
        names.sort();
        names
    }

    fn state(&self) -> State {
        State::new(&self.cluster, &self.namespace)
    }

    /// When the only saved timer started.
    pub async fn timer(&self) -> Option<Timestamp> {
        self.state().job(JOB_NAME).await.timers().pop()
    }

    pub async fn wait_for_timer_after(&self, time: Timestamp) -> Timestamp {
        eventually_some("a new timer is saved", async || self.timer().await.filter(|since| *since >= time)).await
    }

    /// Rewrites the saved state, as if the timers had started and last been watched at these times.
    pub async fn backdate(&self, started: Timestamp, watched: Timestamp) {
        self.state().backdate(JOB_NAME, started, watched).await;
    }
}

pub async fn wait_for_stuck(replica: &Replica, reason: &str, count: u32) {
    replica.wait_for_metric("sexton_stuck_objects", &[("reason", reason)], count.into()).await;
}

pub async fn wait_for_held(replica: &Replica, reason: &str, count: u32) {
    replica.wait_for_metric("sexton_held_objects", &[("reason", reason)], count.into()).await;
}

/// Waits until one attachment's timer runs, and no report hides it.
pub async fn wait_for_countdown(replica: &Replica) {
    replica.wait_for_metric("sexton_waiting_objects", &[], 1.0).await;
    replica.wait_for_metric("sexton_stuck_objects", &[], 0.0).await;
}
