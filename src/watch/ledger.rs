//! A watch's figures: its objects by verdict, its backlog, and those worth naming.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;

use crate::decide::{Decision, Verdict};
use crate::status::estimate::DueTimes;
use crate::status::{Notable, Status, Tally};

/// A verdict with its reason, in two bytes.
#[derive(Clone, Copy, PartialEq)]
pub struct Label(NonZeroU16);

#[derive(Default)]
pub struct Ledger {
    labels: Vec<(Verdict, Option<Arc<str>>)>,
    tally: Tally,
    notable: BTreeMap<String, Notable>,
    pub backlog: DueTimes,
    /// Decisions that are not yet in the job's counter.
    pub scanned: u64,
    /// Actions that succeeded.
    pub done: u64,
    changed: bool,
    notable_changed: bool,
}

impl Ledger {
    /// Moves one object, whose name is `name()`, from its `old` label to that of `new`.
    pub fn relabel(&mut self, old: Option<Label>, new: Option<&Decision>, name: impl Fn() -> String) -> Option<Label> {
        self.changed = true;
        if let Some(Label(old)) = old {
            let (verdict, reason) = &self.labels[usize::from(old.get()) - 1];
            self.tally.add(*verdict, reason.as_ref(), -1);
            if Notable::covers(*verdict) {
                self.notable_changed |= self.notable.remove(&name()).is_some();
            }
        }
        let decision = new?;
        self.tally.add(decision.verdict, decision.reason.as_ref(), 1);
        if let Some(notable) = Notable::of(decision) {
            self.notable_changed |= notable.record(name, &mut self.notable);
        }
        let label = (decision.verdict, decision.reason.clone());
        let place = self.labels.iter().position(|known| *known == label).unwrap_or_else(|| {
            self.labels.push(label);
            self.labels.len() - 1
        });
        u16::try_from(place + 1).ok().and_then(NonZeroU16::new).map(Label)
    }

    pub fn verdict(&self, Label(place): Label) -> Verdict {
        self.labels[usize::from(place.get()) - 1].0
    }

    pub fn publish(&mut self, status: &mut Status) {
        status.scanned += std::mem::take(&mut self.scanned);
        status.summary.backlog = self.backlog.backlog();
        if std::mem::take(&mut self.changed) || self.labels.is_empty() {
            status.summary.tally.clone_from(&self.tally);
        }
        if std::mem::take(&mut self.notable_changed) {
            status.notable.clone_from(&self.notable);
        }
    }
}
