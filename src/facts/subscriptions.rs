//! Serves each query of each job from the widest watch that some job needs anyway.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::shared_watch::{SharedWatch, Subscriber};
use crate::cluster::{Cluster, Event, Query};
use crate::model::resource::Resource;

/// Jobs that start together share their first lists, unless one takes longer than this to get ready.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(1);
const BUFFERED_EVENTS: usize = 16;

#[derive(Default)]
pub struct Subscriptions {
    by_resource: Mutex<HashMap<Arc<Resource>, watch::Sender<Demand>>>,
    watches: Mutex<HashMap<Query, Weak<SharedWatch>>>,
    /// How many jobs are about to subscribe.
    starting: watch::Sender<usize>,
}

/// What the jobs want of one resource.
#[derive(Default)]
struct Demand {
    /// How many subscriptions each query has.
    wanted: HashMap<Query, usize>,
    /// These are forbidden or cannot be listed, and so can serve no other.
    refused: HashSet<Query>,
    /// These have ended their first list.
    listed: HashSet<Query>,
}

impl Demand {
    /// Keeps to the `current` source unless another is wider, since a move costs a list. A job that is already
    /// being served does not wait for the first list of a wider one.
    fn source_for(&self, own: &Query, current: Option<&Query>) -> Query {
        let can_serve = |query: &&Query| self.wanted.contains_key(query) && !self.refused.contains(query);
        let start = current.filter(can_serve).unwrap_or(own);
        let is_wider = |other: &Query, than: &Query| other.covers(than) && !than.covers(other);
        let is_ready = |other: &&Query| current.is_none() || self.listed.contains(other);
        let others = self.wanted.keys().filter(|other| other.covers(own)).filter(can_serve).filter(is_ready);
        others.fold(start, |widest, other| if is_wider(other, widest) { other } else { widest }).clone()
    }
}

/// While it lives, new watches wait for this job.
pub struct Starting(watch::Sender<usize>);

impl Drop for Starting {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// The events stop when it is dropped.
pub struct Subscription {
    demand: watch::Sender<Demand>,
    query: Query,
    _task: AbortOnDropHandle<()>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.demand.send_if_modified(|Demand { wanted, refused, listed }| match wanted.remove(&self.query) {
            Some(count @ 2..) => wanted.insert(self.query.clone(), count - 1).is_some(),
            _ => {
                refused.remove(&self.query);
                listed.remove(&self.query);
                true
            }
        });
    }
}

/// Where a job wants the events of one query.
pub struct Feed {
    /// Sent back with each event, to say which of the job's queries it is for.
    pub number: usize,
    pub events: mpsc::Sender<(usize, Event)>,
    pub page_size: u32,
}

impl Subscriptions {
    pub fn starting(&self) -> Starting {
        self.starting.send_modify(|count| *count += 1);
        Starting(self.starting.clone())
    }

    pub fn subscribe(self: &Arc<Self>, cluster: &Cluster, query: &Query, feed: Feed) -> Subscription {
        let demand = self.by_resource.lock().entry(query.collection.resource.clone()).or_default().clone();
        demand.send_if_modified(|demand| {
            let count = demand.wanted.entry(query.clone()).or_default();
            *count += 1;
            *count == 1
        });
        let task = tokio::spawn(self.clone().serve(cluster.clone(), query.clone(), demand.clone(), feed));
        Subscription { demand, query: query.clone(), _task: AbortOnDropHandle::new(task) }
    }

    /// Each source begins with a list, so the job misses nothing when it is moved from one to another.
    async fn serve(self: Arc<Self>, cluster: Cluster, own: Query, demand: watch::Sender<Demand>, feed: Feed) {
        let _ = timeout(WAIT_FOR_OTHERS, self.starting.subscribe().wait_for(|count| *count == 0)).await;
        let mut changes = demand.subscribe();
        let mut source = changes.borrow_and_update().source_for(&own, None);
        loop {
            let (sender, mut events) = mpsc::channel(BUFFERED_EVENTS);
            let (mut is_listing, mut failed_lists) = (false, 0);
            let _watch = self.join(
                &cluster,
                &source,
                Subscriber {
                    query: own.clone(),
                    events: sender,
                    backlog: feed.events.clone(),
                    page_size: feed.page_size,
                },
            );
            loop {
                let event = tokio::select! {
                    biased;
                    Ok(()) = changes.changed() => {
                        let better = changes.borrow_and_update().source_for(&own, Some(&source));
                        if std::mem::replace(&mut source, better) == source { continue } else { break }
                    }
                    Some(event) = events.recv() => event,
                };
                match event {
                    Event::Listing => is_listing = true,
                    Event::Synced(_) => (is_listing, failed_lists) = (false, 0),
                    Event::Broken(_) => failed_lists += u32::from(std::mem::take(&mut is_listing)),
                    _ => {}
                }
                // A wide list may fail on an object that a narrow one does not have.
                let is_refusal = matches!(&event, Event::Broken(error) if error.is(403) || failed_lists > 1);
                if is_refusal {
                    demand.send_if_modified(|demand| demand.refused.insert(source.clone()));
                } else if source == own && matches!(event, Event::Watching) {
                    demand.send_if_modified(|demand| demand.refused.remove(&own) | demand.listed.insert(own.clone()));
                }
                let event = if source == own { Some(event) } else { narrowed(event, &own).filter(|_| !is_refusal) };
                if let Some(event) = event {
                    let _ = feed.events.send((feed.number, event)).await;
                }
            }
            // The new source may take a while to begin, and changes are missed until then.
            let _ = feed.events.send((feed.number, Event::Listing)).await;
        }
    }

    fn join(&self, cluster: &Cluster, source: &Query, subscriber: Subscriber) -> Arc<SharedWatch> {
        let mut watches = self.watches.lock();
        let shared = watches.get(source).and_then(Weak::upgrade).unwrap_or_else(|| {
            watches.retain(|_, watch| watch.strong_count() > 0);
            Arc::new(SharedWatch::start(cluster, source))
        });
        watches.insert(source.clone(), Arc::downgrade(&shared));
        shared.add(subscriber);
        shared
    }
}

/// What a watch of `query` would have said, given this event of a wider one.
fn narrowed(event: Event, query: &Query) -> Option<Event> {
    match event {
        Event::Listed(object) => query.pick(object).map(Event::Listed),
        // It may just have lost a label. A job takes no notice of the end of an object that it does not have.
        Event::Changed(object) => Some(query.pick(object.clone()).map_or(Event::Deleted(object), Event::Changed)),
        other => Some(other),
    }
}
