//! Reads format 1, in which `NAME-state` held everything.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::entry::{Entry, Id};
use super::{Progress, RAN_BEFORE_APPROVALS, Summary};
use crate::decide::{Mark, Memory, Timer, Verdict, reason};
use crate::model::time::Time;

pub const FORMAT: &str = "1";
/// These shipped jobs delete more now than they did in the release that wrote this format.
const WIDENED: [&str; 3] = ["helm-history", "pipeline-runs", "ttl"];

#[derive(Deserialize)]
struct Job {
    #[serde(flatten)]
    progress: Value,
    /// By uid.
    #[serde(default)]
    objects: BTreeMap<String, Object>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    /// By the rule's fingerprint.
    timers: BTreeMap<String, Time>,
    fired: Vec<String>,
    absent_since: Option<Time>,
}

pub fn is_used_by(config_map: &Value) -> bool {
    config_map["data"]["format"] == FORMAT
}

pub fn is_of_a_removed_job(text: &str) -> bool {
    serde_json::from_str::<Progress>(text).is_ok_and(|progress| progress.absent_since.is_some())
}

/// `None` if the text cannot be read.
pub fn read(name: &str, text: &str) -> Option<Entry> {
    let job: Job = serde_json::from_str(text).ok()?;
    let objects = job.objects.into_iter().map(|(uid, object)| Some((Id::of(&uid), memory(object)?)));
    let summary: Summary = serde_json::from_value(job.progress["summary"].clone()).unwrap_or_default();
    let mut progress: Progress = serde_json::from_value(job.progress).ok()?;
    progress.is_watched_at_of_format_1 = progress.watched_at.is_some();
    if progress.absent_since.is_none() && has_run_for_real(&summary) && !is_widened(name) {
        progress.approved = Some(RAN_BEFORE_APPROVALS.into());
    }
    Some(Entry { progress: Some(progress), objects: objects.collect::<Option<_>>()? })
}

/// A job whose writes were all refused, or only logged, has shown nobody what it does.
fn has_run_for_real(summary: &Summary) -> bool {
    summary.last_success.is_some() && summary.tally.count(Verdict::Act, reason::DRY_RUN) == 0
}

/// The chart adds the name of the install to that of a job.
fn is_widened(job: &str) -> bool {
    WIDENED.iter().filter_map(|name| job.strip_prefix(name)).any(|rest| rest.is_empty() || rest.starts_with('-'))
}

fn memory(object: Object) -> Option<Memory> {
    let timer = |(rule, since): (String, Time)| Some(Timer { rule: u32::from_str_radix(&rule, 16).ok()?, since });
    let mark = |digits: &String| Mark::try_from(&u64::from_str_radix(digits, 16).ok()?.to_be_bytes()[2..]).ok();
    // Only an Event's mark has a dash, and Events need no record.
    let sent: Vec<_> = object.fired.iter().filter(|digits| !digits.contains('-')).map(mark).collect::<Option<_>>()?;
    Some(Memory {
        results: Vec::new(),
        timers: object.timers.into_iter().map(timer).collect::<Option<_>>()?,
        left: object.absent_since.filter(|_| !sent.is_empty()),
        sent,
        warned: Vec::new(),
    })
}
