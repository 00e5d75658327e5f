//! Lists, a page at a time.

use std::sync::Arc;

use serde::Deserialize;

use super::client::READ_ATTEMPTS;
use super::request::Request;
use super::{Address, Cluster, Error};
use crate::job::{Narrowing, Selection};
use crate::model::Object;
use crate::model::Sketch;
use crate::model::resource::Resource;

/// What to list or watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub collection: Address,
    pub labels: String,
    pub fields: String,
    pub metadata_only: bool,
}

impl Query {
    pub fn all(resource: &Arc<Resource>, namespace: &str) -> Self {
        Self {
            collection: Address::new(resource, namespace, ""),
            labels: String::new(),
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
                    fields: selection.fields.as_ref().map(|fields| fields.query()).unwrap_or_default(),
                    metadata_only: selection.metadata_only,
                    ..Self::all(resource, place.unwrap_or_default())
                };
                field.into_iter().fold(query, |query, (path, value)| query.with_field(path, value))
            }));
        }
        queries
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

pub struct Page {
    pub objects: Vec<Object>,
    /// How many more there are; the server says so only for a list with no selector.
    pub remaining: Option<u64>,
    pub resource_version: String,
    /// Whether it comes from a newer snapshot than the page before it, or is the first.
    pub new_snapshot: bool,
}

#[derive(Clone)]
pub struct Pager {
    cluster: Cluster,
    query: Query,
    size: u32,
    /// `None` after the last page.
    token: Option<String>,
    /// Set if the list may go on at a newer version: the last `namespace/name` handed out.
    resume_after: Option<String>,
    restarted: bool,
    names_namespace: bool,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: ListMetadata,
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<Sketch<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: String,
    remaining_item_count: Option<u64>,
}

impl Cluster {
    /// One consistent snapshot: an expired token is an error. For sets whose gaps justify a delete.
    pub fn pages(&self, query: &Query, size: u32) -> Pager {
        Pager {
            cluster: self.clone(),
            query: query.clone(),
            size,
            token: Some(String::new()),
            resume_after: None,
            restarted: false,
            names_namespace: true,
        }
    }

    /// One object, if the selection holds it. A get would ignore the selectors, so they need a list.
    pub async fn get_selected(&self, address: &Address, selection: &Selection) -> Result<Option<Object>, Error> {
        if selection.labels.is_none() && selection.fields.is_none() {
            return self.get(address, selection.metadata_only).await;
        }
        let part = Narrowing {
            namespace: Some(address.namespace.clone()),
            field: Some(("metadata.name".into(), address.name.clone())),
        };
        match Query::covering(selection, std::slice::from_ref(&address.resource), &part).first() {
            Some(query) => Ok(self.list(query).await?.pop()),
            None => Ok(None),
        }
    }

    /// Every object of a short list.
    pub async fn list(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let (mut pager, mut objects) = (self.pages(query, 500), Vec::new());
        while let Some(page) = pager.next().await? {
            objects.extend(page.objects);
        }
        Ok(objects)
    }
}

impl Pager {
    /// Goes on after an expired token, handing out no object twice.
    pub fn resuming(self) -> Self {
        Self { resume_after: Some(String::new()), ..self }
    }

    /// Leaves the namespace out of errors, for one that was read from an object's content.
    pub fn hiding_namespace(self, hide: bool) -> Self {
        Self { names_namespace: !hide, ..self }
    }

    pub fn is_finished(&self) -> bool {
        self.token.is_none()
    }

    pub async fn next(&mut self) -> Result<Option<Page>, Error> {
        self.next_within(READ_ATTEMPTS).await
    }

    pub(super) async fn next_within(&mut self, attempts: u32) -> Result<Option<Page>, Error> {
        let mut expiries = 0;
        while let Some(token) = &self.token {
            let new_snapshot = token.is_empty() || expiries > 0;
            let mut request = self.query.request("list", &[("limit", &self.size.to_string()), ("continue", token)]);
            if !self.names_namespace {
                request.what = format!("list {} in one namespace", self.query.collection.resource);
            }
            match Cluster::patiently(attempts, || self.fetch(&request)).await {
                Ok((metadata, mut objects)) => {
                    self.token = Some(metadata.r#continue).filter(|token| !token.is_empty());
                    self.drop_repeats(&mut objects);
                    return Ok(Some(Page {
                        objects,
                        remaining: metadata.remaining_item_count,
                        resource_version: metadata.resource_version,
                        new_snapshot,
                    }));
                }
                Err(Error::TooLarge { .. }) if self.size > 1 => self.size = self.size.div_ceil(8),
                Err(Error::Refused(refusal))
                    if refusal.code == 410 && self.resume_after.is_some() && expiries < READ_ATTEMPTS =>
                {
                    expiries += 1;
                    self.restarted |= refusal.continue_token.is_none();
                    self.token = Some(refusal.continue_token.unwrap_or_default());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Lists come in the order of `namespace/name`, so a list that starts over can skip ahead.
    fn drop_repeats(&mut self, objects: &mut Vec<Object>) {
        let Some(last) = &mut self.resume_after else { return };
        let key = |object: &Object| format!("{}/{}", object.namespace, object.name);
        if self.restarted {
            objects.retain(|object| key(object) > *last);
        }
        if let Some(object) = objects.last() {
            *last = key(object);
        }
    }

    async fn fetch(&self, request: &Request) -> Result<(ListMetadata, Vec<Object>), Error> {
        let body = self.cluster.send(request).await?.into_body();
        let parse = || {
            let text = std::str::from_utf8(&body).ok()?;
            let list: List = serde_json::from_str(text).ok()?;
            let Query { collection, metadata_only, .. } = &self.query;
            let object = |item| Object::within(&collection.resource, &body, text, &item, *metadata_only);
            Some((list.metadata, list.items.into_iter().flatten().map(object).collect::<Option<_>>()?))
        };
        parse().ok_or_else(|| Error::Garbled(request.what.clone()))
    }
}
