//! How each job is doing. Metrics, statuses and the page are all read from here.

pub mod estimate;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::decide::{Decision, Verdict, reason};
use crate::job::{Action, Job};
use crate::model::time::Time;

const MAX_RECENT: usize = 10;
pub const MAX_NOTABLE: usize = 200;

#[derive(Default)]
pub struct Board {
    /// Whether this replica leads, and has read its state and its jobs.
    pub has_jobs: std::sync::atomic::AtomicBool,
    pub jobs: Mutex<BTreeMap<String, Arc<Mutex<Status>>>>,
    /// The latest writes, newest first.
    pub recent: Mutex<VecDeque<Write>>,
}

#[derive(Clone)]
pub struct Write {
    pub at: Time,
    pub job: String,
    pub rule: String,
    pub action: &'static str,
    pub object: String,
    pub outcome: Outcome,
}

/// How one attempt at an action ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Success,
    /// The server had nothing to change.
    Unchanged,
    Gone,
    Conflict,
    /// A disruption budget said no.
    Blocked,
    /// It failed in a way that may pass, and is tried again.
    Retry,
    Error,
    DryRun,
    /// Sent, but the work was cancelled before the answer came.
    Interrupted,
}

impl Outcome {
    pub const ALL: [Self; 9] = [
        Self::Success,
        Self::Unchanged,
        Self::Gone,
        Self::Conflict,
        Self::Blocked,
        Self::Retry,
        Self::Error,
        Self::DryRun,
        Self::Interrupted,
    ];

    pub fn name(self) -> &'static str {
        ["success", "unchanged", "gone", "conflict", "blocked", "retry", "error", "dry-run", "interrupted"]
            [self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    /// This replica does not lead.
    #[default]
    Standby,
    Starting,
    Active,
    Suspended,
    Paused,
    /// Its target is optional and not installed.
    NotApplicable,
    /// It cannot run; `problems` says why.
    Stopped,
}

/// What keeps a job from being ready, the most basic first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    CrdOutdated,
    InvalidJob,
    StateUnavailable,
    DiscoveryFailing,
    ResourceMissing,
    Forbidden,
    WatchFailing,
}

#[derive(Clone, Default)]
pub struct Status {
    pub job: Option<Arc<Job>>,
    pub origin: Option<crate::runtime::supervisor::Origin>,
    pub activity: Activity,
    pub problems: BTreeMap<Problem, String>,
    pub summary: Summary,
    pub sweep: Option<Progress>,
    /// Some of the objects that are held, reported or in error.
    pub notable: BTreeMap<String, Notable>,
    pub scanned: u64,
    pub actions: BTreeMap<(&'static str, Outcome), u64>,
    /// Finished runs in this process, by whether they succeeded.
    pub runs: BTreeMap<bool, u64>,
    /// Time that its writes spent waiting for a rate limit.
    pub paced: std::time::Duration,
    /// How many writes it allowed in flight at its last one.
    pub window: usize,
}

/// The part of a status that is saved, so that the next leader starts from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    /// Since when it has been expected to succeed.
    pub active_since: Option<Time>,
    pub last_run: Option<Run>,
    pub last_success: Option<Time>,
    pub next_run: Option<Time>,
    pub tally: Tally,
    pub backlog: Backlog,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub started: Time,
    pub finished: Time,
    /// Why it was not a success.
    pub failure: Option<String>,
}

/// The objects that are due and not done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub objects: u64,
    /// When the oldest became due.
    pub since: Option<Time>,
}

