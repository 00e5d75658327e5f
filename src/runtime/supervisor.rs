//! The leader's work for one term: one task for each job, started and stopped as the jobs change.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info};

use crate::cluster::{Address, Error};
use crate::job::Job;
use crate::leader::Term;
use crate::runtime::engine::Engine;
use crate::runtime::engine::Runner;
use crate::runtime::job::drive;
use crate::state::{JobState, Saver, Store};
use crate::status::{Activity, Problem, Summary};

const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const SAVE_SUMMARIES: Duration = Duration::from_secs(2);
/// A job that is deleted and made again within this time keeps its caps and fired marks.
const REMEMBER_ABSENT: TimeDelta = TimeDelta::days(7);

/// The jobs by name; `None` until they have been read.
pub type Jobs = Option<BTreeMap<String, Loaded>>;

#[derive(Clone, PartialEq)]
pub struct Loaded {
    pub job: Result<Arc<Job>, (Problem, String)>,
    pub origin: Option<Origin>,
}

/// The SextonJob that a job was compiled from.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub uid: String,
    pub generation: i64,
}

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
    Running(Arc<Job>),
    Idle(Activity),
    Broken(Problem, String),
}

type Tasks = HashMap<String, ((Wanted, Option<Origin>), Option<AbortOnDropHandle<()>>)>;

impl Service {
    /// Puts the jobs on the board, so that their counters exist before this replica leads.
    pub fn announce(&self) {
        let Some(jobs) = self.jobs.borrow().clone() else { return };
        self.engine.board.jobs.lock().retain(|name, _| jobs.contains_key(name));
        for (name, loaded) in &jobs {
            self.engine.board.enter(name, loaded.job.as_ref().ok());
        }
    }

    /// Works until the term is over or `stop` resolves. Nothing is left running when it returns.
    pub async fn lead(&self, term: &Term, stop: impl Future<Output = ()>) {
        let (mut tasks, mut store, mut saving) = (Tasks::new(), None, None);
        let work = async {
            let saver = self.load().await;
            self.engine.prune_archive().await;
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
        let prune = async {
            loop {
                sleep(PRUNE_EVERY).await;
                self.engine.prune_archive().await;
            }
        };
        tokio::select! { () = term.over() => {}, () = stopping => {}, () = work => {}, () = prune => {} }
        halt(tasks.into_values().filter_map(|(_, task)| task)).await;
        if let Some(store) = store.filter(|_| term.is_live()) {
            self.save_summaries(&store);
            let _unsaved = timeout(Duration::from_secs(2), store.save()).await;
        }
        halt(saving).await;
        self.engine.board.has_jobs.store(false, Ordering::Relaxed);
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
                    let jobs = self.jobs.borrow().clone().unwrap_or_default();
                    for (name, status) in self.engine.board.jobs.lock().iter() {
                        let mut status = status.lock();
                        status.activity = Activity::Stopped;
                        status.origin = jobs.get(name).and_then(|loaded| loaded.origin.clone());
                    }
                    report_state(&self.engine, Some(&error));
                    sleep(error.pause(failures)).await;
                }
            }
        }
    }

    async fn converge(&self, term: &Term, store: &Arc<Store>, tasks: &mut Tasks) {
        let Some(jobs) = self.jobs.borrow().clone() else { return };
        let controls = store.controls.borrow().clone();
        let wanted = |name: &str| {
            let Loaded { job, origin } = jobs.get(name)?;
            let wanted = match job {
                Err((problem, message)) => Wanted::Broken(*problem, message.clone()),
                Ok(job) if job.suspend => Wanted::Idle(Activity::Suspended),
                Ok(_) if controls.is_paused(name) => Wanted::Idle(Activity::Paused),
                Ok(job) => match self.engine.permissions.check(job, true) {
                    Ok(()) => Wanted::Running(job.clone()),
                    Err(message) => Wanted::Broken(Problem::InvalidJob, message),
                },
            };
            Some((wanted, origin.clone()))
        };
        let outdated = tasks.extract_if(|name, (running, _)| wanted(name).as_ref() != Some(running));
        halt(outdated.filter_map(|(_, (_, task))| task).collect::<Vec<_>>()).await;
        self.save_summaries(store);
        self.announce();
        self.forget_absent(store, |name| jobs.contains_key(name));
        for (name, loaded) in &jobs {
            if let (false, Some(wanted)) = (tasks.contains_key(name), wanted(name)) {
                let task = self.start(name, loaded, &wanted.0, term, store);
                tasks.insert(name.clone(), (wanted, task));
            }
        }
        self.engine.board.has_jobs.store(true, Ordering::Relaxed);
        self.save_summaries(store);
        store.save_soon();
    }

    fn start(
        &self,
        name: &str,
        loaded: &Loaded,
        wanted: &Wanted,
        term: &Term,
        store: &Arc<Store>,
    ) -> Option<AbortOnDropHandle<()>> {
        let status = self.engine.board.enter(name, loaded.job.as_ref().ok());
        let mut status = status.lock();
        (status.summary, status.origin) = (store.read(name, |state| state.summary.clone()), loaded.origin.clone());
        match wanted {
            Wanted::Running(job) => {
                status.reset(Activity::Starting);
                status.summary.next_run = None;
                drop(status);
                store.edit(name, |state| {
                    (state.readiness, state.is_stopped) = (("Starting".into(), String::new()), false)
                });
                let runner = Runner::new(&self.engine, job.clone(), term.clone(), store.clone());
                return Some(AbortOnDropHandle::new(tokio::spawn(drive(runner, self.lease_duration))));
            }
            Wanted::Idle(activity) => {
                info!(job = %name, "the job is {}", format!("{activity:?}").to_lowercase());
                status.reset(*activity);
            }
            Wanted::Broken(problem, message) => {
                status.reset(Activity::Stopped);
                status.set_problem(name, *problem, Some(message.clone()));
            }
        }
        status.summary.rest();
        store.stop_timers(name);
        None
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
                let is_stopped = !matches!(status.activity, Activity::Active | Activity::Paused);
                store.edit(name, |state| {
                    (state.summary, state.readiness, state.is_stopped) = (status.summary.clone(), readiness, is_stopped)
                });
            }
        }
    }
}

impl Summary {
    /// A job that is not meant to run has no backlog and owes no success.
    pub(crate) fn rest(&mut self) {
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
