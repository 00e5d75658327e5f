//! An object as the API server sent it, with the little of its metadata that Sexton itself reads.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::expr::Document;
use crate::job::resource::Resource;

#[derive(Clone)]
pub struct Object(Arc<Parts>);

#[derive(Clone)]
pub struct Parts {
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub terminating: bool,
    pub kept: bool,
    /// The job from whose archive it was restored.
    pub restored_from: Option<String>,
    pub metadata_only: bool,
    pub json: Bytes,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: String,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(borrow)]
    labels: Option<Marks<'a>>,
    #[serde(borrow)]
    annotations: Option<Marks<'a>>,
}

#[derive(Default, Deserialize)]
struct Marks<'a> {
    #[serde(rename = "sexton.dev/keep", default, deserialize_with = "is_present")]
    keep: bool,
    #[serde(rename = "sexton.dev/restored-from", borrow)]
    restored_from: Option<Cow<'a, str>>,
}

fn is_present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

impl Object {
    /// `None` unless `json` is an object with a name. The cause is withheld, as it could quote content.
    pub fn parse(resource: &Arc<Resource>, json: Bytes, metadata_only: bool) -> Option<Self> {
        let text = std::str::from_utf8(&json).ok().filter(|text| text.trim_start().starts_with('{'))?;
        let Head { metadata } = serde_json::from_str(text).ok()?;
        let (labels, annotations) = (metadata.labels.unwrap_or_default(), metadata.annotations.unwrap_or_default());
        Some(Self(Arc::new(Parts {
            resource: resource.clone(),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name,
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            terminating: metadata.deletion_timestamp.is_some(),
            kept: labels.keep || annotations.keep,
            restored_from: annotations.restored_from.map(Cow::into_owned),
            metadata_only,
            json: json.clone(),
        })))
    }

    /// A copy that does not keep the rest of its page in memory.
    pub fn detached(&self) -> Self {
        Self(Arc::new(Parts { json: Bytes::copy_from_slice(&self.json), ..Parts::clone(self) }))
    }

    pub fn document(&self) -> Document<'_> {
        Document {
            json: &self.json,
            api_version: &self.resource.api_version,
            kind: &self.resource.kind,
            metadata_only: self.metadata_only,
        }
    }

    /// The whole object, with its type. `None` if it nests deeper than JSON is read.
    pub fn value(&self) -> Option<Value> {
        let mut value: Value = serde_json::from_slice(&self.json).ok()?;
        value["apiVersion"] = self.resource.api_version.as_str().into();
        value["kind"] = self.resource.kind.as_str().into();
        Some(value)
    }

    /// The namespace that it is in, or that it is.
    pub fn home(&self) -> &str {
        if self.resource.is_core("namespaces") { &self.name } else { &self.namespace }
    }

    /// How other objects and services refer to it.
    pub fn reference(&self) -> Value {
        serde_json::json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "namespace": self.namespace, "name": self.name, "uid": self.uid})
    }
}

impl std::ops::Deref for Object {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

/// `pods/default/web`, and nothing of its content.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.resource.name_object(f, &self.namespace, &self.name)
    }
}
