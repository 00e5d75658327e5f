//! Saves the records. Each save writes the log, and now and then one shard, whose changes then leave the log.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::ceiling::{ConfigMaps, Put, time_for};
use super::controls::JOB;
use super::entry::Entry;
use super::names::{self, SHARDS};
use super::store::{Saving, Store, Task};
use crate::cluster::{Address, Error};
use crate::model::time;

/// The keys of the log that say when it was written, and how far its writer was ahead of the ceiling.
pub const SAVED_AT: &str = "savedAt";
pub const PAID_UNTIL: &str = "paidUntil";

/// Changes that nobody waits for are gathered for this long.
const GATHER: Duration = Duration::from_secs(1);
/// Saves that somebody waits for are spaced to this rate, so that a stream of capped actions shares them.
const HURRIED_BYTES_A_SECOND: usize = 12_000;
/// What a shard's write is taken to cost beyond its size, so that a small state is not written twice over.
const SHARD_OVERHEAD: usize = 8 << 10;
const MAX_LOG_BYTES: usize = 128 << 10;
/// After this long, a save counts as behind.
const PATIENCE: Duration = Duration::from_secs(2);
const VERIFY_EVERY: Duration = Duration::from_secs(60);
/// `kubectl delete` removes several ConfigMaps one after another.
const VERIFY_AGAIN: Duration = Duration::from_secs(2);

pub struct Saver {
    maps: Arc<ConfigMaps>,
    store: Arc<Store>,
    pub log: Stored,
    pub shards: Vec<Stored>,
}

/// What is known of one ConfigMap.
pub struct Stored {
    address: Address,
    /// `None` if it does not exist.
    version: Option<String>,
    bytes: usize,
    /// For a shard, the bytes spent so far on writing its changes to the log over and over.
    spent_in_log: usize,
    /// What is in the cluster will not do, so it must be written.
    pub is_stale: bool,
}

fn version(config_map: Option<&Value>) -> Option<String> {
    config_map?["metadata"]["resourceVersion"].as_str().map(str::to_owned)
}

impl Stored {
    pub fn new(address: Address, config_map: Option<&Value>) -> Self {
        let bytes = config_map.map_or(0, |map| names::entries(map, "").map(|(_, text)| text.len()).sum());
        Self { address, version: version(config_map), bytes, spent_in_log: 0, is_stale: false }
    }

    /// Returns whether it had been changed or deleted by somebody else.
    async fn write(&mut self, maps: &ConfigMaps, data: Map<String, Value>) -> Result<bool, Error> {
        let mut config_map = names::blank(&self.address);
        config_map["data"] = data.into();
        let mut was_disturbed = false;
        loop {
            config_map["metadata"]["resourceVersion"] = self.version.clone().into();
            if let Put::Written { stored, bytes } = maps.put(&self.address, &config_map).await? {
                let address = self.address.clone();
                *self = Self { address, version: version(Some(&stored)), bytes, spent_in_log: 0, is_stale: false };
                return Ok(was_disturbed);
            }
            was_disturbed = true;
            self.version = version(maps.get(&self.address, true).await?.as_ref());
        }
    }

    async fn verify(&mut self, maps: &ConfigMaps) -> Result<(), Error> {
        if self.version.is_some() {
            let current = version(maps.get(&self.address, true).await?.as_ref());
            self.is_stale |= current != self.version;
            self.version = current;
        }
        Ok(())
    }
}

fn encode(entries: BTreeMap<String, Entry>) -> Map<String, Value> {
    entries.into_iter().map(|(job, entry)| (format!("{JOB}{job}"), entry.encode().into())).collect()
}

impl Saver {
    pub fn new(maps: Arc<ConfigMaps>, store: Arc<Store>, log: Stored, shards: Vec<Stored>) -> Self {
        Self { maps, store, log, shards }
    }

