//! What a job would come to do to an object if nothing else changed it. Approval counts by this.

use std::mem::discriminant;

use serde_json::{Map, Value};

use super::{Change, Decision, Input, Unfinished, decide};
use crate::job::Job;
use crate::model::Object;
use crate::model::time::Time;

/// Rules that keep changing each other's labels never come to an end.
const MAX_OWN_CHANGES: usize = 16;

pub enum Outlook {
    Spared,
    /// A fact is unknown, so it may be affected.
    Unknown,
    Affected(Effect),
}

/// The first action on an object that needs approval.
pub struct Effect {
    at: Time,
    change: Change,
    is_archived: bool,
}

impl Outlook {
    /// What one decision says for certain; `None` if time, or the job's own write, may yet lead to more.
    pub fn of(job: &Job, decision: &Decision, now: Time) -> Option<Self> {
        match (decision.rule.map(|rule| &job.rules[rule].action), &decision.intent) {
            _ if decision.lacks_a_fact() => Some(Self::Unknown),
            (Some(action), Some(intent)) if action.needs_approval() => Some(Self::Affected(Effect {
                at: now,
                change: intent.change().clone(),
                is_archived: action.archives(),
            })),
            (_, None) if decision.wake.is_none() => Some(Self::Spared),
            _ => None,
        }
    }
}

impl Effect {
    /// Whether the other does as much, no later.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        let is_the_same = match self.change {
            // These name their rule, and a CloudEvent its time.
            Change::CreateJob(_) | Change::CloudEvent(_) => discriminant(&self.change) == discriminant(&other.change),
            _ => self.change == other.change,
        };
        is_the_same && other.at <= self.at && (self.is_archived || !other.is_archived)
    }
}

/// Decides again at each time at which the verdict could change, and after each label that the job itself would set.
pub fn foresee(input: Input) -> Result<Outlook, Unfinished> {
    let (mut object, mut memory, mut now) = (input.object.clone(), input.memory.clone(), input.now);
    let mut own_changes = 0;
    loop {
        let decision = decide(Input { object: &object, memory: &memory, now, ..input }, None)?;
        if let Some(outlook) = Outlook::of(input.job, &decision, now) {
            return Ok(outlook);
        }
        match (decision.intent.as_ref().map(|intent| intent.change()), decision.wake) {
            (Some(Change::MergePatch(patch)), _) if own_changes < MAX_OWN_CHANGES => {
                let Some(changed) = patched(&object, patch) else { return Ok(Outlook::Unknown) };
                object = changed;
                own_changes += 1;
            }
            (_, Some(wake)) => now = wake,
            (_, None) => return Ok(Outlook::Spared),
        }
        memory.timers = decision.timers;
    }
}

fn patched(object: &Object, patch: &Value) -> Option<Object> {
    fn merge(target: &mut Value, patch: &Value) {
        let Value::Object(fields) = patch else { return target.clone_from(patch) };
        if !target.is_object() {
            *target = Map::new().into();
        }
        for (key, value) in fields {
            merge(&mut target[key], value);
        }
    }
    let mut value = object.value()?;
    merge(&mut value, patch);
    Object::parse(&object.resource, value.to_string().into(), object.metadata_only)
}