impl Backlog {
    pub fn plus(self, other: Self) -> Self {
        Self { objects: self.objects + other.objects, since: self.since.into_iter().chain(other.since).min() }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub done: u64,
    /// As far as is known.
    pub left: u64,
}

#[derive(Clone)]
pub struct Notable {
    pub verdict: Verdict,
    pub reason: Arc<str>,
    pub message: Option<String>,
}

/// Objects by verdict and reason; no reason is the empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<Verdict, BTreeMap<Arc<str>, u64>>);

impl Tally {
    pub fn add(&mut self, verdict: Verdict, reason: Option<&Arc<str>>, change: i64) {
        let reasons = self.0.entry(verdict).or_default();
        match reasons.get_mut(reason.map_or("", |reason| reason)) {
            Some(count) => *count = count.saturating_add_signed(change),
            None => _ = reasons.insert(reason.cloned().unwrap_or_default(), change.max(0) as u64),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (Verdict, &str, u64)> {
        let rows = self
            .0
            .iter()
            .flat_map(|(verdict, reasons)| reasons.iter().map(|(reason, count)| (*verdict, &**reason, *count)));
        rows.filter(|(.., count)| *count > 0)
    }

    pub fn count(&self, verdict: Verdict, reason: &str) -> u64 {
        self.0.get(&verdict).and_then(|reasons| reasons.get(reason)).copied().unwrap_or(0)
    }

    pub fn of(&self, verdict: Verdict) -> u64 {
        self.0.get(&verdict).map_or(0, |reasons| reasons.values().sum())
    }

    pub fn total(&self) -> u64 {
        self.rows().map(|(.., count)| count).sum()
    }

    /// Why these verdicts are not those of a success.
    pub fn failure(&self) -> Option<String> {
        match (self.of(Verdict::Error), self.count(Verdict::Hold, reason::RELATED_UNKNOWN)) {
            (0, 0) => None,
            (0, held) => Some(format!("{held} object(s) held because related objects could not be read")),
            (errors, _) => Some(format!("{errors} object(s) in error")),
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let row = |(verdict, reason, count): (Verdict, &str, u64)| match reason {
            "" => format!("{count} {}", verdict.name()),
            _ => format!("{count} {} ({reason})", verdict.name()),
        };
        let rows: Vec<_> = self.rows().map(row).collect();
        f.write_str(&if rows.is_empty() { "no objects".into() } else { rows.join(", ") })
    }
}

impl Notable {
    pub fn covers(verdict: Verdict) -> bool {
        matches!(verdict, Verdict::Hold | Verdict::Report | Verdict::Error)
    }

    pub fn of(decision: &Decision) -> Option<Self> {
        let reason = decision.reason.clone().filter(|_| Self::covers(decision.verdict))?;
        Some(Self { verdict: decision.verdict, reason, message: decision.message.clone() })
    }

    /// Keeps the list short without letting a crowd of holds hide an error or a report.
    pub fn record(self, name: impl Fn() -> String, list: &mut BTreeMap<String, Self>) -> bool {
        let room = if self.verdict == Verdict::Hold { MAX_NOTABLE / 2 } else { MAX_NOTABLE };
        list.len() < room && list.insert(name(), self).is_none()
    }
}

impl Board {
    /// The job's status, with its counters at zero if it is new.
    pub fn enter(&self, name: &str, job: Option<&Arc<Job>>) -> Arc<Mutex<Status>> {
        let status = self.jobs.lock().entry(name.to_owned()).or_default().clone();
        let mut entered = status.lock();
        entered.job = job.cloned();
        for rule in job
            .iter()
            .flat_map(|job| &job.rules)
            .filter(|rule| !matches!(rule.action, Action::Report { event: false, .. }))
        {
            for outcome in Outcome::ALL {
                entered.actions.entry((rule.action.key(), outcome)).or_default();
            }
        }
        drop(entered);
        status
    }

    pub fn snapshot(&self) -> Vec<(String, Status)> {
        self.jobs.lock().iter().map(|(name, status)| (name.clone(), status.lock().clone())).collect()
    }

    pub(crate) fn record(&self, write: Write) {
        let mut recent = self.recent.lock();
        recent.truncate(MAX_RECENT - 1);
        recent.push_front(write);
    }
}

impl Status {
    /// Forgets what held only for the run or the term that has just ended.
    pub(crate) fn reset(&mut self, activity: Activity) {
        (self.activity, self.sweep) = (activity, None);
        self.problems.clear();
        self.notable.clear();
    }

    pub(crate) fn set_problem(&mut self, name: &str, problem: Problem, message: Option<String>) {
        match message {
            Some(message) if self.problems.get(&problem) != Some(&message) => {
                tracing::warn!(job = name, cause = message, "the job is not ready");
                self.problems.insert(problem, message);
            }
            Some(_) => {}
            None => drop(self.problems.remove(&problem)),
        }
    }

    /// The `Ready` condition: whether it holds, its reason and its message.
    pub fn readiness(&self) -> (bool, String, String) {
        match self.problems.first_key_value() {
            Some((problem, message)) => (false, format!("{problem:?}"), message.clone()),
            None => {
                let message = match self.activity {
                    Activity::Suspended => "spec.suspend is set",
                    Activity::Paused => "paused until `sexton resume`",
                    Activity::NotApplicable => "the target is optional and not installed",
                    _ => "",
                };
                (true, format!("{:?}", self.activity), message.into())
            }
        }
    }
}
