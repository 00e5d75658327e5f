//! The backlog of a sweep that has seen only part of its list.

use std::collections::VecDeque;

use super::counts::DueTimes;
use crate::state::Backlog;

/// One page, counted ahead of the sweep.
#[derive(Clone, Copy)]
pub struct Counted {
    pub objects: u64,
    pub due: Backlog,
}

#[derive(Default)]
pub struct SweepBacklog {
    /// Decided, and waiting to be written.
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
        if let Some(pages) = &mut self.counted {
            pages.pop_front();
        }
        self.pages += 1;
        self.seen += objects;
        self.seen_due += due;
        self.remaining = remaining;
    }

    /// `pages` are all of the sweep's pages but the first `skipped`.
    pub fn count_ahead(&mut self, skipped: usize, pages: Vec<Counted>) {
        self.counted = Some(pages.into_iter().skip(self.pages.saturating_sub(skipped)).collect());
        self.earlier = None;
    }

    pub fn listed_all(&mut self) {
        self.counted = Some(VecDeque::new());
        self.earlier = None;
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
