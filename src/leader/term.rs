//! The right to write, as a deadline on the monotonic clock.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Term {
    /// `None` where there is no election.
    deadline: Option<Arc<Mutex<Instant>>>,
    ended: CancellationToken,
}

impl Term {
    pub fn unlimited() -> Self {
        Self::default()
    }

    pub(super) fn until(deadline: Instant) -> Self {
        Self { deadline: Some(Arc::new(Mutex::new(deadline))), ended: CancellationToken::new() }
    }

    /// To be asked after every wait and before every write.
    pub fn is_live(&self) -> bool {
        !self.ended.is_cancelled() && self.deadline.as_ref().is_none_or(|deadline| Instant::now() < *deadline.lock())
    }

    /// Returns at once while the term is live, and never afterwards.
    pub async fn check(&self) {
        if !self.is_live() {
            std::future::pending().await
        }
    }

    pub async fn over(&self) {
        while self.is_live() {
            let deadline = self.deadline.as_ref().map(|deadline| *deadline.lock());
            match deadline {
                Some(deadline) => _ = tokio::time::timeout_at(deadline, self.ended.cancelled()).await,
                None => self.ended.cancelled().await,
            }
        }
    }

    /// A term that has run out stays over, however late a renewal comes back.
    pub(super) fn extend(&self, until: Instant) {
        if let Some(mut deadline) =
            self.deadline.as_ref().map(|deadline| deadline.lock()).filter(|deadline| Instant::now() < **deadline)
        {
            *deadline = until.max(*deadline);
        }
    }

    pub fn end(&self) {
        self.ended.cancel();
    }
}
