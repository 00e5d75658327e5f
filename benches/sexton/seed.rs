//! Putting objects of mixed kinds into the cluster, and taking them out.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testbed::{ControlPlane, Objects};

const IN_FLIGHT: usize = 32;

#[derive(Clone)]
pub struct Seed {
    object: Value,
    /// For the status subresource.
    status: Option<Value>,
}

impl Seed {
    /// `kind` is as in `batch/v1/Job`. A cluster-scoped object has an empty namespace.
    pub fn new(kind: &str, namespace: &str, name: &str, mut object: Value) -> Self {
        let (api_version, kind) = kind.rsplit_once('/').expect("a version and a kind");
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        (object["metadata"]["namespace"], object["metadata"]["name"]) = (json!(namespace), json!(name));
        Self { object, status: None }
    }

    pub fn status(self, status: Value) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.mark("labels", key, value)
    }

    pub fn annotate(self, key: &str, value: &str) -> Self {
        self.mark("annotations", key, value)
    }

    pub fn spec(mut self, key: &str, value: Value) -> Self {
        self.object["spec"][key] = value;
        self
    }

    fn mark(mut self, map: &str, key: &str, value: &str) -> Self {
        self.object["metadata"][map][key] = json!(value);
        self
    }

    fn text(&self, pointer: &str) -> &str {
        self.object.pointer(pointer).and_then(Value::as_str).expect("set by `new`")
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn collection(&self, cluster: &ControlPlane) -> Objects {
        let objects = cluster.objects(self.text("/apiVersion"), &format!("{}s", self.text("/kind").to_lowercase()));
        match self.text("/metadata/namespace") {
            "" => objects,
            namespace => objects.within(namespace),
        }
    }
}

/// Creates the objects, and returns their resource versions in order.
pub async fn plant(cluster: &ControlPlane, seeds: impl IntoIterator<Item = Seed>) -> Vec<Value> {
    let plant = async |seed: Seed| {
        let objects = seed.collection(cluster);
        let mut stored = objects.create(seed.object.clone()).await;
        if let Some(status) = &seed.status {
            stored = objects.patch_status(seed.name(), status.clone()).await;
        }
        version(stored)
    };
    stream::iter(seeds).map(plant).buffered(IN_FLIGHT).collect().await
}

/// Deletes what is left of the objects, and returns the resource version that each had, in order.
pub async fn clear(cluster: &ControlPlane, seeds: &[Seed]) -> Vec<Option<Value>> {
    let clear = async |seed: &Seed| {
        let objects = seed.collection(cluster);
        let stored = objects.get(seed.name()).await?;
        objects.delete(seed.name()).await;
        Some(version(stored))
    };
    stream::iter(seeds).map(clear).buffered(IN_FLIGHT).collect().await
}

fn version(mut object: Value) -> Value {
    object["metadata"]["resourceVersion"].take()
}
