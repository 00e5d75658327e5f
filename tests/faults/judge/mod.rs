//! Holds the audit log against Sexton's promises. It believes nothing that Sexton says, not even
//! the preconditions of a delete.

mod deletes;
mod evidence;
mod pace;
mod state;
mod timers;

use std::collections::{BTreeMap, HashSet};

pub use self::evidence::Evidence;
use self::evidence::{breach, is_action, is_write};
use crate::fleet::Usage;
use crate::widget::{role, subject};

const MOST: Usage = Usage { mebibytes: 128, threads: 32, descriptors: 96 };
/// The calm gives each of these roles work that it must do.
const ALWAYS_BUSY: [&str; 6] = ["swept", "watched", "fired", "timed", "asked", "ranked"];

pub struct Judgement {
    pub breaches: Vec<String>,
    /// How many there were of each thing that was judged.
    pub counts: BTreeMap<String, usize>,
    /// The most that the state cost etcd in any minute.
    pub state_bytes: usize,
}

impl Judgement {
    pub fn of(evidence: &Evidence) -> Self {
        let (mut breaches, mut counts, mut started) = (Vec::new(), BTreeMap::new(), HashSet::new());
        for action in evidence.applied.iter().filter(|event| is_action(event)) {
            let is_job = action.resource == "jobs";
            *counts.entry(if is_job { "fired" } else { role(&action.name) }.to_owned()).or_default() += 1;
            if !is_job {
                breaches.extend(deletes::breaches(evidence, action));
            } else if !started.insert(subject(&action.answer)) {
                breaches.push(breach("ran twice", action, subject(&action.answer)));
            }
        }
        for role in ALWAYS_BUSY.into_iter().filter(|role| !counts.contains_key(*role)) {
            breaches.push(format!("nothing to judge: no action on a {role} widget"));
        }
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
        counts.insert("writes in all".into(), writes.count());
        Self { breaches, counts, state_bytes }
    }
}

fn out_of_bounds(usage: Usage) -> Option<String> {
    let pairs =
        [(usage.mebibytes, MOST.mebibytes), (usage.threads, MOST.threads), (usage.descriptors, MOST.descriptors)];
    pairs.iter().any(|(used, most)| !(1..=*most).contains(used)).then(|| format!("out of bounds: {usage:?}"))
}
