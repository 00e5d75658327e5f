//! The one set of counts of a sweep, a watch or a plan: objects by verdict, and those worth naming.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use crate::decide::{Decision, Tally, Verdict};
use crate::model::time::Time;
use crate::state::Backlog;

const MAX_NOTABLE: usize = 200;

/// A verdict with its reason, in two bytes, by which an object is taken out of the counts again.
#[derive(Clone, Copy, PartialEq)]
pub struct Label(NonZeroU16);

#[derive(Clone)]
pub struct Notable {
    pub verdict: Verdict,
    pub reason: Arc<str>,
    pub message: Option<String>,
}

#[derive(Default)]
pub struct Counts {
    pub tally: Tally,
    /// Shared with the status until it next changes.
    pub(super) notable: Arc<BTreeMap<String, Notable>>,
    labels: Vec<(Verdict, Option<Arc<str>>)>,
}

/// The list is kept short without letting a crowd of holds hide an error or a report.
fn room_to_name(verdict: Verdict) -> usize {
    match verdict {
        Verdict::Hold => MAX_NOTABLE / 2,
        Verdict::Report | Verdict::Error => MAX_NOTABLE,
        Verdict::Act | Verdict::Wait | Verdict::Skip => 0,
    }
}

impl Counts {
    pub fn add(&mut self, decision: &Decision, name: impl FnOnce() -> String) -> Option<Label> {
        let Decision { verdict, reason, message, .. } = decision;
        self.tally.add(*verdict, reason.as_ref(), 1);
        if let Some(reason) = reason.as_ref().filter(|_| self.notable.len() < room_to_name(*verdict)) {
            let notable = Notable { verdict: *verdict, reason: reason.clone(), message: message.clone() };
            Arc::make_mut(&mut self.notable).insert(name(), notable);
        }
        let place = self.labels.iter().position(|known| (&known.0, &known.1) == (verdict, reason));
        let place = place.unwrap_or_else(|| {
            self.labels.push((*verdict, reason.clone()));
            self.labels.len() - 1
        });
        u16::try_from(place + 1).ok().and_then(NonZeroU16::new).map(Label)
    }

    pub fn remove(&mut self, Label(place): Label, name: impl FnOnce() -> String) {
        let (verdict, reason) = &self.labels[usize::from(place.get()) - 1];
        self.tally.add(*verdict, reason.as_ref(), -1);
        if let Some(name) = (room_to_name(*verdict) > 0).then(name).filter(|name| self.notable.contains_key(name)) {
            Arc::make_mut(&mut self.notable).remove(&name);
        }
    }

    pub fn verdict(&self, Label(place): Label) -> Verdict {
        self.labels[usize::from(place.get()) - 1].0
    }
}

/// A count of objects by when they became due.
#[derive(Default)]
pub struct DueTimes {
    times: BTreeMap<Time, u64>,
    objects: u64,
}

impl DueTimes {
    pub fn add(&mut self, since: Time) {
        *self.times.entry(since).or_default() += 1;
        self.objects += 1;
    }

    pub fn remove(&mut self, since: Time) {
        if let Some(count) = self.times.remove(&since) {
            self.objects -= 1;
            self.times.extend((count > 1).then_some((since, count - 1)));
        }
    }

    pub fn backlog(&self) -> Backlog {
        Backlog { objects: self.objects, since: self.times.keys().next().copied() }
    }
}
