//! Reads the state when a replica becomes leader, migrates it, and keeps it saved until the replica hands over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tracing::{info, warn};

use super::ceiling::{Ceiling, ConfigMaps};
use super::control_map::ControlMap;
use super::controls::JOB;
use super::entry::Entry;
use super::names::{self, SHARDS, entries};
use super::saver::{PAID_UNTIL, SAVED_AT, Saver, Stored};
use super::store::{Reports, Saving};
use super::{Controls, JobStore, Overview, Store, format_1};
use crate::cluster::{Address, Cluster, Error};
use crate::job::permissions::Permission;
use crate::leader::Leadership;
use crate::model::{Object, time};

/// So much of an entry that cannot be read is kept for the operator to look at.
const UNREADABLE_BYTES: usize = 512;
const CONCURRENT_READS: usize = 4;

pub struct Keeper {
    pub store: Arc<Store>,
    maps: Arc<ConfigMaps>,
    control_map: ControlMap,
    saver: Saver,
}

impl Keeper {
    /// When this succeeds, the state exists in the current format, and so can be paused and saved.
    pub async fn open(
        cluster: &Cluster,
        lease: &Address,
        leadership: &Leadership,
        written_bytes: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let (cluster, leadership, written_bytes) = (cluster.clone(), leadership.clone(), written_bytes.clone());
        let mut maps = ConfigMaps { cluster, leadership, written_bytes, ceiling: Ceiling::new(Duration::ZERO) };
        let addresses: Vec<_> = (0..SHARDS).map(|shard| names::shard(lease, shard)).collect();
        let addresses = [&[names::control_map(lease), names::log(lease)], &addresses[..]].concat();
        let reads = stream::iter(addresses.clone()).map(async |address| maps.cluster.get(&address, false).await);
        let (permitted, found) =
            tokio::join!(check_permissions(&maps.cluster, lease), reads.buffered(CONCURRENT_READS).try_collect());
        permitted?;
        let found: Vec<Option<Object>> = found?;
        let found: Vec<_> = found.into_iter().map(|object| object?.value()).collect();
        let [control_map, log, shards @ ..] = &found[..] else { unreachable!("there are more than two ConfigMaps") };

        let paid_until = log.as_ref().and_then(|log| time::parse(log["data"][PAID_UNTIL].as_str()?));
        let debt = paid_until.and_then(|paid_until| (paid_until - maps.cluster.now()).to_std().ok());
        maps.ceiling = Ceiling::new(debt.unwrap_or_default());
        let (maps, store) = (Arc::new(maps), Arc::new(Store::in_memory()));
        let old_format = control_map.as_ref().filter(|config_map| format_1::is_used_by(config_map));
        let config_map = control_map.clone().unwrap_or_else(|| names::blank(&addresses[0]));
        let Overview { controls, reports } = Overview::read(&config_map).map_err(Error::Config)?;
        store.controls.send_replace(controls.clone());
        store.reports.send_replace(Reports { by_job: reports, is_current: false });
        store.saving.send_replace(Saving { edits: 0, is_behind: false });
        store.is_pausable.send_replace(false);

        let mut stored = addresses.iter().zip(&found).map(|(address, map)| Stored::new(address.clone(), map.as_ref()));
        let stored_log = stored.nth(1).expect("the log is second");
        let mut saver = Saver::new(maps.clone(), store.clone(), stored_log, stored.collect());
        for (stored, shard) in saver.shards.iter_mut().zip(shards) {
            // Beside format 1, a shard is left from a rollback or from a migration that was cut off.
            stored.is_stale =
                shard.as_ref().is_some_and(|shard| old_format.is_some() || !load(&store, shard, Part::Shard));
        }
        saver.log.is_stale = match (old_format, log) {
            (Some(config_map), _) => {
                info!("migrating the state from format 1");
                load(&store, config_map, Part::Format1);
                true
            }
            (None, Some(log)) => !load(&store, log, Part::Log),
            (None, None) => true,
        };
        if old_format.is_none() {
            distrust_later_timers(&store, log.as_ref());
        }

        let is_lost = control_map.is_none() || old_format.is_some() || *store.controls.borrow() != controls;
        let control_map = ControlMap::new(maps.clone(), store.clone(), addresses[0].clone(), config_map, is_lost);
        // Format 1 is replaced only when its records are safe, and an unreadable entry only when its job is stopped.
        if old_format.is_some() {
            saver.save(false).await?;
        }
        control_map.write().await?;
        saver.save(false).await?;
        Ok(Self { store, maps, control_map, saver })
    }

    /// Never ends.
    pub async fn run(&mut self) {
        tokio::join!(self.control_map.run(), self.saver.run());
    }

    /// Saves what is left, for a hand-over.
    pub async fn close(&mut self) -> Result<(), Error> {
        self.maps.ceiling.allow_last_burst();
        let (saved, reported) = tokio::join!(self.saver.save(true), self.control_map.write());
        saved.and(reported)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Shard,
    Log,
    Format1,
}

/// Returns whether every entry could be read. A job whose entry could not is stopped until it is resumed.
fn load(store: &Arc<Store>, config_map: &Value, part: Part) -> bool {
    let mut is_whole = true;
    for (job, text) in entries(config_map, JOB) {
        match if part == Part::Format1 { format_1::read(text) } else { Entry::decode(text) } {
            Some(entry) => store.records.lock().load(job, entry, part == Part::Shard),
            None => {
                is_whole = false;
                let name = config_map["metadata"]["name"].as_str().unwrap_or_default();
                warn!(job, config_map = name, "the job's entry in the state cannot be read");
                let note = format!("{name} had: {}", &text[..text.floor_char_boundary(UNREADABLE_BYTES)]);
                store.controls.send_modify(|controls| _ = controls.0.insert(Controls::unreadable_key(job), note));
            }
        }
    }
    is_whole
}

/// A shard can be newer than the log, but only the log says that every timer which stopped has been saved.
fn distrust_later_timers(store: &Arc<Store>, log: Option<&Value>) {
    let saved_at = log.and_then(|log| time::parse(log["data"][SAVED_AT].as_str()?));
    let jobs = store.records.lock().names();
    for job in jobs {
        let is_unreadable = store.controls.borrow().has(&Controls::unreadable_key(&job));
        let job = JobStore::new(store, &job);
        job.edit_progress(|progress| progress.watched_at = progress.watched_at.min(saved_at));
        if is_unreadable || saved_at.is_none() {
            job.restart_timers("a part of the state is missing", None, |_| true);
        }
    }
}

async fn check_permissions(cluster: &Cluster, lease: &Address) -> Result<(), Error> {
    // Where a review fails, the requests themselves show what is missing.
    let lacking = cluster.lacking(names::permissions(lease)).await.unwrap_or_default();
    let mut names_by_verb = BTreeMap::<_, Vec<_>>::new();
    for Permission { verb, name, .. } in lacking {
        names_by_verb.entry(verb).or_default().extend(name);
    }
    let missing = |(verb, names): (_, Vec<String>)| match names.is_empty() {
        true => format!("{verb} configmaps"),
        false => format!("{verb} configmaps named {}", names.join(", ")),
    };
    let missing: Vec<_> = names_by_verb.into_iter().map(missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let namespace = &lease.namespace;
    Err(Error::Config(format!(
        "in namespace {namespace}, may not {}; `sexton rbac -n {namespace}` prints the Role",
        missing.join("; may not ")
    )))
}
