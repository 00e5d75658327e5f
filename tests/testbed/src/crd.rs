//! Installing CustomResourceDefinitions.

use std::path::Path;
use std::{env, fs};

use http::Method;
use serde_json::{Value, json};

use crate::{ControlPlane, Resource, eventually, unique};

impl ControlPlane {
    /// Installs a CRD given as YAML, and waits until it is served.
    ///
    /// If the folder that `TESTBED_CRDS` names has a file `<plural>.yaml`, that is installed instead.
    pub async fn install_crd(&self, yaml: &str) -> Resource {
        self.establish(definition(yaml)).await
    }

    /// As [`Self::install_crd`], but in an API group that no other test uses.
    pub async fn install_isolated_crd(&self, yaml: &str) -> Resource {
        self.establish(isolate(definition(yaml))).await
    }

    /// Installs the namespaced kind `Widget`, which takes any fields, in a group of its own.
    pub async fn widgets(&self) -> Resource {
        self.install_isolated_crd(include_str!("../assets/widgets.yaml")).await
    }

    async fn establish(&self, crd: Value) -> Resource {
        let crd = self.apply(crd).await;
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).expect("a valid CRD");
        let group = text("/spec/group");
        let api_version = format!("{group}/{}", text("/spec/versions/0/name"));
        let resource = self.discover(&api_version, text("/spec/names/kind")).await;
        // Each of these is published by another controller in the API server.
        let collection = resource.objects(self).path();
        eventually(&format!("{collection} is served"), async || {
            self.request(Method::GET, &collection, None).await.is_ok()
                && self.lists_group(group).await
                && self.aggregates(group, &resource.plural).await
        })
        .await;
        resource
    }

    async fn lists_group(&self, name: &str) -> bool {
        let list = self.client.list_api_groups().await.expect("list API groups");
        list.groups.iter().any(|group| group.name == name)
    }

    async fn aggregates(&self, name: &str, plural: &str) -> bool {
        let list = self.client.list_api_groups_aggregated().await.expect("read discovery");
        list.items
            .iter()
            .filter(|group| group.metadata.as_ref().is_some_and(|meta| meta.name.as_deref() == Some(name)))
            .flat_map(|group| &group.versions)
            .flat_map(|version| &version.resources)
            .any(|resource| resource.resource.as_deref() == Some(plural))
    }
}

fn definition(yaml: &str) -> Value {
    let parse = |yaml: &str| serde_saphyr::from_str::<Value>(yaml).expect("a CRD in YAML");
    let own = parse(yaml);
    let Some(folder) = env::var_os("TESTBED_CRDS") else {
        return own;
    };
    let folder = Path::new(&folder);
    assert!(folder.is_dir(), "TESTBED_CRDS is not a folder");
    let file = folder.join(format!("{}.yaml", plural(&own)));
    fs::read_to_string(file).map_or(own, |yaml| parse(&yaml))
}

fn isolate(mut crd: Value) -> Value {
    let group = format!("{}.example.test", unique("group"));
    crd["metadata"] = json!({"name": format!("{}.{group}", plural(&crd))});
    crd["spec"]["group"] = json!(group);
    crd
}

fn plural(crd: &Value) -> &str {
    crd["spec"]["names"]["plural"].as_str().expect("a CRD has a plural")
}
