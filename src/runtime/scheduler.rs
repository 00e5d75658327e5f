//! Starts a job's runs: on its schedule, on start, on request, and again after a transient error.
//! Sweeps never overlap, as each ends before the next is considered.

use std::sync::Arc;
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::alarm;
use super::catch_up::{CatchUp, Ticket};
use super::open_runs::{OpenRun, OpenRuns, Sequel};
use crate::cluster::backoff;
use crate::job::Job;
use crate::model::resource::Resource;
use crate::model::time::{self, Time};
use crate::state::{JobStore, Progress, UnfinishedRun};
use crate::sweep::Outcome;
use crate::write::{Writer, renew_sweep_cap};

/// Replicas' clocks differ, and a fail-over takes time; neither should repeat or lose a slot.
const SKEW: TimeDelta = TimeDelta::minutes(5);
/// A job with no slots gets its whole cap again from a start this long after it last did.
const CAP_PERIOD_WITHOUT_SLOTS: TimeDelta = TimeDelta::hours(1);

/// Whether a run is still owed its end, and its starting deadline allows another attempt.
fn is_resumable(job: &Job, progress: &Progress, now: Time) -> bool {
    let deadline = job.schedule.as_ref().and_then(|schedule| schedule.starting_deadline);
    progress.unfinished.as_ref().is_some_and(|run| deadline.is_none_or(|deadline| now <= run.since + deadline + SKEW))
}

fn due_slot(job: &Job, progress: &Progress, now: Time) -> Option<Time> {
    job.schedule.as_ref()?.due_slot(progress.last_slot?, now)
}

/// The slot that a job which starts now has to catch up.
pub fn missed_slot(job: &Job, store: &JobStore, now: Time) -> Option<Time> {
    store.progress(|progress| {
        let cut_short = progress.slot.filter(|_| !job.watch && is_resumable(job, progress, now));
        due_slot(job, progress, now).or(cut_short)
    })
}

pub struct Scheduler<'a> {
    pub writer: &'a Writer,
    pub catch_up: &'a CatchUp,
    pub targets: &'a [Arc<Resource>],
    /// Notified when permissions that were missing have been granted.
    pub granted: &'a Notify,
}

