//! Paths and requests. Names and values from objects are always percent-encoded.

use std::sync::Arc;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Error;
use super::transport::Traffic;
use crate::model::Object;
use crate::model::resource::Resource;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// One object's place, or with an empty name its collection's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub resource: Arc<Resource>,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub name: String,
}

impl Address {
    pub fn new(resource: &Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self {
            resource: resource.clone(),
            namespace: if resource.namespaced { namespace } else { "" }.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn of(object: &Object) -> Self {
        Self::new(&object.resource, &object.namespace, &object.name)
    }

    pub(super) fn collection(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }

    pub(super) fn request(&self, verb: &'static str) -> Request {
        let Self { resource, namespace, name } = self;
        let mut path = format!("/{}/{}", if resource.group.is_empty() { "api" } else { "apis" }, resource.api_version);
        let mut what = format!("{verb} {resource}");
        if !namespace.is_empty() {
            path += &format!("/namespaces/{}", utf8_percent_encode(namespace, SEGMENT));
            what += &format!(" in namespace {}", namespace.escape_debug());
        }
        path += &format!("/{}", resource.plural);
        if !name.is_empty() {
            path += &format!("/{}", utf8_percent_encode(name, SEGMENT));
        }
        Request::new(verb, path, what)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.resource.name_object(f, &self.namespace, &self.name)
    }
}

pub(super) struct Request {
    pub verb: &'static str,
    pub path: String,
    /// For errors: `delete pods in namespace a`.
    pub what: String,
    pub traffic: Traffic,
    pub accept: String,
    pub accepts_gzip: bool,
    pub body: Vec<u8>,
    pub etag: Option<http::HeaderValue>,
}

impl Request {
    pub fn new(verb: &'static str, path: String, what: String) -> Self {
        let (traffic, accept) = (Traffic::Short, "application/json".into());
        Self { verb, path, what, traffic, accept, accepts_gzip: false, body: Vec::new(), etag: None }
    }

    pub fn subresource(self, name: &str) -> Self {
        Self { path: format!("{}/{name}", self.path), what: format!("{} ({name})", self.what), ..self }
    }

    /// Leaves out the parameters that are empty.
    pub fn query(mut self, parameters: &[(&str, &str)]) -> Self {
        let given = parameters.iter().filter(|(_, value)| !value.is_empty());
        self.path += &format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish());
        self
    }

    pub fn metadata_only(self, wanted: bool) -> Self {
        let list = if self.verb == "list" { "List" } else { "" };
        let accept = format!("application/json;as=PartialObjectMetadata{list};g=meta.k8s.io;v=v1,application/json");
        if wanted { Self { accept, ..self } } else { self }
    }

    pub fn json(self, body: &Value) -> Self {
        Self { body: body.to_string().into_bytes(), ..self }
    }

    pub fn to_http(&self) -> Result<http::Request<bytes::Bytes>, Error> {
        let (method, content_type) = match self.verb {
            "create" => (Method::POST, "application/json"),
            "update" => (Method::PUT, "application/json"),
            "patch" => (Method::PATCH, "application/merge-patch+json"),
            "delete" => (Method::DELETE, "application/json"),
            _ => (Method::GET, ""),
        };
        let mut request =
            http::Request::builder().method(method).uri(&self.path).header(http::header::ACCEPT, &self.accept);
        if !content_type.is_empty() {
            request = request.header(http::header::CONTENT_TYPE, content_type);
        }
        if self.accepts_gzip {
            request = request.header(http::header::ACCEPT_ENCODING, "gzip");
        }
        if let Some(etag) = &self.etag {
            request = request.header(http::header::IF_NONE_MATCH, etag);
        }
        request.body(self.body.clone().into()).map_err(|_| self.too_long())
    }

    pub fn too_long(&self) -> Error {
        Error::Config(format!("cannot {}: the name is too long for a URL", self.what))
    }
}
