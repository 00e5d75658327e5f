//! What the shipped force-detach job detaches, holds and reports under `sexton run`.

mod scene;
mod with_node_lifecycle;

use std::fs;

use http::Method;
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Fault, Objects, Replica, Signal, eventually, scratch_file};

use crate::SEXTON;
use scene::{DRIVER, Scene, minutes_ago, wait_for_countdown, wait_for_held, wait_for_stuck};

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/force-detach.yaml");
const NOTHING: [&str; 0] = [];

/// Every replica starts here. The Lease is long, so that a busy machine cannot end a term.
async fn start(scene: &Scene, job: &str, policy: &str, timeout: &str) -> Replica {
    let policy = format!("--set=forceDetachOnTimeout={policy}");
    let timeout = format!("--set=unmountTimeout={timeout}");
    let lease = ["--leader-election-lease-duration=90s", "--leader-election-renew-deadline=60s"];
    let args = [job, "-n", &scene.namespace, &policy, &timeout, lease[0], lease[1]];
    SEXTON.replica(scene.proxy.user(), &args).await
}

async fn stop(replica: Replica) {
    replica.signal(Signal::Terminate);
    replica.exit().await;
}

async fn install_cluster_policy(scene: &Scene, spec: Value) -> Objects {
    let resource = scene.cluster.install_crd(include_str!("../testbed/assets/controllermanagers.yaml")).await;
    let policies = resource.objects(&scene.cluster);
    // Only the one named `cluster` counts.
    policies.create(resource.object("other", json!({"spec": {"forceDetachOnTimeout": "Enabled"}}))).await;
    policies.create(resource.object("cluster", json!({"spec": spec}))).await;
    policies
}

/// Sets the field, or removes it, as soon as the schema allows that.
async fn set_cluster_policy(scene: &Scene, policies: &Objects, value: &Value) {
    let (path, patch) = (format!("{}/cluster", policies.path()), json!({"spec": {"forceDetachOnTimeout": value}}));
    eventually(&format!("the cluster's policy is {value}"), async || {
        let answer = scene.cluster.request(Method::PATCH, &path, Some(&patch)).await;
        answer.is_ok_and(|policy| policy["spec"]["forceDetachOnTimeout"] == *value)
    })
    .await;
}

#[tokio::test]
async fn params_that_make_no_sense_are_refused() {
    SEXTON.offline(&["check", JOB]).await.exits(0);
    for (setting, message) in [
        ("forceDetachOnTimeout=enabled", "must be Disabled, Enabled or FollowCluster"),
        ("unmountTimeout=0s", "above zero"),
        ("unmountTimeout=6months", "unmountTimeout"),
        ("drivers=[]", "at least one CSI driver"),
        ("drivers=[7]", "at least one CSI driver"),
    ] {
        SEXTON.offline(&["check", JOB, "--set", setting]).await.exits(2).says(message);
    }
}

#[tokio::test]
async fn under_disabled_a_healthy_cluster_is_quiet_and_a_dead_node_is_reported_until_it_is_out_of_service() {
    let scene = Scene::new().await;
    install_cluster_policy(&scene, json!({"forceDetachOnTimeout": "Enabled"})).await;
    scene.node("node", "True").await;
    for name in ["idle", "used"] {
        scene.attached_volume(name, "node").await;
    }
    scene.attachments.patch("idle", json!({"metadata": {"finalizers": ["example.test/attacher"]}})).await;
    scene.pod("used", "node").await;
    let inline = json!({"accessModes": ["ReadWriteOnce"], "csi": {"driver": DRIVER, "volumeHandle": "inline"}});
    scene.attach("inline", "node", DRIVER, json!({"inlineVolumeSpec": inline})).await;
    scene.attach("lost", "node", DRIVER, json!({"persistentVolumeName": "lost"})).await;
    scene.volume("foreign", "foreign").await;
    scene.attach("foreign", "node", "other.example.test", json!({"persistentVolumeName": "foreign"})).await;
    let replica = start(&scene, JOB, "Disabled", "1s").await;

    // The one report shows that the job is at work.
    scene.attached_volume("orphan", "deleted-node").await;
    wait_for_stuck(&replica, "node-missing", 1).await;
    replica.wait_for_metric("sexton_target_objects", &[], 6.0).await;
    assert_eq!(replica.metric("sexton_stuck_objects", &[]).await, Some(1.0));

    let lost = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
    scene.core("nodes").patch_status("node", json!({"conditions": [lost]})).await;
    wait_for_stuck(&replica, "policy-disabled", 1).await;
    wait_for_stuck(&replica, "volume-unresolved", 2).await;
    assert_eq!(scene.deletes(), NOTHING);

    scene.take_out_of_service("node").await;
    wait_for_stuck(&replica, "detach-unfinished", 1).await;
    assert_eq!(scene.deletes(), ["idle"]);
    assert_eq!(replica.metric("sexton_error_objects", &[]).await.unwrap_or_default(), 0.0);
}