impl Scheduler<'_> {
    /// Never ends. The `ticket` for a missed slot is given up after the first sweep.
    pub async fn run<F: Future<Output = Outcome>>(self, mut ticket: Option<Ticket>, sweep: impl Fn() -> F) {
        let Writer { sources, status, containers, .. } = self.writer;
        let (job, store, schedule) = (&sources.job, &sources.decider.store, sources.job.schedule.as_ref());
        let (mut controls, mut runs) = (store.controls(), OpenRuns::new(self.writer));
        let may_resume = || store.progress(|progress| is_resumable(job, progress, sources.cluster.now()));
        // A new schedule has missed nothing.
        let now = sources.cluster.now();
        store.edit_progress(|progress| {
            progress.last_slot = schedule.map(|_| progress.last_slot.filter(|last| *last < now + SKEW).unwrap_or(now));
        });
        store.save_soon();
        // A run that has started its containers is followed to its end, whatever its starting deadline.
        let has_containers = store
            .progress(|own| own.unfinished.as_ref().and(own.slot))
            .is_some_and(|slot| containers.is_running_for(slot));
        // A watch lists everything when it starts anyway.
        let mut is_owed = !job.watch && (job.on_start || may_resume() || has_containers);
        let (mut retry, mut failures) = (None::<Instant>, 0);
        loop {
            let now = sources.cluster.now();
            // The failures from before a fail-over belong to the run that is about to be resumed.
            let sequel = if is_owed { Sequel::None } else { runs.settle(now) };
            let progress = store.progress(Progress::clone);
            let slot = due_slot(job, &progress, now);
            let next =
                schedule.and_then(|schedule| schedule.next_after(progress.last_slot.map_or(now, |last| last.max(now))));
            let trigger = controls.borrow_and_update().trigger(&job.name).cloned();
            status.set_next_run(next);

            let is_triggered = trigger.is_some() && trigger != progress.answered_trigger && !runs.answers(&trigger);
            let goes_on_at = if let Sequel::At(time) = sequel { Some(time) } else { None };
            if !(is_owed || slot.is_some() || is_triggered || goes_on_at.is_some_and(|time| time <= now)) {
                ticket = None;
                let wait =
                    next.into_iter().chain(goes_on_at).min().map(|next| (next - now).to_std().unwrap_or_default());
                tokio::select! {
                    () = alarm::after(wait.unwrap_or_default()), if wait.is_some() => {}
                    () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => {
                        is_owed = may_resume();
                        retry = None;
                    }
                    () = self.granted.notified() => is_owed = may_resume(),
                    _ = controls.changed() => {}
                    _ = runs.ended.changed() => {}
                }
                continue;
            }

            if let Some(slot) = slot.or(progress.slot.filter(|_| ticket.is_some())) {
                self.catch_up.until_earlier_slots_have_run(slot, self.targets).await;
            }
            let goes_on = sequel != Sequel::None || (is_owed && has_containers);
            let (own_slot, since) = self.begin(slot, &trigger, is_triggered, goes_on, now).await;
            info!(job = %job.name, slot = slot.map(time::format), "sweeping");
            let ended_before = *runs.ended.borrow();
            let outcome = sweep().await;
            match outcome.failure() {
                Some(error) => warn!(job = %job.name, counts = %outcome.tally, error, "the sweep failed"),
                None => info!(job = %job.name, counts = %outcome.tally, "the sweep is done"),
            }
            ticket = None;
            is_owed = false;
            failures = if outcome.is_transient { failures + 1 } else { 0 };
            let pause = backoff::pause(Duration::from_secs(2), Duration::from_secs(300), failures);
            retry = outcome.is_transient.then(|| Instant::now() + pause);
            runs.add(OpenRun {
                slot: own_slot,
                started: now,
                since,
                trigger: trigger.filter(|_| is_triggered),
                outcome,
                lacked_a_permission: sources.denials.take_lacked_a_permission(),
                ended_before,
                container_failure: None,
            });
        }
    }

    /// Notes in the state that a sweep begins. Returns its slot, and when its run was first begun.
    async fn begin(
        &self,
        slot: Option<Time>,
        trigger: &Option<String>,
        is_triggered: bool,
        goes_on: bool,
        now: Time,
    ) -> (Time, Time) {
        let (job, store) = (&self.writer.sources.job, &self.writer.sources.decider.store);
        let mut progress = store.progress(Progress::clone);
        let resumes = goes_on || is_resumable(job, &progress, now);
        let is_new_trigger = is_triggered && progress.unfinished.as_ref().is_none_or(|run| run.trigger != *trigger);
        let is_asked_for = slot.is_some() || is_new_trigger || (is_triggered && !resumes);
        let own_slot = slot.or(is_new_trigger.then(|| now.trunc_subsecs(3))).or(progress.slot).unwrap_or(now);
        let run = progress.unfinished.take().filter(|_| resumes && !is_asked_for);
        let run = run.unwrap_or(UnfinishedRun { since: slot.unwrap_or(now), trigger: trigger.clone() });
        let since = run.since;
        store.edit_progress(|progress| {
            progress.last_slot = slot.or(progress.last_slot);
            progress.slot = Some(own_slot);
            progress.unfinished = Some(run);
            // A start alone does not refill the cap, or a crash loop would.
            let renewed_at = *progress.cap_renewed_at.get_or_insert(now);
            if is_asked_for || (!resumes && job.schedule.is_none() && now - renewed_at >= CAP_PERIOD_WITHOUT_SLOTS) {
                renew_sweep_cap(progress, now);
            }
        });
        store.save_soon();
        // The next leader can work out a scheduled slot. Any other must be saved, or it would be sent for twice.
        if slot.is_none() && job.rules.iter().any(|rule| rule.again.is_some()) {
            store.save().await;
        }
        (own_slot, since)
    }
}
