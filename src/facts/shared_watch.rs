//! One watch for all the jobs that need it. No objects are cached here, so a job that joins later lists for itself.

use std::ops::Deref;
use std::sync::LazyLock;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::latch::Latch;
use crate::cluster::{Cluster, Event, Query, revision};

/// Jobs that move to a watch together share its first list.
const GATHER: Duration = Duration::from_millis(30);
/// A job that keeps the others waiting this long in all, without catching up, gets a watch of its own.
const MAX_DELAY: Duration = Duration::from_millis(500);
/// Shorter waits are the ordinary pace of a long list.
const ORDINARY_WAIT: Duration = Duration::from_millis(2);
/// So many changes can wait while a job that joins is listing. After more, it gets a watch of its own.
const EVENTS_WHILE_JOINING: usize = 2048;

type Events = BoxStream<'static, Event>;

/// The watch ends when its last handle is dropped.
pub struct SharedWatch {
    /// Boxed, since a channel keeps room for 32.
    joiners: mpsc::UnboundedSender<Box<Subscriber>>,
    _task: AbortOnDropHandle<()>,
}

pub struct Subscriber {
    /// What it needs, which the shared watch covers. It lists only this if it joins late.
    pub query: Query,
    pub events: mpsc::Sender<Event>,
    /// The job's own queue, which shows whether it has caught up.
    pub backlog: mpsc::Sender<(usize, Event)>,
    pub page_size: u32,
}

impl Subscriber {
    fn is_concerned_by(&self, event: &Event, labels: &impl Deref<Target = Value>) -> bool {
        match event {
            Event::Listed(object) => self.query.selects(object, labels),
            // It may have had other labels before.
            Event::Changed(object) | Event::Deleted(object) => self.query.spans(&object.namespace),
            _ => true,
        }
    }

    fn has_caught_up(&self) -> bool {
        self.events.capacity() == self.events.max_capacity() && self.backlog.capacity() == self.backlog.max_capacity()
    }
}

impl SharedWatch {
    /// It lists once those that hold `others` have joined.
    pub fn start(cluster: &Cluster, query: &Query, others: Latch) -> Self {
        let (joiners, joining) = mpsc::unbounded_channel();
        let task = tokio::spawn(share(cluster.clone(), query.clone(), joining, others));
        Self { joiners, _task: AbortOnDropHandle::new(task) }
    }

    /// The subscriber's events end if its job is too slow.
    pub fn add(&self, subscriber: Subscriber) {
        let _ = self.joiners.send(subscriber.into());
    }
}

async fn share(cluster: Cluster, query: Query, mut joining: mpsc::UnboundedReceiver<Box<Subscriber>>, others: Latch) {
    tokio::join!(tokio::time::sleep(GATHER), others.released());
    let first = std::iter::from_fn(|| joining.try_recv().ok());
    let mut subscribers: Vec<_> = first.map(|subscriber| (*subscriber, Duration::ZERO)).collect();
    let owners = subscribers.iter().filter(|(subscriber, _)| subscriber.query == query);
    let page_size = owners.map(|(subscriber, _)| subscriber.page_size).min().unwrap_or(500);
    let mut events = cluster.watch(&query, page_size);
    let (mut is_listing, mut broken) = (true, None);
    loop {
        tokio::select! {
            Some(joiner) = joining.recv(), if !is_listing => {
                let (sender, waiting) = mpsc::channel(EVENTS_WHILE_JOINING);
                if let Some(error) = broken.clone() {
                    let _ = sender.try_send(Event::Broken(error));
                }
                subscribers.push((Subscriber { events: sender, query: joiner.query.clone(), ..*joiner }, Duration::ZERO));
                tokio::spawn(until_unsubscribed(joiner.events, join(cluster.watch(&joiner.query, joiner.page_size), waiting)));
            }
            Some(event) = events.next() => {
                is_listing = matches!(event, Event::Listing | Event::Listed(_));
                match &event {
                    Event::Broken(error) => broken = Some(error.clone()),
                    Event::Watching => broken = None,
                    _ => {}
                }
                deliver(&mut subscribers, joining.len(), &event).await;
            }
        }
    }
}

/// The list at the start of `own`, and then what the shared watch has seen that is newer than that list.
fn join(own: Events, shared: mpsc::Receiver<Event>) -> Events {
    let list = stream::unfold((Some(own), Some(shared)), async |(own, mut shared)| {
        let mut own = own?;
        let event = own.next().await?;
        let Event::Synced(listed) = event else { return Some((stream::iter([event]).boxed(), (Some(own), shared))) };
        let changes = changes_after(listed, shared.take()?);
        Some((stream::iter([event, Event::Watching]).chain(changes).boxed(), (None, None)))
    });
    list.flatten().boxed()
}

fn changes_after(mut listed: Option<u64>, mut shared: mpsc::Receiver<Event>) -> Events {
    let mut is_new = move |event: &Event| match event {
        Event::Changed(object) | Event::Deleted(object) => {
            // Changes come in order, so after the first new one all are.
            listed.take_if(|listed| revision(&object.resource_version).is_none_or(|changed| changed > *listed));
            listed.is_none()
        }
        Event::Listing => {
            // The shared watch's own list replaces the joiner's.
            listed = None;
            true
        }
        _ => true,
    };
    let events = stream::poll_fn(move |context| shared.poll_recv(context));
    events.filter(move |event| std::future::ready(is_new(event))).boxed()
}

/// Each subscriber comes with how long its job has kept the others waiting. Drops those of the jobs that are too slow.
async fn deliver(subscribers: &mut Vec<(Subscriber, Duration)>, joiners: usize, event: &Event) {
    subscribers.retain(|(subscriber, _)| !subscriber.events.is_closed());
    let is_same_job = |a: &Subscriber, b: &Subscriber| a.backlog.same_channel(&b.backlog);
    let is_shared = joiners > 0 || subscribers.windows(2).any(|pair| !is_same_job(&pair[0].0, &pair[1].0));
    let labels = LazyLock::new(|| if let Event::Listed(object) = event { object.labels() } else { Value::Null });
    for place in 0..subscribers.len() {
        let (subscriber, delay) = &mut subscribers[place];
        if *delay >= MAX_DELAY || !subscriber.is_concerned_by(event, &labels) {
            continue;
        }
        if !is_shared || subscriber.has_caught_up() {
            *delay = Duration::ZERO;
        }
        let (patience, began) = (if is_shared { MAX_DELAY - *delay } else { Duration::MAX }, Instant::now());
        let total = match subscriber.events.send_timeout(event.clone(), patience).await {
            Err(SendTimeoutError::Timeout(_)) => MAX_DELAY,
            _ if is_shared && began.elapsed() >= ORDINARY_WAIT => *delay + began.elapsed(),
            _ => continue,
        };
        let job = subscriber.backlog.clone();
        for (_, delay) in subscribers.iter_mut().filter(|(other, _)| other.backlog.same_channel(&job)) {
            *delay = total;
        }
    }
    subscribers.retain(|(_, delay)| *delay < MAX_DELAY);
}

async fn until_unsubscribed(subscriber: mpsc::Sender<Event>, mut events: Events) {
    while let Some(event) = tokio::select! { event = events.next() => event, () = subscriber.closed() => None } {
        let _ = subscriber.send(event).await;
    }
}
