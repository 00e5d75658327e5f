//! Gives `decide` the facts at hand, and fetches those that it still needs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::Instant;

use crate::cluster::Error;
use crate::decide::index::{Bucket, Entry};
use crate::decide::{self, Decision, Input, Knowledge, Step, Unfinished};
use crate::expr::{Allowance, Answer, Data, Question, Source};
use crate::facts::listed::{Live, Snapshots};
use crate::job::{Job, Related};
use crate::model::Object;
use crate::model::time::Time;
use crate::runtime::engine::Runner;

/// Related objects that watches keep current.
pub trait Watched: Send + Sync {
    fn get(&self, source: usize, key: &[String]) -> Answer<Arc<Bucket>>;
    /// Whether no change to the source is being missed, as far as is known.
    fn is_current(&self, source: usize) -> bool;
}

/// Where one decision's facts come from.
#[derive(Clone)]
pub struct View {
    pub runner: Arc<Runner>,
    pub(crate) snapshots: Arc<Snapshots>,
    pub(crate) watched: Option<Arc<dyn Watched>>,
    /// The time to decide at, if not now.
    pub time: Option<Time>,
    pub(crate) began: Time,
    /// Whether its writes go before the job's backlog.
    pub(crate) urgent: bool,
    live: Option<Live>,
    /// Lookups are judged for age as of this moment, so that fetching one never outdates another.
    at: Instant,
}

impl View {
    pub fn new(runner: &Arc<Runner>) -> Self {
        Self {
            runner: runner.clone(),
            snapshots: Arc::new(Snapshots::new(&runner.job)),
            watched: None,
            time: None,
            began: runner.cluster().now(),
            urgent: false,
            live: None,
            at: Instant::now(),
        }
    }

    /// Reads only the parts of related sources that one object needs.
    pub fn for_one_object(runner: &Arc<Runner>) -> Self {
        Self::new(runner).live(Instant::now())
    }

    pub(crate) fn current(&self) -> Self {
        self.as_of(Instant::now())
    }

    pub(crate) fn as_of(&self, at: Instant) -> Self {
        Self { at, ..self.clone() }
    }

    fn lacks_answer(&self, question: &Question) -> bool {
        matches!(question.source, Source::Lookup(lookup) if matches!(self.lookup(lookup, &question.key), Answer::Pending))
    }

    /// Whether every lookup among these is still good.
    pub(crate) fn has_answers(&self, asked: &[Question]) -> bool {
        !asked.iter().any(|question| self.lacks_answer(question))
    }

    pub(crate) async fn fetch_answers(&self, asked: &[Question]) {
        for question in asked {
            if self.lacks_answer(question) {
                self.fetch(question).await;
            }
        }
    }

    pub(crate) fn in_lane(&self, urgent: bool) -> Self {
        Self { urgent, ..self.current() }
    }

    /// Takes related objects only from reads that began after `since` and are still fresh.
    pub(crate) fn live(&self, since: Instant) -> Self {
        Self { live: Some(Live { since, at: Instant::now() }), ..self.clone() }
    }

    fn liveness(&self, source: usize) -> Option<Live> {
        let Live { since, at } = self.live?;
        // A one-way guard never goes stale, but it cannot speak for a target newer than itself.
        Some(Live { since, at: if self.runner.job.related[source].one_way { since } else { at } })
    }

    pub(crate) fn now(&self) -> Time {
        self.time.unwrap_or_else(|| self.runner.cluster().now())
    }

    /// Decides with what is at hand, or says what is missing.
    pub(crate) fn try_decide(&self, object: &Object, mut steps: Option<&mut Vec<Step>>) -> Result<Decision, Question> {
        let job = &self.runner.job;
        let (knowledge, memory, now) = (
            Arc::new(self.clone()) as Arc<dyn Knowledge>,
            self.runner.store.memory(&job.name, &object.uid),
            self.now(),
        );
        with_allowance(|allowance| {
            decide::decide(
                Input { job, object, knowledge: &knowledge, memory: &memory, now, allowance },
                steps.as_deref_mut(),
            )
        })
    }

    pub async fn decide(&self, object: &Object) -> Decision {
        self.explain(object, None).await
    }

    pub async fn explain(&self, object: &Object, mut steps: Option<&mut Vec<Step>>) -> Decision {
        loop {
            match self.try_decide(object, steps.as_deref_mut()) {
                Ok(decision) => return decision,
                Err(question) => self.fetch(&question).await,
            }
        }
    }

    pub(crate) async fn fetch(&self, question: &Question) {
        let runner = &self.runner;
        match question.source {
            Source::Lookup(lookup) => {
                runner.lookups.fetch(&runner.job, &runner.engine.permissions.outbound, lookup, &question.key).await
            }
            Source::Related(source) => self.snapshots.fetch(runner, source, &question.key, self.liveness(source)).await,
        }
    }
}

impl Knowledge for View {
    fn related(&self, source: usize, key: &[String]) -> Answer<Arc<Bucket>> {
        match (&self.watched, self.liveness(source)) {
            (Some(watched), None) => watched.get(source, key),
            (_, live) => self.snapshots.get(&self.runner.job, source, key, live),
        }
    }

    fn lookup(&self, lookup: usize, query: &[String]) -> Answer<Data> {
        self.runner.lookups.get(lookup, query, self.at)
    }
}

impl Runner {
    /// Has readiness checked again if the error says that a right or a resource is missing.
    pub(crate) fn heed(&self, error: &Error) {
        self.lacked_a_right
            .fetch_or(error.refusal().is_some_and(|refusal| refusal.lacks_permission), Ordering::Relaxed);
        if error.is(403) || error.is(404) || matches!(error, Error::Resource(_)) {
            self.doubt.notify_one();
        }
    }
}

pub(crate) fn index_entry(job: &Job, source: &Related, object: &Object) -> Option<Entry> {
    with_allowance(|allowance| Entry::of(job, source, object, allowance)).unwrap_or_default()
}

/// Runs cheap expressions in place. A costly one is run again after this thread has handed its
/// other tasks over, so that it delays no other job; a command with one thread runs one job at a time.
pub(crate) fn with_allowance<T>(mut evaluate: impl FnMut(Allowance) -> Result<T, Unfinished>) -> Result<T, Question> {
    let result = match evaluate(Allowance::Quick) {
        Err(Unfinished::Costly) if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread => {
            evaluate(Allowance::Full)
        }
        Err(Unfinished::Costly) => tokio::task::block_in_place(|| evaluate(Allowance::Full)),
        result => result,
    };
    result.map_err(|unfinished| match unfinished {
        Unfinished::Needs(question) => question,
        Unfinished::Costly => unreachable!("the full allowance gives a verdict"),
    })
}
