//! The leader's work for one term: one task for each job, started and stopped as the jobs change.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info};

use super::board::{Activity, Problem, Summary};
use super::readiness::POLL;
use super::reconcile::reconcile;
use super::state::{JobState, Saver, Store};
use super::sweep::{Mode, sweep};
use super::{Engine, Runner, scheduler};
use crate::cluster::{Address, Error};
use crate::job::Job;
use crate::leader::Term;

const SAVE_SUMMARIES: Duration = Duration::from_secs(2);
/// A job that is deleted and made again within this time keeps its caps and fired marks.
const REMEMBER_ABSENT: TimeDelta = TimeDelta::days(7);

/// The jobs by name; a broken one is its error. `None` until they have been read.
pub type Jobs = Option<BTreeMap<String, Result<Arc<Job>, String>>>;

pub struct Service {
    pub engine: Arc<Engine>,
    pub jobs: watch::Receiver<Jobs>,
    pub state: Address,
    /// How long standbys wait for a silent leader.
    pub lease_duration: Duration,
}

/// What a job's task was started for.
#[derive(PartialEq)]
enum Wanted {
    Running { fingerprint: String },
    Idle(Activity),
    Broken(String),
}

type Tasks = HashMap<String, (Wanted, Option<AbortOnDropHandle<()>>)>;

impl Service {
    /// Puts the jobs on the board, so that their counters exist before this replica leads.
    pub fn announce(&self) {
        let jobs = self.jobs.borrow().clone().unwrap_or_default();
        self.engine.board.jobs.lock().retain(|name, _| jobs.contains_key(name));
        for (name, job) in &jobs {
            self.engine.board.enter(name, job.as_ref().ok());
        }
    }

    /// Works until the term is over or `stop` resolves. Nothing is left running when it returns.
    pub async fn lead(&self, term: &Term, stop: impl Future<Output = ()>) {
        let (mut tasks, mut store, mut saving) = (Tasks::new(), None, None);
        let work = async {
            let saver = self.load().await;
            let store = store.insert(saver.store.clone()).clone();
            let engine = self.engine.clone();
            saving = Some(AbortOnDropHandle::new(tokio::spawn(
                saver.run(term.clone(), move |error| report_state(&engine, error)),
            )));
            let (mut jobs, mut controls) = (self.jobs.clone(), store.controls.subscribe());
            let mut ticks = tokio::time::interval(SAVE_SUMMARIES);
            loop {
                self.converge(term, &store, &mut tasks).await;
                loop {
                    tokio::select! {
                        Ok(()) = jobs.changed() => break,
                        Ok(()) = controls.changed() => break,
                        _ = ticks.tick() => self.save_summaries(&store),
                    }
                    // A task ends only by a panic. Start it again rather than lose the job.
                    if tasks
                        .extract_if(|_, (_, task)| task.as_ref().is_some_and(|task| task.is_finished()))
                        .inspect(|(job, _)| error!(job, "the job crashed"))
                        .count()
                        > 0
                    {
                        break;
                    }
                }
            }
        };
        let stopping = async {
            stop.await;
            self.engine.drain().await;
        };
        tokio::select! { () = term.over() => {}, () = stopping => {}, () = work => {} }
        halt(tasks.into_values().filter_map(|(_, task)| task)).await;
        if let Some(store) = store.filter(|_| term.is_live()) {
            self.save_summaries(&store);
            let _unsaved = timeout(Duration::from_secs(2), store.save()).await;
        }
        halt(saving).await;
        self.engine.board.jobs.lock().values().for_each(|status| status.lock().reset(Activity::Standby));
    }

    /// No job runs without its state: it holds the caps and the pauses.
    async fn load(&self) -> Saver {
        let mut failures = 0;
        loop {
            match Saver::load(&self.engine.cluster, &self.state).await {
                Ok(saver) => return saver,
                Err(error) => {
                    failures += 1;
                    self.announce();
                    self.engine
                        .board
                        .jobs
                        .lock()
                        .values()
                        .for_each(|status| status.lock().activity = Activity::Stopped);
                    report_state(&self.engine, Some(&error));
                    sleep(error.pause(failures)).await;
                }
            }
        }
    }

