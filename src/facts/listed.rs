//! Related objects as listed: once for a sweep, and again, narrowly, before a write that takes
//! something away.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::Sources;
use super::indexer::Indexer;
use crate::cluster::{Error, Query};
use crate::decide::index::{Bucket, Index};
use crate::expr::{Answer, Question, Source};
use crate::job::{Job, Narrowing};

/// A live read serves the writes of this long, or of as long as it took if that is longer.
const BATCH: Duration = Duration::from_secs(2);
/// One page of a whole list is worth this many narrow reads.
const NARROW_READS_PER_PAGE: usize = 4;
/// After a read of dependents comes a rest this many times as long, however many objects fall due.
const REST_AFTER_DEPENDENTS: u32 = 2;
const CONCURRENT_READS: usize = 8;
const MAX_NAME_BYTES: usize = 253;

/// How new a read must be to count as live.
#[derive(Clone, Copy)]
pub struct Live {
    /// When the target was seen to be due: the read began later.
    pub since: Instant,
    /// When its write was about to go: the read's batch had not ended.
    pub at: Instant,
}

struct Snapshot {
    index: Result<Index, Error>,
    started: Instant,
    batch_ends: Instant,
    pages: usize,
}

impl Snapshot {
    fn serves(&self, live: Option<Live>) -> bool {
        live.is_none_or(|live| self.started >= live.since && self.batch_ends >= live.at)
    }
}

#[derive(Default)]
struct Reads {
    /// The whole source is under the default narrowing.
    parts: HashMap<Narrowing, Snapshot>,
    /// The parts that queued writes rest on, and how many of them on each.
    wanted: HashMap<Narrowing, usize>,
    /// How long a whole list is, as last seen.
    pages: usize,
    /// When the next read may begin.
    rest_ends: Option<Instant>,
}

impl Reads {
    fn find(&self, part: &Narrowing, live: Option<Live>) -> Option<&Snapshot> {
        [part, &Narrowing::default()]
            .into_iter()
            .filter_map(|part| self.parts.get(part))
            .filter(|read| read.serves(live))
            .max_by_key(|read| read.started)
    }
}

pub struct Listed {
    pub(super) job: Arc<Job>,
    began: Instant,
    /// The second lock is held for a fetch.
    sources: Vec<(Mutex<Reads>, tokio::sync::Mutex<()>)>,
}

/// While it lives, a re-read for any write also covers this one.
pub struct Wanted<'a>(Vec<(&'a Mutex<Reads>, Narrowing)>);

impl Listed {
    pub fn new(job: &Arc<Job>) -> Self {
        let sources = job.related.iter().map(|_| Default::default()).collect();
        Self { job: job.clone(), began: Instant::now(), sources }
    }

    /// Any read will do whose batch had not ended at `at`, or with `None` any at all. Unlike no demand for
    /// liveness, this lets a read be narrow.
    pub(super) fn recent(&self, at: Option<Instant>) -> Live {
        Live { since: self.began, at: at.unwrap_or(self.began) }
    }

    pub fn get(&self, source: usize, key: &[String], live: Option<Live>) -> Answer<Arc<Bucket>> {
        match self.sources[source].0.lock().find(&part_for(&self.job, source, key), live) {
            Some(read) => match &read.index {
                Ok(index) => index.get(key),
                Err(error) => Answer::Unknown(Some(error.to_string().into())),
            },
            None => Answer::Pending,
        }
    }

    /// Whether a list failed with a transient error.
    pub fn had_a_transient_error(&self) -> bool {
        self.sources.iter().any(|(reads, _)| {
            reads
                .lock()
                .parts
                .values()
                .any(|read| read.index.as_ref().is_err_and(|error| error.is_transient() || error.is(410)))
        })
    }

    /// Tells how large a source is that is watched rather than listed here.
    pub fn expect_pages(&self, source: usize, pages: usize) {
        self.sources[source].0.lock().pages = pages;
    }

    /// Frees the reads whose batch ended long ago.
    pub fn forget_old(&self) {
        for (reads, fetching) in &self.sources {
            let mut reads = reads.lock();
            if reads.wanted.is_empty() && fetching.try_lock().is_ok() {
                reads.parts.retain(|_, read| read.batch_ends > Instant::now());
            }
        }
    }

