//! Notices a job that keeps writing to one name, and makes it pause for longer and longer. This is not saved.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use chrono::TimeDelta;

use crate::cluster::Written;
use crate::decide::Intent;
use crate::job::Job;
use crate::model::Object;
use crate::model::time::Time;

/// Writes in a row before the first pause.
const FREE_WRITES: u32 = 4;
/// Rules may follow each other on one object. A longer chain than this is taken to have no end.
const LONGEST_CHAIN: u32 = 6;
const FIRST_PAUSE: TimeDelta = TimeDelta::seconds(2);
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(5);
/// A fight is over if no write is needed for this long after one would have been allowed.
const CALM: TimeDelta = TimeDelta::minutes(1);
/// At least this many of the latest names are remembered: about a minute's worth at the default rate.
const NAMES: usize = 14_000;

#[derive(Default)]
pub struct Fights {
    hasher: RandomState,
    /// By job and name.
    streaks: Latest<Streak>,
    /// By version and name: the versions that a patch of any job made, each with the length of its chain.
    own_versions: Latest<u32>,
}

/// A job's writes to one name. Everything but the count and the time is a hash.
#[derive(Clone, Copy)]
struct Streak {
    writes: u32,
    next_allowed: Time,
    uid: u64,
    last_change: u64,
    /// The change that began the latest chain.
    first_change: u64,
    /// The latest version for which the job had nothing to write.
    content_with: Option<u64>,
}

impl Fights {
    pub fn pause_until(&mut self, job: &str, object: &Object, now: Time) -> Option<Time> {
        let key = self.key(job, object);
        let streak =
            self.streaks.get(key).filter(|streak| streak.writes >= FREE_WRITES && streak.next_allowed > now)?;
        // A large drain must not push a fight out while it pauses.
        self.streaks.insert(key, streak);
        Some(streak.next_allowed)
    }

    /// Notes that the job has nothing to write to this version, so that a later write is due to a new fact.
    pub fn content(&mut self, job: &str, object: &Object) {
        let key = self.key(job, object);
        if let Some(streak) = self.streaks.get(key) {
            let content_with = Some(self.key(&object.resource_version, object));
            self.streaks.insert(key, Streak { content_with, ..streak });
        }
    }

    /// A chain is a series of writes of a watch, each of which only answers the version that the last one made.
    pub fn wrote(&mut self, job: &Job, intent: &Intent, written: &Written, now: Time) {
        let object = intent.object();
        let (key, version) = (self.key(&job.name, object), self.key(&object.resource_version, object));
        let (uid, change) = (self.hasher.hash_one(&object.uid), self.hasher.hash_one(intent.change()));
        let earlier = self.streaks.get(key).filter(|streak| now < streak.next_allowed + CALM);
        let was_content = earlier.is_some_and(|streak| streak.content_with == Some(version));
        let chain = self.own_versions.get(version).filter(|_| job.watch && !was_content).unwrap_or(0);
        let writes = earlier.map_or(1, |streak| {
            let came_back = streak.uid != uid;
            let was_undone = streak.last_change == change || (chain == 0 && streak.first_change == change);
            let goes_on = chain >= LONGEST_CHAIN || (chain > 0 && streak.writes > 1);
            if came_back || was_undone || goes_on { streak.writes + 1 } else { 1 }
        });
        let doublings = writes.checked_sub(FREE_WRITES);
        let pause = doublings.map_or(TimeDelta::zero(), |doublings| FIRST_PAUSE * (1 << doublings.min(16)));
        let first_change = earlier.filter(|_| chain > 0).map_or(change, |streak| streak.first_change);
        let next_allowed = now + pause.min(LONGEST_PAUSE);
        let streak = Streak { writes, next_allowed, uid, last_change: change, first_change, content_with: None };
        self.streaks.insert(key, streak);
        if let Written::Patched(version) = written {
            self.own_versions.insert(self.key(version, object), chain + 1);
        }
    }

    fn key(&self, prefix: &str, object: &Object) -> u64 {
        let resource = &object.resource;
        self.hasher.hash_one([prefix, &resource.group, &resource.plural, &object.namespace, &object.name])
    }
}

/// A map that forgets what has not been inserted for a while, so that its size is bounded.
struct Latest<V> {
    newer: HashMap<u64, V>,
    older: HashMap<u64, V>,
}

impl<V> Default for Latest<V> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<V: Copy> Latest<V> {
    fn get(&self, key: u64) -> Option<V> {
        self.newer.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    fn insert(&mut self, key: u64, value: V) {
        if self.newer.len() >= NAMES {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }
}
