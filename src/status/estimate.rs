//! The backlog of a sweep that has seen only part of its list.

use std::collections::{BTreeMap, VecDeque};

use crate::model::time::Time;
use crate::status::Backlog;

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

/// One page, counted ahead of the sweep.
#[derive(Clone, Copy)]
pub struct Counted {
    pub objects: u64,
    pub due: Backlog,
}

#[derive(Default)]
pub struct SweepBacklog {
    /// Decided, and on their way through the pipeline.
    pub queued: DueTimes,
    /// Capped or failed.
    pub left_over: Backlog,
    /// What the sweep before this one left, which stands until this one knows better.
    pub earlier: Option<Backlog>,
    /// The pages to come, once they have been counted.
    counted: Option<VecDeque<Counted>>,
    /// How many objects are still to be listed, by the server's word.
    remaining: Option<u64>,
    pages: usize,
    seen: u64,
    seen_due: u64,
}

impl SweepBacklog {
    pub fn after(earlier: Backlog) -> Self {
        Self { earlier: Some(earlier), ..Self::default() }
    }

    pub fn page_decided(&mut self, objects: u64, due: u64, remaining: Option<u64>) {
        self.counted.iter_mut().for_each(|pages| _ = pages.pop_front());
        (self.pages, self.seen, self.seen_due, self.remaining) =
            (self.pages + 1, self.seen + objects, self.seen_due + due, remaining);
    }

    /// `pages` are all of the sweep's pages but the first `skipped`.
    pub fn count_ahead(&mut self, skipped: usize, pages: Vec<Counted>) {
        self.counted = Some(pages.into_iter().skip(self.pages.saturating_sub(skipped)).collect());
        self.earlier = None;
    }

    pub fn listed_all(&mut self) {
        (self.counted, self.earlier) = (Some(VecDeque::new()), None);
    }

    pub fn unlisted(&self) -> u64 {
        self.counted.as_ref().map_or(self.remaining.unwrap_or(0), |pages| pages.iter().map(|page| page.objects).sum())
    }

    pub fn backlog(&self) -> Backlog {
        let known = self.queued.backlog().plus(self.left_over);
        if let Some(pages) = &self.counted {
            return pages.iter().fold(known, |sum, page| sum.plus(page.due));
        }
        // Until the rest is counted, take it to be like the part that has been seen.
        let earlier = self.earlier.unwrap_or_default();
        let likely = self.remaining.and_then(|remaining| (remaining * self.seen_due).checked_div(self.seen));
        let unseen = likely.unwrap_or(earlier.objects.saturating_sub(self.seen_due));
        known.plus(Backlog { objects: unseen, since: earlier.since.filter(|_| unseen > 0) })
    }
}