    pub fn want(&self, asked: &[Question]) -> Wanted<'_> {
        let mut wanted = Wanted(Vec::new());
        for question in asked {
            if let Source::Related(source) = question.source {
                let (reads, part) = (&self.sources[source].0, part_for(&self.job, source, &question.key));
                *reads.lock().wanted.entry(part.clone()).or_default() += 1;
                wanted.0.push((reads, part));
            }
        }
        wanted
    }

    /// Until when a read of this key would have to wait; `None` if it need not, or no read is needed.
    pub(super) fn rest_ends(&self, source: usize, key: &[String], live: Option<Live>) -> Option<Instant> {
        let reads = self.sources[source].0.lock();
        reads
            .rest_ends
            .filter(|end| *end > Instant::now() && reads.find(&part_for(&self.job, source, key), live).is_none())
    }

    /// A read for a write does not rest here, since the write's other facts would grow old meanwhile.
    pub async fn fetch(
        &self,
        sources: &Sources,
        source: usize,
        key: &[String],
        live: Option<Live>,
        is_for_a_write: bool,
    ) {
        let (reads, fetching) = &self.sources[source];
        let mut turn = fetching.lock().await;
        while let Some(end) = self.rest_ends(source, key, live).filter(|_| !is_for_a_write) {
            drop(turn);
            sleep_until(end).await;
            turn = fetching.lock().await;
        }
        let own = part_for(&sources.job, source, key);
        if reads.lock().find(&own, live).is_some() {
            return;
        }
        let started = Instant::now();
        let parts = {
            let mut reads = reads.lock();
            let whole = Narrowing::default();
            let expired = Instant::now().checked_sub(30 * BATCH);
            reads.parts.retain(|part, read| *part == whole || Some(read.batch_ends) > expired);
            let others = reads.wanted.keys().filter(|part| **part != own && reads.find(part, live).is_none());
            let parts: Vec<_> = others.chain([&own]).cloned().collect();
            let recent =
                reads.parts.iter().filter(|(part, read)| **part != whole && read.batch_ends > Instant::now()).count();
            // A narrow read takes a request for each resource.
            let selection = &sources.job.related[source].selection;
            let resources = selection.resources.len() + selection.optional_resources.len();
            let is_cheaper = (parts.len() + recent) * resources <= NARROW_READS_PER_PAGE * reads.pages.max(resources);
            if live.is_some() && is_cheaper && !parts.contains(&whole) { parts } else { vec![whole] }
        };
        let store = |part: Narrowing| async move {
            let snapshot = read(sources, source, &part).await;
            let mut reads = reads.lock();
            if part == Narrowing::default() {
                reads.pages = snapshot.pages;
                reads.parts.clear();
            }
            reads.parts.insert(part, snapshot);
        };
        stream::iter(parts).for_each_concurrent(CONCURRENT_READS, store).boxed().await;
        if !self.job.related[source].is_watched() {
            reads.lock().rest_ends = Some(Instant::now() + started.elapsed() * REST_AFTER_DEPENDENTS);
        }
    }
}

impl Drop for Wanted<'_> {
    fn drop(&mut self) {
        for (reads, part) in self.0.drain(..) {
            let mut reads = reads.lock();
            if let Some(count) = reads.wanted.remove(&part).filter(|count| *count > 1) {
                reads.wanted.insert(part, count - 1);
            }
        }
    }
}

/// The part of a source that answers for `key`. A key can be any text, so it narrows the read only
/// where it looks like a name: the server could refuse or misread any other.
fn part_for(job: &Job, source: usize, key: &[String]) -> Narrowing {
    let is_name = |text: &str| {
        text.len() <= MAX_NAME_BYTES
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c))
    };
    let Narrowing { namespace, field } = job.related[source].narrowing(key);
    Narrowing { namespace: namespace.filter(|name| is_name(name)), field: field.filter(|(_, value)| is_name(value)) }
}

async fn read(sources: &Sources, source: usize, part: &Narrowing) -> Snapshot {
    let (started, mut pages) = (Instant::now(), 0);
    let mut index = list(sources, source, part, &mut pages).await;
    // Half a list proves nothing, so an expired token means starting over.
    if index.as_ref().is_err_and(|error| error.is(410)) {
        index = list(sources, source, part, &mut pages).await;
    }
    if let Err(error) = &index {
        warn!(job = sources.job.name, related = sources.job.related[source].name, %error, "related objects cannot be read; what rests on them is held");
        sources.denials.note(error);
    }
    Snapshot { index, started, batch_ends: Instant::now() + BATCH.max(started.elapsed()), pages }
}

async fn list(sources: &Sources, source: usize, part: &Narrowing, pages: &mut usize) -> Result<Index, Error> {
    let (job, related) = (&sources.job, &sources.job.related[source]);
    let resources = sources.cluster.resolve(&related.selection).await?;
    let mut indexer = Indexer::new(job, related);
    for query in Query::covering(&related.selection, &resources, part) {
        let mut pager =
            sources.cluster.pages(&query, job.page_size.max(500)).hiding_namespace(part.namespace.is_some());
        while let Some(page) = pager.next().await? {
            *pages += 1;
            for object in &page.objects {
                indexer.add(object);
                tokio::task::coop::consume_budget().await;
            }
        }
    }
    if let Some(cause) = &indexer.failure {
        warn!(job = job.name, error = &**cause, "a related object cannot be indexed; what could rest on it is held");
    }
    Ok(indexer.finish())
}
