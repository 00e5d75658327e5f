//! Serves each query of each job from the widest watch that some job needs anyway.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::demand::{Claim, Demand};
use super::latch::{Hold, Latch};
use super::shared_watch::{SharedWatch, Subscriber};
use crate::cluster::{Address, Cluster, Event, Query, backoff};

const BUFFERED_EVENTS: usize = 16;
/// How long a job that was too slow for a shared watch keeps its own. Each return costs a list, so it
/// also stays for many times as long as its own list took.
const LIST_TIMES_ALONE: u32 = 100;
const FIRST_TIME_ALONE: Duration = Duration::from_secs(30);
const LONGEST_TIME_ALONE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Subscriptions {
    by_collection: Mutex<HashMap<Address, Demand>>,
    /// Held by the jobs that are about to subscribe, so that the widest query is known before any is served.
    starting: Latch,
    /// Held by the subscriptions that are about to join a watch, so that they all get its first list.
    joining: Latch,
}

/// The events stop when it is dropped.
pub struct Subscription {
    _task: AbortOnDropHandle<()>,
}

/// Where a job wants the events of one query.
pub struct Feed {
    /// Sent back with each event, to say which of the job's queries it is for.
    pub number: usize,
    pub events: mpsc::Sender<(usize, Event)>,
    pub page_size: u32,
}

impl Subscriptions {
    /// While the result lives, new watches wait for this job.
    pub fn starting(&self) -> Hold {
        self.starting.hold()
    }

    pub fn subscribe(self: &Arc<Self>, cluster: &Cluster, query: &Query, feed: Feed) -> Subscription {
        let Address { resource, namespace, .. } = &query.collection;
        let demand =
            |namespace| self.by_collection.lock().entry(Address::new(resource, namespace, "")).or_default().clone();
        let claim = Claim::new(query, demand(namespace), demand(""));
        let server = Server { subscriptions: self.clone(), cluster: cluster.clone(), claim, feed };
        Subscription { _task: AbortOnDropHandle::new(tokio::spawn(server.run(self.joining.hold()))) }
    }
}

/// Passes on the events of one subscription.
struct Server {
    subscriptions: Arc<Subscriptions>,
    cluster: Cluster,
    claim: Claim,
    feed: Feed,
}

impl Server {
    /// Each source begins with a list, so the job misses nothing when it is moved from one to another.
    async fn run(mut self, joining: Hold) {
        self.subscriptions.starting.released().await;
        let (mut source, mut joining, mut times_alone) = (self.claim.best_source(None), Some(joining), 0);
        loop {
            let (watch, events) = self.join(&source);
            drop(joining.take());
            let moved_to = self.forward(&source, events, None).await;
            drop(watch);
            source = match moved_to {
                Some(better) => better,
                None => {
                    times_alone += 1;
                    let time = backoff::pause(FIRST_TIME_ALONE, LONGEST_TIME_ALONE, times_alone);
                    let own = self.claim.query.clone();
                    self.forward(&own, self.cluster.watch(&own, self.feed.page_size), Some(time)).await;
                    self.claim.best_source(Some(&source))
                }
            };
        }
    }

    fn join(&self, source: &Query) -> (Arc<SharedWatch>, BoxStream<'static, Event>) {
        let start = || SharedWatch::start(&self.cluster, source, self.subscriptions.joining.clone());
        let (watch, (events, mut received)) = (self.claim.watch_of(source, start), mpsc::channel(BUFFERED_EVENTS));
        let Feed { events: backlog, page_size, .. } = &self.feed;
        watch.add(Subscriber {
            query: self.claim.query.clone(),
            events,
            backlog: backlog.clone(),
            page_size: *page_size,
        });
        (watch, stream::poll_fn(move |context| received.poll_recv(context)).boxed())
    }

    /// Returns the source to move to. With `None`, a shared watch has dropped the job, or its time alone is over.
    async fn forward(
        &mut self,
        source: &Query,
        mut events: BoxStream<'static, Event>,
        time_alone: Option<Duration>,
    ) -> Option<Query> {
        let (mut is_listing, mut failed_lists, is_own) = (false, 0, *source == self.claim.query);
        let (began, mut alone_until) = (Instant::now(), None);
        let moved_to = loop {
            let event = tokio::select! {
                biased;
                better = self.claim.other_source(source), if time_alone.is_none() => break Some(better),
                Some(()) = OptionFuture::from(alone_until.map(sleep_until)), if !is_listing => break None,
                event = events.next() => event,
            };
            let Some(event) = event else { break None };
            match event {
                Event::Listing => is_listing = true,
                Event::Synced(_) => (is_listing, failed_lists) = (false, 0),
                Event::Broken(_) => failed_lists += u32::from(std::mem::take(&mut is_listing)),
                _ => {}
            }
            // A wide list may fail on an object that a narrow one does not have.
            let is_refusal = matches!(&event, Event::Broken(error) if error.is(403) || failed_lists > 1);
            if is_refusal {
                self.claim.note_refused(source);
            } else if is_own && matches!(event, Event::Watching) {
                self.claim.note_watched();
                alone_until = alone_until.or(time_alone.map(|time| began + began.elapsed() * LIST_TIMES_ALONE + time));
            }
            let event = if is_own { Some(event) } else { narrowed(event, &self.claim.query).filter(|_| !is_refusal) };
            if let Some(event) = event {
                let _ = self.feed.events.send((self.feed.number, event)).await;
            }
        };
        drop(events);
        // The next source may take a while to begin, and changes are missed until then.
        let _ = self.feed.events.send((self.feed.number, Event::Listing)).await;
        moved_to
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
