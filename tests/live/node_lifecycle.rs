//! The shipped job `node-lifecycle`. Nodes have no namespace, so each test has its own control plane.

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, Objects, Options, Replica, Reply, Request, Service, eventually};

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/node-lifecycle.yaml");
const SHUTDOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";
const HELD: &str = "sexton_held_objects";
const REPORTED: &str = "sexton_reported_objects";
const MONTH: i64 = 30 * 24;

struct Site {
    cluster: ControlPlane,
    nodes: Objects,
}

impl Site {
    async fn new() -> Self {
        let cluster = ControlPlane::private(Options::default()).await;
        Self { nodes: cluster.objects("v1", "nodes"), cluster }
    }

    async fn run(&self, args: &[&str]) -> Replica {
        let common = [JOB, "--leader-election-namespace=default", "--set=monitorPeriod=200ms", "--set=goneFor=2s"];
        let args = [&common, args].concat();
        SEXTON.replica(&SEXTON.least_user(&self.cluster, &args).await, &args).await
    }

    async fn run_with_probe(&self, probe: &Service, args: &[&str]) -> Replica {
        let url = format!("--set=probeUrl={}/state", probe.url());
        self.run(&[&[&url, "--allow-host", probe.host()], args].concat()).await
    }

    /// A node whose last heartbeat was two hours ago, or that has never had a Ready condition.
    async fn node(&self, name: &str, ready: Option<&str>) {
        let annotations = json!({"machine.openshift.io/machine": format!("default/{name}")});
        let conditions = Vec::from_iter(ready.map(ready_condition));
        self.nodes
            .create(json!({
                "metadata": {"name": name, "annotations": annotations},
                "spec": {"providerID": format!("vsphere://{name}")},
                "status": {"conditions": conditions},
            }))
            .await;
    }

    async fn dead_nodes(&self, names: &[&str]) {
        for name in names {
            self.node(name, Some("Unknown")).await;
        }
    }

    async fn set_ready(&self, name: &str) {
        self.nodes.patch_status(name, json!({"conditions": [ready_condition("True")]})).await;
    }

    async fn taints(&self, name: &str) -> Vec<Value> {
        let node = self.nodes.get(name).await.expect("the node exists");
        node["spec"]["taints"].as_array().cloned().unwrap_or_default()
    }

    async fn wait_for_taint(&self, name: &str, wanted: bool) {
        let taint = json!({"key": SHUTDOWN, "effect": "NoSchedule"});
        let what = format!("{name} has the taint: {wanted}");
        eventually(&what, async || self.taints(name).await.contains(&taint) == wanted).await;
    }

    /// Waits until the nodes that the replica has written to, with repeats, are exactly these.
    async fn wait_for_writes(&self, replica: &Replica, names: &[&str]) {
        let written = || self.cluster.audit(&replica.user).resource("nodes").writes().code(200).names();
        eventually(&format!("{names:?} are written"), async || written().len() >= names.len()).await;
        assert_eq!(written(), names);
    }
}

fn hours_ago(hours: i64) -> String {
    format!("{:.6}", Timestamp::now() - SignedDuration::from_hours(hours))
}

fn ready_condition(status: &str) -> Value {
    json!({"type": "Ready", "status": status, "lastHeartbeatTime": hours_ago(2)})
}

fn state(state: &str) -> Reply {
    Reply::json(json!({"state": state}))
}

fn node_of(request: &Request) -> &str {
    request.query.split('&').find_map(|pair| pair.strip_prefix("node=")).expect("the query names a node")
}

fn questions(probe: &Service, node: &str) -> Vec<Request> {
    probe.requests().into_iter().filter(|request| node_of(request) == node).collect()
}

#[tokio::test]
async fn shutdown_taints_ready_untaints_gone_deletes_and_a_ready_node_is_never_asked_about() {
    let site = Site::new().await;
    site.node("healthy", Some("True")).await;
    site.node("off", Some("False")).await;
    site.node("vanished", None).await;
    site.dead_nodes(&["flapping", "slow"]).await;
    site.nodes.patch("off", json!({"spec": {"taints": [{"key": "other", "effect": "NoSchedule"}]}})).await;
    let mut flaps = ["gone"].into_iter();
    let probe = Service::start(move |request| match node_of(request) {
        "off" => state("shutdown"),
        "slow" => state("running"),
        "flapping" => state(flaps.next().unwrap_or("running")),
        _ => state("gone"),
    })
    .await;
    let replica = site.run_with_probe(&probe, &[]).await;

    site.wait_for_taint("off", true).await;
    site.wait_for_writes(&replica, &["off", "vanished"]).await;
    let first = &questions(&probe, "vanished")[0];
    assert_eq!((&*first.path, &*first.query), ("/state", "node=vanished&providerID=vsphere%3A%2F%2Fvanished"));
    let deleted = site.cluster.audit(&replica.user).resource("nodes").verb("delete")[0].received;
    // Sexton knows the server's clock only to the second.
    assert!(deleted.duration_since(first.time) >= SignedDuration::from_secs(1));

    site.set_ready("off").await;
    site.wait_for_taint("off", false).await;
    assert_eq!(site.taints("off").await, [json!({"key": "other", "effect": "NoSchedule"})]);
    eventually("goneFor has long passed", async || questions(&probe, "flapping").len() > 15).await;
    site.wait_for_writes(&replica, &["off", "off", "vanished"]).await;
    assert_eq!(site.nodes.names().await, ["flapping", "healthy", "off", "slow"]);
    assert!(questions(&probe, "healthy").is_empty());
}

