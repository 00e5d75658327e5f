//! The promises that rest on the stored state, and what it costs etcd.
//!
//! A deleted ConfigMap lives on in the leader's memory. What it held is lost only if that leader
//! stops leading before it has made it again.

use std::ops::Range;
use std::time::Duration;

use testbed::jiff::Timestamp;
use testbed::{AuditEvent, Request};

use super::evidence::{Evidence, TRANSIT, WATCH_NOTICE, breach, holder, is_action, is_renewal, is_write};
use crate::fleet::RENEW_DEADLINE;
use crate::stage::{CAP, MAIN_STATE};
use crate::widget::role;

/// The bytes a minute that no load may pass.
const CEILING: usize = 10_000_000;
/// The same for these few dozen objects, and what each old record may add while it moves to its shard.
const SMALL_LOAD: usize = 500_000;
const OLD_RECORD: usize = 500;
const MINUTE: Duration = Duration::from_secs(60);

fn is_state(event: &AuditEvent) -> bool {
    event.resource == "configmaps" && event.name.starts_with(MAIN_STATE)
}

fn saves<'a>(evidence: &'a Evidence) -> impl DoubleEndedIterator<Item = &'a AuditEvent> {
    evidence.applied.iter().filter(|event| is_state(event) && is_write(event))
}

fn deletions<'a>(evidence: &'a Evidence) -> impl Iterator<Item = &'a AuditEvent> {
    evidence.history.iter().filter(|write| is_state(write) && write.verb == "delete")
}

/// etcd stores the whole object for each write, so it is the answer that counts.
pub fn bytes_in_the_busiest_minute(evidence: &Evidence) -> usize {
    let sizes: Vec<_> = saves(evidence).map(|save| (save.received, save.answer.to_string().len())).collect();
    let from = |start: Timestamp| {
        sizes.iter().filter(|(time, _)| (start..start + MINUTE).contains(time)).map(|(_, size)| size).sum()
    };
    sizes.iter().map(|(time, _)| from(*time)).max().unwrap_or_default()
}

pub fn too_costly(evidence: &Evidence, bytes: usize) -> Vec<String> {
    let this_load = SMALL_LOAD + evidence.plan.old_records * OLD_RECORD;
    let bounds = [("over the ceiling", CEILING), ("too much state for this load", this_load)];
    let passed = bounds.into_iter().filter(|(_, most)| bytes > *most);
    passed.map(|(kind, most)| format!("{kind}: {bytes} bytes written in a minute, not {most}")).collect()
}

/// The first request that shows a deleted ConfigMap to exist again. That is its creation, unless
/// a restart of the API server has cost the audit log that line.
fn made_again<'a>(evidence: &'a Evidence, deletion: &AuditEvent) -> Option<&'a AuditEvent> {
    evidence.applied.iter().filter(|event| event.name == deletion.name).find(|event| match event.verb.as_str() {
        "create" => event.answered > deletion.received,
        "get" | "update" => event.received > deletion.answered,
        _ => false,
    })
}

/// Whether one process surely led all the way from the first of these requests to the second.
fn led_throughout(evidence: &Evidence, first: &AuditEvent, last: &AuditEvent) -> bool {
    let renewals: Vec<_> = evidence.applied.iter().filter(|event| is_renewal(event)).collect();
    let Some(start) = renewals.iter().rposition(|renewal| renewal.received < first.sent) else { return false };
    let mut deadline = renewals[start].sent + RENEW_DEADLINE - TRANSIT;
    for renewal in renewals[start + 1..].iter().take_while(|renewal| renewal.received < last.sent) {
        if holder(renewal) != holder(renewals[start]) || renewal.answered > deadline {
            return false;
        }
        deadline = renewal.sent + RENEW_DEADLINE - TRANSIT;
    }
    last.sent < deadline
}

/// Whether no leader both knew the state before this deletion and led until it was made again.
fn is_lost(evidence: &Evidence, deletion: &AuditEvent) -> bool {
    let known = saves(evidence).rfind(|save| save.answered < deletion.received);
    known.zip(made_again(evidence, deletion)).is_none_or(|(known, made)| !led_throughout(evidence, known, made))
}

