//! An object as the API server sent it, with the little of its metadata that Sexton itself reads.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::resource::Resource;
use super::{Outline, Sketch};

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
    outline: Outline,
}

/// What an expression reads of an object. Items of a list do not state their own type.
pub struct Document<'a> {
    pub json: &'a Bytes,
    pub outline: &'a Outline,
    pub api_version: &'a str,
    pub kind: &'a str,
    pub metadata_only: bool,
}

#[derive(Deserialize)]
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
        let text = std::str::from_utf8(&json).ok()?;
        Self::within(resource, &json, text, &serde_json::from_str(text).ok()?, metadata_only)
    }

    /// One of the objects in `body`, whose `text` it was sketched from.
    pub fn within(
        resource: &Arc<Resource>,
        body: &Bytes,
        text: &str,
        sketch: &Sketch,
        metadata_only: bool,
    ) -> Option<Self> {
        let (range, outline) = sketch.locate(text)?;
        let [namespace, name, uid, resource_version] = Default::default();
        let (resource, json) = (resource.clone(), body.slice(range));
        let mut parts = Parts {
            resource,
            namespace,
            name,
            uid,
            resource_version,
            terminating: false,
            kept: false,
            restored_from: None,
            metadata_only,
            json,
            outline,
        };
        for (field, value) in sketch.metadata().filter(|(_, value)| *value != "null") {
            let text = || serde_json::from_str::<String>(value).ok();
            match field.trim_matches('"') {
                "name" => parts.name = text()?,
                "namespace" => parts.namespace = text()?,
                "uid" => parts.uid = text()?,
                "resourceVersion" => parts.resource_version = text()?,
                "deletionTimestamp" => parts.terminating = true,
                field @ ("labels" | "annotations") => {
                    let marks: Marks = serde_json::from_str(value).ok()?;
                    parts.kept |= marks.keep;
                    if field == "annotations" {
                        parts.restored_from = marks.restored_from.map(Cow::into_owned);
                    }
                }
                _ => {}
            }
        }
        (!parts.name.is_empty()).then(|| Self(Arc::new(parts)))
    }

    /// A copy that does not keep the rest of its page in memory.
    pub fn detached(&self) -> Self {
        Self(Arc::new(Parts { json: Bytes::copy_from_slice(&self.json), ..Parts::clone(self) }))
    }

    pub fn document(&self) -> Document<'_> {
        Document {
            json: &self.json,
            outline: &self.outline,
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

    /// One field of its metadata; `None` if it is absent or of another type.
    pub fn metadata<T: DeserializeOwned>(&self, field: &str) -> Option<T> {
        let text = |range: &Range<u32>| &self.json[range.start as usize..range.end as usize];
        let is_it = |name: &[u8]| name[1..name.len() - 1] == *field.as_bytes();
        serde_json::from_slice(text(&self.outline.metadata.iter().find(|place| is_it(text(&place.name)))?.value)).ok()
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
