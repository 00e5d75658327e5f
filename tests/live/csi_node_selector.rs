//! The shipped job `csi-node-selector` under `sexton run`. Nodes are cluster-wide, so each test has a control plane.

use serde_json::{Value, json};
use testbed::{ControlPlane, Fault, Objects, Options, Proxy, Replica, eventually};

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/csi-node-selector.yaml");
const NODE_JOB: &str = "csi-node-selector";
const CONTROLLER_JOB: &str = "csi-node-selector-controller";
const DRIVER: &str = "nfs.csi.k8s.io";
const OTHER_DRIVER: &str = "disk.example.test";
const LABEL: &str = "storage.deckhouse.io/csi-nfs-node";
const OS: &str = "kubernetes.io/os";
const DRIVER_NAMESPACE: &str = "d8-csi-nfs";
const SNAPSHOT_CRD: &str = include_str!("../testbed/assets/volumesnapshots.yaml");
const CONTENT_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumesnapshotcontents.snapshot.storage.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: snapshot.storage.k8s.io
  scope: Cluster
  names: {plural: volumesnapshotcontents, kind: VolumeSnapshotContent}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

struct Site {
    cluster: ControlPlane,
    nodes: Objects,
    pods: Objects,
    claims: Objects,
}

impl Site {
    async fn new() -> Self {
        let cluster = ControlPlane::private(Options::default()).await;
        cluster.create_namespace(DRIVER_NAMESPACE).await;
        for (name, driver) in [("ours", DRIVER), ("theirs", OTHER_DRIVER)] {
            let class = json!({"metadata": {"name": name}, "provisioner": driver});
            cluster.objects("storage.k8s.io/v1", "storageclasses").create(class).await;
        }
        let within = |plural| cluster.objects("v1", plural).within("default");
        let (pods, claims) = (within("pods"), within("persistentvolumeclaims"));
        Self { nodes: cluster.objects("v1", "nodes"), pods, claims, cluster }
    }

    /// Every replica starts here. `prepare` may set faults before the first request.
    async fn run(&self, args: &[&str], prepare: impl FnOnce(&Proxy)) -> (Replica, Proxy) {
        let args = [&[JOB, "--leader-election-namespace", "default"], args].concat();
        let proxy = Proxy::start(&self.cluster, &SEXTON.least_user(&self.cluster, &args).await).await;
        prepare(&proxy);
        (SEXTON.replica(proxy.user(), &args).await, proxy)
    }

    async fn node(&self, name: &str, labels: Value) {
        self.nodes.create(json!({"metadata": {"name": name, "labels": labels}})).await;
    }

    async fn deselect(&self, node: &str) {
        self.nodes.patch(node, json!({"metadata": {"labels": {OS: null}}})).await;
    }

    /// Makes a node that has the label but is not selected, with a pod of the same name that mounts `volume`.
    async fn leaving_node(&self, name: &str, volume: Value) {
        self.node(name, json!({LABEL: ""})).await;
        start_pod(&self.pods, name, name, json!({}), &[volume]).await;
    }

    async fn controller(&self, namespace: &str, node: &str, app: &str) -> Objects {
        let pods = self.pods.within(namespace);
        start_pod(&pods, "controller", node, json!({"app": app}), &[]).await;
        pods
    }

    async fn claim(&self, name: &str, annotations: Value, spec: Value) {
        let metadata = json!({"name": name, "annotations": annotations});
        let mut claim = json!({"metadata": metadata, "spec": spec});
        claim["spec"]["accessModes"] = json!(["ReadWriteMany"]);
        claim["spec"]["resources"] = json!({"requests": {"storage": "1Gi"}});
        self.claims.create(claim).await;
    }

    async fn pending_claim(&self, name: &str, class: &str) {
        self.claim(name, json!({}), json!({"storageClassName": class})).await;
    }

    async fn bind(&self, claim: &str) {
        self.claims.patch_status(claim, json!({"phase": "Bound"})).await;
    }

