//! Where the Lease is kept.

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::coordination::v1::Lease;

use crate::cluster::{Address, Cluster, Error};
use crate::decide::KEEP;
use crate::model::Object;
use crate::model::time::Time;

/// The API server, or in tests on paused time a model of one.
pub trait Lock {
    /// For the times written in the Lease, which only people read.
    fn now(&self) -> Time;
    fn read(&self) -> impl Future<Output = Result<Option<Lease>, Error>>;
    /// Updates the version that `lease` names, or creates it. `None` if that is not the current one.
    fn write(&self, lease: Lease) -> impl Future<Output = Result<Option<Lease>, Error>>;
    /// The Lease as it is, then after each change. Never ends.
    fn changes(&self) -> BoxStream<'static, Result<Option<Lease>, Error>>;
}

pub struct ClusterLock {
    pub cluster: Cluster,
    pub address: Address,
}

fn lease(object: &Object) -> Result<Lease, Error> {
    serde_json::from_slice(&object.json).map_err(|_| Error::Garbled("read the Lease".into()))
}

impl Lock for ClusterLock {
    fn now(&self) -> Time {
        self.cluster.now()
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        self.cluster.get_once(&self.address, false).await?.as_ref().map(lease).transpose()
    }

    async fn write(&self, mut wanted: Lease) -> Result<Option<Lease>, Error> {
        let exists = wanted.metadata.resource_version.is_some();
        wanted.metadata.name = Some(self.address.name.clone());
        wanted.metadata.namespace = Some(self.address.namespace.clone());
        wanted.metadata.labels.get_or_insert_default().insert(KEEP.into(), "true".into());
        match self.cluster.put(&self.address, &serde_json::json!(wanted)).await {
            Ok(object) => lease(&object).map(Some),
            Err(error) if error.is(409) || (exists && error.is(404)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn changes(&self) -> BoxStream<'static, Result<Option<Lease>, Error>> {
        let objects = self.cluster.follow(&self.address);
        objects.map(|object| object?.as_ref().map(lease).transpose()).boxed()
    }
}
