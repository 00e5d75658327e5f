//! Lets what starts together go on together.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// Whoever takes longer than this to get ready is not waited for.
const PATIENCE: Duration = Duration::from_secs(1);

/// It counts its holds.
#[derive(Clone, Default)]
pub struct Latch(watch::Sender<usize>);

/// It keeps its latch shut until it is dropped.
pub struct Hold(Latch);

impl Latch {
    pub fn hold(&self) -> Hold {
        self.add(1);
        Hold(self.clone())
    }

    pub async fn released(&self) {
        let _ = timeout(PATIENCE, self.0.subscribe().wait_for(|holds| *holds == 0)).await;
    }

    /// Thousands may be waiting, so they are woken only by the last hold.
    fn add(&self, change: isize) {
        self.0.send_if_modified(|holds| {
            *holds = holds.saturating_add_signed(change);
            *holds == 0
        });
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.add(-1);
    }
}
