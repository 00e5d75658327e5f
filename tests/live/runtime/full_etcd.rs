//! A cluster whose etcd has reached its quota, and takes nothing but deletes.

use http::Method;
use serde_json::{Value, json};
use testbed::{ControlPlane, Objects, Options, Process, eventually, unique};

use crate::SEXTON;
use crate::watching::{job_file, watch, with_rule};

const CAUSE: &str = "etcd is out of space";
const NAMESPACE: &str = "litter";

fn config_map(name: &str, bytes: usize) -> Value {
    json!({"metadata": {"name": name}, "data": {"filler": "x".repeat(bytes)}})
}

/// Fills etcd with ConfigMaps until one large write does not fit, after which etcd refuses all writes.
///
/// The large write is for a name that is taken, so it stores nothing while there is room. That keeps the file
/// itself under the quota: once the file is larger, this version of etcd refuses the API server's deletes too.
async fn fill(cluster: &ControlPlane) -> Objects {
    cluster.create_namespace(NAMESPACE).await;
    let maps = cluster.objects("v1", "configmaps").within(NAMESPACE);
    maps.create(config_map("taken", 0)).await;
    loop {
        match cluster.request(Method::POST, &maps.path(), Some(&config_map("taken", 1_000_000))).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            Err(kube::Error::Api(status)) if status.message.contains("database space exceeded") => return maps,
            other => panic!("unexpected answer: {:?}", other.map(drop)),
        }
        maps.create(config_map(&unique("filler"), 50_000)).await;
    }
}

fn job(action: Value) -> String {
    let mut spec = watch(with_rule(json!({"action": action})));
    spec["target"] = json!({"resources": ["configmaps"], "namespaces": [NAMESPACE]});
    job_file(spec)
}

#[tokio::test]
async fn the_log_names_a_full_etcd_and_once_still_deletes() {
    let cluster =
        ControlPlane::private(Options { etcd_quota: Some(3 << 20), no_audit: true, ..Options::default() }).await;
    let (maps, user) = (fill(&cluster).await, cluster.user());
    let delete = job(json!({"delete": {}}));

    // With an election it is the Lease that cannot be written, and without one the state.
    for election in ["--leader-elect=true", "--leader-elect=false"] {
        let replica = SEXTON.replica(&user, &[election, "-n", "default", &delete]).await;
        let has_failed = async || [CAUSE, "500 Internal"].iter().any(|text| replica.logs().contains(text));
        eventually("a write fails", has_failed).await;
        let log = replica.logs();
        assert!(log.contains(CAUSE) && log.contains("sexton once"), "with {election}, the log names no cause");
    }
    let label = job(json!({"label": {"set": {"seen": "'yes'"}}}));
    Process::spawn("sexton once", SEXTON.command_as(&user, &["once", &label])).wait_for_log(CAUSE).await;

    SEXTON.output(&user, &["once", &delete]).await.exits(0);
    assert!(maps.names().await.is_empty());
}
