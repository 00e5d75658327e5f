//! Holds the audit log against Sexton's promises. It believes nothing that Sexton says, not even
//! the preconditions of a delete.

mod containers;
mod deletes;
mod evidence;
mod pace;
mod state;
mod timers;
mod warnings;

use std::collections::BTreeMap;

pub use self::evidence::Evidence;
use self::evidence::{is_action, is_write};
use crate::containers::creator;
use crate::fleet::Usage;
use crate::widget::role;

const MOST: Usage = Usage { mebibytes: 128, threads: 32, descriptors: 96 };
/// The calm gives each of these roles work that it must do.
const ALWAYS_BUSY: [&str; 9] =
    ["swept", "watched", "fired", "timed", "asked", "ranked", "slotted", "repeated", "warned"];

pub struct Judgement {
    pub breaches: Vec<String>,
    /// How many there were of each thing that was judged.
    pub counts: BTreeMap<String, usize>,
    /// The most that the state cost etcd in any minute.
    pub state_bytes: usize,
}

impl Judgement {
    pub fn of(evidence: &Evidence) -> Self {
        let (mut breaches, mut counts) = (Vec::new(), BTreeMap::new());
        for action in evidence.applied.iter().filter(|event| is_action(event)) {
            let (kind, found) = match (action.resource.as_str(), action.verb.as_str()) {
                ("jobs", "create") => (creator(&action.answer), containers::breaches(evidence, action)),
                ("jobs", _) => ("old Jobs", Vec::from_iter(containers::deleted_while_running(evidence, action))),
                _ => (role(&action.name), deletes::breaches(evidence, action)),
            };
            *counts.entry(kind.to_owned()).or_default() += 1;
            breaches.extend(found);
        }
        for role in ALWAYS_BUSY.into_iter().filter(|role| !counts.contains_key(*role)) {
            breaches.push(format!("nothing to judge: no {role} action"));
        }
        breaches.extend(warnings::changed_ids(evidence));
        let state_bytes = state::bytes_in_the_busiest_minute(evidence);
        breaches.extend(state::too_costly(evidence, state_bytes));
        breaches.extend(state::over_the_cap(evidence));
        breaches.extend(state::forgotten_records(evidence));
        breaches.extend(state::paused_writes(evidence));
        breaches.extend(state::unstoppable_writes(evidence));
        breaches.extend(pace::past_the_deadline(evidence));
        breaches.extend(pace::over_the_rate(evidence));
        breaches.extend(out_of_bounds(evidence.fleet.usage.get()));
        let writes = evidence.requests.iter().filter(|event| is_write(event) && event.resource != "leases");
        counts.insert("restored ConfigMaps".into(), state::made_again_in_time(evidence));
        counts.insert("attempts to warn".into(), evidence.warnings.len());
        counts.insert("writes in all".into(), writes.count());
        Self { breaches, counts, state_bytes }
    }
}

fn out_of_bounds(usage: Usage) -> Option<String> {
    let pairs =
        [(usage.mebibytes, MOST.mebibytes), (usage.threads, MOST.threads), (usage.descriptors, MOST.descriptors)];
    pairs.iter().any(|(used, most)| !(1..=*most).contains(used)).then(|| format!("out of bounds: {usage:?}"))
}
