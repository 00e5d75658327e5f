//! The objects of a watch, by key, by wake time and by the facts that they read. Of one that only
//! waits, little more than a key and a time is kept.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::ledger::{Label, Ledger};
use super::queue::Key;
use crate::cluster::Address;
use crate::decide::{Decision, Verdict};
use crate::expr::{Question, Source};
use crate::model::Object;
use crate::model::resource::Resource;
use crate::model::time::Time;

/// Past this much, objects in the backlog are read again when their turn comes.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Target {
    epoch: u16,
    label: Option<Label>,
    wake: Option<Time>,
    detail: Option<Box<Detail>>,
}

#[derive(Default)]
pub struct Detail {
    /// Set if the state remembers something under it.
    pub uid: Option<String>,
    /// Kept if it read facts, or is in the backlog.
    pub object: Option<Object>,
    backlog_bytes: usize,
    asked: Vec<Question>,
    due_since: Option<Time>,
    /// The rule, if only its cap keeps the object waiting.
    pub capped_by: Option<usize>,
    pub writes_in_a_row: u32,
    pub not_before: Option<Time>,
    /// Answers that were good then still count, so that two slow lookups cannot outdate each other.
    pub asking_since: Option<Instant>,
    /// What happened while its work was running.
    pub news: Option<News>,
}

pub enum News {
    Changed(Object),
    /// As just read, for its turn in the queue.
    Read(Object),
    Facts,
    Gone,
}

#[derive(Default)]
pub struct Table {
    /// By feed.
    resources: Vec<Arc<Resource>>,
    targets: HashMap<Key, Target>,
    wakes: BTreeSet<(Time, Key)>,
    readers: BTreeMap<Question, HashSet<Key>>,
    backlog_bytes: usize,
    pub ledger: Ledger,
}

pub fn key(feed: usize, object: &Object) -> Key {
    format!("{feed} {}/{}", object.namespace, object.name).into()
}

fn address(resources: &[Arc<Resource>], key: &str) -> Address {
    let parts = key.split_once(' ').and_then(|(feed, rest)| Some((feed.parse::<usize>().ok()?, rest.split_once('/')?)));
    let (feed, (namespace, name)) = parts.expect("keys are made by `key`");
    Address::new(&resources[feed], namespace, name)
}

impl Table {
    pub fn new(resources: Vec<Arc<Resource>>) -> Self {
        Self { resources, ..Self::default() }
    }

    /// Adds the object if it is new, and marks it as seen in this list.
    pub fn enter(&mut self, feed: usize, epoch: u16, object: &Object) -> Key {
        let key = key(feed, object);
        let key = self.targets.get_key_value(&key).map_or(key, |(known, _)| known.clone());
        self.targets.entry(key.clone()).or_default().epoch = epoch;
        key
    }

    /// Returns its uid, if the state remembers it.
    pub fn remove(&mut self, key: &Key) -> Option<String> {
        self.relabel(key, None);
        self.set_asked(key, Vec::new());
        self.set_wake(key, None);
        self.set_backlog(key, None);
        self.targets.remove(key)?.detail?.uid
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.targets.contains_key(key)
    }

    pub fn address(&self, key: &Key) -> Address {
        address(&self.resources, key)
    }

    pub fn object(&self, key: &Key) -> Option<Object> {
        self.targets.get(key)?.detail.as_ref()?.object.clone()
    }

    /// Those of a feed that its latest list has not named.
    pub fn unlisted(&self, feed: usize, epoch: u16) -> Vec<Key> {
        let prefix = format!("{feed} ");
        let unlisted = self.targets.iter().filter(|(key, target)| target.epoch != epoch && key.starts_with(&prefix));
        unlisted.map(|(key, _)| key.clone()).collect()
    }

    /// Those that read this key of the source, or one that starts with it.
    pub fn readers(&self, source: usize, key: &[String]) -> impl Iterator<Item = Key> {
        let first = Question { source: Source::Related(source), key: key.to_vec() };
        let read = self
            .readers
            .range(first.clone()..)
            .take_while(move |(question, _)| question.source == first.source && question.key.starts_with(&first.key));
        read.flat_map(|(_, readers)| readers.iter().cloned())
    }

    pub fn remembered(&self) -> impl Iterator<Item = Key> {
        let remembered =
            self.targets.iter().filter(|(_, target)| target.detail.as_ref().is_some_and(|detail| detail.uid.is_some()));
        remembered.map(|(key, _)| key.clone())
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.wakes.first().map(|(wake, _)| *wake)
    }

    /// One whose time has come. If it was waiting, it counts as backlog until it is decided again.
    pub fn wake(&mut self, now: Time, has_backlog: bool) -> Option<Key> {
        let (wake, key) = self.wakes.first().filter(|(wake, _)| *wake <= now).cloned()?;
        self.set_wake(&key, None);
        if has_backlog && self.targets[&key].label.is_some_and(|label| self.ledger.verdict(label) == Verdict::Wait) {
            self.set_backlog(&key, Some(wake));
        }
        Some(key)
    }

    pub fn due_since(&self, key: &Key) -> Option<Time> {
        self.targets.get(key)?.detail.as_ref()?.due_since
    }

    /// Whether there is room to keep this much of the backlog in memory; if so, it is counted.
    pub fn make_room(&mut self, key: &Key, bytes: usize) -> bool {
        let fits = self.backlog_bytes + bytes <= MAX_BACKLOG_BYTES;
        if fits {
            self.backlog_bytes += bytes;
            self.detail(key).backlog_bytes += bytes;
        }
        fits
    }

    fn target(&mut self, key: &Key) -> &mut Target {
        self.targets.get_mut(key).expect("an object is removed only when it has no work")
    }

    pub fn detail(&mut self, key: &Key) -> &mut Detail {
        self.target(key).detail.get_or_insert_default()
    }

    pub fn shrink(&mut self, key: &Key) {
        self.target(key).detail.take_if(|detail| detail.uid.is_none() && detail.asked.is_empty());
    }

    /// Returns whether its verdict or reason has changed.
    pub fn relabel(&mut self, key: &Key, decision: Option<&Decision>) -> bool {
        let old = self.target(key).label;
        let label = self.ledger.relabel(old, decision, || address(&self.resources, key).to_string());
        self.target(key).label = label;
        label != old
    }

    pub fn set_wake(&mut self, key: &Key, wake: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.target(key).wake, wake) {
            self.wakes.remove(&(old, key.clone()));
        }
        self.wakes.extend(wake.map(|wake| (wake, key.clone())));
    }

    pub fn set_backlog(&mut self, key: &Key, since: Option<Time>) {
        self.backlog_bytes -= std::mem::take(&mut self.detail(key).backlog_bytes);
        if let Some(old) = std::mem::replace(&mut self.detail(key).due_since, since) {
            self.ledger.backlog.remove(old);
        }
        since.into_iter().for_each(|since| self.ledger.backlog.add(since));
    }

    pub fn set_asked(&mut self, key: &Key, asked: Vec<Question>) {
        if self.detail(key).asked == asked {
            return;
        }
        for question in std::mem::replace(&mut self.detail(key).asked, asked.clone()) {
            if self.readers.get_mut(&question).is_some_and(|readers| readers.remove(key) && readers.is_empty()) {
                self.readers.remove(&question);
            }
        }
        for question in asked {
            self.readers.entry(question).or_default().insert(key.clone());
        }
    }
}