    async fn converge(&self, term: &Term, store: &Arc<Store>, tasks: &mut Tasks) {
        let Some(jobs) = self.jobs.borrow().clone() else { return };
        let controls = store.controls.borrow().clone();
        let wanted = |name: &str| match jobs.get(name)? {
            Err(error) => Some(Wanted::Broken(error.clone())),
            Ok(job) if job.suspend => Some(Wanted::Idle(Activity::Suspended)),
            Ok(_) if controls.is_paused(name) => Some(Wanted::Idle(Activity::Paused)),
            Ok(job) => Some(
                self.engine
                    .permissions
                    .check(job, true)
                    .map_or_else(Wanted::Broken, |()| Wanted::Running { fingerprint: job.fingerprint.clone() }),
            ),
        };
        let outdated = tasks.extract_if(|name, (running, _)| wanted(name).as_ref() != Some(running));
        halt(outdated.filter_map(|(_, (_, task))| task).collect::<Vec<_>>()).await;
        self.save_summaries(store);
        self.announce();
        self.forget_absent(store, |name| jobs.contains_key(name));
        for (name, job) in jobs.iter().filter(|(name, _)| !tasks.contains_key(*name)).collect::<Vec<_>>() {
            let wanted = wanted(name).expect("it is among the jobs");
            let status = self.engine.board.enter(name, job.as_ref().ok());
            let mut status = status.lock();
            status.summary = store.read(name, |state| state.summary.clone());
            match &wanted {
                Wanted::Running { .. } => status.reset(Activity::Starting),
                Wanted::Idle(activity) => {
                    info!(job = %name, "the job is {}", format!("{activity:?}").to_lowercase());
                    status.reset(*activity);
                    status.summary.rest();
                }
                Wanted::Broken(error) => {
                    status.reset(Activity::Stopped);
                    status.summary.rest();
                    status.set_problem(name, Problem::InvalidJob, Some(error.clone()));
                }
            }
            drop(status);
            if !matches!(wanted, Wanted::Running { .. }) {
                store.stop_timers(name);
            }
            let job = job.clone().ok().filter(|_| matches!(wanted, Wanted::Running { .. }));
            let task = job.map(|job| {
                AbortOnDropHandle::new(tokio::spawn(drive(
                    Runner::new(&self.engine, job, term.clone(), store.clone()),
                    self.lease_duration,
                )))
            });
            tasks.insert(name.clone(), (wanted, task));
        }
    }

    fn forget_absent(&self, store: &Store, is_present: impl Fn(&str) -> bool) {
        let now = self.engine.cluster.now();
        store.retain(|name, state| {
            if is_present(name) {
                state.absent_since = None;
                return true;
            }
            state.stop_timers();
            let JobState { objects, caps, answered_trigger, absent_since, .. } = std::mem::take(state);
            let absent_since = absent_since.unwrap_or(now);
            *state =
                JobState { objects, caps, answered_trigger, absent_since: Some(absent_since), ..JobState::default() };
            now - absent_since < REMEMBER_ABSENT
        });
    }

    fn save_summaries(&self, store: &Store) {
        for (name, status) in self.engine.board.jobs.lock().iter() {
            let status = status.lock();
            if matches!(status.activity, Activity::Standby | Activity::Starting)
                || status.problems.contains_key(&Problem::StateUnavailable)
            {
                continue;
            }
            let (_, reason, message) = status.readiness();
            let readiness = (reason, message);
            if store.read(name, |state| state.summary != status.summary || state.readiness != readiness) {
                store.edit(name, |state| (state.summary, state.readiness) = (status.summary.clone(), readiness));
            }
        }
    }
}

impl Summary {
    /// A job that is not meant to run has no backlog and owes no success.
    fn rest(&mut self) {
        *self = Self { last_run: self.last_run.take(), last_success: self.last_success, ..Self::default() };
    }
}

fn report_state(engine: &Engine, error: Option<&Error>) {
    for (name, status) in engine.board.jobs.lock().iter() {
        status.lock().set_problem(name, Problem::StateUnavailable, error.map(Error::to_string));
    }
}

async fn halt(tasks: impl IntoIterator<Item = AbortOnDropHandle<()>>) {
    futures::future::join_all(tasks.into_iter().inspect(AbortOnDropHandle::abort)).await;
}

/// One job, for as long as it is wanted. It starts over when its resources come or go.
async fn drive(runner: Arc<Runner>, lease_duration: Duration) {
    let name = &runner.job.name;
    let stand = |activity, missing: Option<String>| {
        let mut status = runner.status.lock();
        (status.activity, status.sweep) = (activity, None);
        status.set_problem(name, Problem::ResourceMissing, missing);
    };
    loop {
        let resolved = match runner.resolve().await {
            Ok(resolved) => resolved,
            Err(error) => {
                stand(Activity::Stopped, Some(error.to_string()));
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
        stand(
            Activity::Starting,
            resolved.related.iter().find_map(|related| related.as_ref().err()).map(ToString::to_string),
        );
        runner.status.lock().summary.active_since.get_or_insert_with(|| runner.cluster().now());
        let repaired = Notify::new();
        let (resync, resyncs) = mpsc::channel(1);
        // Under a watch, a run is a fresh list through the watch's own queue.
        let run = || async {
            if !runner.job.watch {
                return sweep(&runner, Mode::Service, &|_| {}).await;
            }
            let (reply, report) = oneshot::channel();
            let _ = resync.send(reply).await;
            report.await.expect("the watch outlives its runs")
        };
        tokio::select! {
            () = runner.resources_change(&resolved) => {}
            () = runner.check_rights(|| runner.status.lock().activity = Activity::Active, &repaired) => {}
            () = scheduler::schedule(&runner, &repaired, run) => {}
            () = reconcile(&runner, &resolved, lease_duration, resyncs), if runner.job.watch => {}
        }
    }
}