    /// Never ends.
    pub async fn run(&mut self) {
        let store = self.store.clone();
        let (mut failures, mut verify_at, mut verify_again) = (0, Instant::now() + VERIFY_EVERY, false);
        loop {
            tokio::select! {
                biased;
                () = store.verify.notified() => {
                    verify_at = Instant::now();
                    verify_again = true;
                }
                () = std::future::ready(()), if failures > 0 => {}
                () = store.edited.notified() => drop(timeout(GATHER, store.hurry.notified()).await),
                () = sleep_until(verify_at) => {}
            }
            let verifies = verify_at <= Instant::now();
            let saved = noting_lateness(&store, self.save(verifies)).await;
            failures = if saved.is_ok() { 0 } else { failures + 1 };
            let lasting = saved.as_ref().err().filter(|error| failures > 3 || !error.is_transient());
            store.set_error(Task::SaveRecords, lasting.map(Error::to_string));
            store.saving.send_modify(|saving| saving.is_behind = failures > 0);
            if verifies && saved.is_ok() {
                verify_at =
                    Instant::now() + if std::mem::take(&mut verify_again) { VERIFY_AGAIN } else { VERIFY_EVERY };
            }
            let rest = time_for(self.log.bytes, HURRIED_BYTES_A_SECOND).min(GATHER);
            sleep(saved.map_or_else(|error| error.pause(failures), |()| rest)).await;
        }
    }

    /// Writes nothing if nothing has changed. With `verify`, first checks that nothing has been deleted.
    pub async fn save(&mut self, verify: bool) -> Result<(), Error> {
        if verify {
            let all = self.shards.iter_mut().chain([&mut self.log]);
            try_join_all(all.map(|stored| stored.verify(&self.maps))).await?;
        }
        let is_edited = self.store.records.lock().edits > self.store.saving.borrow().edits;
        if !(is_edited || self.shards.iter().chain([&self.log]).any(|stored| stored.is_stale)) {
            return Ok(());
        }
        // The log may hold older values than a shard that is written now, so it has to follow.
        self.log.is_stale = true;
        while let Some(shard) = self.shard_to_write() {
            self.shards[shard].is_stale = true;
            let entries = self.store.records.lock().take_shard(shard);
            self.shards[shard].write(&self.maps, encode(entries)).await?;
        }
        let now = self.maps.cluster.now();
        let (entries, edits) = {
            let records = self.store.records.lock();
            for (shard, stored) in self.shards.iter_mut().enumerate() {
                stored.spent_in_log += records.bytes_in_log(shard);
            }
            (records.log(), records.edits)
        };
        let mut data = encode(entries);
        data.insert(SAVED_AT.into(), time::format(now).into());
        data.insert(PAID_UNTIL.into(), time::format(now + self.maps.ceiling.debt()).into());
        if self.log.write(&self.maps, data).await? {
            self.store.verify.notify_one();
        }
        self.store.saving.send_replace(Saving { edits, is_behind: false });
        Ok(())
    }

    /// A shard is written once carrying its changes in the log has cost as much as writing it would.
    /// That is never more than twice the least possible, whatever the size of the state and the rate of change.
    fn shard_to_write(&self) -> Option<usize> {
        let in_log: [usize; SHARDS] = {
            let records = self.store.records.lock();
            std::array::from_fn(|shard| records.bytes_in_log(shard))
        };
        let is_log_full = in_log.iter().sum::<usize>() > MAX_LOG_BYTES;
        let has_paid = |shard: &Stored| shard.spent_in_log >= shard.bytes + SHARD_OVERHEAD;
        (self.shards.iter().position(|shard| shard.is_stale))
            .or_else(|| (0..SHARDS).max_by_key(|shard| in_log[*shard]).filter(|_| is_log_full))
            .or_else(|| self.shards.iter().position(has_paid))
    }
}

async fn noting_lateness<T>(store: &Store, save: impl Future<Output = T>) -> T {
    let mut save = pin!(save);
    match timeout(PATIENCE, &mut save).await {
        Ok(saved) => saved,
        Err(_) => {
            store.saving.send_modify(|saving| saving.is_behind = true);
            save.await
        }
    }
}
