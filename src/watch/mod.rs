//! A job under `triggers.watch`: decides each object when it changes, when a fact that it read
//! changes, and when its time comes.

mod feeds;
mod indexes;
mod ledger;
mod queue;
mod table;
mod targets;
mod timers;

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{MissedTickBehavior, sleep};

use crate::cluster::Event;
use crate::decide::Verdict;
use crate::facts::view::View;
use crate::runtime::engine::Runner;
use crate::runtime::readiness::Resolved;
use crate::status::Problem;
use crate::sweep::Report;
use feeds::{Feeds, Role};
use indexes::Indexes;
use targets::Targets;
use timers::Vigil;

const EVENTS_AT_ONCE: usize = 128;
/// How often a healthy watch counts as a success.
const SUCCESS_EVERY: TimeDelta = TimeDelta::seconds(30);

/// Asks a watch to list again, and hears when it has done all that was due.
pub type Resync = oneshot::Sender<Report>;

struct Reconciler<'a> {
    runner: &'a Arc<Runner>,
    view: View,
    feeds: Feeds,
    indexes: Arc<Indexes>,
    targets: Targets,
    vigil: Vigil,
    /// A run in progress, and how many actions had been done before it.
    resync: Option<(Resync, u64)>,
}

/// Never ends. `lease` is how long standbys wait for a silent leader.
pub async fn reconcile(
    runner: &Arc<Runner>,
    resolved: &Resolved,
    lease: Duration,
    mut resyncs: mpsc::Receiver<Resync>,
) {
    let indexes = Arc::new(Indexes::new(resolved));
    let mut view = View::new(runner);
    view.watched = Some(indexes.clone());
    let feeds = Feeds::new(&runner.job, resolved);
    let targets = Targets::new(&view, feeds.resources());
    let mut this = Reconciler { runner, view, indexes, targets, feeds, vigil: Vigil::new(runner, lease), resync: None };
    this.publish_sources();

    let mut events = this.feeds.subscribe(runner);
    let mut batch = Vec::new();
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let alarm = this.targets.next_wake().map(|wake| (wake - runner.cluster().now()).to_std().unwrap_or_default());
        let finished = tokio::select! {
            _ = events.recv_many(&mut batch, EVENTS_AT_ONCE) => None,
            Some(finished) = this.targets.next_finished() => Some(finished),
            () = sleep(alarm.unwrap_or_default()), if alarm.is_some() => None,
            _ = ticks.tick() => {
                this.view.snapshots.forget_old();
                None
            }
            Some(resync) = resyncs.recv(), if this.resync.is_none() => {
                this.resync = Some((resync, this.targets.done()));
                events = this.feeds.subscribe(runner);
                this.publish_sources();
                None
            }
        };
        this.keep_vigil();
        if let Some(finished) = finished {
            this.targets.finish(finished);
        }
        for (feed, event) in batch.drain(..) {
            this.handle(feed, event);
        }
        this.keep_vigil();
        this.targets.advance();
        this.publish();
        // Deciding never waits, so other tasks get their turn here.
        tokio::task::yield_now().await;
    }
}

impl Reconciler<'_> {
    fn handle(&mut self, feed: usize, event: Event) {
        let (role, epoch) = self.feeds.note(feed, &event);
        let job = &self.runner.job;
        match (role, event) {
            (Role::Target, Event::Listed(object)) => self.targets.observe(feed, epoch, object, false),
            (Role::Target, Event::Changed(object)) => self.targets.observe(feed, epoch, object, true),
            (Role::Target, Event::Deleted(object)) => self.targets.forget(feed, &object),
            (Role::Related(source), Event::Listed(object) | Event::Changed(object)) => {
                let keys = self.indexes.update(job, source, (feed, epoch), &object, true);
                self.targets.facts_changed(source, &keys);
            }
            (Role::Related(source), Event::Deleted(object)) => {
                let keys = self.indexes.update(job, source, (feed, epoch), &object, false);
                self.targets.facts_changed(source, &keys);
            }
            (role, event) => {
                match (role, event) {
                    (Role::Target, Event::Synced(_)) => {
                        self.targets.listed(feed, epoch, self.feeds.targets_are_known())
                    }
                    (Role::Related(source), Event::Synced(_)) => {
                        let keys = self.indexes.listed(source, (feed, epoch));
                        self.targets.facts_changed(source, &keys);
                        self.view.snapshots.expect_pages(source, self.feeds.pages(source));
                    }
                    (_, Event::Broken(error)) => self.runner.heed(&error),
                    _ => {}
                }
                self.publish_sources();
            }
        }
    }

    fn publish_sources(&mut self) {
        for source in 0..self.runner.job.related.len() {
            if self.indexes.set_condition(source, self.feeds.condition(source)) {
                self.targets.facts_changed(source, &[Arc::default()]);
            }
        }
    }

    fn keep_vigil(&mut self) {
        let is_whole = self.feeds.are_current();
        if is_whole && self.vigil.watched(self.runner) {
            self.targets.timers_restarted();
        }
        self.targets.timers_may_fire(is_whole);
    }

    fn publish(&mut self) {
        let (now, failing) = (self.runner.cluster().now(), self.feeds.lasting_failure());
        let mut status = self.runner.status.lock();
        status.set_problem(&self.runner.job.name, Problem::WatchFailing, failing.map(ToString::to_string));
        // Until the watch has the whole picture, the figures of the last leader stand.
        if self.feeds.have_answered() {
            self.targets.publish(&mut status);
        }
        let is_whole = self.feeds.are_current();
        if is_whole
            && status.summary.last_success.is_none_or(|last| now - last > SUCCESS_EVERY)
            && status.summary.tally.failure().is_none()
        {
            status.summary.last_success = Some(now);
        }
        if let Some((reply, before)) =
            self.resync.take_if(|_| failing.is_some() || (is_whole && self.targets.is_idle()))
        {
            let mut tally = status.summary.tally.clone();
            tally.add(Verdict::Act, None, (self.targets.done() - before) as i64);
            let _ = reply.send(Report { tally, incomplete: failing.cloned(), transient: false });
        }
    }
}
