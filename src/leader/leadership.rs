//! The permission to write, as a deadline on the monotonic clock.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Leadership {
    /// `None` where there is no election.
    deadline: Option<Arc<Mutex<Instant>>>,
    ended: CancellationToken,
}

impl Leadership {
    pub fn unlimited() -> Self {
        Self::default()
    }

    pub(super) fn until(deadline: Instant) -> Self {
        Self { deadline: Some(Arc::new(Mutex::new(deadline))), ended: CancellationToken::new() }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline.as_ref().map(|deadline| *deadline.lock())
    }

    /// To be asked after every wait and before every write.
    pub fn is_live(&self) -> bool {
        !self.ended.is_cancelled() && self.deadline().is_none_or(|deadline| Instant::now() < deadline)
    }

    /// Runs a write only while this replica leads. When that ends, the write is dropped, even if it
    /// is still waiting for a connection, and this never returns.
    pub async fn guard<T>(&self, write: impl Future<Output = T>) -> T {
        {
            let mut write = std::pin::pin!(write);
            // The clock is read at each poll: a timer may not have fired yet after a freeze.
            let checked = std::future::poll_fn(|context| {
                if self.is_live() { write.as_mut().poll(context) } else { std::task::Poll::Pending }
            });
            tokio::select! {
                () = self.over() => {}
                answer = checked => return answer,
            }
        }
        std::future::pending().await
    }

    pub async fn over(&self) {
        while self.is_live() {
            match self.deadline() {
                Some(deadline) => _ = tokio::time::timeout_at(deadline, self.ended.cancelled()).await,
                None => self.ended.cancelled().await,
            }
        }
    }

    /// Leadership that has run out stays over, however late a renewal comes back.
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
