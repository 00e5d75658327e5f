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
use crate::sweep::look;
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
    unsure_looks: u32,
}

impl<'a> Approval<'a> {
    pub fn new(writer: &'a Writer, approved_jobs: &'a ApprovedJobs, lease: &Address) -> Self {
        let job = &writer.sources.job;
        let mut command = format!("sexton approve {} --revision {} -n {}", job.name, job.revision, lease.namespace);
        if lease.name != "sexton" {
            command += &format!(" --leader-election-lease-name {}", lease.name);
        }
        Self { writer, approved_jobs, command, unsure_looks: 0 }
    }

    fn job(&self) -> &'a Arc<Job> {
        &self.writer.sources.job
    }

    fn store(&self) -> &'a JobStore {
        &self.writer.sources.decider.store
    }

    /// Returns whether the job may go ahead. If not, its actions that need approval are held.
    pub async fn seek(&mut self) -> bool {
        let job = self.job();
        if job.dry_run {
            self.withdraw();
            return true;
        }
        let is_settled = self.store().progress(|progress| progress.approved.as_ref() == Some(&job.revision))
            || !job.may_need_approval();
        let is_given = is_settled || self.unused_approval().is_some() || self.passes_a_look().await;
        self.writer.sources.decider.set_awaits_approval(!is_given);
        if is_given {
            self.record();
        }
        is_given
    }

    /// For a job that has to wait. `granted` is notified when permissions that were missing have been granted.
    pub async fn until_given(&mut self, granted: &Notify) {
        let mut controls = self.store().controls();
        let (job, used) = (self.job(), self.store().progress(|progress| progress.used_approval.clone()));
        let commanded = async {
            let _ = controls
                .wait_for(|now| now.approval(&job.name, &job.revision).is_some_and(|own| Some(own) != used.as_ref()))
                .await;
        };
        let passed = async {
            loop {
                let pause = match self.unsure_looks {
                    0 => LOOK_EVERY,
                    count => backoff::pause(FIRST_RETRY, LOOK_EVERY, count),
                };
                tokio::select! { () = sleep(pause) => {}, () = granted.notified() => {} }
                if self.passes_a_look().await {
                    return;
                }
            }
        };
        tokio::select! { () = commanded => info!(job = job.name, revision = job.revision, "approved"), () = passed => {} }
        self.record();
    }

    fn unused_approval(&self) -> Option<String> {
        let approval = self.store().controls().borrow().approval(&self.job().name, &self.job().revision).cloned();
        approval.filter(|own| self.store().progress(|progress| progress.used_approval.as_ref() != Some(own)))
    }

    fn record(&self) {
        let (job, approval) = (self.job(), self.unused_approval());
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
        let approval = self.unused_approval();
        self.store().edit_progress(|progress| {
            if progress.approved.take().is_some() {
                progress.used_approval = approval.or(progress.used_approval.take());
            }
        });
        self.store().save_soon();
    }

    async fn passes_a_look(&mut self) -> bool {
        let (job, sources) = (self.job(), &self.writer.sources);
        let earlier = self.approved_jobs.lock().get(&job.name).cloned();
        let is_approved =
            |earlier: &Arc<Job>| self.store().progress(|own| own.approved.as_ref() == Some(&earlier.revision));
        let approved = earlier.filter(is_approved).map(|earlier| Arc::new(sources.for_revision(&earlier)));
        let look = look(sources, approved.as_ref()).await;
        self.unsure_looks =
            if look.incomplete.is_some() || look.impact.unknown > 0 { self.unsure_looks + 1 } else { 0 };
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
