//! The writes of a sweep. It reads on past the objects of a stalled lane, so that they delay no others.

use std::fmt::Display;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use crate::cluster::Address;
use crate::decide::{Decision, Verdict, reason};
use crate::model::time::Time;
use crate::write::{Decided, Handled, Lane, Pass, Place, Queue, Writer};

/// So much is read ahead of a stalled lane. Past it, only the names of that lane's objects are kept.
const MAX_WAITING_BYTES: usize = 8 << 20;
/// An object whose name alone is kept costs another read, which is worth it only after a stall this long.
const LASTING_STALL: Duration = Duration::from_secs(5);
const LOOK_FOR_STALLS: Duration = Duration::from_millis(250);

pub struct Due {
    pub decided: Decided,
    /// Since when it has been part of the backlog, if it is.
    pub since: Option<Time>,
}

/// The last word on one object.
pub struct Finished<'a> {
    pub name: &'a dyn Display,
    pub decision: &'a Decision,
    pub since: Option<Time>,
    pub is_transient: bool,
}

enum Work {
    Write(Box<Decided>),
    ReadAgain(Address),
}

struct Waiting {
    queue: Queue<(Work, Option<Time>)>,
    bytes: usize,
}

impl Waiting {
    /// Gives the object back if there is no room for it yet.
    fn offer(&mut self, due: Due) -> Option<Due> {
        let lane = Lane { rule: due.decided.decision.rule, namespace: due.decided.object.namespace.as_str().into() };
        let fits = self.bytes < MAX_WAITING_BYTES;
        let keeps_content = match self.queue.stalled_since(&lane) {
            Some(_) if fits => true,
            Some(since) if since.elapsed() > LASTING_STALL => false,
            None if !self.queue.has_enough_waiting() || (fits && self.queue.has_a_stalled_lane()) => true,
            _ => return Some(due),
        };
        let Due { mut decided, since } = due;
        let work = match decided.decision.intent.as_ref().filter(|_| keeps_content) {
            Some(intent) => {
                // This copy does not keep its whole page in memory.
                decided.object = intent.object().clone();
                self.bytes += decided.object.json.len();
                Work::Write(Box::new(decided))
            }
            None => Work::ReadAgain(Address::of(&decided.object)),
        };
        let order = self.queue.last(false);
        self.queue.push(&lane, order, (work, since));
        None
    }

    fn take(&mut self) -> Option<(Work, Option<Time>, Place)> {
        let ((work, since), place) = self.queue.take()?;
        if let Work::Write(decided) = &work {
            self.bytes -= decided.object.json.len();
        }
        Some((work, since, place))
    }
}

/// Ends when `due` is closed and all of it is finished.
pub async fn write_all(writer: &Writer, pass: &Pass, mut due: mpsc::Receiver<Due>, finish: impl Fn(Finished) + Sync) {
    let mut waiting = Waiting { queue: Queue::new(writer.sources.job.concurrency, 0), bytes: 0 };
    let mut running = FuturesUnordered::new();
    let (mut next, mut is_open) = (None, true);
    let mut ticks = interval(LOOK_FOR_STALLS);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        next = next.and_then(|due| waiting.offer(due));
        if let Some((work, since, place)) = waiting.take() {
            running.push(write(writer, pass, work, since, place, &finish).boxed());
            continue;
        }
        if !is_open && waiting.queue.is_idle() {
            return;
        }
        tokio::select! {
            biased;
            Some(place) = running.next() => waiting.queue.finish(&place),
            received = due.recv(), if is_open && next.is_none() => {
                is_open = received.is_some();
                next = received;
            }
            _ = ticks.tick(), if !running.is_empty() => {}
        }
    }
}

async fn write(
    writer: &Writer,
    pass: &Pass,
    work: Work,
    since: Option<Time>,
    place: Place,
    finish: &(impl Fn(Finished) + Sync),
) -> Place {
    let decided = match work {
        Work::Write(decided) => *decided,
        Work::ReadAgain(address) => match writer.read_and_decide(&pass.view, &place, &address).await {
            Ok(Some(decided)) => decided,
            unread => {
                let error = unread.err();
                let gone = || Decision::new(Verdict::Skip, place.lane.rule, Some(reason::GONE.into()));
                let decision = &error.as_ref().map_or_else(gone, |error| Decision::failed(place.lane.rule, error));
                let is_transient = error.is_some_and(|error| error.is_transient());
                finish(Finished { name: &address, decision, since, is_transient });
                return place;
            }
        },
    };
    let Handled { decided, is_transient } = writer.act(pass, &place, decided).await;
    finish(Finished { name: &decided.object, decision: &decided.decision, since, is_transient });
    place
}