#[tokio::test]
async fn a_node_is_left_alone_when_the_probe_times_out_fails_or_talks_nonsense() {
    let site = Site::new().await;
    let names = ["404", "500", "empty", "hangs", "html", "list", "number", "word"];
    site.dead_nodes(&names).await;
    let probe = Service::start(|request| match node_of(request) {
        "hangs" => Reply::hang(),
        "html" => Reply::status(200).body("<p>gone</p>"),
        "empty" => Reply::json(json!({})),
        "list" => Reply::json(json!(["gone"])),
        "number" => Reply::json(json!({"state": 0})),
        "word" => state("Gone"),
        code => Reply::status(code.parse().unwrap()).body(r#"{"state": "gone"}"#),
    })
    .await;
    let replica = site.run_with_probe(&probe, &["--set=concurrentSyncs=4"]).await;

    eventually("a question has timed out", async || questions(&probe, "hangs").len() > 1).await;
    replica.wait_for_metric(HELD, &[("reason", "lookup-unknown")], 4.0).await;
    replica.wait_for_metric(REPORTED, &[("reason", "unknown-state")], 4.0).await;
    site.wait_for_writes(&replica, &[]).await;

    probe.answer(|_| state("shutdown"));
    site.wait_for_writes(&replica, &names).await;
}

#[tokio::test]
async fn the_cap_stops_a_probe_that_says_most_of_the_cluster_is_gone_and_taints_still_work() {
    let site = Site::new().await;
    site.dead_nodes(&["a", "b", "c", "d", "e", "f", "g", "h"]).await;
    let probe = Service::start(|request| state(if node_of(request) == "off" { "shutdown" } else { "gone" })).await;
    let replica = site.run_with_probe(&probe, &[]).await;

    replica.wait_for_metric("sexton_actions_total", &[("action", "delete"), ("outcome", "success")], 3.0).await;
    replica.wait_for_metric(HELD, &[("reason", "max-actions")], 5.0).await;
    replica.wait_for_metric("sexton_cap_reached", &[], 1.0).await;

    site.dead_nodes(&["off"]).await;
    site.wait_for_taint("off", true).await;
    site.set_ready("off").await;
    site.wait_for_taint("off", false).await;
    assert_eq!(site.nodes.names().await.len(), 6);
}

#[tokio::test]
async fn machines_decide_without_a_probe_unless_the_node_has_been_alive_since() {
    let site = Site::new().await;
    let machines = site.cluster.install_crd(include_str!("../testbed/assets/machines.yaml")).await;
    let status = |phase, exists, reason, hours| {
        let time = hours_ago(hours);
        let condition =
            json!({"type": "InstanceExists", "status": exists, "reason": reason, "lastTransitionTime": time});
        json!({"phase": phase, "lastUpdated": time, "conditions": [condition]})
    };
    let missing = |hours| status("Failed", "False", "InstanceMissing", hours);
    for (name, power, status) in [
        ("gone", "", missing(1)),
        ("gone-with-old-lease", "", missing(1)),
        ("lease-renewed", "", missing(1)),
        ("rebooting", "", missing(MONTH)),
        ("not-created", "", status("Provisioning", "False", "InstanceNotCreated", 1)),
        ("off", "poweredOff", status("Running", "True", "", MONTH)),
        ("off-long-ago", "poweredOff", status("Failed", "True", "", MONTH)),
        ("suspended", "suspended", status("Running", "True", "", 1)),
    ] {
        let metadata = json!({"metadata": {"annotations": {"machine.openshift.io/instance-state": power}}});
        let objects = machines.objects(&site.cluster).within("default");
        objects.create(machines.object(name, metadata)).await;
        objects.patch_status(name, status).await;
        site.dead_nodes(&[name]).await;
    }
    site.dead_nodes(&["no-machine"]).await;
    let leases = site.cluster.objects("coordination.k8s.io/v1", "leases").within("kube-node-lease");
    for (name, hours) in [("gone-with-old-lease", 3), ("lease-renewed", 0), ("rebooting", 2 * MONTH)] {
        leases.create(json!({"metadata": {"name": name}, "spec": {"renewTime": hours_ago(hours)}})).await;
    }
    let replica = site.run(&["--set=maxDeletes=10"]).await;

    replica.wait_for_metric(HELD, &[("reason", "stale-machine")], 3.0).await;
    replica.wait_for_metric(REPORTED, &[("reason", "no-source")], 1.0).await;
    site.wait_for_taint("off", true).await;
    replica.wait_for_metric("sexton_target_objects", &[], 7.0).await;
    replica.wait_for_metric("sexton_waiting_objects", &[], 0.0).await;
    site.wait_for_writes(&replica, &["gone", "gone-with-old-lease", "off"]).await;
}

#[tokio::test]
async fn with_no_probe_and_no_machines_a_dead_node_is_reported_and_a_ready_one_loses_the_taint() {
    let site = Site::new().await;
    site.dead_nodes(&["dead"]).await;
    site.node("back", Some("True")).await;
    site.nodes.patch("back", json!({"spec": {"taints": [{"key": SHUTDOWN, "effect": "NoSchedule"}]}})).await;
    let replica = site.run(&[]).await;

    replica.wait_for_metric(REPORTED, &[("reason", "no-source")], 1.0).await;
    site.wait_for_taint("back", false).await;
    site.wait_for_writes(&replica, &["back"]).await;
}

#[tokio::test]
async fn a_period_sync_count_or_cap_of_zero_is_refused() {
    for (name, value) in [
        ("monitorPeriod", "0s"),
        ("concurrentSyncs", "0"),
        ("maxDeletes", "0"),
        ("deleteWindow", "0s"),
        ("goneFor", "0s"),
    ] {
        let setting = format!("--set={name}={value}");
        SEXTON.offline(&["run", JOB, &setting]).await.exits(2).says(&format!("{name} must be"));
    }
}