    /// Makes a volume by hand, and a claim with no class that is bound to it.
    async fn static_claim(&self, name: &str, mut spec: Value) {
        spec["accessModes"] = json!(["ReadWriteMany"]);
        spec["capacity"] = json!({"storage": "1Gi"});
        self.cluster.objects("v1", "persistentvolumes").create(json!({"metadata": {"name": name}, "spec": spec})).await;
        self.claim(name, json!({}), json!({"volumeName": name})).await;
        self.bind(name).await;
    }

    async fn labelled(&self) -> Vec<String> {
        let nodes = self.nodes.list().await;
        let labelled = nodes.iter().map(|node| &node["metadata"]).filter(|node| node["labels"][LABEL] == "");
        labelled.map(|node| node["name"].as_str().unwrap().to_owned()).collect()
    }

    async fn wait_for_labelled(&self, nodes: &[&str]) {
        eventually(&format!("only {nodes:?} have the label"), async || self.labelled().await == nodes).await;
    }
}

async fn start_pod(pods: &Objects, name: &str, node: &str, labels: Value, volumes: &[Value]) {
    let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "none"}], "volumes": volumes});
    pods.create(json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).await;
    pods.patch_status(name, json!({"phase": "Running"})).await;
}

fn mount(claim: &str) -> Value {
    json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}})
}

fn inline(driver: &str) -> Value {
    json!({"name": "data", "csi": {"driver": driver}})
}

fn csi(driver: &str) -> Value {
    json!({"csi": {"driver": driver, "volumeHandle": "handle"}})
}

async fn wait_for_held(replica: &Replica, job: &str, reason: &str, count: u32) {
    replica.wait_for_metric("sexton_held_objects", &[("job_name", job), ("reason", reason)], count.into()).await;
}

/// With no kubelet, an evicted pod stays as terminating.
async fn is_evicted(pods: &Objects, name: &str) -> bool {
    pods.get(name).await.expect("the pod exists")["metadata"]["deletionTimestamp"].is_string()
}

async fn wait_for_eviction(pods: &Objects) {
    eventually("the controller is evicted", async || is_evicted(pods, "controller").await).await;
}

#[tokio::test]
async fn a_node_keeps_the_label_only_while_a_live_pod_may_use_the_driver_by_any_kind_of_volume() {
    let site = Site::new().await;
    site.pending_claim("by-class", "ours").await;
    site.pending_claim("ephemeral-data", "ours").await;
    site.claim("by-annotation", json!({"volume.kubernetes.io/storage-provisioner": DRIVER}), json!({})).await;
    site.claim("by-beta", json!({"volume.beta.kubernetes.io/storage-provisioner": DRIVER}), json!({})).await;
    site.static_claim("static", csi(DRIVER)).await;
    site.static_claim("other-driver", csi(OTHER_DRIVER)).await;
    site.static_claim("not-csi", json!({"hostPath": {"path": "/data"}})).await;
    site.claim("no-volume", json!({}), json!({"volumeName": "absent"})).await;
    for name in ["by-annotation", "by-beta", "by-class", "static", "other-driver", "not-csi", "no-claim", "no-volume"] {
        site.leaving_node(name, mount(name)).await;
    }
    let template = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    site.leaving_node("ephemeral", json!({"name": "data", "ephemeral": {"volumeClaimTemplate": template}})).await;
    site.leaving_node("inline", inline(DRIVER)).await;
    site.leaving_node("other-inline", inline(OTHER_DRIVER)).await;
    site.leaving_node("finished", mount("static")).await;
    site.pods.patch_status("finished", json!({"phase": "Failed"})).await;
    site.node("selected", json!({OS: "linux"})).await;
    site.node("windows", json!({OS: "windows"})).await;
    let (replica, _proxy) = site.run(&[], |_| ()).await;

    let users = ["by-annotation", "by-beta", "by-class", "ephemeral", "inline", "static"];
    let mut kept = [&users[..], &["no-claim", "no-volume", "selected"]].concat();
    kept.sort_unstable();
    wait_for_held(&replica, NODE_JOB, "volume-in-use", 6).await;
    wait_for_held(&replica, NODE_JOB, "claim-unknown", 2).await;
    site.wait_for_labelled(&kept).await;

    start_pod(&site.pods, "late", "selected", json!({}), &[mount("static")]).await;
    site.deselect("selected").await;
    wait_for_held(&replica, NODE_JOB, "volume-in-use", 7).await;
    for pod in users {
        site.pods.patch_status(pod, json!({"phase": "Succeeded"})).await;
    }
    site.wait_for_labelled(&["no-claim", "no-volume", "selected"]).await;
    site.pods.delete("late").await;
    site.pending_claim("no-claim", "theirs").await;
    site.wait_for_labelled(&["no-volume"]).await;

    // One write for each of twelve nodes, and a second for the one that both gained and lost the label.
    let writes = || site.cluster.audit(&replica.user).writes().resource("nodes").code(200);
    eventually("the writes are logged", async || writes().len() >= 13).await;
    let mut written = writes().names();
    assert_eq!(written.len(), 13, "{written:?}");
    written.dedup();
    assert_eq!(written.len(), 12, "{written:?}");
}

