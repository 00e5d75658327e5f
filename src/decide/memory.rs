//! What is remembered of one object between decisions.

use serde_json::Value;

use crate::job::{ActionState, hash};
use crate::model::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub timers: Vec<Timer>,
    /// The actions of which it is enough to know that they were sent.
    pub sent: Vec<Mark>,
    /// The latest action of each rule that [has results](crate::job::Rule::has_results).
    pub results: Vec<ActionResult>,
    /// The Events that were recorded on it, each with the due time that it warned of. These are not saved.
    pub warned: Vec<(Mark, Option<Time>)>,
    /// When it left the job's selectors, maybe to come back.
    pub left: Option<Time>,
}

/// Since when a rule with `for` has matched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timer {
    /// The rule's fingerprint.
    pub rule: u32,
    pub since: Time,
}

/// A hash of the job's name, the rule's name and the object's uid.
pub type Mark = [u8; 6];

pub fn mark(job: &str, rule: &str, uid: &str) -> Mark {
    hash(&[job, rule, uid])
}

/// A hash of a value of `again`. The default stands for a rule that has no `again`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Again(pub [u8; 6]);

impl Again {
    pub fn of(value: &Value) -> Self {
        Self(hash(&[&value.to_string()]))
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }
}

/// One time that a rule is sent for an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occasion {
    pub mark: Mark,
    pub again: Again,
    /// It rises each time, so that a value which comes back does not meet its old Job or id.
    pub round: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActionResult {
    pub occasion: Occasion,
    pub state: ActionState,
    /// When it came to that state.
    pub since: Time,
    /// The start of the hash of its Job's uid, or zeros for a message.
    pub job: [u8; 6],
}

/// An action that leaves no trace on its object, and so is remembered in order to be sent only once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Once {
    Action(Mark),
    WithResult(Occasion),
    /// A warning is given again when its due time moves.
    Event(Mark, Option<Time>),
}

impl Memory {
    /// A result for another value of `again` counts as none. For a rule with no `again`, any counts.
    pub fn result(&self, mark: Mark, again: Again) -> Option<&ActionResult> {
        let latest = self.results.iter().find(|result| result.occasion.mark == mark);
        latest.filter(|result| again.is_none() || result.occasion.again == again)
    }

    pub fn latest_result(&self, mark: Mark) -> Option<&ActionResult> {
        self.result(mark, Again::default())
    }

    pub fn has_sent(&self, once: Once) -> bool {
        match once {
            Once::Action(mark) => self.sent.contains(&mark) || self.latest_result(mark).is_some(),
            Once::WithResult(Occasion { mark, again, .. }) => {
                self.result(mark, again).is_some() || (again.is_none() && self.sent.contains(&mark))
            }
            // Format 1 of the state has the same mark for such an Event as for a Job.
            Once::Event(mark, None) if self.sent.contains(&mark) => true,
            Once::Event(mark, due) => self.warned.contains(&(mark, due)),
        }
    }

    /// For an action that has succeeded as soon as it is sent.
    pub fn add_sent(&mut self, once: Once, now: Time) {
        match once {
            _ if self.has_sent(once) => {}
            Once::Action(mark) => self.sent.push(mark),
            Once::WithResult(occasion) => {
                self.set_result(ActionResult::without_job(occasion, ActionState::Succeeded, now))
            }
            Once::Event(mark, due) => {
                self.warned.retain(|(earlier, _)| *earlier != mark);
                self.warned.push((mark, due));
            }
        }
    }

    /// It replaces what was known of the rule.
    pub fn set_result(&mut self, result: ActionResult) {
        self.sent.retain(|mark| *mark != result.occasion.mark);
        self.results.retain(|earlier| earlier.occasion.mark != result.occasion.mark);
        self.results.push(result);
    }
}

impl ActionResult {
    pub fn without_job(occasion: Occasion, state: ActionState, since: Time) -> Self {
        Self { occasion, state, since, job: Default::default() }
    }

    pub fn is_of_a_job(&self) -> bool {
        self.job != [0; 6]
    }
}
