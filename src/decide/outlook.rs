//! What a job would come to do to an object if nothing else changed it. Approval counts by this.

use chrono::TimeDelta;
use serde_json::{Map, Value};

use super::{ActionResult, ActionState, Change, Decision, Input, Intent, Once, Unfinished, Verdict, decide};
use crate::expr::Source;
use crate::job::{Action, Job, Message, Rule};
use crate::model::Object;
use crate::model::time::Time;

/// Rules that keep changing each other's labels never come to an end. Each rule gets one write beside these.
const MAX_WRITES: usize = 16;

/// Stands for the slots to come. It differs from the current one in its year, its month, its day and its hour.
const LATER: TimeDelta = TimeDelta::hours(400 * 24 + 1);

/// Whether an object counts against `limits.approveAbove`.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    Spared,
    /// A fact is unknown, so it may be affected.
    Unknown,
    Affected,
}

/// The actions on one object that need approval, as far as they can be foreseen.
#[derive(Default)]
pub struct Effects {
    known: Vec<Effect>,
    /// A fact is unknown, so more may follow.
    is_open: bool,
}

struct Effect {
    at: Time,
    change: Change,
    is_archived: bool,
}

impl Outlook {
    /// What one decision says for certain; `None` if time, or the job's own write, may yet lead to more.
    pub fn of(job: &Job, decision: &Decision) -> Option<Self> {
        match (decision.rule, &decision.intent) {
            _ if rests_on_the_unknown(decision) => Some(Self::Unknown),
            (Some(rule), Some(_)) if job.rules[rule].action.needs_approval() => Some(Self::Affected),
            (_, None)
                if decision.wake.is_none()
                    && !job.rules.iter().any(|rule| rule.has_results() || rule.is_decided_by_the_slot()) =>
            {
                Some(Self::Spared)
            }
            _ => None,
        }
    }
}

/// A service that is having trouble may also give an answer that the job cannot read.
fn rests_on_the_unknown(decision: &Decision) -> bool {
    let asked_a_lookup = || decision.asked.iter().any(|question| matches!(question.source, Source::Lookup(_)));
    decision.lacks_a_fact() || (decision.verdict == Verdict::Error && asked_a_lookup())
}

impl Effects {
    pub fn outlook(&self) -> Outlook {
        match (self.known.is_empty(), self.is_open) {
            (false, _) => Outlook::Affected,
            (true, true) => Outlook::Unknown,
            (true, false) => Outlook::Spared,
        }
    }

    /// Whether the others include each of these, no later and with no more to undo it by.
    pub fn are_covered_by(&self, others: &Self) -> bool {
        let covers = |other: &Effect, own: &Effect| {
            other.change == own.change && other.at <= own.at && (own.is_archived || !other.is_archived)
        };
        !self.is_open && self.known.iter().all(|own| others.known.iter().any(|other| covers(other, own)))
    }
}

impl Effect {
    fn new(action: &Action, intent: &Intent, at: Time) -> Self {
        let mut change = intent.change().clone();
        // When it is sent is compared by itself, and where it goes is not in its body.
        if let (Change::Post { id, body }, Action::Post(post)) = (&mut change, action) {
            *id += &format!("{:?}", post.url);
            if let Message::CloudEvent { .. } = post.message {
                body["time"] = Value::Null;
            }
        }
        Self { at, change, is_archived: action.archives() }
    }
}

/// Decides again after each of the job's own writes, and at each time at which the verdict could change.
pub fn foresee(input: Input) -> Result<Effects, Unfinished> {
    let (rules, mut effects) = (&input.job.rules, Effects::default());
    let may_fail = rules.iter().any(|rule| rule.is_awaited && rule.action.creates_a_job());
    let repeats = rules.iter().any(|rule| rule.again.as_ref().is_some_and(|again| again.reads_slot));
    let later_slot = input.slot.max(input.now) + LATER;
    for slot in [input.slot].into_iter().chain(repeats.then_some(later_slot)) {
        for end in [ActionState::Succeeded].into_iter().chain(may_fail.then_some(ActionState::Failed)) {
            let more = foresee_if(Input { slot, ..input }, end)?;
            effects.known.extend(more.known);
            effects.is_open |= more.is_open;
        }
    }
    effects.is_open |= input.job.has_target() && rules.iter().any(Rule::is_decided_by_the_slot);
    Ok(effects)
}

/// Every container comes to this `end` at once.
fn foresee_if(input: Input, end: ActionState) -> Result<Effects, Unfinished> {
    let (mut object, mut memory, mut now) = (input.object.clone(), input.memory.clone(), input.now);
    for running in memory.results.iter_mut().filter(|result| result.state == ActionState::Running) {
        *running = ActionResult { state: end, since: now, ..*running };
    }
    let (mut effects, mut writes) = (Effects::default(), 0);
    while writes < MAX_WRITES + input.job.rules.len() {
        let decision = decide(Input { object: &object, memory: &memory, now, ..input }, None)?;
        if rests_on_the_unknown(&decision) {
            return Ok(Effects { is_open: true, ..effects });
        }
        memory.timers = decision.timers;
        let (Some(rule), Some(intent)) = (decision.rule, decision.intent) else {
            let Some(wake) = decision.wake else { return Ok(effects) };
            now = wake;
            continue;
        };
        writes += 1;
        let action = &input.job.rules[rule].action;
        effects.known.extend(action.needs_approval().then(|| Effect::new(action, &intent, now)));
        match (intent.once(), intent.change()) {
            (Some(Once::WithResult(occasion)), Change::CreateJob(_)) => {
                memory.set_result(ActionResult::without_job(occasion, end, now));
            }
            (Some(once), _) => memory.add_sent(once, now),
            (_, Change::MergePatch(patch)) => match patched(&object, patch) {
                Some(changed) => object = changed,
                None => return Ok(Effects { is_open: true, ..effects }),
            },
            _ => return Ok(effects),
        }
    }
    Ok(effects)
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
