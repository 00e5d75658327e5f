//! The one way out for a write of the state. It holds them all to 10 MB in any minute, whatever the load.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::{Address, Cluster, Error};
use crate::leader::Leadership;

const BYTES_A_SECOND: usize = 100_000;
const BURST_BYTES: usize = 2_000_000;
/// A leader that hands over may go this far ahead of the rate, so that it loses nothing.
const LAST_BURST_BYTES: usize = 3_800_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// How long `bytes` take at a rate.
pub fn time_for(bytes: usize, bytes_a_second: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / bytes_a_second as f64)
}

pub struct Ceiling {
    /// When all that has been written will have been made up for, at the steady rate.
    paid_until: Mutex<Instant>,
    burst: AtomicUsize,
}

impl Ceiling {
    /// `debt` is what the last leader had not made up for.
    pub fn new(debt: Duration) -> Self {
        let debt = debt.min(time_for(LAST_BURST_BYTES, BYTES_A_SECOND));
        Self { paid_until: Mutex::new(Instant::now() + debt), burst: BURST_BYTES.into() }
    }

    pub fn debt(&self) -> Duration {
        self.paid_until.lock().saturating_duration_since(Instant::now())
    }

    pub fn allow_last_burst(&self) {
        self.burst.store(LAST_BURST_BYTES, Ordering::Relaxed);
    }

    /// Waits until this many bytes may be written, and counts them.
    pub async fn spend(&self, bytes: usize) {
        loop {
            let wait = {
                let (mut paid_until, now) = (self.paid_until.lock(), Instant::now());
                let after = now.max(*paid_until) + time_for(bytes, BYTES_A_SECOND);
                let burst = self.burst.load(Ordering::Relaxed).max(bytes);
                let wait = after.saturating_duration_since(now + time_for(burst, BYTES_A_SECOND));
                if wait.is_zero() {
                    *paid_until = after;
                    return;
                }
                wait
            };
            sleep(wait).await;
        }
    }
}

/// Reads and writes the state's ConfigMaps for one leader.
pub struct ConfigMaps {
    pub cluster: Cluster,
    pub leadership: Leadership,
    pub ceiling: Ceiling,
    pub written_bytes: Arc<AtomicU64>,
}

pub enum Put {
    Written {
        stored: Value,
        bytes: usize,
    },
    /// The ConfigMap was changed, deleted or created by somebody else.
    Conflict,
}

impl ConfigMaps {
    pub async fn get(&self, address: &Address, metadata_only: bool) -> Result<Option<Value>, Error> {
        let object = in_time(self.cluster.get_once(address, metadata_only)).await?;
        object.map(|object| object.value().ok_or_else(|| Error::Garbled("read the state".into()))).transpose()
    }

    pub async fn put(&self, address: &Address, config_map: &Value) -> Result<Put, Error> {
        let bytes = config_map.to_string().len();
        self.ceiling.spend(bytes).await;
        self.written_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        let is_update = config_map["metadata"]["resourceVersion"].is_string();
        match self.leadership.guard(in_time(self.cluster.put(address, config_map))).await {
            Ok(object) => Ok(Put::Written { stored: object.value().unwrap_or_default(), bytes }),
            Err(error) if error.is(409) || (is_update && error.is(404)) => Ok(Put::Conflict),
            Err(error) => Err(error),
        }
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(REQUEST_TIMEOUT, request).await.unwrap_or_else(|_| Err(Error::Timeout("reach the state".into())))
}
