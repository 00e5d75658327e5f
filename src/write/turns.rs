//! A write's turn: room in its rule's window, the job's rate and the process's, and facts that are still true.

use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::Decided;
use super::pace::Pacer;
use super::queue::{Order, Place};
use super::shared::Shared;
use super::window::{Class, Slot, Window};
use crate::decide::{Decision, Intent};
use crate::facts::View;
use crate::job::Job;
use crate::status::JobStatus;

/// Facts that were fresh before a wait for the process's rate are checked again after a wait this long.
const NOTICEABLE: Duration = Duration::from_millis(250);

pub struct Turns {
    /// By rule, since their writes may differ widely in how long they take, and one must not wait for another's facts.
    rules: Vec<RuleTurns>,
    pacer: Pacer,
    /// Writes that were spaced by the rate can bunch up again behind a slow read, so the sends are spaced too.
    sends: Pacer,
    /// One write of a job at a time waits for the process's rate, so that jobs take turns. Urgent writes have their own.
    at_the_process_rate: [Mutex<()>; 2],
}

struct RuleTurns {
    window: Window,
    /// By [`Class`]. Only the write whose turn it is reads its facts, so that they are fresh when it is sent.
    next: [Mutex<()>; 3],
}

pub enum Turn<'a> {
    Now(Slot<'a>),
    /// Fresh facts give this other decision.
    Changed(Box<Decision>),
}

impl Turns {
    pub fn new(job: &Job) -> Self {
        let rule = |_| RuleTurns { window: Window::new(job.concurrency), next: Default::default() };
        Self {
            rules: job.rules.iter().map(rule).collect(),
            pacer: Pacer::new(job.rate),
            sends: Pacer::new(job.rate),
            at_the_process_rate: Default::default(),
        }
    }

    pub fn window(&self, rule: usize) -> &Window {
        &self.rules[rule].window
    }

    /// The last wait before a send. With `false`, its facts would be old by then, and it needs a new turn.
    pub async fn space_send(&self) -> bool {
        self.sends.wait_at_most(NOTICEABLE).await
    }

    pub async fn wait(
        &self,
        (shared, status): (&Shared, &JobStatus),
        view: &View,
        place: &Place,
        rule: usize,
        decided: &Decided,
    ) -> Turn<'_> {
        let asked = &decided.decision.asked;
        if !asked.is_empty() {
            // A slow service must not hold up the rule's other writes.
            place.timed(view.refresh_lookups(asked), || {}).await;
        }
        let is_urgent = matches!(place.order, Order::Urgent(_));
        let (_turn, slot) = self.rules[rule].enter(place, is_urgent).await;
        let started = Instant::now();
        self.pacer.wait().await;
        let own_wait = started.elapsed();
        if let Some(changed) = reconsider(view, place, decided).await {
            return Turn::Changed(changed);
        }
        let verified = Instant::now();
        {
            let _job_turn = self.at_the_process_rate[usize::from(is_urgent)].lock().await;
            let started = Instant::now();
            shared.pace().await;
            status.add_paced(own_wait + started.elapsed());
        }
        if verified.elapsed() > NOTICEABLE
            && let Some(changed) = reconsider(view, place, decided).await
        {
            return Turn::Changed(changed);
        }
        Turn::Now(slot)
    }
}

impl RuleTurns {
    /// A write whose lane stalls or recovers while it waits moves to the other line.
    async fn enter(&self, place: &Place, is_urgent: bool) -> (MutexGuard<'_, ()>, Slot<'_>) {
        let mut stalls = place.stalls();
        loop {
            let class = match (stalls.borrow_and_update().is_some(), is_urgent) {
                (true, _) => Class::Stalled,
                (false, true) => Class::Urgent,
                (false, false) => Class::Bulk,
            };
            let enter = async { (self.next[class as usize].lock().await, self.window.enter(class).await) };
            tokio::select! {
                biased;
                _ = stalls.changed() => {}
                entered = enter => return entered,
            }
        }
    }
}

/// The decision that fresh facts give, if it is not the same write.
async fn reconsider(view: &View, place: &Place, decided: &Decided) -> Option<Box<Decision>> {
    let Decided { object, decision, seen } = decided;
    let intent = decision.intent.as_ref().filter(|_| !decision.asked.is_empty())?;
    let fresh = if !intent.takes_away()
        && !view.is_stale(&decision.asked)
        && let Ok(fresh) = view.current().try_decide(object, None)
    {
        fresh
    } else {
        place.timed(view.live(*seen).decide(object), || {}).await
    };
    // What is sent once carries the time, so it never equals itself.
    let is_same = |other: &Intent| {
        if intent.once().is_some() { other.once() == intent.once() } else { other.change() == intent.change() }
    };
    (fresh.rule != decision.rule || !fresh.intent.as_ref().is_some_and(is_same)).then(|| Box::new(fresh))
}