#[tokio::test]
async fn without_the_snapshot_crd_a_pending_claim_keeps_the_controller_and_its_label_in_place() {
    let site = Site::new().await;
    site.node("home", json!({OS: "linux"})).await;
    site.node("idle", json!({OS: "linux"})).await;
    let controllers = site.controller(DRIVER_NAMESPACE, "home", "csi-controller").await;
    start_pod(&controllers, "bystander", "home", json!({"app": "other"}), &[]).await;
    site.pending_claim("theirs", "theirs").await;
    let (replica, _proxy) = site.run(&[], |_| ()).await;
    site.wait_for_labelled(&["home", "idle"]).await;

    site.pending_claim("ours", "ours").await;
    site.deselect("home").await;
    site.deselect("idle").await;
    wait_for_held(&replica, NODE_JOB, "claim-pending", 1).await;
    site.wait_for_labelled(&["home"]).await;
    assert!(!is_evicted(&controllers, "controller").await);

    site.bind("ours").await;
    site.wait_for_labelled(&[]).await;
    wait_for_eviction(&controllers).await;
    assert!(!is_evicted(&controllers, "bystander").await);
}

#[tokio::test]
async fn a_snapshot_that_is_not_ready_keeps_the_controller_and_its_label_in_place() {
    let site = Site::new().await;
    let kind = site.cluster.install_crd(SNAPSHOT_CRD).await;
    let snapshots = kind.objects(&site.cluster).within("default");
    let snapshot = |claim| kind.object(claim, json!({"spec": {"source": {"persistentVolumeClaimName": claim}}}));
    site.static_claim("ours", csi(DRIVER)).await;
    site.static_claim("theirs", csi(OTHER_DRIVER)).await;
    snapshots.create_all(["ours", "theirs"].map(snapshot)).await;
    site.node("home", json!({LABEL: ""})).await;
    site.node("idle", json!({LABEL: ""})).await;
    let controllers = site.controller(DRIVER_NAMESPACE, "home", "csi-controller").await;
    let (replica, _proxy) = site.run(&[], |_| ()).await;

    wait_for_held(&replica, NODE_JOB, "snapshot-pending", 1).await;
    site.wait_for_labelled(&["home"]).await;

    // The eviction has guards of its own, for a label that has already gone.
    site.nodes.patch("home", json!({"metadata": {"labels": {LABEL: null}}})).await;
    wait_for_held(&replica, CONTROLLER_JOB, "snapshot-pending", 1).await;
    site.pending_claim("new", "ours").await;
    wait_for_held(&replica, CONTROLLER_JOB, "claim-pending", 1).await;
    snapshots.create(snapshot("no-such-claim")).await;
    snapshots.patch_status("ours", json!({"readyToUse": true})).await;
    site.bind("new").await;
    wait_for_held(&replica, CONTROLLER_JOB, "snapshot-pending", 1).await;
    assert!(!is_evicted(&controllers, "controller").await);

    site.nodes.patch("home", json!({"metadata": {"labels": {LABEL: ""}}})).await;
    wait_for_held(&replica, NODE_JOB, "snapshot-pending", 1).await;
    snapshots.delete("no-such-claim").await;
    site.wait_for_labelled(&[]).await;
    wait_for_eviction(&controllers).await;
}

