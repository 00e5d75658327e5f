//! A timer counts only time that was watched: after a longer gap than a fail-over, all start again.

use std::time::Duration;

use chrono::TimeDelta;

use crate::model::time::Time;
use crate::runtime::engine::Runner;

pub struct Vigil {
    watched_at: Time,
    saved_at: Option<Time>,
    /// How often `watched_at` is saved. Each save writes the whole state, so long timers save rarely.
    heartbeat: TimeDelta,
    longest_gap: TimeDelta,
}

impl Vigil {
    pub fn new(runner: &Runner, lease: Duration) -> Self {
        let (job, now) = (&runner.job, runner.cluster().now());
        let lease = TimeDelta::from_std(lease).unwrap_or_default();
        let shortest = job.rules.iter().filter_map(|rule| rule.for_).min().unwrap_or_default();
        let heartbeat = (shortest / 20).min(TimeDelta::minutes(5)).max(lease / 3);
        let longest_gap = lease * 2 + TimeDelta::seconds(5);
        // The last leader may have watched for up to a heartbeat after it last said so.
        let watched_at = runner.store.read(&job.name, |state| state.watched_at).map(|at| now.min(at + heartbeat));
        let watched_at = watched_at.filter(|at| now - *at <= longest_gap);
        if watched_at.is_none() {
            runner.store.stop_timers(&job.name);
        }
        Self { watched_at: watched_at.unwrap_or(now), saved_at: None, heartbeat, longest_gap }
    }

    /// Notes that nothing is being missed now. Returns whether the timers had to start again.
    pub fn watched(&mut self, runner: &Runner) -> bool {
        let (name, now) = (&runner.job.name, runner.cluster().now());
        if runner.job.rules.iter().all(|rule| rule.for_.is_none()) {
            return false;
        }
        let had_gap = now - std::mem::replace(&mut self.watched_at, now) > self.longest_gap;
        if had_gap {
            runner.store.stop_timers(name);
        }
        if self.saved_at.is_none_or(|saved| now - saved > self.heartbeat) && runner.store.has_timers(name) {
            self.saved_at = Some(now);
            runner.store.edit(name, |state| state.watched_at = Some(now));
        }
        had_gap
    }
}