#[tokio::test]
async fn a_renewed_lease_holds_both_rules_for_two_minutes() {
    let scene = Scene::new().await;
    let nodes = ["not-ready", "tainted"];
    for node in nodes {
        scene.dead_node(node).await;
        scene.heartbeat(node, Timestamp::now()).await;
    }
    scene.take_out_of_service("tainted").await;
    let replica = start(&scene, JOB, "Enabled", "1s").await;
    wait_for_held(&replica, "node-alive", 2).await;
    assert_eq!(scene.deletes(), NOTHING);

    let lapse = Timestamp::now() + SignedDuration::from_secs(3);
    for node in nodes {
        scene.heartbeat(node, lapse - SignedDuration::from_mins(2)).await;
    }
    for node in nodes {
        scene.wait_until_detached(node).await;
    }
    assert!(scene.proxy.requests(|request| request.is_delete()).iter().all(|request| request.time >= lapse));
}

#[tokio::test]
async fn the_timeout_starts_when_the_pod_is_force_deleted_and_not_when_the_node_was_cut_off() {
    let scene = Scene::new().await;
    for name in ["forced", "ended"] {
        scene.dead_node(name).await;
        scene.pod(name, name).await;
        let path = format!("{}/{name}", scene.core("pods").path());
        scene.cluster.request(Method::DELETE, &path, None).await.unwrap();
    }
    let replica = start(&scene, JOB, "Enabled", "3s").await;
    wait_for_stuck(&replica, "pod-terminating", 2).await;

    scene.report_container("ended", json!({"terminated": {"exitCode": 0}})).await;
    scene.wait_until_detached("ended").await;
    assert_eq!(scene.deletes(), ["ended"]);

    let forced = Timestamp::now();
    scene.core("pods").delete("forced").await;
    scene.wait_until_detached("forced").await;
    let deletes = scene.proxy.requests(|request| request.is_delete() && request.name() == "forced");
    assert!(deletes[0].time >= forced + SignedDuration::from_secs(3));
}

#[tokio::test]
async fn a_pod_keeps_only_the_disks_that_it_may_be_using_on_its_own_node() {
    let scene = Scene::new().await;
    let nodes = ["finished", "moved", "puzzled", "shared"];
    for node in nodes {
        scene.dead_node(node).await;
        scene.take_out_of_service(node).await;
    }
    scene.pod("finished", "finished").await;
    scene.core("pods").patch_status("finished", json!({"phase": "Failed"})).await;
    scene.pod("moved", "elsewhere").await;
    scene.pod("no-such-claim", "puzzled").await;
    scene.volume("twin", "shared").await;
    scene.pod("twin", "shared").await;
    let replica = start(&scene, JOB, "Disabled", "6m").await;

    wait_for_stuck(&replica, "claim-unresolved", 1).await;
    replica.wait_for_metric("sexton_actions_total", &[("outcome", "success")], 2.0).await;
    scene.core("pods").delete("no-such-claim").await;
    scene.wait_until_detached("puzzled").await;
    assert_eq!(scene.deletes(), nodes[..3]);

    scene.core("pods").delete("twin").await;
    scene.wait_until_detached("shared").await;
}

#[tokio::test]
async fn nothing_is_detached_while_pods_cannot_be_listed_or_when_their_watch_missed_one() {
    let scene = Scene::new().await;
    for node in ["first", "free", "reused"] {
        scene.dead_node(node).await;
    }
    scene.take_out_of_service("first").await;
    scene.proxy.inject(Fault::status(403), |request| request.is_for("pods"));
    let replica = start(&scene, JOB, "Disabled", "6m").await;
    wait_for_held(&replica, "related-unknown", 3).await;
    assert_eq!(scene.deletes(), NOTHING);

    scene.proxy.heal();
    scene.wait_until_detached("first").await;
    wait_for_stuck(&replica, "policy-disabled", 2).await;

    eventually("the pod watch stalls", async || scene.proxy.silence_watches("pods") > 0).await;
    scene.pod("reused", "reused").await;
    scene.take_out_of_service("reused").await;
    wait_for_stuck(&replica, "policy-disabled", 1).await;
    scene.take_out_of_service("free").await;
    scene.wait_until_detached("free").await;
    assert_eq!(scene.deletes(), ["first", "free"]);
}

