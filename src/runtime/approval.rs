//! Whether a job's revision may go ahead: it passed before, somebody has approved it, or it affects few objects.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::info;

use super::Loaded;
use crate::cluster::{Address, backoff};
use crate::job::Job;
use crate::job::spec::APPROVED;
use crate::state::{JobStore, RAN_BEFORE_APPROVALS};
use crate::status::{ApprovalRequest, Problem};
use crate::sweep::{FirstList, look};
use crate::write::Writer;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(300);

/// By name, the last revision of each job that this process let go ahead. The state has only its hash.
pub type ApprovedJobs = Mutex<HashMap<String, Arc<Job>>>;

/// Settles which revision it is that ran before there were approvals, so that no later edit inherits that.
pub fn inherit(store: &JobStore, loaded: &Loaded) {
    let revision = match &loaded.job {
        Ok(job) => Some(job.revision.clone()),
        Err((Problem::InvalidJob, _)) => None,
        Err(_) => return,
    };
    store.edit_progress(|progress| {
        if progress.approved.as_deref() == Some(RAN_BEFORE_APPROVALS) {
            progress.approved = revision;
        }
    });
}

pub struct Approval<'a> {
    writer: &'a Writer,
    approved_jobs: &'a ApprovedJobs,
    command: String,
    /// Looks in a row that could not see everything.
    partial_looks: u32,
}

impl<'a> Approval<'a> {
    pub fn new(writer: &'a Writer, approved_jobs: &'a ApprovedJobs, lease: &Address) -> Self {
        let job = &writer.sources.job;
        let mut command = format!("sexton approve {} --revision {} -n {}", job.name, job.revision, lease.namespace);
        if lease.name != "sexton" {
            command += &format!(" --leader-election-lease-name {}", lease.name);
        }
        Self { writer, approved_jobs, command, partial_looks: 0 }
    }

    fn job(&self) -> &'a Arc<Job> {
        &self.writer.sources.job
    }

    fn store(&self) -> &'a JobStore {
        &self.writer.sources.decider.store
    }

    /// Returns whether the job may go ahead. If not, its writes are held. None may be started until it returns.
    pub async fn seek(&mut self, first_list: Option<FirstList>) -> bool {
        let job = self.job();
        // A watch decides meanwhile, and would not look again at what it has held.
        self.writer.sources.decider.set_awaits_approval(false);
        if job.dry_run {
            self.withdraw();
            return true;
        }
        let is_settled = self.store().progress(|progress| progress.approved.as_ref() == Some(&job.revision))
            || !job.may_need_approval();
        let commanded = self.commanded();
        let is_given = is_settled
            || tokio::select! { biased; () = commanded => true, passes = self.passes_a_look(first_list) => passes };
        self.writer.sources.decider.set_awaits_approval(!is_given);
        if is_given {
            self.record();
        }
        is_given
    }

    /// For a job that has to wait. `granted` is notified when permissions that were missing have been granted.
    pub async fn until_given(&mut self, granted: &Notify) {
        let commanded = self.commanded();
        let passed = async {
            loop {
                let pause = match self.partial_looks {
                    0 => LOOK_EVERY,
                    count => backoff::pause(FIRST_RETRY, LOOK_EVERY, count),
                };
                tokio::select! { () = sleep(pause) => {}, () = granted.notified() => {} }
                if self.passes_a_look(None).await {
                    return;
                }
            }
        };
        tokio::select! { () = commanded => {}, () = passed => {} }
        self.record();
    }

    /// Resolves once `sexton approve` has named this revision.
    fn commanded(&self) -> impl Future<Output = ()> + use<'a> {
        let (job, store) = (self.job(), self.store());
        async move {
            let mut controls = store.controls();
            while unused_approval(job, store).is_none() {
                controls.changed().await.expect("the store outlives its jobs");
            }
            info!(job = job.name, revision = job.revision, "the job was approved");
        }
    }

    fn record(&self) {
        let (job, approval) = (self.job(), unused_approval(self.job(), self.store()));
        self.store().edit_progress(|progress| {
            progress.approved = Some(job.revision.clone());
            progress.used_approval = approval.or(progress.used_approval.take());
        });
        self.store().save_soon();
        self.approved_jobs.lock().insert(job.name.clone(), job.clone());
        self.writer.status.ask_for_approval(None);
    }

    /// What was approved before a dry run says nothing about what has piled up by its end.
    fn withdraw(&self) {
        let approval = unused_approval(self.job(), self.store());
        self.store().edit_progress(|progress| {
            if progress.approved.take().is_some() {
                progress.used_approval = approval.or(progress.used_approval.take());
            }
        });
        self.store().save_soon();
    }

    async fn passes_a_look(&mut self, first_list: Option<FirstList>) -> bool {
        let (job, sources) = (self.job(), &self.writer.sources);
        let earlier = self.approved_jobs.lock().get(&job.name).cloned();
        let is_approved =
            |earlier: &Arc<Job>| self.store().progress(|own| own.approved.as_ref() == Some(&earlier.revision));
        let approved = earlier.filter(is_approved).map(|earlier| Arc::new(sources.for_revision(&earlier)));
        let look = look(sources, approved.as_ref(), first_list).await;
        self.partial_looks =
            if look.incomplete.is_some() || look.impact.unknown > 0 { self.partial_looks + 1 } else { 0 };
        let Some(cause) = look.objection(job) else {
            info!(job = job.name, revision = job.revision, objects = look.impact.objects, "the job needs no approval");
            return true;
        };
        let (revision, command) = (&job.revision, self.command.clone());
        let message = format!(
            "revision {revision} {cause}. To go ahead, run `{command}`, or annotate the job with `{APPROVED}: {revision}`"
        );
        self.writer.status.ask_for_approval(Some((ApprovalRequest { impact: look.impact, command }, message)));
        false
    }
}

fn unused_approval(job: &Job, store: &JobStore) -> Option<String> {
    let approval = store.controls().borrow().approval(&job.name, &job.revision).cloned();
    approval.filter(|own| store.progress(|progress| progress.used_approval.as_ref() != Some(own)))
}
