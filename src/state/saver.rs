//! Keeps a [`Store`] and its ConfigMap in step for one term.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::Store;
use super::format::{self, Controls, JobState, Saved};
use crate::cluster::{Address, Cluster, Error};
use crate::leader::Term;

/// Edits that nobody waits for are gathered for this long.
const GATHER: Duration = Duration::from_secs(1);
/// The least time between two writes, so that a stream of capped actions shares them.
const REST: Duration = Duration::from_millis(40);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Saver {
    pub store: Arc<Store>,
    cluster: Cluster,
    address: Address,
    /// As last read or written.
    config_map: Value,
}

async fn fetch(cluster: &Cluster, address: &Address) -> Result<Value, Error> {
    Ok(cluster
        .get_once(address, false)
        .await?
        .and_then(|object| object.value())
        .unwrap_or_else(|| format::blank(address)))
}

impl Saver {
    pub async fn load(cluster: &Cluster, address: &Address) -> Result<Self, Error> {
        let config_map = fetch(cluster, address).await?;
        let store = Store::new(Saved::read(&config_map).map_err(Error::Config)?, 0);
        Ok(Self { store, cluster: cluster.clone(), address: address.clone(), config_map })
    }

    /// Never ends. `report` hears of each failure, and of each success.
    pub async fn run(mut self, term: Term, report: impl Fn(Option<&Error>)) {
        let store = self.store.clone();
        let mut changes = self.cluster.follow(&self.address);
        let listen = async {
            while let Some(change) = changes.next().await {
                match change {
                    Ok(None) => store.edits.send_modify(|count| *count += 1),
                    Ok(Some(object)) => {
                        let controls = Controls::read(&object.value().unwrap_or_default());
                        store.controls.send_if_modified(|known| std::mem::replace(known, controls) != *known);
                    }
                    Err(error) => warn!(%error, "cannot watch for triggers and pauses"),
                }
            }
        };
        let save = async {
            let (mut edits, mut failures) = (store.edits.subscribe(), 0);
            loop {
                let _ = edits.wait_for(|count| *count > *store.saved.borrow()).await.map(drop);
                if failures == 0 {
                    let _ = timeout(GATHER, store.hurry.notified()).await;
                }
                let saved = timeout(ATTEMPT_TIMEOUT, self.save(&term))
                    .await
                    .unwrap_or_else(|_| Err(Error::Timeout("save the state".into())));
                failures = if saved.is_ok() { 0 } else { failures + 1 };
                report(saved.as_ref().err().filter(|error| failures > 3 || !error.is_transient()));
                sleep(saved.map_or_else(|error| error.pause(failures), |()| REST)).await;
            }
        };
        tokio::join!(listen, save);
    }

    async fn save(&mut self, term: &Term) -> Result<(), Error> {
        loop {
            let count = *self.store.edits.borrow();
            let mut wanted = self.config_map.clone();
            self.store.jobs.lock().values_mut().for_each(JobState::drop_long_absent);
            let full = format::write(&mut wanted, &self.store.jobs.lock());
            self.store.full.store(full, Ordering::Relaxed);
            match term.guard(self.cluster.put(&self.address, &wanted)).await {
                Ok(object) => {
                    self.config_map = object.value().unwrap_or(wanted);
                    self.store.saved.send_replace(count);
                    return Ok(());
                }
                Err(error) if error.is(409) || (error.is(404) && wanted["metadata"]["resourceVersion"].is_string()) => {
                    self.config_map = fetch(&self.cluster, &self.address).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
