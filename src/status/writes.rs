//! Attempts at actions.

use crate::model::time::Time;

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
    /// It failed with a transient error, and is tried again.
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
