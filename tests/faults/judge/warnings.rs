//! Whether a widget was warned in time before its delete, and under one id for each value.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use testbed::AuditEvent;

use super::evidence::{Evidence, breach};
use super::state;
use crate::stage::WAIT;
use crate::widget::{edition, uid};

pub fn not_warned(evidence: &Evidence, delete: &AuditEvent, widget: &Value) -> Option<String> {
    let about = evidence.warnings.iter().filter(|it| it.uid == uid(widget) && it.edition == edition(widget));
    match about.filter_map(|warning| warning.accepted).filter(|accepted| *accepted < delete.sent).min() {
        None => Some(breach("not warned", delete, &format!("of edition {}", edition(widget)))),
        Some(accepted) => (delete.sent + evidence.clock_slack() < accepted + WAIT)
            .then(|| breach("did not wait", delete, &format!("warned at {accepted}"))),
    }
}

/// A receiver can tell a repeat from a new warning only by its id.
pub fn changed_ids(evidence: &Evidence) -> Vec<String> {
    let (mut found, mut known) = (Vec::new(), HashMap::new());
    for warning in &evidence.warnings {
        let (uid, edition, time) = (&warning.uid, &warning.edition, warning.arrived);
        let (first, ids) = known.entry((uid, edition)).or_insert((time, HashSet::new()));
        let is_excused = state::lost_records(evidence, *first..time);
        if ids.insert(&warning.id) && ids.len() > evidence.times_taken(uid, edition, time) + usize::from(is_excused) {
            found.push(format!("a second id: for {uid} {edition} at {time}, first sent at {first}: {ids:?}"));
        }
    }
    found
}
