//! Starts a job's runs: on its schedule, on start, on request, and again after a passing failure.
//! Runs never overlap, as each ends before the next is considered.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::board::Run;
use super::sweep::Report;
use super::{Runner, alarm};
use crate::cluster::backoff;

/// Never ends. `repaired` rings when rights that were missing have been granted.
pub async fn schedule<F: Future<Output = Report>>(runner: &Runner, repaired: &Notify, run: impl Fn() -> F) {
    let (job, store) = (&runner.job, &runner.store);
    let mut controls = store.controls.subscribe();
    // A new schedule has missed nothing.
    let now = runner.cluster().now();
    store.edit(&job.name, |state| {
        state.last_slot = job.schedule.as_ref().map(|_| state.last_slot.map_or(now, |last| last.min(now)))
    });
    store.save_soon();
    // A watch lists everything when it starts anyway.
    let mut owed = !job.watch && (job.on_start || store.read(&job.name, |state| state.unfinished));
    let (mut retry, mut failures, mut failed) = (None::<Instant>, 0, false);
    loop {
        let now = runner.cluster().now();
        let (last_slot, answered) = store.read(&job.name, |state| (state.last_slot, state.answered_trigger.clone()));
        let slot = job.schedule.as_ref().zip(last_slot).and_then(|(schedule, last)| schedule.due_slot(last, now));
        let next =
            job.schedule.as_ref().and_then(|schedule| schedule.next_after(last_slot.map_or(now, |last| last.max(now))));
        let trigger = controls.borrow_and_update().triggers.get(&job.name).cloned();
        runner.status.lock().summary.next_run = next;

        if !(owed || slot.is_some() || (trigger.is_some() && trigger != answered)) {
            let wait = next.map(|next| (next - now).to_std().unwrap_or_default());
            tokio::select! {
                () = alarm::after(wait.unwrap_or_default()), if wait.is_some() => {}
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => owed = true,
                () = repaired.notified() => owed = failed,
                _ = controls.changed() => {}
            }
            continue;
        }

        store.edit(&job.name, |state| (state.last_slot, state.unfinished) = (slot.or(last_slot), true));
        store.save_soon();
        info!(job = %job.name, slot = slot.map(crate::expr::time::format), "sweeping");
        let report = run().await;
        let (finished, failure) = (runner.cluster().now(), report.failure());
        match &failure {
            Some(error) => warn!(job = %job.name, counts = %report.tally, error, "the sweep failed"),
            None => info!(job = %job.name, counts = %report.tally, "the sweep is done"),
        }
        (owed, failed, failures) = (false, failure.is_some(), if report.transient { failures + 1 } else { 0 });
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
        store.edit(&job.name, |state| {
            (state.summary, state.unfinished, state.answered_trigger) = (summary, report.transient, trigger)
        });
        store.save_soon();
    }
}
