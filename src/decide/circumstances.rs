//! The holds that follow a decision to act. `plan`, `explain`, `test`, a sweep and a watch all take them from here.

use chrono::TimeDelta;

use super::{Decision, Verdict, reason};
use crate::job::{Action, Job, Rule};
use crate::model::time::Time;

/// When to look again at a hold whose end nothing announces.
pub const RECHECK: TimeDelta = TimeDelta::seconds(3);

/// What stands in the way of a write, apart from the object and the facts.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// The object is a Secret, and the archive does not take Secrets.
    pub cannot_be_archived: bool,
    pub awaits_approval: bool,
    /// One of the job's watches is down or still listing.
    pub is_unwatched: bool,
    pub is_state_full: bool,
    /// The end of the pause in a fight over the object.
    pub contested_until: Option<Time>,
}

impl Circumstances {
    /// Why the rule may not act now, and when to look again.
    pub fn hold(&self, job: &Job, rule: &Rule, now: Time) -> Option<(&'static str, Option<Time>)> {
        if self.cannot_be_archived && rule.action.archives() {
            Some((reason::SECRET_NOT_ARCHIVED, None))
        } else if self.awaits_approval && !matches!(rule.action, Action::Report { .. }) {
            // Even a label is held, since it may be what marks the object for a delete.
            Some((reason::NEEDS_APPROVAL, None))
        } else if self.is_unwatched && rule.for_.is_some() {
            Some((reason::UNWATCHED, None))
        } else if self.is_state_full && rule.action.needs_a_record() && !job.dry_run {
            Some((reason::STATE_FULL, Some(now + RECHECK)))
        } else if self.contested_until.is_some() && !rule.action.fires_once() {
            Some((reason::CONTESTED, self.contested_until))
        } else {
            None
        }
    }

    pub fn apply(&self, job: &Job, decision: &mut Decision, now: Time) {
        let rule = decision.rule.filter(|_| decision.intent.is_some());
        if let Some((reason, retry)) = rule.and_then(|rule| self.hold(job, &job.rules[rule], now)) {
            if reason == reason::CONTESTED {
                decision.message = Some("the object keeps coming back, or the change keeps being reverted".into());
            }
            decision.end(Verdict::Hold, reason, retry);
        }
    }
}