/// Whether what was sent at the start of this time may have been lost by its end. The main ConfigMap has no such records.
pub fn lost_records(evidence: &Evidence, time: Range<Timestamp>) -> bool {
    let mut earlier =
        deletions(evidence).filter(|deletion| deletion.name != MAIN_STATE && deletion.received < time.end);
    earlier.any(|deletion| {
        is_lost(evidence, deletion) && made_again(evidence, deletion).is_none_or(|made| time.start < made.answered)
    })
}

/// The time in which there was no main ConfigMap.
pub fn main_is_missing(evidence: &Evidence) -> Option<Range<Timestamp>> {
    let deletion = deletions(evidence).find(|deletion| deletion.name == MAIN_STATE)?;
    Some(deletion.answered..made_again(evidence, deletion).map_or(Timestamp::MAX, |made| made.received))
}

pub fn paused_writes(evidence: &Evidence) -> Vec<String> {
    let loss = deletions(evidence).find(|deletion| deletion.name == MAIN_STATE && is_lost(evidence, deletion));
    let writes = evidence.requests.iter().filter(|event| is_action(event) && role(&event.name) == "paused");
    let forbidden = writes.filter(|write| loss.is_none_or(|loss| write.sent < loss.received));
    forbidden.map(|write| breach("paused", write, "the pause was never lost")).collect()
}

/// A cap starts again, once, if a ConfigMap that counted its actions is lost. The main one does not.
pub fn over_the_cap(evidence: &Evidence) -> Option<String> {
    let had_counts = |deletion: &AuditEvent| {
        let last = saves(evidence).rfind(|save| save.name == deletion.name && save.received < deletion.answered);
        deletion.name != MAIN_STATE && last.is_some_and(|save| save.answer["data"]["job.watched"].is_string())
    };
    let is_refilled = deletions(evidence).any(|deletion| had_counts(deletion) && is_lost(evidence, deletion));
    let most = if is_refilled { 2 * CAP } else { CAP };
    let count = evidence.applied.iter().filter(|event| is_action(event) && role(&event.name) == "capped").count();
    (count > most).then(|| format!("over the cap: {count} deletes, not {most}"))
}

/// A removed job's records stay for a week. They are in the main ConfigMap only until it is migrated.
pub fn forgotten_records(evidence: &Evidence) -> Option<String> {
    let had_records = |deletion: &AuditEvent| {
        deletion.name != MAIN_STATE || !saves(evidence).any(|save| save.answered < deletion.received)
    };
    let is_excused = deletions(evidence).any(|deletion| had_records(deletion) && is_lost(evidence, deletion));
    let (left, first) = (evidence.old_records, evidence.plan.old_records);
    (left != first && !is_excused).then(|| format!("records forgotten: {left} are left of {first}"))
}

/// How many deleted ConfigMaps were made again in time, so that nothing may be missing from them.
pub fn made_again_in_time(evidence: &Evidence) -> usize {
    deletions(evidence).filter(|deletion| !is_lost(evidence, deletion)).count()
}

/// No job may write while `sexton pause` has no ConfigMap to put its pause in.
pub fn unstoppable_writes(evidence: &Evidence) -> Vec<String> {
    let Some(missing) = main_is_missing(evidence) else { return Vec::new() };
    let known_to_be_missing = missing.start + WATCH_NOTICE..missing.end;
    let writes = evidence.requests.iter().filter(|event| is_action(event) && known_to_be_missing.contains(&event.sent));
    let forbidden = writes.filter(|write| !evidence.follows_a_thaw(write) && !is_watch_silent(evidence, write.sent));
    forbidden.map(|write| breach("could not be paused", write, &format!("no state since {}", missing.start))).collect()
}

/// A silent watch looks healthy, so the leader cannot know what it misses.
fn is_watch_silent(evidence: &Evidence, time: Timestamp) -> bool {
    let is_state_watch = |request: &Request| request.is_watch() && request.query.contains(MAIN_STATE);
    evidence.last_attempt(time - WATCH_NOTICE, is_state_watch).is_some_and(|watch| {
        let disruptions = evidence.fleet.disruptions.borrow();
        let mut silences = disruptions.iter().filter(|it| it.plural == "configmaps" && it.is_silent);
        silences.any(|silence| silence.during.start < time && watch.time < silence.during.end)
    })
}
