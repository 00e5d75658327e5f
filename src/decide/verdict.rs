//! What a decision says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::expr::Question;
use crate::model::Object;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Act,
    Wait,
    Hold,
    Report,
    Skip,
    Error,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Act => "act",
            Self::Wait => "wait",
            Self::Hold => "hold",
            Self::Report => "report",
            Self::Skip => "skip",
            Self::Error => "error",
        }
    }
}

#[derive(Clone)]
pub struct Decision {
    pub verdict: Verdict,
    /// The place among the job's rules of the one that decided, or that is waited for.
    pub rule: Option<usize>,
    pub reason: Option<Arc<str>>,
    /// For an error, what went wrong. Holds nothing of the object.
    pub message: Option<String>,
    /// When the rule is, or was, due.
    pub due: Option<Time>,
    /// When the verdict could change with no change to the object or the facts.
    pub wake: Option<Time>,
    /// The write for `act`, or the Event for a `report`.
    pub intent: Option<Intent>,
    /// The timers that run from now on; any other has stopped.
    pub timers: BTreeMap<String, Time>,
    pub asked: Vec<Question>,
}

impl Decision {
    pub fn new(verdict: Verdict, rule: Option<usize>, reason: Option<Arc<str>>) -> Self {
        Self {
            verdict,
            rule,
            reason,
            message: None,
            due: None,
            wake: None,
            intent: None,
            timers: BTreeMap::new(),
            asked: Vec::new(),
        }
    }

    pub fn is_because(&self, reason: &str) -> bool {
        self.reason.as_deref() == Some(reason)
    }
}

/// What is remembered of one uid between decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Since when each rule, by fingerprint, has matched.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub timers: BTreeMap<String, Time>,
    /// The marks of the once-only actions that have been done.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fired: BTreeSet<String>,
    /// Set when the object was last seen leaving the job's selectors, maybe to come back.
    #[serde(default, rename = "absentSince", skip_serializing_if = "Option::is_none")]
    pub absent_since: Option<Time>,
}

impl Memory {
    /// A mark may end in `-OCCASION`; only the latest occasion is kept.
    pub fn fire(&mut self, mark: &str) {
        self.fired.retain(|earlier| earlier.split('-').next() != mark.split('-').next());
        self.fired.insert(mark.to_owned());
    }
}

/// A write that was decided on one version of one object.
#[derive(Clone)]
pub struct Intent {
    pub(super) object: Object,
    pub(super) change: Change,
    pub(super) takes_away: bool,
    pub(super) mark: Option<String>,
}

impl Intent {
    pub fn object(&self) -> &Object {
        &self.object
    }

    pub fn change(&self) -> &Change {
        &self.change
    }

    /// Whether the facts behind it must be read again, live, just before it is sent.
    pub fn takes_away(&self) -> bool {
        self.takes_away
    }

    /// For a once-only action, what to add to [`Memory::fired`] when it is done.
    pub fn mark(&self) -> Option<&str> {
        self.mark.as_deref()
    }
}

/// Each holds the body to send, without preconditions.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Delete(crate::job::spec::Propagation, Option<u32>),
    Evict(Option<u32>),
    MergePatch(Value),
    CreateJob(Value),
    CloudEvent(Value),
    Event(Value),
}

/// One line of `sexton explain`.
#[derive(Clone, Debug)]
pub struct Step {
    pub rule: usize,
    pub text: String,
    /// The facts that were first read for it.
    pub asked: Vec<Question>,
}