#[tokio::test]
async fn a_driver_in_kube_system_works_and_a_controller_selector_that_matches_no_pod_is_reported() {
    let site = Site::new().await;
    site.node("home", json!({"storage": "nfs"})).await;
    site.node("old", json!({OS: "linux", LABEL: ""})).await;
    let params = ["driverNamespace=kube-system", "controllerLabels={app: nfs}", "nodeSelector={storage: nfs}"];
    let (replica, _proxy) = site.run(&params.map(|param| ["--set", param]).concat(), |_| ()).await;

    let not_found = [("job_name", NODE_JOB), ("reason", "controller-not-found")];
    site.wait_for_labelled(&["home"]).await;
    replica.wait_for_metric("sexton_stuck_objects", &not_found, 1.0).await;
    let controllers = site.controller("kube-system", "home", "nfs").await;
    replica.wait_for_metric("sexton_stuck_objects", &not_found, 0.0).await;

    site.nodes.patch("home", json!({"metadata": {"labels": {"storage": null}}})).await;
    wait_for_eviction(&controllers).await;
}

#[tokio::test]
async fn a_label_outlasts_a_forbidden_list_of_claims_and_a_stalled_watch_of_pods() {
    let site = Site::new().await;
    site.static_claim("theirs", csi(OTHER_DRIVER)).await;
    site.leaving_node("leaving", mount("theirs")).await;
    site.node("busy", json!({OS: "linux"})).await;
    let forbid = |proxy: &Proxy| proxy.inject(Fault::status(403), |request| request.is_for("persistentvolumeclaims"));
    let (replica, proxy) = site.run(&[], forbid).await;

    wait_for_held(&replica, NODE_JOB, "related-unknown", 1).await;
    site.wait_for_labelled(&["busy", "leaving"]).await;
    proxy.heal();
    site.wait_for_labelled(&["busy"]).await;

    eventually("the pod watches stall", async || proxy.silence_watches("pods") > 0).await;
    start_pod(&site.pods, "unseen", "busy", json!({}), &[inline(DRIVER)]).await;
    site.deselect("busy").await;
    wait_for_held(&replica, NODE_JOB, "volume-in-use", 1).await;
    assert_eq!(site.labelled().await, ["busy"]);
}

#[tokio::test]
async fn snapshot_crds_installed_later_count_and_a_content_names_its_snapshots_driver() {
    let site = Site::new().await;
    site.node("home", json!({OS: "linux"})).await;
    let controllers = site.controller(DRIVER_NAMESPACE, "home", "csi-controller").await;
    let (replica, _proxy) = site.run(&[], |_| ()).await;
    site.wait_for_labelled(&["home"]).await;

    let (snapshot, content) =
        (site.cluster.install_crd(SNAPSHOT_CRD).await, site.cluster.install_crd(CONTENT_CRD).await);
    let snapshots = snapshot.objects(&site.cluster).within("default");
    for (name, driver) in [("ours", DRIVER), ("theirs", OTHER_DRIVER)] {
        let spec = json!({
            "driver": driver,
            "deletionPolicy": "Retain",
            "source": {"snapshotHandle": name},
            "volumeSnapshotRef": {"namespace": "default", "name": name},
        });
        content.objects(&site.cluster).create(content.object(name, json!({"spec": spec}))).await;
        snapshots.create(snapshot.object(name, json!({"spec": {"source": {"volumeSnapshotContentName": name}}}))).await;
    }
    site.deselect("home").await;
    wait_for_held(&replica, NODE_JOB, "snapshot-pending", 1).await;
    assert_eq!(site.labelled().await, ["home"]);

    snapshots.patch_status("ours", json!({"readyToUse": true})).await;
    wait_for_eviction(&controllers).await;
}
