//! Requests as the administrator.

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::{ControlPlane, Objects, Resource, eventually_some, unique};

impl ControlPlane {
    /// Sends one request with a JSON body. A `PATCH` is a merge patch.
    pub async fn request(&self, method: Method, path: &str, body: Option<&Value>) -> kube::Result<Value> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body).await
    }

    pub(crate) async fn must(&self, method: Method, path: &str, body: Option<&Value>) -> Value {
        let answer = self.request(method.clone(), path, body).await;
        answer.unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> kube::Result<Value> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes())
            .map_err(kube::Error::HttpError)?;
        self.client.request(request).await
    }

    /// The objects of a resource in all namespaces, as in `objects("batch/v1", "jobs")`.
    pub fn objects(&self, api_version: &str, plural: &str) -> Objects {
        Objects::new(self.clone(), api_version, plural)
    }

    /// Creates a namespace that no other test uses.
    pub async fn namespace(&self) -> String {
        let name = unique("test");
        self.create_namespace(&name).await;
        name
    }

    pub async fn create_namespace(&self, name: &str) {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
    }

    /// Creates or updates an object of any kind with server-side apply, and returns it.
    pub async fn apply(&self, object: Value) -> Value {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let required = |pointer| text(pointer).unwrap_or_else(|| panic!("no {pointer} in {object}"));
        let resource = self.discover(required("/apiVersion"), required("/kind")).await;
        let mut objects = self.objects(&resource.api_version, &resource.plural);
        if resource.namespaced {
            objects = objects.within(text("/metadata/namespace").unwrap_or("default"));
        }
        let path = format!("{}/{}?fieldManager=testbed&force=true", objects.path(), required("/metadata/name"));
        let answer = self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(&object)).await;
        answer.unwrap_or_else(|error| panic!("apply {path}: {error}"))
    }

    /// Applies every document of a YAML text, in order.
    pub async fn apply_yaml(&self, yaml: &str) {
        for object in serde_saphyr::from_multiple(yaml).expect("valid YAML") {
            self.apply(object).await;
        }
    }

    /// Waits until discovery lists the kind.
    pub(crate) async fn discover(&self, api_version: &str, kind: &str) -> Resource {
        eventually_some(&format!("{api_version} serves {kind}"), async || {
            let list = self.request(Method::GET, &api_root(api_version), None).await.ok()?;
            list["resources"].as_array()?.iter().find_map(|resource| {
                let plural = resource["name"].as_str()?;
                (resource["kind"] == kind && !plural.contains('/')).then(|| Resource {
                    api_version: api_version.to_owned(),
                    kind: kind.to_owned(),
                    plural: plural.to_owned(),
                    namespaced: resource["namespaced"] == true,
                })
            })
        })
        .await
    }
}

pub(crate) fn api_root(api_version: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{root}/{api_version}")
}
