//! The lookups and dependents that a watch's objects are waiting for. Each is asked once, however many wait for it.

use std::collections::{HashSet, VecDeque};

use crate::expr::Question;

/// Lookups bound their own requests; this bounds those that wait for a turn.
const MAX_ASKING: usize = 1024;

#[derive(Default)]
pub struct Questions {
    unanswered: HashSet<Question>,
    unasked: VecDeque<Question>,
}

impl Questions {
    pub fn add(&mut self, question: Question) {
        if self.unanswered.insert(question.clone()) {
            self.unasked.push_back(question);
        }
    }

    /// The next one that there is room to ask, and that is still wanted.
    pub fn next(&mut self, is_wanted: impl Fn(&Question) -> bool) -> Option<Question> {
        while self.unanswered.len() - self.unasked.len() < MAX_ASKING {
            let question = self.unasked.pop_front()?;
            if is_wanted(&question) {
                return Some(question);
            }
            self.unanswered.remove(&question);
        }
        None
    }

    pub fn answered(&mut self, question: &Question) {
        self.unanswered.remove(question);
    }

    pub fn is_empty(&self) -> bool {
        self.unanswered.is_empty()
    }
}
