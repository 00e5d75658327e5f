//! Where one job's objects and facts are read from.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Decider, Lookups};
use crate::cluster::outbound::Outbound;
use crate::cluster::{Address, Cluster, Denials, Error};
use crate::job::Job;
use crate::model::Object;
use crate::model::resource::{self, Resource};

const EXTRA_REREADS: usize = 16;

pub struct Sources {
    pub job: Arc<Job>,
    pub decider: Decider,
    pub cluster: Cluster,
    pub outbound: Arc<Outbound>,
    pub lookups: Arc<Lookups>,
    pub denials: Denials,
    /// Stalled lanes do not count against the job's concurrency, so its reads need a bound of their own.
    rereads: Semaphore,
}

/// A job's resources as the cluster serves them now.
#[derive(Clone, PartialEq)]
pub struct Resolved {
    pub targets: Vec<Arc<Resource>>,
    pub related: Vec<Result<Vec<Arc<Resource>>, resource::Error>>,
}

impl Sources {
    pub fn new(decider: Decider, cluster: Cluster, outbound: Arc<Outbound>) -> Self {
        let (job, lookups) = (decider.job.clone(), Arc::new(Lookups::new(&decider.job)));
        let rereads = Semaphore::new(job.concurrency + EXTRA_REREADS);
        Self { rereads, job, decider, cluster, outbound, lookups, denials: Denials::default() }
    }

    pub async fn targets(&self) -> Result<Vec<Arc<Resource>>, Error> {
        let targets = self.cluster.resolve(&self.job.target).await?;
        targets.iter().try_for_each(|resource| self.job.check_target(resource)).map_err(Error::Config)?;
        Ok(targets)
    }

    pub async fn resolve(&self) -> Result<Resolved, Error> {
        let catalog = self.cluster.catalog().await?;
        Ok(Resolved {
            targets: self.targets().await?,
            related: self.job.related.iter().map(|related| related.selection.resources_in(&catalog)).collect(),
        })
    }

    /// A target as it is now; `None` if it is gone or has left the job's selectors.
    pub async fn reread(&self, address: &Address) -> Result<Option<Object>, Error> {
        let _permit = self.rereads.acquire().await;
        self.cluster.get_selected(address, &self.job.target).await.inspect_err(|error| self.denials.note(error))
    }
}
