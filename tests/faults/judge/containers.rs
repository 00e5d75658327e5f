//! Whether a batch Job may have been created: once for each widget, value or slot, and one slot at a time.

use serde_json::Value;
use testbed::AuditEvent;
use testbed::jiff::Timestamp;

use super::evidence::{CLOCK, Evidence, breach};
use super::state;
use crate::containers::{creator, slot, variable};
use crate::widget::{subject, text, uid};

pub fn breaches(evidence: &Evidence, create: &AuditEvent) -> Vec<String> {
    let mut found = Vec::from_iter(ran_twice(evidence, create));
    if creator(&create.answer) == "slotted" {
        found.extend(overlaps(evidence, create));
        let slot = slot(&create.answer);
        if create.sent + CLOCK < slot {
            found.push(breach("before its slot", create, &slot.to_string()));
        }
    }
    found
}

/// Sexton trims the history of a rule, and must leave the running Jobs alone.
pub fn deleted_while_running(evidence: &Evidence, delete: &AuditEvent) -> Option<String> {
    let uid = text(&delete.answer, "/details/uid");
    (end(evidence, uid) > delete.answered).then(|| breach("still running", delete, uid))
}

/// The other Jobs that the same job had created by then.
fn earlier<'a>(evidence: &'a Evidence, create: &'a AuditEvent) -> impl Iterator<Item = &'a AuditEvent> {
    let creates = evidence.applied.iter().filter(|event| event.verb == "create" && event.resource == "jobs");
    creates.filter(|other| other.received < create.received && creator(&other.answer) == creator(&create.answer))
}

/// The slot that a Job is for, or its widget and the value of `again`.
fn occasion(job: &Value) -> (&str, &str) {
    match creator(job) {
        "slotted" => ("", variable(job, "SEXTON_SLOT")),
        _ => (subject(job), variable(job, "EDITION")),
    }
}

fn ran_twice(evidence: &Evidence, create: &AuditEvent) -> Option<String> {
    let (widget, value) = occasion(&create.answer);
    let same: Vec<_> = earlier(evidence, create).filter(|other| occasion(&other.answer) == (widget, value)).collect();
    let first = same.first()?;
    let is_excused = state::lost_records(evidence, first.sent..create.sent);
    let allowed = match creator(&create.answer) {
        "repeated" => evidence.times_taken(widget, value, create.received) + usize::from(is_excused),
        // A frozen process may send a create that it had begun, after the test has removed the Job of that name.
        "slotted" => 1 + usize::from(is_excused || evidence.follows_a_thaw(create)),
        _ => 1,
    };
    let detail = format!("for {widget} {value}, first as {} at {}", first.name, first.sent);
    (same.len() >= allowed).then(|| breach("ran twice", create, &detail))
}

fn overlaps(evidence: &Evidence, create: &AuditEvent) -> Option<String> {
    let mut running = earlier(evidence, create).filter(|other| end(evidence, uid(&other.answer)) > create.received);
    let other = running.find(|other| !evidence.follows_a_thaw(create) && !evidence.follows_a_thaw(other))?;
    Some(breach("overlaps", create, &format!("{} has run since {}", other.name, other.received)))
}

/// When the writer ended the Job.
fn end(evidence: &Evidence, job: &str) -> Timestamp {
    let mut ends = evidence.history.iter().filter(|write| write.resource == "jobs");
    let end = ends.find(|write| uid(&write.answer) == job || text(&write.answer, "/details/uid") == job);
    end.map_or(Timestamp::MAX, |write| write.received)
}
