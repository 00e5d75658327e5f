//! Spaces writes evenly.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::job::spec::Rate;

/// Timers fire a little late; this much is made up for, and no more.
const CATCH_UP: Duration = Duration::from_millis(5);

/// Serves its callers in order of arrival.
pub struct Pacer {
    interval: Option<Duration>,
    next: Mutex<Instant>,
}

impl Pacer {
    pub fn new(Rate(interval): Rate) -> Self {
        Self { interval, next: Mutex::new(Instant::now()) }
    }

    pub async fn wait(&self) {
        self.wait_at_most(Duration::MAX).await;
    }

    /// Returns `false`, and uses up no turn, if the wait would be longer than `limit`.
    pub async fn wait_at_most(&self, limit: Duration) -> bool {
        let Some(interval) = self.interval else { return true };
        let arrived = Instant::now();
        let mut next = self.next.lock().await;
        if next.saturating_duration_since(arrived) > limit {
            return false;
        }
        if *next > Instant::now() {
            sleep_until(*next).await;
        }
        let now = Instant::now();
        *next = (*next).max(now.checked_sub(CATCH_UP).unwrap_or(now)) + interval;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_idle_pacer_saves_up_no_burst() {
        let pacer = Pacer::new("10".parse().unwrap());
        tokio::time::sleep(Duration::from_secs(60)).await;
        let start = Instant::now();
        let passed = futures::future::join_all((0..4).map(|_| async {
            pacer.wait().await;
            start.elapsed().as_millis()
        }));
        assert_eq!(passed.await, [0, 95, 195, 295]);
    }
}
