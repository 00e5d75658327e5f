//! Reading and writing the objects of one resource as JSON.

use futures::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use crate::ControlPlane;
use crate::admin::api_root;

/// A resource that the API server serves.
#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The API group, empty for the core one.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The name that a job or kubectl takes, such as `widgets.group-1.example.test`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group()).trim_end_matches('.').to_owned()
    }

    /// An object of this kind: `fields`, with a type and a name added.
    pub fn object(&self, name: &str, mut fields: Value) -> Value {
        fields["apiVersion"] = json!(self.api_version);
        fields["kind"] = json!(self.kind);
        fields["metadata"]["name"] = json!(name);
        fields
    }

    /// The objects of this resource in all namespaces.
    pub fn objects(&self, cluster: &ControlPlane) -> Objects {
        cluster.objects(&self.api_version, &self.plural)
    }
}

/// The objects of one resource, as the administrator sees them.
#[derive(Clone)]
pub struct Objects {
    cluster: ControlPlane,
    root: String,
    scope: String,
    plural: String,
}

impl Objects {
    pub(crate) fn new(cluster: ControlPlane, api_version: &str, plural: &str) -> Self {
        Self { cluster, root: api_root(api_version), scope: String::new(), plural: plural.to_owned() }
    }

    /// Only the objects in one namespace. All but listing needs this, for a namespaced resource.
    pub fn within(&self, namespace: &str) -> Self {
        Self { scope: format!("/namespaces/{namespace}"), ..self.clone() }
    }

    /// The URL path of the collection.
    pub fn path(&self) -> String {
        format!("{}{}/{}", self.root, self.scope, self.plural)
    }

    pub async fn create(&self, object: Value) -> Value {
        self.cluster.must(Method::POST, &self.path(), Some(&object)).await
    }

    /// Creates many objects concurrently.
    pub async fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let create = async |object| drop(self.create(object).await);
        stream::iter(objects).for_each_concurrent(16, create).await;
    }

    pub async fn get(&self, name: &str) -> Option<Value> {
        let path = self.path_of(name);
        match self.cluster.request(Method::GET, &path, None).await {
            Ok(object) => Some(object),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("GET {path}: {error}"),
        }
    }

    pub async fn list(&self) -> Vec<Value> {
        let mut list = self.cluster.must(Method::GET, &self.path(), None).await;
        serde_json::from_value(list["items"].take()).expect("a list has items")
    }

    /// The names of all objects, sorted.
    pub async fn names(&self) -> Vec<String> {
        let objects = self.list().await;
        let names = objects.iter().filter_map(|object| object["metadata"]["name"].as_str());
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        names
    }

    /// Sends a merge patch.
    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        self.cluster.must(Method::PATCH, &self.path_of(name), Some(&patch)).await
    }

    /// Merges `status` into the status subresource.
    pub async fn patch_status(&self, name: &str, status: Value) -> Value {
        self.patch(&format!("{name}/status"), json!({"status": status})).await
    }

    /// Deletes with no grace period, since there is no kubelet to finish the job.
    pub async fn delete(&self, name: &str) {
        let path = format!("{}?gracePeriodSeconds=0&propagationPolicy=Background", self.path_of(name));
        self.cluster.must(Method::DELETE, &path, None).await;
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.path())
    }
}
