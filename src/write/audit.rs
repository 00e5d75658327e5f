//! The record of a write: its log line, its counter and its row among the recent ones.

use std::fmt::Display;

use tracing::{info, warn};

use crate::decide::{Decision, Intent};
use crate::facts::Sources;
use crate::job::Job;
use crate::status::{JobStatus, Outcome, Write};

/// Recorded when dropped, so that a write that is cancelled in flight has its line too.
pub struct Audit<'a> {
    pub sources: &'a Sources,
    pub status: &'a JobStatus,
    pub rule: usize,
    pub intent: &'a Intent,
    pub outcome: Outcome,
    pub error: Option<String>,
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Self { sources: Sources { job, cluster, .. }, outcome, .. } = *self;
        let (job, rule, uid) = (&job.name, &job.rules[self.rule], &self.intent.object().uid);
        let (action, object) = (rule.action.key(), self.intent.object().to_string());
        match &self.error {
            Some(error) => {
                warn!(target: "audit", %job, rule = %rule.name, %action, %object, %uid, outcome = %outcome.name(), error)
            }
            None => info!(target: "audit", %job, rule = %rule.name, %action, %object, %uid, outcome = %outcome.name()),
        }
        let (job, rule) = (job.clone(), rule.name.clone());
        self.status.add_write(Write { at: cluster.now(), job, rule, action, object, outcome });
    }
}

pub fn log_error(job: &Job, object: &impl Display, decision: &Decision) {
    let rule = decision.rule.map(|rule| job.rules[rule].name.as_str());
    warn!(job = %job.name, rule, %object, error = decision.message, "an object is in error");
}
