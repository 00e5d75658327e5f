//! Requests for single objects: a job's conditional writes, and Sexton's own records.

use std::sync::Arc;

use serde_json::{Value, json};

use super::client::READ_ATTEMPTS;
use super::request::Request;
use super::{Address, Cluster, Error, Query};
use crate::decide::{Change, Intent};
use crate::job::spec::Propagation;
use crate::model::Object;
use crate::model::resource::{Resource, built_in};

/// What a write did.
pub enum Written {
    /// The server had nothing to change.
    Nothing,
    /// The object now has this resourceVersion.
    Patched(String),
    /// The Job exists. If it is not new, an earlier attempt created it.
    Job {
        object: Object,
        is_new: bool,
    },
    Done,
}

impl Written {
    pub fn has_changed_nothing(&self) -> bool {
        matches!(self, Self::Nothing | Self::Job { is_new: false, .. })
    }
}

fn preconditions(object: &Object) -> Value {
    json!({"uid": object.uid, "resourceVersion": object.resource_version})
}

impl Cluster {
    /// Sends a decided write once, on condition that the object is still the one decided on.
    /// Messages go through [`super::outbound`] instead.
    pub async fn write(&self, intent: &Intent) -> Result<Written, Error> {
        self.shared_pages.lock().clear();
        let object = intent.object();
        let address = Address::of(object);
        let preconditions = preconditions(object);
        let request = match intent.change() {
            Change::Delete(propagation, grace) => {
                return self.delete(object, *propagation, *grace).await.map(|()| Written::Done);
            }
            Change::Evict(grace) => address.request("create").subresource("eviction").json(&json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": object.name, "namespace": object.namespace},
                "deleteOptions": {"preconditions": preconditions, "gracePeriodSeconds": grace},
            })),
            Change::MergePatch(patch) => {
                let mut patch = patch.clone();
                for field in ["uid", "resourceVersion"] {
                    patch["metadata"][field] = preconditions[field].clone();
                }
                let request =
                    address.request("patch").query(&[("fieldManager", "sexton"), ("fieldValidation", "Strict")]);
                let patched = self.exchange(&address.resource, &request.json(&patch).metadata_only(true)).await?;
                let is_same = patched.resource_version == object.resource_version;
                return Ok(if is_same { Written::Nothing } else { Written::Patched(patched.resource_version.clone()) });
            }
            Change::CreateJob(body) => return self.create_job(body).await,
            Change::Event(body) => {
                return match self.create(&built_in("events"), body).await {
                    // The name comes from the job, the rule and the uid, so it is this very one.
                    Err(error) if error.is(409) => Ok(Written::Nothing),
                    result => result.map(|_| Written::Done),
                };
            }
            Change::Post { .. } => unreachable!("a message is not a request to the cluster"),
        };
        self.send(&request).await.map(|_| Written::Done)
    }

    /// Only this version of the object.
    pub async fn delete(&self, object: &Object, propagation: Propagation, grace: Option<u32>) -> Result<(), Error> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions(object), "propagationPolicy": propagation, "gracePeriodSeconds": grace});
        self.send(&Address::of(object).request("delete").json(&options).metadata_only(true)).await.map(drop)
    }

    async fn create_job(&self, body: &Value) -> Result<Written, Error> {
        let (jobs, part) = (built_in("jobs"), |field: &str| body["metadata"][field].as_str().unwrap_or_default());
        match self.create(&jobs, body).await {
            Err(error) if error.is(409) => {
                let existing =
                    self.list(&Query::one(&Address::new(&jobs, part("namespace"), part("name")))).await?.pop();
                existing.map(|object| Written::Job { object, is_new: false }).ok_or(error)
            }
            created => created.map(|object| Written::Job { object, is_new: true }),
        }
    }

    /// Reads an object, trying again while the server is busy or away.
    pub async fn get(&self, address: &Address, metadata_only: bool) -> Result<Option<Object>, Error> {
        Self::patiently(READ_ATTEMPTS, || self.get_once(address, metadata_only)).await
    }

    pub async fn get_once(&self, address: &Address, metadata_only: bool) -> Result<Option<Object>, Error> {
        let request = address.request("get").metadata_only(metadata_only);
        match self.send(&request).await {
            Ok(response) => Object::parse(&address.resource, response.into_body(), metadata_only)
                .map(Some)
                .ok_or(Error::Garbled(request.what)),
            Err(error) if error.is_gone() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn create(&self, resource: &Arc<Resource>, body: &Value) -> Result<Object, Error> {
        let collection = Address::new(resource, body["metadata"]["namespace"].as_str().unwrap_or_default(), "");
        self.exchange(
            resource,
            &collection
                .request("create")
                .query(&[("fieldManager", "sexton"), ("fieldValidation", "Strict")])
                .json(body),
        )
        .await
    }

    /// Updates the version that `body` names, or creates the object if it names none.
    pub async fn put(&self, address: &Address, body: &Value) -> Result<Object, Error> {
        let request = if body["metadata"]["resourceVersion"].is_string() {
            address.request("update")
        } else {
            address.collection().request("create")
        };
        self.exchange(&address.resource, &request.json(body)).await
    }

    pub async fn merge(&self, address: &Address, subresource: Option<&str>, patch: &Value) -> Result<Object, Error> {
        let request = subresource.into_iter().fold(address.request("patch"), Request::subresource);
        self.exchange(&address.resource, &request.json(patch)).await
    }

    async fn exchange(&self, resource: &Arc<Resource>, request: &Request) -> Result<Object, Error> {
        Object::parse(resource, self.send(request).await?.into_body(), false)
            .ok_or_else(|| Error::Garbled(request.what.clone()))
    }
}
