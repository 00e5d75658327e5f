//! One job on the leader, for as long as it is wanted.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, SetOnce, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tracing::info;

use crate::cluster::Error;
use crate::runtime::engine::Runner;
use crate::runtime::readiness::POLL;
use crate::runtime::scheduler;
use crate::status::{Activity, Problem};
use crate::sweep::{Mode, sweep};
use crate::watch::reconcile;

/// Never ends. It starts over when the job's resources come or go.
pub async fn drive(runner: Arc<Runner>, lease_duration: Duration) {
    let name = &runner.job.name;
    let stand = |activity, cause: Option<Error>| {
        let mut status = runner.status.lock();
        (status.activity, status.sweep) = (activity, None);
        let is_passing = cause.as_ref().is_some_and(Error::is_transient);
        let message = |applies: bool| cause.as_ref().filter(|_| applies).map(Error::to_string);
        status.set_problem(name, Problem::DiscoveryFailing, message(is_passing));
        status.set_problem(name, Problem::ResourceMissing, message(!is_passing));
    };
    loop {
        let resolved = match runner.resolve().await {
            Ok(resolved) => resolved,
            Err(error) => {
                stand(Activity::Stopped, Some(error));
                sleep(POLL / 2).await;
                continue;
            }
        };
        if resolved.targets.is_empty() {
            info!(job = %name, resources = runner.job.target.resources.join(","), "the target is not installed; the job starts when it appears");
            runner.status.lock().reset(Activity::NotApplicable);
            runner.status.lock().summary.rest();
            runner.resources_change(&resolved).await;
            continue;
        }
        stand(Activity::Starting, resolved.related.iter().find_map(|related| related.clone().err()).map(Error::from));
        runner.status.lock().summary.active_since.get_or_insert_with(|| runner.cluster().now());
        let (checked, repaired) = (SetOnce::new(), Notify::new());
        let (resync, resyncs) = mpsc::channel(1);
        // Under a watch, a run is a fresh list through the watch's own queue.
        let run = || async {
            // A run that fails for a missing right is tried again only if the right is known to be missing.
            let _ = timeout(POLL, checked.wait()).await;
            if !runner.job.watch {
                return sweep(&runner, Mode::Service, &|_| {}).await;
            }
            let (reply, report) = oneshot::channel();
            let _ = resync.send(reply).await;
            report.await.expect("the watch outlives its runs")
        };
        let activate = || {
            runner.status.lock().activity = Activity::Active;
            let _ = checked.set(());
        };
        tokio::select! {
            () = runner.resources_change(&resolved) => {}
            () = runner.check_rights(activate, &repaired) => {}
            () = scheduler::schedule(&runner, &repaired, run) => {}
            () = reconcile(&runner, &resolved, lease_duration, resyncs), if runner.job.watch => {}
        }
    }
}
