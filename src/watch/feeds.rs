//! A job's watches, and how well each is keeping up.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::indexes::Condition;
use crate::cluster::{Error, Event, Query};
use crate::facts::shared_watches::{Shared, Subscriber};
use crate::job::{Job, Narrowing};
use crate::model::resource::Resource;
use crate::runtime::engine::Runner;
use crate::runtime::readiness::Resolved;

const BUFFERED_EVENTS: usize = 256;
/// A watch that is down for less than this is not worth a word.
const BLIP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Target,
    Related(usize),
}

struct Feed {
    role: Role,
    query: Query,
    /// Counts lists. What a list has not marked with its epoch is gone.
    epoch: u16,
    listed: usize,
    has_synced: bool,
    is_listing: bool,
    broken: Option<(Error, Instant)>,
    handle: Option<Arc<Shared>>,
}

impl Feed {
    fn is_current(&self) -> bool {
        !self.is_listing && self.broken.is_none()
    }

    /// An error that trying again will not mend, such as a missing right.
    fn is_refused(&self) -> bool {
        self.broken.as_ref().is_some_and(|(error, _)| !error.is_transient() && !error.is(410))
    }

    fn lasting_failure(&self) -> Option<&Error> {
        self.broken.as_ref().filter(|(_, since)| self.is_refused() || since.elapsed() > BLIP).map(|(error, _)| error)
    }
}

pub struct Feeds {
    feeds: Vec<Feed>,
    /// Keeps the channel open for a job that, for now, has nothing to watch.
    sender: Option<mpsc::Sender<(usize, Event)>>,
}

impl Feeds {
    pub fn new(job: &Job, resolved: &Resolved) -> Self {
        let related = job.related.iter().zip(&resolved.related).enumerate();
        let related = related.filter_map(|(source, (related, resources))| {
            Some((Role::Related(source), &related.selection, resources.as_ref().ok()?))
        });
        let mut feeds = Vec::new();
        for (role, selection, resources) in related.chain([(Role::Target, &job.target, &resolved.targets)]) {
            let feed = |query| Feed {
                role,
                query,
                epoch: 0,
                listed: 0,
                has_synced: false,
                is_listing: true,
                broken: None,
                handle: None,
            };
            feeds.extend(Query::covering(selection, resources, &Narrowing::default()).into_iter().map(feed));
        }
        Self { feeds, sender: None }
    }

    pub fn resources(&self) -> Vec<Arc<Resource>> {
        self.feeds.iter().map(|feed| feed.query.collection.resource.clone()).collect()
    }

    /// Starts every watch with a fresh list.
    pub fn subscribe(&mut self, runner: &Runner) -> mpsc::Receiver<(usize, Event)> {
        let (sender, events) = mpsc::channel(BUFFERED_EVENTS);
        for (index, feed) in self.feeds.iter_mut().enumerate() {
            let subscriber = Subscriber { feed: index, events: sender.clone(), page_size: runner.job.page_size };
            (feed.handle, feed.is_listing) =
                (Some(runner.engine.hub.subscribe(runner.cluster(), &feed.query, subscriber)), true);
        }
        self.sender = Some(sender);
        events
    }

    pub fn note(&mut self, feed: usize, event: &Event) -> (Role, u16) {
        let feed = &mut self.feeds[feed];
        match event {
            Event::Listing => (feed.epoch, feed.listed, feed.is_listing) = (feed.epoch.wrapping_add(1), 0, true),
            Event::Listed(_) => feed.listed += 1,
            Event::Synced(_) => (feed.has_synced, feed.is_listing) = (true, false),
            Event::Watching => feed.broken = None,
            Event::Broken(error) => {
                feed.broken = Some((error.clone(), feed.broken.as_ref().map_or_else(Instant::now, |(_, since)| *since)))
            }
            Event::Changed(_) | Event::Deleted(_) => {}
        }
        (feed.role, feed.epoch)
    }

    fn of(&self, role: Role) -> impl Iterator<Item = &Feed> {
        self.feeds.iter().filter(move |feed| feed.role == role)
    }

    pub fn condition(&self, source: usize) -> Condition {
        let feeds = || self.of(Role::Related(source));
        if feeds().any(|feed| feed.lasting_failure().is_some() && (feed.is_refused() || !feed.has_synced)) {
            Condition::Unknown
        } else if !feeds().all(|feed| feed.has_synced) {
            Condition::Unlisted
        } else if feeds().all(Feed::is_current) {
            Condition::Current
        } else {
            Condition::Stale
        }
    }

    /// What it would take to list the source whole.
    pub fn pages(&self, source: usize) -> usize {
        self.of(Role::Related(source)).map(|feed| feed.listed / 500 + 1).sum()
    }

    pub fn targets_are_known(&self) -> bool {
        self.of(Role::Target).all(|feed| feed.has_synced)
    }

    pub fn have_answered(&self) -> bool {
        self.feeds.iter().all(|feed| feed.has_synced || feed.lasting_failure().is_some())
    }

    pub fn are_current(&self) -> bool {
        self.feeds.iter().all(Feed::is_current)
    }

    pub fn lasting_failure(&self) -> Option<&Error> {
        self.feeds.iter().find_map(Feed::lasting_failure)
    }
}
