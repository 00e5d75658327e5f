//! ConfigMaps for timers to run on, and installs whose requests are seen by a proxy.

use std::ops::Range;

use serde_json::{Value, json};
use testbed::state::State;
use testbed::{ControlPlane, Objects, Proxy, Replica, Signal, scratch_file};

use crate::SEXTON;

/// A namespace of small ConfigMaps.
pub struct Targets {
    pub namespace: String,
    pub objects: Objects,
}

impl Targets {
    pub async fn new(cluster: &ControlPlane) -> Self {
        let namespace = cluster.namespace().await;
        Self { objects: cluster.objects("v1", "configmaps").within(&namespace), namespace }
    }

    pub async fn seed(&self, numbers: Range<usize>) {
        self.objects.create_all(numbers.map(|number| json!({"metadata": {"name": format!("map-{number}")}}))).await;
    }

    /// The file of a job that watches these objects.
    pub fn job(&self, name: &str, mut spec: Value) -> String {
        spec["target"] = json!({"resources": ["configmaps"], "namespaces": [self.namespace], "metadataOnly": true});
        spec["triggers"] = json!({"watch": true});
        spec["limits"]["approveAbove"] = json!("unlimited");
        let job =
            json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
        scratch_file("job.json", job.to_string())
    }
}

/// A rule that starts a timer of seven days for each object that matches.
pub fn timer(name: &str, when: &str) -> Value {
    json!({"name": name, "when": when, "for": "7d", "action": {"delete": {}}})
}

/// A namespace for one Lease and its state.
pub struct Install {
    namespace: String,
    pub state: State,
    pub proxy: Proxy,
}

impl Install {
    pub async fn new(cluster: &ControlPlane) -> Self {
        let namespace = cluster.namespace().await;
        Self { state: State::new(cluster, &namespace), proxy: Proxy::start(cluster, &cluster.user()).await, namespace }
    }

    pub async fn replica(&self, args: &[&str]) -> Replica {
        SEXTON.replica(self.proxy.user(), &[&["-n", &self.namespace], args].concat()).await
    }
}

pub async fn stop(replica: Replica) {
    replica.signal(Signal::Terminate);
    replica.exit().await;
}
