//! The record of a write: its log line, its counter and its row among the recent ones.

use tracing::{info, warn};

use crate::decide::Intent;
use crate::runtime::engine::Runner;
use crate::status::{Outcome, Write};

/// Recorded when dropped, so that a write that is cancelled in flight has its line too.
pub struct Audit<'a> {
    pub runner: &'a Runner,
    pub rule: usize,
    pub intent: &'a Intent,
    pub outcome: Outcome,
    pub error: Option<String>,
}

impl Audit<'_> {
    pub fn finish(self) -> Outcome {
        self.outcome
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Self { runner, outcome, .. } = *self;
        let (job, rule, uid) = (&runner.job.name, &runner.job.rules[self.rule], &self.intent.object().uid);
        let (action, object) = (rule.action.key(), self.intent.object().to_string());
        match &self.error {
            Some(error) => {
                warn!(target: "audit", %job, rule = %rule.name, %action, %object, %uid, outcome = %outcome.name(), error)
            }
            None => info!(target: "audit", %job, rule = %rule.name, %action, %object, %uid, outcome = %outcome.name()),
        }
        *runner.status.lock().actions.entry((action, outcome)).or_default() += 1;
        runner.engine.board.record(Write {
            at: runner.cluster().now(),
            job: job.clone(),
            rule: rule.name.clone(),
            action,
            object,
            outcome,
        });
    }
}
