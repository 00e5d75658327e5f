//! What to list or watch, and when one such read can stand in for another.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Address;
use super::request::Request;
use crate::job::selector::LabelSelector;
use crate::job::{Narrowing, Selection};
use crate::model::Object;
use crate::model::resource::Resource;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub collection: Address,
    pub labels: String,
    /// `labels` as a job wrote it, by which a wider list can be filtered.
    pub selector: Option<Arc<LabelSelector>>,
    pub fields: String,
    pub metadata_only: bool,
}

impl Query {
    pub fn all(resource: &Arc<Resource>, namespace: &str) -> Self {
        Self {
            collection: Address::new(resource, namespace, ""),
            labels: String::new(),
            selector: None,
            fields: String::new(),
            metadata_only: false,
        }
    }

    pub fn one(address: &Address) -> Self {
        Self::all(&address.resource, &address.namespace).with_field("metadata.name", &address.name)
    }

    /// The lists that together hold a selection of `resources`, or one part of it.
    pub fn covering(selection: &Selection, resources: &[Arc<Resource>], part: &Narrowing) -> Vec<Self> {
        let mut queries = Vec::new();
        for resource in resources {
            let places = match part.namespace.as_deref().filter(|_| resource.namespaced) {
                Some(namespace) => Vec::from_iter(selection.covers(namespace).then_some(Some(namespace))),
                None => selection.places(resource),
            };
            let field = part.field.as_ref().filter(|(path, _)| path == "metadata.name" || resource.is_core("pods"));
            queries.extend(places.into_iter().map(|place| {
                let query = Self {
                    labels: selection.labels.as_ref().map(|labels| labels.query()).unwrap_or_default(),
                    selector: selection.labels.clone().map(Arc::new),
                    fields: selection.fields.as_ref().map(|fields| fields.query()).unwrap_or_default(),
                    metadata_only: selection.metadata_only,
                    ..Self::all(resource, place.unwrap_or_default())
                };
                field.into_iter().fold(query, |query, (path, value)| query.with_field(path, value))
            }));
        }
        queries
    }

    /// Whether [`Query::pick`] can make the other's answer out of this one's.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, others) = (&self.collection, &other.collection);
        own.resource == others.resource
            && (own.namespace.is_empty() || own.namespace == others.namespace)
            && (self.labels == other.labels || (self.labels.is_empty() && other.selector.is_some()))
            && self.fields == other.fields
            && (other.metadata_only || !self.metadata_only)
    }

    /// An object from a query that covers this one, as this one would have given it.
    pub fn pick(&self, object: Object) -> Option<Object> {
        let namespace = &self.collection.namespace;
        let has_labels = |selector: &Arc<LabelSelector>| {
            selector.matches(&json!({"metadata": {"labels": object.metadata::<Value>("labels")}}))
        };
        let is_selected =
            (namespace.is_empty() || *namespace == object.namespace) && self.selector.as_ref().is_none_or(has_labels);
        is_selected.then(|| if self.metadata_only { object.only_metadata() } else { object })
    }

    fn with_field(mut self, path: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        self.fields += &format!("{}{path}={value}", if self.fields.is_empty() { "" } else { "," });
        self
    }

    pub(super) fn request(&self, verb: &'static str, parameters: &[(&str, &str)]) -> Request {
        let selectors = [("labelSelector", self.labels.as_str()), ("fieldSelector", &self.fields)];
        self.collection.request(verb).query(&[&selectors, parameters].concat()).metadata_only(self.metadata_only)
    }
}
