//! What all jobs of a process share, and what one job has for itself.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use crate::archive::Archive;
use crate::cluster::Cluster;
use crate::cluster::outbound::Outbound;
use crate::facts::lookups::Lookups;
use crate::facts::shared_watches::Hub;
use crate::job::spec::{Credential, Rate};
use crate::job::{Action, Job};
use crate::leader::Term;
use crate::state::Store;
use crate::status::{Board, Status};
use crate::write::batch_job::Spawned;
use crate::write::pace::Pacer;
use crate::write::window::Window;

/// What the flags let jobs reach besides the cluster.
#[derive(Default)]
pub struct Permissions {
    pub outbound: Outbound,
    pub credentials_dir: Option<PathBuf>,
    pub archive: Option<Arc<Archive>>,
}

impl Permissions {
    /// Refuses a job that asks for more than the flags allow.
    pub fn check(&self, job: &Job, writes: bool) -> Result<(), String> {
        let lookups = job.lookups.iter().filter_map(|lookup| lookup.url.as_ref());
        lookups.into_iter().try_for_each(|url| self.outbound.check(url)).map_err(|error| error.to_string())?;
        for rule in job.rules.iter().filter(|_| writes && !job.dry_run) {
            if matches!(&rule.action, Action::Delete(delete) if delete.archive) && self.archive.is_none() {
                return Err(format!("rule {} archives what it deletes, which needs --archive-dir", rule.name));
            }
            if let Action::CloudEvent { url, bearer_token, .. } = &rule.action {
                self.outbound.check(url).map_err(|error| error.to_string())?;
                if matches!(bearer_token, Some(Credential::File(_))) && self.credentials_dir.is_none() {
                    return Err(format!("rule {} reads a token from a file, which needs --credentials-dir", rule.name));
                }
            }
        }
        Ok(())
    }
}

pub struct Engine {
    pub cluster: Cluster,
    pub permissions: Permissions,
    pub board: Board,
    pub(crate) hub: Hub,
    pub(crate) pacer: Pacer,
    /// The writes that have been sent and not yet answered. Closed when the process is stopping.
    pub(crate) in_flight: TaskTracker,
}

impl Engine {
    pub fn new(cluster: Cluster, rate: Rate, permissions: Permissions) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            permissions,
            board: Board::default(),
            hub: Hub::default(),
            pacer: Pacer::new(rate),
            in_flight: TaskTracker::new(),
        })
    }

    /// Applies the archive's retention. A failure shows again, for each object, when a copy cannot be made.
    pub async fn prune_archive(&self) {
        if let Some(archive) = self.permissions.archive.clone()
            && let Ok(Err(error)) = tokio::task::spawn_blocking(move || archive.prune()).await
        {
            tracing::warn!(%error, "cannot prune the archive");
        }
    }

    /// Lets no more writes out, and waits a moment for the answers to those already sent.
    pub async fn drain(&self) {
        self.in_flight.close();
        let _unanswered = tokio::time::timeout(std::time::Duration::from_secs(2), self.in_flight.wait()).await;
    }
}

pub struct Runner {
    pub engine: Arc<Engine>,
    pub job: Arc<Job>,
    pub status: Arc<Mutex<Status>>,
    pub(crate) term: Term,
    pub(crate) store: Arc<Store>,
    pub(crate) lookups: Lookups,
    /// By rule, since their writes may differ widely in how long they take.
    pub(crate) windows: Vec<Window>,
    pub(crate) pacer: Pacer,
    /// One write of a job at a time waits for the process's pacer, so jobs take turns.
    /// A watch has a second lane, for what has just changed.
    pub(crate) turns: [tokio::sync::Mutex<()>; 2],
    pub(crate) spawned: tokio::sync::Mutex<Spawned>,
    /// Rung when the server says that a right or a resource is missing.
    pub(crate) doubt: Notify,
    /// Set when RBAC refuses a request, and taken when a run ends.
    pub(crate) lacked_a_right: AtomicBool,
}

impl Runner {
    pub fn new(engine: &Arc<Engine>, job: Arc<Job>, term: Term, store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self {
            status: engine.board.enter(&job.name, Some(&job)),
            lookups: Lookups::new(&job),
            windows: job.rules.iter().map(|_| Window::new(job.concurrency)).collect(),
            pacer: Pacer::new(job.rate),
            engine: engine.clone(),
            job,
            term,
            store,
            turns: Default::default(),
            spawned: tokio::sync::Mutex::default(),
            doubt: Notify::new(),
            lacked_a_right: false.into(),
        })
    }

    /// For one command: no Lease, and no state but its own.
    pub fn standalone(engine: &Arc<Engine>, job: Arc<Job>) -> Arc<Self> {
        Self::new(engine, job, Term::unlimited(), Store::in_memory())
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.engine.cluster
    }
}
