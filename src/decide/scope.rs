//! What the expressions of one decision can read.

use std::sync::Arc;

use serde_json::Value;

use super::{Again, Input, KnownFacts, Mark, Memory, Occasion, effect, mark};
use crate::expr::{Answer, Data, Facts, Question, Scope, Source};
use crate::job::Rule;
use crate::model::time::Time;

struct AsFacts {
    known: Arc<dyn KnownFacts>,
    slot: Time,
    /// With the mark of each rule, unless the object has no results.
    results: Option<(Memory, Vec<Mark>)>,
}

impl Facts for AsFacts {
    fn ask(&self, question: &Question) -> Answer<Data> {
        match question.source {
            Source::Lookup(lookup) => self.known.lookup(lookup, &question.key),
            Source::Related(source) => match self.known.related(source, &question.key) {
                Answer::Known(bucket) => Answer::Known(bucket.data()),
                Answer::Pending => Answer::Pending,
                Answer::Unknown(cause) => Answer::Unknown(cause),
            },
        }
    }

    fn slot(&self) -> Option<Time> {
        Some(self.slot)
    }

    fn outcome(&self, rule: usize, again: Option<&Value>) -> &'static str {
        let again = again.map(Again::of).unwrap_or_default();
        let result = self.results.as_ref().and_then(|(memory, marks)| memory.result(marks[rule], again));
        result.map_or("", |result| result.state.name())
    }
}

pub(super) fn of(Input { job, object, facts, memory, slot, allowance, .. }: Input) -> Scope {
    let marks = || job.rules.iter().map(|rule| mark(&job.name, &rule.name, &object.uid)).collect();
    let results = (!memory.results.is_empty()).then(|| (memory.clone(), marks()));
    Scope::new(&job.library, &object.document(), Arc::new(AsFacts { known: facts.clone(), slot, results }), allowance)
}

/// The occasion that a rule would be sent for now; `None` if its `again` cannot be evaluated.
pub fn occasion(input: Input, rule: &Rule) -> Option<Occasion> {
    effect::occasion(&input, &of(input), rule).ok()
}
