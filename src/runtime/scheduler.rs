//! Starts a job's runs: on its schedule, on start, on request, and again after a passing failure.
//! Runs never overlap, as each ends before the next is considered.

use std::sync::atomic::Ordering;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use crate::cluster::backoff;
use crate::runtime::alarm;
use crate::runtime::engine::Runner;
use crate::state::Unfinished;
use crate::status::Run;
use crate::sweep::Report;
use crate::write::budget;

/// Replicas' clocks differ, and a fail-over takes time; neither should repeat or lose a slot.
const SKEW: TimeDelta = TimeDelta::minutes(5);

/// Whether a run is still owed its end, and its starting deadline allows another attempt.
fn is_resumable(runner: &Runner) -> bool {
    let deadline = runner.job.schedule.as_ref().and_then(|schedule| schedule.starting_deadline);
    let since = runner.store.read(&runner.job.name, |state| state.unfinished.as_ref().map(|run| run.since));
    since.is_some_and(|since| deadline.is_none_or(|deadline| runner.cluster().now() <= since + deadline + SKEW))
}

/// Never ends. `repaired` rings when rights that were missing have been granted.
pub async fn schedule<F: Future<Output = Report>>(runner: &Runner, repaired: &Notify, run: impl Fn() -> F) {
    let (job, store) = (&runner.job, &runner.store);
    let mut controls = store.controls.subscribe();
    // A new schedule has missed nothing.
    let now = runner.cluster().now();
    store.edit(&job.name, |state| {
        state.last_slot =
            job.schedule.as_ref().map(|_| state.last_slot.filter(|last| *last < now + SKEW).unwrap_or(now))
    });
    store.save_soon();
    // A watch lists everything when it starts anyway.
    let mut owed = !job.watch && (job.on_start || is_resumable(runner));
    let (mut retry, mut failures) = (None::<Instant>, 0);
    loop {
        let now = runner.cluster().now();
        let (last_slot, answered) = store.read(&job.name, |state| (state.last_slot, state.answered_trigger.clone()));
        let slot = job.schedule.as_ref().zip(last_slot).and_then(|(schedule, last)| schedule.due_slot(last, now));
        let next =
            job.schedule.as_ref().and_then(|schedule| schedule.next_after(last_slot.map_or(now, |last| last.max(now))));
        let trigger = controls.borrow_and_update().triggers.get(&job.name).cloned();
        runner.status.lock().summary.next_run = next;

        let is_triggered = trigger.is_some() && trigger != answered;
        if !(owed || slot.is_some() || is_triggered) {
            let wait = next.map(|next| (next - now).to_std().unwrap_or_default());
            tokio::select! {
                () = alarm::after(wait.unwrap_or_default()), if wait.is_some() => {}
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => (owed, retry) = (is_resumable(runner), None),
                () = repaired.notified() => owed = is_resumable(runner),
                _ = controls.changed() => {}
            }
            continue;
        }

        let is_new = slot.is_some() || !is_resumable(runner);
        store.edit(&job.name, |state| {
            state.last_slot = slot.or(last_slot);
            if is_new || (is_triggered && state.unfinished.as_ref().is_some_and(|run| run.trigger != trigger)) {
                state.unfinished = Some(Unfinished { since: slot.unwrap_or(now), trigger: trigger.clone() });
                budget::renew(state);
            }
        });
        store.save_soon();
        info!(job = %job.name, slot = slot.map(crate::model::time::format), "sweeping");
        let report = run().await;
        let (finished, failure) = (runner.cluster().now(), report.failure());
        match &failure {
            Some(error) => warn!(job = %job.name, counts = %report.tally, error, "the sweep failed"),
            None => info!(job = %job.name, counts = %report.tally, "the sweep is done"),
        }
        let failed = failure.is_some();
        (owed, failures) = (false, if report.transient { failures + 1 } else { 0 });
        retry = report
            .transient
            .then(|| Instant::now() + backoff::pause(Duration::from_secs(2), Duration::from_secs(300), failures));
        {
            let mut status = runner.status.lock();
            *status.runs.entry(!failed).or_default() += 1;
            status.summary.last_success = status.summary.last_success.max((!failed).then_some(finished));
            status.summary.last_run = Some(Run { started: now, finished, failure });
        }
        let summary = runner.status.lock().summary.clone();
        let lacked_rights = runner.lacked_a_right.swap(false, Ordering::Relaxed);
        store.edit(&job.name, |state| {
            (state.summary, state.answered_trigger) = (summary, trigger);
            state.unfinished.take_if(|_| !report.transient && report.incomplete.is_none() && !lacked_rights);
        });
        store.save_soon();
    }
}
