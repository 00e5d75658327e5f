//! Makes an archived object again.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Record;
use crate::cluster::{Address, Cluster, Error};
use crate::decide::RESTORED;
use crate::model::resource::BUILT_IN;

const SET_BY_THE_SERVER: [&str; 8] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "managedFields",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];
const MAX_ATTEMPTS: u32 = 5;
/// What other objects cannot be created without, in order.
const FIRST: [&str; 3] = ["namespaces", "customresourcedefinitions", "serviceaccounts"];
/// Owners can form a circle.
const MAX_GENERATIONS: usize = 8;

pub enum Restored {
    Created {
        lost_owners: usize,
    },
    /// Nothing is ever overwritten.
    Exists,
}

/// What an object must be restored after.
pub struct Lineage {
    uid: String,
    owners: Vec<String>,
    wave: usize,
}

impl Lineage {
    pub fn of(record: &Record) -> Self {
        let metadata = &record.object["metadata"];
        let uid = |of: &Value| of["uid"].as_str().unwrap_or_default().to_owned();
        Self {
            uid: uid(metadata),
            owners: metadata["ownerReferences"].as_array().into_iter().flatten().map(uid).collect(),
            wave: FIRST.iter().position(|first| *first == record.resource).unwrap_or(FIRST.len()),
        }
    }
}

/// For each object its wave, which is later than those of its owners.
pub fn waves<'a>(objects: impl Iterator<Item = &'a Lineage> + Clone) -> Vec<usize> {
    let mut waves: HashMap<_, _> = objects.clone().map(|object| (&object.uid, object.wave)).collect();
    for _ in 0..MAX_GENERATIONS {
        for object in objects.clone() {
            let after_owners = object.owners.iter().filter_map(|owner| Some(waves.get(owner)? + 1));
            waves.insert(&object.uid, after_owners.fold(object.wave, usize::max));
        }
    }
    objects.map(|object| waves[&object.uid]).collect()
}

/// `pace` is awaited before each attempt to create the object.
pub async fn restore(cluster: &Cluster, record: &Record, pace: impl AsyncFn()) -> Result<Restored, Error> {
    let address = record.address();
    // The server would refuse a Service that exists for its address, and not for its name.
    if cluster.get(&address, true).await?.is_some() {
        return Ok(Restored::Exists);
    }
    let mut object = record.object.clone();
    let lost_owners = relink_owners(cluster, &mut object, &address).await?;
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !SET_BY_THE_SERVER.contains(&key.as_str()));
    }
    object["metadata"]["annotations"][RESTORED] = record.job.as_str().into();
    if address.resource.api_version == "batch/v1"
        && record.resource == "jobs"
        && object["spec"]["manualSelector"] != true
    {
        forget_job_uid(&mut object);
    }
    if address.resource.is_core("pods") {
        // A Pod cannot be created with them.
        object["spec"].as_object_mut().and_then(|spec| spec.remove("ephemeralContainers"));
    }
    let mut failures = 0;
    let created = loop {
        pace().await;
        failures += 1;
        match cluster.create(&address.resource, &object).await {
            Ok(created) => break created,
            Err(error) if error.is(409) => return Ok(Restored::Exists),
            Err(error) if error.is_transient() && failures < MAX_ATTEMPTS => {
                tokio::time::sleep(error.pause(failures)).await
            }
            Err(error) => return Err(error),
        }
    };
    // Kubernetes' own controllers work their statuses out again; a custom resource's may be its whole record.
    let is_custom = !BUILT_IN.resources.iter().any(|own| own.is(&address.resource));
    if is_custom
        && !object["status"].is_null()
        && created.value().is_some_and(|created| created["status"] != object["status"])
    {
        cluster
            .merge(&address, Some("status"), &json!({"metadata": {"uid": created.uid}, "status": object["status"]}))
            .await
            .map_err(|error| Error::Config(format!("it was created, but without its status: {error}")))?;
    }
    Ok(Restored::Created { lost_owners })
}

/// The garbage collector would at once delete an object whose owners are gone.
async fn relink_owners(cluster: &Cluster, object: &mut Value, address: &Address) -> Result<usize, Error> {
    let Some(owners) = object["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut) else {
        return Ok(0);
    };
    let (catalog, before) = (cluster.catalog().await?, owners.len());
    for mut owner in std::mem::take(owners) {
        let group = owner["apiVersion"]
            .as_str()
            .and_then(|api_version| api_version.split_once('/'))
            .map_or("", |(group, _)| group);
        // The collector leaves an owner of an unknown kind alone, and so do we.
        let Some(resource) =
            catalog.resources.iter().find(|resource| resource.group == group && owner["kind"] == resource.kind)
        else {
            owners.push(owner);
            continue;
        };
        let current = cluster
            .get(&Address::new(resource, &address.namespace, owner["name"].as_str().unwrap_or_default()), true)
            .await?;
        if let Some(current) = current.filter(|current| owner["uid"] == current.uid || current.restored_from.is_some())
        {
            owner["uid"] = current.uid.as_str().into();
            owners.push(owner);
        }
    }
    Ok(before - owners.len())
}

/// The server refuses a Job whose selector names another uid than its own.
fn forget_job_uid(job: &mut Value) {
    job["spec"].as_object_mut().and_then(|spec| spec.remove("selector"));
    for pointer in ["/metadata/labels", "/spec/template/metadata/labels"] {
        if let Some(labels) = job.pointer_mut(pointer).and_then(Value::as_object_mut) {
            labels.retain(|key, _| key != "controller-uid" && key != "batch.kubernetes.io/controller-uid");
        }
    }
}
