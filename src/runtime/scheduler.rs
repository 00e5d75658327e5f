//! Starts a job's runs: on its schedule, on start, on request, and again after a transient error.
//! Runs never overlap, as each ends before the next is considered.

use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::alarm;
use crate::cluster::backoff;
use crate::decide::{Verdict, reason};
use crate::facts::Sources;
use crate::model::time;
use crate::state::{Run, UnfinishedRun};
use crate::sweep::Outcome;
use crate::write::{Writer, renew_sweep_cap};

/// Replicas' clocks differ, and a fail-over takes time; neither should repeat or lose a slot.
const SKEW: TimeDelta = TimeDelta::minutes(5);
/// A job with no slots gets its whole cap again from a start this long after it last did.
const CAP_PERIOD_WITHOUT_SLOTS: TimeDelta = TimeDelta::hours(1);

/// Whether a run is still owed its end, and its starting deadline allows another attempt.
fn is_resumable(sources: &Sources) -> bool {
    let deadline = sources.job.schedule.as_ref().and_then(|schedule| schedule.starting_deadline);
    let since = sources.decider.store.progress(|progress| progress.unfinished.as_ref().map(|run| run.since));
    since.is_some_and(|since| deadline.is_none_or(|deadline| sources.cluster.now() <= since + deadline + SKEW))
}

/// Never ends. `granted` is notified when permissions that were missing have been granted.
pub async fn schedule<F: Future<Output = Outcome>>(writer: &Writer, granted: &Notify, run: impl Fn() -> F) {
    let Writer { sources, status, .. } = writer;
    let (job, store, schedule) = (&sources.job, &sources.decider.store, sources.job.schedule.as_ref());
    let mut controls = store.controls();
    // A new schedule has missed nothing.
    let now = sources.cluster.now();
    store.edit_progress(|progress| {
        progress.last_slot = schedule.map(|_| progress.last_slot.filter(|last| *last < now + SKEW).unwrap_or(now));
    });
    store.save_soon();
    // A watch lists everything when it starts anyway.
    let mut is_owed = !job.watch && (job.on_start || is_resumable(sources));
    let (mut retry, mut failures) = (None::<Instant>, 0);
    loop {
        let now = sources.cluster.now();
        let (last_slot, answered) = store.progress(|progress| (progress.last_slot, progress.answered_trigger.clone()));
        let slot = schedule.zip(last_slot).and_then(|(schedule, last)| schedule.due_slot(last, now));
        let next = schedule.and_then(|schedule| schedule.next_after(last_slot.map_or(now, |last| last.max(now))));
        let trigger = controls.borrow_and_update().trigger(&job.name).cloned();
        status.set_next_run(next);

        let is_triggered = trigger.is_some() && trigger != answered;
        if !(is_owed || slot.is_some() || is_triggered) {
            let wait = next.map(|next| (next - now).to_std().unwrap_or_default());
            tokio::select! {
                () = alarm::after(wait.unwrap_or_default()), if wait.is_some() => {}
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => {
                    is_owed = is_resumable(sources);
                    retry = None;
                }
                () = granted.notified() => is_owed = is_resumable(sources),
                _ = controls.changed() => {}
            }
            continue;
        }

        let resumes = is_resumable(sources);
        store.edit_progress(|progress| {
            progress.last_slot = slot.or(last_slot);
            let resumes_the_trigger = resumes && progress.unfinished.as_ref().is_some_and(|run| run.trigger == trigger);
            let is_asked_for = slot.is_some() || (is_triggered && !resumes_the_trigger);
            if is_asked_for || !resumes {
                progress.unfinished = Some(UnfinishedRun { since: slot.unwrap_or(now), trigger: trigger.clone() });
            }
            // A start alone does not refill the cap, or a crash loop would.
            let renewed_at = *progress.cap_renewed_at.get_or_insert(now);
            if is_asked_for || (!resumes && schedule.is_none() && now - renewed_at >= CAP_PERIOD_WITHOUT_SLOTS) {
                renew_sweep_cap(progress, now);
            }
        });
        store.save_soon();
        info!(job = %job.name, slot = slot.map(time::format), "sweeping");
        let outcome = run().await;
        let failure = outcome.failure();
        match &failure {
            Some(error) => warn!(job = %job.name, counts = %outcome.tally, error, "the sweep failed"),
            None => info!(job = %job.name, counts = %outcome.tally, "the sweep is done"),
        }
        is_owed = false;
        failures = if outcome.is_transient { failures + 1 } else { 0 };
        let pause = backoff::pause(Duration::from_secs(2), Duration::from_secs(300), failures);
        retry = outcome.is_transient.then(|| Instant::now() + pause);
        status.finish_run(Run { started: now, finished: sources.cluster.now(), failure });
        let is_done = !sources.denials.take_lacked_a_permission()
            && !outcome.is_transient
            && outcome.incomplete.is_none()
            && outcome.tally.count(Verdict::Hold, reason::NEEDS_APPROVAL) == 0;
        store.edit_progress(|progress| {
            progress.answered_trigger.clone_from(&trigger);
            progress.unfinished.take_if(|_| is_done);
        });
        store.save_soon();
        // `sexton trigger --wait` shows the figures that come with its answer.
        let summary = status.read().summary.clone();
        store.edit_report(|report| {
            report.summary = summary;
            report.answered_trigger = trigger;
        });
    }
}
