//! Objects of the size that real ones have.

use serde_json::{Value, json};
use testbed::ControlPlane;

use crate::seed::{Seed, plant};

/// Pods of one workload differ only in their names, addresses and ids, which decides how well a list compresses.
const REPLICAS: usize = 10;
/// So many make a pod 13 kB, of which nearly half is the `managedFields` that the API server adds.
const VARIABLES: usize = 28;

pub fn team(number: usize) -> String {
    format!("team-{number}")
}

/// Makes namespaces that have opted in to `unused-configmaps`.
pub async fn add_teams(cluster: &ControlPlane, count: usize) {
    let namespace = |number| Seed::new("v1/Namespace", "", &team(number), json!({}));
    plant(cluster, (0..count).map(|number| namespace(number).label("sexton.dev/unused-configmaps", "true"))).await;
}

/// Makes running pods, spread evenly over the first `teams` namespaces. Returns the size of one, as JSON.
pub async fn add_pods(cluster: &ControlPlane, count: usize, teams: usize) -> usize {
    plant(cluster, (0..count).map(|number| pod(&team(number * teams / count), number))).await;
    let first = cluster.objects("v1", "pods").within(&team(0)).get(&pod_name(0)).await.expect("the first pod");
    assert!(first["metadata"]["managedFields"].is_array(), "pods have managedFields");
    let bytes = first.to_string().len();
    assert!((12_500..13_500).contains(&bytes), "a pod has {bytes} bytes, and not 13 kB");
    bytes
}

pub fn pod_name(number: usize) -> String {
    format!("app-{}-{}", number / REPLICAS, hex(number, 5))
}

/// The same digits for the same seed.
fn hex(seed: usize, digits: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..digits).map(|_| random.digit(16)).collect()
}

fn pod(namespace: &str, number: usize) -> Seed {
    let (workload, names) = (number / REPLICAS, ["app", "proxy"]);
    let app = format!("app-{workload}");
    let image = |name| format!("registry.example.test/{app}/{name}@sha256:{}", hex(workload, 64));
    let container = |name: &'static str| {
        let variable = |index| {
            let value = format!("{name}-{}.{namespace}.svc", hex(workload * VARIABLES + index, 6));
            json!({"name": format!("{}_SETTING_{index}", name.to_uppercase()), "value": value})
        };
        json!({
            "name": name,
            "image": image(name),
            "env": Value::from_iter((0..VARIABLES).map(variable)),
            "envFrom": [{"configMapRef": {"name": "settings"}}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        })
    };
    let spec = json!({
        "nodeName": format!("node-{}", number % 100),
        "containers": names.map(container),
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    });
    let started = format!("2026-01-05T08:{:02}:{:02}Z", workload % 60, number % 60);
    let running = |name| {
        json!({
            "name": name,
            "image": image(name),
            "imageID": image(name),
            "containerID": format!("containerd://{}", hex(fastrand::usize(..), 64)),
            "ready": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": started}},
        })
    };
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": started});
    let status = json!({
        "phase": "Running",
        "podIP": format!("10.1.{}.{}", number / 250, number % 250),
        "startTime": started,
        "conditions": (["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
        "containerStatuses": names.map(running),
    });
    Seed::new("v1/Pod", namespace, &pod_name(number), json!({"spec": spec}))
        .label("app", &app)
        .label("pod-template-hash", &hex(workload, 10))
        .status(status)
}

pub fn config_map(namespace: &str, name: &str) -> Seed {
    Seed::new("v1/ConfigMap", namespace, name, json!({"data": {"settings": "verbose = false\n"}}))
}

/// As `kubectl apply` leaves it: 100 kB of data, and all of it again in an annotation.
pub fn applied_config_map(namespace: &str, number: usize) -> Seed {
    let line = |index| format!("panel.{index:04}.query = rate(http_requests_{}[5m]) ", hex(number * 2_000 + index, 8));
    let fields = json!({"data": {"dashboard": String::from_iter((0..2_000).map(line))[..100_000]}});
    Seed::new("v1/ConfigMap", namespace, &format!("dashboard-{number}"), fields.clone())
        .annotate("kubectl.kubernetes.io/last-applied-configuration", &fields.to_string())
}

/// The claim that the pods of a namespace mount.
pub fn claim(namespace: &str) -> Seed {
    let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}});
    Seed::new("v1/PersistentVolumeClaim", namespace, "data", json!({"spec": spec})).status(json!({"phase": "Bound"}))
}
