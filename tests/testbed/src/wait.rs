//! Waiting on conditions.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// How long any wait lasts before it fails. Long, because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds. Panics, naming `what`, after [`PATIENCE`].
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || condition().await.then_some(())).await;
}

/// Polls until `probe` gives a value. Panics, naming `what`, after [`PATIENCE`].
pub async fn eventually_some<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    let polling = async {
        loop {
            if let Some(value) = probe().await {
                return value;
            }
            let pause = started.elapsed() / 10;
            sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(250))).await;
        }
    };
    timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
