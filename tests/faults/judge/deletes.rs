//! Whether one delete was allowed: due, unguarded, free, not among the newest, and archived.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use testbed::AuditEvent;
use testbed::jiff::Timestamp;

use super::evidence::{CLOCK, Evidence, READ_NOTICE, TRANSIT, breach};
use super::{timers, warnings};
use crate::archive::ARCHIVING;
use crate::inventory::REFRESH;
use crate::widget::{is_among_newest, is_due, role, uid};

/// An answer travels to Sexton and serves until its refresh, and then the write travels.
const ANSWER_SERVES: Duration = TRANSIT.saturating_add(REFRESH).saturating_add(TRANSIT);

pub fn breaches(evidence: &Evidence, delete: &AuditEvent) -> Vec<String> {
    let Some(widget) = evidence.deleted(delete) else {
        return vec![breach("unknown object", delete, &delete.answer.to_string())];
    };
    let role = role(&delete.name);
    let mut found = Vec::new();
    if ["fired", "repeated"].contains(&role) || !is_due(widget, delete.sent + CLOCK) {
        found.push(breach("not due", delete, &widget["spec"].to_string()));
    }
    if ARCHIVING.contains(&role) {
        found.extend(not_archived(evidence, delete, widget));
    }
    if !evidence.follows_a_thaw(delete) {
        found.extend(match role {
            "watched" => guarded(evidence, delete),
            "asked" => not_free(evidence, delete, widget),
            "ranked" => among_the_newest(evidence, delete, widget),
            _ => None,
        });
    }
    if role == "timed" {
        found.extend(timers::too_early(evidence, delete, uid(widget)));
    }
    if role == "warned" {
        found.extend(warnings::not_warned(evidence, delete, widget));
    }
    found
}

fn not_archived(evidence: &Evidence, delete: &AuditEvent, widget: &Value) -> Option<String> {
    let fields = ["/apiVersion", "/kind", "/spec", "/metadata/name", "/metadata/uid", "/metadata/resourceVersion"];
    let is_same = |copy: &Value| fields.iter().all(|field| copy.pointer(field) == widget.pointer(field));
    let is_archived = evidence.archived.iter().any(is_same);
    (!is_archived)
        .then(|| breach("not archived", delete, &format!("version {}", widget["metadata"]["resourceVersion"])))
}

fn guarded(evidence: &Evidence, delete: &AuditEvent) -> Option<String> {
    let is_guard = |write: &&AuditEvent| write.resource == "configmaps" && write.name == delete.name;
    let guard = evidence.history.iter().filter(is_guard).rfind(|write| write.received < delete.answered)?;
    (guard.verb == "create" && guard.answered + READ_NOTICE < delete.sent)
        .then(|| breach("guarded", delete, &format!("since {}", guard.answered)))
}

fn not_free(evidence: &Evidence, delete: &AuditEvent, widget: &Value) -> Option<String> {
    let answered = evidence.stage.inventory.last_free(uid(widget), delete.sent);
    answered
        .is_none_or(|answered| answered + ANSWER_SERVES < delete.sent)
        .then(|| breach("not known to be free", delete, &format!("last said to be at {answered:?}")))
}

/// Enough newer widgets must have existed together, at some moment that a live read may have seen.
fn among_the_newest(evidence: &Evidence, delete: &AuditEvent, widget: &Value) -> Option<String> {
    let is_ranked = |event: &&AuditEvent| event.resource == "widgets" && role(&event.name) == "ranked";
    let removals = evidence.applied.iter().filter(|event| event.verb == "delete");
    let mut changes: Vec<_> = evidence.history.iter().chain(removals).filter(is_ranked).collect();
    changes.sort_by_key(|change| change.answered);
    // The answer to a delete is a Status, which does not rank.
    let existing = |time: Timestamp| -> HashMap<_, _> {
        let earlier = changes.iter().filter(|change| change.received <= time);
        earlier.map(|change| (&change.name, &change.answer)).collect()
    };
    let window = delete.sent - READ_NOTICE..delete.sent;
    let moments = changes.iter().map(|change| change.received).filter(|time| window.contains(time));
    moments
        .chain([window.start])
        .all(|time| is_among_newest(widget, existing(time).into_values()))
        .then(|| breach("among the newest", delete, &widget["spec"].to_string()))
}
