//! One watch for all the jobs that need it. No objects are cached here: when a job joins, the
//! watch lists again.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Cluster, Event, Query};

/// Jobs that start together share their first list.
const GATHER: Duration = Duration::from_millis(30);
/// A job that keeps the others waiting this long in all, without catching up, gets a watch of its own.
const PATIENCE: Duration = Duration::from_millis(500);
/// Shorter waits are the ordinary pace of a long list.
const HITCH: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Hub(Mutex<HashMap<Query, Weak<Shared>>>);

/// The watch ends when its last handle is dropped.
pub struct Shared {
    joiners: mpsc::UnboundedSender<Subscriber>,
    _task: AbortOnDropHandle<()>,
}

pub struct Subscriber {
    /// Sent back with each event, to say which of a job's watches it is from.
    pub feed: usize,
    pub events: mpsc::Sender<(usize, Event)>,
    pub page_size: u32,
}

impl Hub {
    pub fn subscribe(&self, cluster: &Cluster, query: &Query, subscriber: Subscriber) -> Arc<Shared> {
        let mut watches = self.0.lock();
        watches.retain(|_, watch| watch.strong_count() > 0);
        let shared = watches.get(query).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (joiners, joining) = mpsc::unbounded_channel();
            Arc::new(Shared {
                joiners,
                _task: AbortOnDropHandle::new(tokio::spawn(share(cluster.clone(), query.clone(), joining))),
            })
        });
        watches.insert(query.clone(), Arc::downgrade(&shared));
        let _ = shared.joiners.send(subscriber);
        shared
    }
}

async fn share(cluster: Cluster, query: Query, mut joining: mpsc::UnboundedReceiver<Subscriber>) {
    let (mut subscribers, mut events, mut listing) =
        (Vec::<(Subscriber, Duration)>::new(), futures::stream::pending().boxed(), false);
    loop {
        tokio::select! {
            Some(joiner) = joining.recv(), if !listing => {
                tokio::time::sleep(GATHER).await;
                let joiners = [joiner].into_iter().chain(std::iter::from_fn(|| joining.try_recv().ok()));
                subscribers.extend(joiners.map(|joiner| (joiner, Duration::ZERO)));
                events = cluster.watch(&query, subscribers.iter().map(|(subscriber, _)| subscriber.page_size).min().unwrap_or(1));
            }
            Some(event) = events.next() => {
                listing = matches!(event, Event::Listing | Event::Listed(_));
                for slow in deliver(&mut subscribers, joining.len(), &event).await {
                    tokio::spawn(alone(&cluster, &query, slow));
                }
            }
        }
    }
}

/// Each subscriber comes with how long it has kept the others waiting. Takes out those that are too slow.
async fn deliver(subscribers: &mut Vec<(Subscriber, Duration)>, joiners: usize, event: &Event) -> Vec<Subscriber> {
    let (is_shared, mut slow) = (subscribers.len() + joiners > 1, Vec::new());
    for (subscriber, delay) in std::mem::take(subscribers) {
        let has_caught_up = subscriber.events.capacity() == subscriber.events.max_capacity();
        let delay = if is_shared && !has_caught_up { delay } else { Duration::ZERO };
        let patience = if is_shared { PATIENCE.saturating_sub(delay) } else { Duration::MAX };
        let began = Instant::now();
        match subscriber.events.send_timeout((subscriber.feed, event.clone()), patience).await {
            Ok(()) => {
                let waited = Some(began.elapsed()).filter(|waited| *waited >= HITCH);
                match delay + waited.unwrap_or_default() {
                    delay if is_shared && delay >= PATIENCE => slow.push(subscriber),
                    delay => subscribers.push((subscriber, delay)),
                }
            }
            Err(SendTimeoutError::Timeout(_)) => slow.push(subscriber),
            Err(SendTimeoutError::Closed(_)) => {}
        }
    }
    slow
}

/// Ends when the job stops listening.
fn alone(cluster: &Cluster, query: &Query, subscriber: Subscriber) -> BoxFuture<'static, ()> {
    let mut events = cluster.watch(query, subscriber.page_size);
    async move {
        while let Some(event) =
            tokio::select! { event = events.next() => event, () = subscriber.events.closed() => None }
        {
            let _ = subscriber.events.send((subscriber.feed, event)).await;
        }
    }
    .boxed()
}
