//! What is remembered of one object between decisions.

use crate::model::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub timers: Vec<Timer>,
    /// The Jobs and CloudEvents that were sent for it.
    pub sent: Vec<Mark>,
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

/// An action that leaves no trace on its object, and so is remembered in order to be sent only once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Once {
    Action(Mark),
    /// A warning is given again when its due time moves.
    Event(Mark, Option<Time>),
}

impl Memory {
    pub fn has_sent(&self, once: Once) -> bool {
        match once {
            Once::Action(mark) => self.sent.contains(&mark),
            // Format 1 of the state has the same mark for such an Event as for a Job.
            Once::Event(mark, None) if self.sent.contains(&mark) => true,
            Once::Event(mark, due) => self.warned.contains(&(mark, due)),
        }
    }

    pub fn add_sent(&mut self, once: Once) {
        match once {
            _ if self.has_sent(once) => {}
            Once::Action(mark) => self.sent.push(mark),
            Once::Event(mark, due) => {
                self.warned.retain(|(earlier, _)| *earlier != mark);
                self.warned.push((mark, due));
            }
        }
    }
}
