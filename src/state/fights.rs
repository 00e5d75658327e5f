//! Notices a job that keeps writing to one name, and makes it pause for longer and longer. This is not saved.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use chrono::TimeDelta;

use crate::cluster::Written;
use crate::decide::Intent;
use crate::model::Object;
use crate::model::time::Time;

/// Writes in a row before the first pause.
const FREE_WRITES: u32 = 4;
const FIRST_PAUSE: TimeDelta = TimeDelta::seconds(2);
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(5);
/// A fight is over if no write is needed for this long after one would have been allowed.
const CALM: TimeDelta = TimeDelta::minutes(1);
/// At least this many of the latest names are remembered: two minutes' worth at the default rate.
const NAMES: usize = 28_000;

#[derive(Default)]
pub struct Fights {
    hasher: RandomState,
    /// By job and name.
    streaks: Latest<Streak>,
    /// The versions that patches of any job have made, by name and version.
    own_versions: Latest<()>,
}

#[derive(Clone, Copy)]
struct Streak {
    writes: u32,
    change: u64,
    next_allowed: Time,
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

    /// A write continues a streak if the last one was undone, or if it only answers a write of Sexton's own.
    pub fn wrote(&mut self, job: &str, intent: &Intent, written: &Written, now: Time) {
        let object = intent.object();
        let (key, change) = (self.key(job, object), self.hasher.hash_one(intent.change()));
        let answers_own_write = self.own_versions.get(self.key(&object.resource_version, object)).is_some();
        let streak = self.streaks.get(key).filter(|streak| now < streak.next_allowed + CALM);
        let writes =
            streak.filter(|streak| streak.change == change || answers_own_write).map_or(1, |streak| streak.writes + 1);
        let doublings = writes.checked_sub(FREE_WRITES);
        let pause = doublings.map_or(TimeDelta::zero(), |doublings| FIRST_PAUSE * (1 << doublings.min(16)));
        self.streaks.insert(key, Streak { writes, change, next_allowed: now + pause.min(LONGEST_PAUSE) });
        if let Written::Patched(version) = written {
            self.own_versions.insert(self.key(version, object), ());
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
