//! Counts of verdicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Verdict, reason};

/// Objects by verdict and reason; no reason is the empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<Verdict, BTreeMap<Arc<str>, u64>>);

impl Tally {
    pub fn add(&mut self, verdict: Verdict, reason: Option<&Arc<str>>, change: i64) {
        let reasons = self.0.entry(verdict).or_default();
        match reasons.get_mut(reason.map_or("", |reason| reason)) {
            Some(count) => *count = count.saturating_add_signed(change),
            None => _ = reasons.insert(reason.cloned().unwrap_or_default(), change.max(0) as u64),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (Verdict, &str, u64)> {
        let rows = self
            .0
            .iter()
            .flat_map(|(verdict, reasons)| reasons.iter().map(|(reason, count)| (*verdict, &**reason, *count)));
        rows.filter(|(.., count)| *count > 0)
    }

    pub fn count(&self, verdict: Verdict, reason: &str) -> u64 {
        self.0.get(&verdict).and_then(|reasons| reasons.get(reason)).copied().unwrap_or(0)
    }

    pub fn of(&self, verdict: Verdict) -> u64 {
        self.0.get(&verdict).map_or(0, |reasons| reasons.values().sum())
    }

    pub fn total(&self) -> u64 {
        self.rows().map(|(.., count)| count).sum()
    }

    /// Why these verdicts are not those of a success.
    pub fn failure(&self) -> Option<String> {
        let held = |reason| self.count(Verdict::Hold, reason);
        let causes = [
            (self.of(Verdict::Error), "in error"),
            (held(reason::RELATED_UNKNOWN), "held because related objects could not be read"),
            (held(reason::NEEDS_APPROVAL), "held until the job is approved"),
        ];
        causes.into_iter().find(|(count, _)| *count > 0).map(|(count, cause)| format!("{count} object(s) {cause}"))
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let row = |(verdict, reason, count): (Verdict, &str, u64)| match reason {
            "" => format!("{count} {}", verdict.name()),
            _ => format!("{count} {} ({reason})", verdict.name()),
        };
        let rows: Vec<_> = self.rows().map(row).collect();
        f.write_str(&if rows.is_empty() { "no objects".into() } else { rows.join(", ") })
    }
}