#[tokio::test]
async fn follow_cluster_runs_the_timer_only_while_the_cluster_says_enabled() {
    let scene = Scene::new().await;
    scene.dead_node("node").await;
    let replica = start(&scene, JOB, "FollowCluster", "1h").await;
    wait_for_stuck(&replica, "policy-disabled", 1).await;

    // The CRD arrives late, and turns an empty spec into Enabled.
    let policies = install_cluster_policy(&scene, json!({})).await;
    wait_for_countdown(&replica).await;

    // A later draft of the API may have other fields and values.
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]);
    let crds = scene.cluster.objects("apiextensions.k8s.io/v1", "customresourcedefinitions");
    crds.patch("controllermanagers.config.openshift.io", json!({"spec": {"versions": versions}})).await;
    for value in [json!("Disabled"), json!("Sometimes"), Value::Null] {
        // A watch that predates the new schema would still fill in the old default.
        scene.proxy.break_watches("controllermanagers");
        set_cluster_policy(&scene, &policies, &value).await;
        wait_for_stuck(&replica, "policy-disabled", 1).await;
        set_cluster_policy(&scene, &policies, &json!("Enabled")).await;
        wait_for_countdown(&replica).await;
    }
    policies.delete("cluster").await;
    wait_for_stuck(&replica, "policy-disabled", 1).await;
    assert_eq!(scene.deletes(), NOTHING);
}

#[tokio::test]
async fn a_cluster_policy_of_disabled_wins_over_the_param_but_not_over_the_taint() {
    let scene = Scene::new().await;
    let policies = install_cluster_policy(&scene, json!({"forceDetachOnTimeout": "Disabled"})).await;
    for policy in ["Enabled", "FollowCluster"] {
        set_cluster_policy(&scene, &policies, &json!("Disabled")).await;
        let [tainted, timed] = ["tainted", "timed"].map(|name| format!("{name}-{}", policy.to_lowercase()));
        scene.dead_node(&tainted).await;
        scene.dead_node(&timed).await;
        let replica = start(&scene, JOB, policy, "1s").await;
        wait_for_stuck(&replica, "policy-disabled", 2).await;

        scene.take_out_of_service(&tainted).await;
        scene.wait_until_detached(&tainted).await;
        assert_eq!(scene.attachments.names().await, [timed.as_str()]);

        set_cluster_policy(&scene, &policies, &json!("Enabled")).await;
        scene.wait_until_detached(&timed).await;
        stop(replica).await;
    }
}

#[tokio::test]
async fn a_timer_starts_again_after_a_suspension_or_two_unwatched_weeks_but_not_after_a_restart() {
    let scene = Scene::new().await;
    scene.dead_node("node").await;
    let long_ago = minutes_ago(14 * 24 * 60);
    let run_until_a_new_timer = async || {
        let now = Timestamp::now();
        let replica = start(&scene, JOB, "Enabled", "1h").await;
        wait_for_countdown(&replica).await;
        scene.wait_for_timer_after(now).await;
        stop(replica).await;
    };
    run_until_a_new_timer().await;

    scene.backdate(long_ago, Timestamp::now()).await;
    let suspended = scratch_file("suspended.yaml", fs::read_to_string(JOB).unwrap() + "  suspend: true\n");
    let replica = start(&scene, &suspended, "Enabled", "1h").await;
    eventually("the timer is dropped", async || scene.timer().await.is_none()).await;
    stop(replica).await;
    run_until_a_new_timer().await;

    scene.backdate(long_ago, long_ago).await;
    run_until_a_new_timer().await;
    assert_eq!(scene.deletes(), NOTHING);

    scene.backdate(long_ago, Timestamp::now()).await;
    let _replica = start(&scene, JOB, "Enabled", "1h").await;
    scene.wait_until_detached("node").await;
}
