//! What the leader says of each job, for `sexton status` and as the figures that the next leader starts from.

use serde::{Deserialize, Serialize};

use crate::decide::Tally;
use crate::model::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// The reason of the `Ready` condition, and its message.
    pub readiness: (String, String),
    /// It is suspended, broken or without its target, so a trigger would not be answered.
    pub is_stopped: bool,
    pub answered_trigger: Option<String>,
    /// Why the run that answered it was not a success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger_failure: Option<String>,
    /// `None` if the job is not valid.
    pub revision: Option<String>,
    pub summary: Summary,
}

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

impl Report {
    /// Whether a command could be waiting for what differs, as opposed to mere figures.
    pub(super) fn has_news_since(&self, earlier: &Self) -> bool {
        (&self.readiness, self.is_stopped, &self.answered_trigger, &self.revision)
            != (&earlier.readiness, earlier.is_stopped, &earlier.answered_trigger, &earlier.revision)
    }

    /// As JSON. If that is over `room`, the counts are left out and the messages are cut short.
    pub(super) fn text(&self, room: usize) -> String {
        let whole = serde_json::json!(self).to_string();
        if whole.len() <= room {
            return whole;
        }
        let mut short = self.clone();
        short.summary.tally = Tally::default();
        let failure = short.summary.last_run.as_mut().and_then(|run| run.failure.as_mut());
        for message in failure.into_iter().chain(&mut short.trigger_failure).chain([&mut short.readiness.1]) {
            message.truncate(message.floor_char_boundary(room / 8));
        }
        serde_json::json!(short).to_string()
    }
}
