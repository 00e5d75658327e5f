//! What a write waits for: room in its rule's window, the job's rate and the process's, and facts that are still true.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, SemaphorePermit};
use tokio::time::Instant;

use super::Decided;
use super::pace::Pacer;
use super::queue::{Order, Place};
use super::shared::Shared;
use super::window::{Slot, Window};
use crate::decide::{Decision, Intent};
use crate::facts::View;
use crate::job::Job;
use crate::status::JobStatus;

/// Facts that were fresh before a wait for the process's rate are checked again after a wait this long.
const NOTICEABLE: Duration = Duration::from_millis(250);

pub struct Throttle {
    shared: Arc<Shared>,
    status: Arc<JobStatus>,
    /// By rule, since their writes may differ widely in how long they take, and one must not wait for another's facts.
    rules: Vec<RuleThrottle>,
    pacer: Pacer,
    /// Writes that were spaced by the rate can bunch up again behind a slow read, so the sends are spaced too.
    sends: Pacer,
    /// One write of a job at a time waits for the process's rate, so that jobs take turns. Urgent writes have their own.
    at_the_process_rate: [Mutex<()>; 2],
}

struct RuleThrottle {
    window: Window,
    /// Only the next write reads its facts, so that they are fresh when it is sent. Urgent writes have their own line.
    next: [Mutex<()>; 2],
}

pub enum Clearance<'a> {
    /// Both are kept until the write has been answered.
    Given(Slot<'a>, Option<SemaphorePermit<'a>>),
    /// Fresh facts give this other decision.
    Changed(Box<Decision>),
}

impl Throttle {
    pub fn new(job: &Job, shared: Arc<Shared>, status: Arc<JobStatus>) -> Self {
        let rule = |_| RuleThrottle { window: Window::new(job.concurrency), next: Default::default() };
        Self {
            shared,
            status,
            rules: job.rules.iter().map(rule).collect(),
            pacer: Pacer::new(job.rate),
            sends: Pacer::new(job.rate),
            at_the_process_rate: Default::default(),
        }
    }

    pub fn window(&self, rule: usize) -> &Window {
        &self.rules[rule].window
    }

    /// The last wait before a send. With `false`, its facts would be old by then, and it has to wait again.
    pub async fn space_send(&self) -> bool {
        self.sends.wait_at_most(NOTICEABLE).await
    }

    pub async fn wait<'a>(&'a self, view: &View, place: &'a Place, rule: usize, decided: &Decided) -> Clearance<'a> {
        let asked = &decided.decision.asked;
        if !asked.is_empty() {
            // A slow service must not hold up the rule's other writes.
            place.read(view.refresh_lookups(asked)).await;
        }
        let is_urgent = matches!(place.order, Order::Urgent(_));
        let RuleThrottle { window, next } = &self.rules[rule];
        let enter = || async { (next[usize::from(is_urgent)].lock().await, window.enter(is_urgent).await) };
        let ((_is_next, slot), permit) = place.when_the_lane_allows(enter).await;
        let started = Instant::now();
        self.pacer.wait().await;
        let own_wait = started.elapsed();
        if let Some(changed) = reconsider(view, place, decided).await {
            return Clearance::Changed(changed);
        }
        let verified = Instant::now();
        {
            let _is_next_of_the_job = self.at_the_process_rate[usize::from(is_urgent)].lock().await;
            let started = Instant::now();
            self.shared.pace().await;
            self.status.add_paced(own_wait + started.elapsed());
        }
        if verified.elapsed() > NOTICEABLE
            && let Some(changed) = reconsider(view, place, decided).await
        {
            return Clearance::Changed(changed);
        }
        Clearance::Given(slot, permit)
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
        place.wait(view.rest_before_live_reads(&decision.asked, *seen)).await;
        place.read(view.live(*seen).decide(object)).await
    };
    // What is sent once carries the time, so it never equals itself.
    let is_same = |other: &Intent| {
        if intent.once().is_some() { other.once() == intent.once() } else { other.change() == intent.change() }
    };
    (fresh.rule != decision.rule || !fresh.intent.as_ref().is_some_and(is_same)).then(|| Box::new(fresh))
}
