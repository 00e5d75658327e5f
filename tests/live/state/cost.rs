//! What is written to the state grows with what changed, not with what is stored.

use std::time::Instant;

use serde_json::json;
use testbed::eventually;

use super::scene::{Scene, stop, wait_until_past};
use crate::watching::{WAITING, watch};

/// What the state may cost in a minute, beside ten actions a second.
const BYTES_A_MINUTE: usize = 2_000_000;

#[tokio::test]
async fn warnings_of_ttl_do_not_rewrite_the_timers_of_unused_configmaps() {
    const TIMERS: usize = 500;
    // A twentieth of a minute's warnings, which get a twentieth of its bytes.
    const PODS: usize = 30;
    let scene = Scene::new().await;
    let namespace = scene.cluster.namespace().await;
    let objects = |plural| scene.cluster.objects("v1", plural).within(&namespace);
    let opt_in = json!({"sexton.dev/unused-configmaps": "true"});
    let unused = |n| json!({"metadata": {"name": format!("unused-{n}"), "labels": opt_in}});
    objects("configmaps").create_all((0..TIMERS).map(unused)).await;
    let scopes = ["unused-configmaps", "ttl"].map(|job| format!("--set={job}.namespaces=[{namespace}]"));
    let replica = scene.start(&["builtin:unused-configmaps", "builtin:ttl", &scopes[0], &scopes[1]]).await;
    scene.state.wait_for("unused-configmaps", "the timers are saved", |state| state.timers().len() == TIMERS).await;

    let since = Instant::now();
    for n in 0..PODS {
        let metadata = json!({"name": format!("pod-{n}"), "annotations": {"janitor/ttl": "30m"}});
        let spec = json!({"containers": [{"name": "main", "image": "none"}]});
        objects("pods").create(json!({"metadata": metadata, "spec": spec})).await;
        eventually("the pod is warned", async || objects("events").list().await.len() > n).await;
    }
    stop(replica).await;

    let bytes = scene.state.busiest_minute(&scene.proxy, since);
    assert!(bytes <= BYTES_A_MINUTE / 20, "{PODS} warnings cost {bytes} bytes");
}

#[tokio::test]
async fn capped_deletes_do_not_rewrite_the_timers_of_another_job() {
    let scene = Scene::new().await;
    scene.seed_stale("timed", 200).await;
    let capped = scene.job("capped", watch(json!({"limits": {"maxActions": 1000, "concurrency": 4}})));
    let replica = scene.start(&[&scene.timing("timed", 40), &capped]).await;
    scene.state.wait_for("timed", "the timers are saved", |state| state.timers().len() == 8000).await;

    let since = Instant::now();
    scene.seed_stale("capped", 200).await;
    eventually("all are deleted", async || scene.deletes().len() >= 200).await;
    stop(replica).await;

    let bytes = scene.state.busiest_minute(&scene.proxy, since);
    assert!(bytes <= BYTES_A_MINUTE, "200 capped deletes cost {bytes} bytes");
}

#[tokio::test]
async fn more_timers_than_one_configmap_could_list_all_survive_a_hand_over() {
    let scene = Scene::new().await;
    scene.seed_stale("timed", 500).await;
    let args = [&scene.timing("timed", 50), "--leader-election-retry-period=1s"];
    let leader = scene.run(&args).await;
    let before = scene.state.wait_for("timed", "all timers are saved", |state| state.timers().len() == 25_000).await;
    wait_until_past(&before.timers()).await;

    let heir = scene.run(&args).await;
    stop(leader).await;
    heir.wait_for_metric(WAITING, &[], 500.0).await;
    // Once this later object's timers are saved, so is any that started again.
    scene.seed("timed", 500..501, json!({})).await;
    let after = scene.state.wait_for("timed", "the heir saves", |state| state.timers().len() == 25_050).await;

    let changed = before.objects.iter().filter(|(key, records)| after.objects.get(key) != Some(records));
    assert_eq!(changed.count(), 0);
    assert!(!heir.logs().contains("timers start again"));
}
