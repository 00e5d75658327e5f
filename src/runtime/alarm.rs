//! Wakes the scheduler at a time of day.

use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

/// The library's one-shots are only good to a second or two, so they ring this much early.
const LEAD: Duration = Duration::from_secs(3);

/// Returns after `wait`, or a little earlier if that is long: the caller looks at the clock again.
pub async fn after(wait: Duration) {
    if wait <= 2 * LEAD {
        return tokio::time::sleep(wait).await;
    }
    // The library follows the local clock, which may be set back; the monotonic one bounds the wait.
    if let Ok(Err(error)) = tokio::time::timeout(wait, ring(wait - LEAD)).await {
        tracing::warn!(%error, "the alarm could not be set");
        tokio::time::sleep(LEAD).await;
    }
}

async fn ring(wait: Duration) -> Result<(), JobSchedulerError> {
    static SCHEDULER: OnceCell<JobScheduler> = OnceCell::const_new();
    let start = || async {
        let scheduler = JobScheduler::new().await?;
        scheduler.start().await.map(|()| scheduler)
    };
    let scheduler = SCHEDULER.get_or_try_init(start).await?;
    let (bell, rung) = oneshot::channel();
    let mut bell = Some(bell);
    let job = Job::new_one_shot(wait, move |_, _| _ = bell.take().map(|bell| bell.send(())))?;
    // Dropped with this future, which takes the one-shot off the library's list.
    let (_pending, cancelled) = oneshot::channel::<()>();
    tokio::spawn(async move {
        let id = scheduler.add(job).await?;
        let _ = cancelled.await;
        scheduler.remove(&id).await
    });
    rung.await.map_err(|_| JobSchedulerError::CantAdd)
}
