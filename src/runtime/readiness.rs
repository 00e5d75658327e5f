//! Whether a job can do its work: its resources are installed and its permissions are granted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::cluster::Error;
use crate::job::permissions::{self, Permission};
use crate::model::resource::{self, Resource};
use crate::runtime::engine::Runner;
use crate::status::Problem;

pub const POLL: Duration = Duration::from_secs(5);
const RECHECK_RIGHTS: Duration = Duration::from_secs(300);

/// A job's resources as the cluster serves them now.
#[derive(Clone, PartialEq)]
pub struct Resolved {
    pub targets: Vec<Arc<Resource>>,
    pub related: Vec<Result<Vec<Arc<Resource>>, resource::Error>>,
}

impl Runner {
    pub async fn targets(&self) -> Result<Vec<Arc<Resource>>, Error> {
        let targets = self.cluster().resolve(&self.job.target).await?;
        targets.iter().try_for_each(|resource| self.job.check_target(resource)).map_err(Error::Config)?;
        Ok(targets)
    }

    pub(crate) async fn resolve(&self) -> Result<Resolved, Error> {
        let catalog = self.cluster().catalog().await?;
        Ok(Resolved {
            targets: self.targets().await?,
            related: self.job.related.iter().map(|related| related.selection.resources_in(&catalog)).collect(),
        })
    }

    /// Returns when a resource of the job has been installed or removed.
    pub(crate) async fn resources_change(&self, resolved: &Resolved) {
        loop {
            sleep(POLL).await;
            match self.resolve().await {
                Ok(current) if current == *resolved => {}
                Err(error) if error.is_transient() || error.refusal().is_some() => {}
                _ => return,
            }
        }
    }

    /// Never ends. A job that lacks a permission still runs, so that its backlog stays known.
    pub(crate) async fn check_rights(&self, checked: impl Fn(), repaired: &Notify) {
        let mut missing = BTreeSet::new();
        loop {
            match self.missing_rights(&missing).await {
                Ok(now_missing) => {
                    if now_missing.is_empty() && !missing.is_empty() {
                        repaired.notify_one();
                    }
                    missing = now_missing;
                    let names: Vec<_> = missing.iter().take(10).map(Permission::to_string).collect();
                    let message = (!names.is_empty()).then(|| format!("may not {}", names.join(", ")));
                    self.status.lock().set_problem(&self.job.name, Problem::Forbidden, message);
                }
                Err(error) => tracing::debug!(job = self.job.name, %error, "cannot check the job's permissions"),
            }
            checked();
            sleep(if missing.is_empty() { Duration::from_secs(1) } else { POLL }).await;
            if missing.is_empty() {
                let _ = timeout(RECHECK_RIGHTS, self.doubt.notified()).await;
            }
        }
    }

    /// While some are known to be missing, only those are asked about.
    async fn missing_rights(&self, known: &BTreeSet<Permission>) -> Result<BTreeSet<Permission>, Error> {
        let catalog = self.cluster().catalog().await?;
        let asked = if known.is_empty() {
            permissions::needed(&self.job, &|selection| selection.resources_in(&catalog).unwrap_or_default())
        } else {
            known.clone()
        };
        let answers = stream::iter(asked).map(|permission| async {
            self.cluster().may(&permission).await.map(|allowed| (!allowed).then_some(permission))
        });
        answers.buffer_unordered(4).collect::<Vec<_>>().await.into_iter().filter_map(Result::transpose).collect()
    }
}
