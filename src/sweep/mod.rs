//! One pass over a job's targets. Pages stream through, so memory does not grow with the cluster.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use crate::cluster::{Error, Page, Pager, Query};
use crate::decide::{Verdict, reason};
use crate::facts::view::View;
use crate::job::Narrowing;
use crate::model::time::Time;
use crate::runtime::engine::Runner;
use crate::status::estimate::{Counted, SweepBacklog};
use crate::status::{Backlog, Notable, Progress, Tally};
use crate::write::budget::Budget;
use crate::write::writer::{self as pipeline, Decided, Handled};

/// A sweep that is still waiting on its writes after this long is worth counting ahead.
const SLOW: Duration = Duration::from_secs(1);
/// Objects in error that are logged by name, in one sweep.
const MAX_LOGGED: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Write nothing, and decide as of this time, if given.
    Plan(Option<Time>),
    Once,
    /// Like `Once`, but a slow sweep counts what lies ahead, so that the backlog is exact.
    Service,
}

#[derive(Default)]
pub struct Report {
    pub tally: Tally,
    /// Why not every object was looked at.
    pub incomplete: Option<Error>,
    /// Whether something failed that could succeed if tried again soon.
    pub transient: bool,
}

impl Report {
    pub fn failure(&self) -> Option<String> {
        self.incomplete
            .as_ref()
            .map(|error| format!("the sweep is incomplete: {error}"))
            .or_else(|| self.tally.failure())
    }
}

/// The lists that are still to be read.
#[derive(Clone)]
struct Lists(VecDeque<Pager>);

impl Lists {
    /// A list that fails is given up, and the others go on.
    async fn next(&mut self) -> Option<Result<Page, Error>> {
        let pager = self.0.front_mut()?;
        let page = pager.next().await;
        if page.is_err() || pager.is_finished() {
            self.0.pop_front();
        }
        page.transpose()
    }
}

struct Sweep<'a> {
    view: View,
    mode: Mode,
    /// What an object with no due time counts as due since.
    waiting_since: Time,
    books: Mutex<Books>,
    on_object: &'a (dyn Fn(&Decided) + Sync),
}

#[derive(Default)]
struct Books {
    report: Report,
    backlog: SweepBacklog,
    notable: BTreeMap<String, Notable>,
    /// Uids with a fired mark that this sweep has not come across.
    unseen: HashSet<String>,
    done: u64,
}

/// `on_object` hears the final word on each object that is looked at.
pub async fn sweep(runner: &Arc<Runner>, mode: Mode, on_object: &(dyn Fn(&Decided) + Sync)) -> Report {
    let job = &runner.job;
    let lists = match lists(runner).await {
        Ok(lists) => lists,
        Err(error) => return Report { transient: error.is_transient(), incomplete: Some(error), ..Report::default() },
    };
    let mut view = View::new(runner);
    if let Mode::Plan(time) = mode {
        view.time = time;
    }
    let earlier = runner.status.lock().summary.backlog;
    let unseen = runner.store.read(&job.name, |state| state.objects.keys().cloned().collect());
    let books = Mutex::new(Books { backlog: SweepBacklog::after(earlier), unseen, ..Books::default() });
    let sweep = Sweep { waiting_since: earlier.since.unwrap_or_else(|| view.now()), view, mode, books, on_object };
    sweep.publish(&sweep.books.lock());

    let budget = Budget::new(job, &runner.store, false);
    let (page_sender, pages) = mpsc::channel(1);
    let (due_sender, mut due) = mpsc::channel(job.concurrency);
    let (slow_sender, slow) = oneshot::channel();
    let write = stream::poll_fn(|context| due.poll_recv(context))
        .for_each_concurrent(job.concurrency, |decided| sweep.write(&budget, decided).boxed())
        .boxed();
    let pipeline = async {
        tokio::join!(sweep.fetch(lists, page_sender, slow_sender), sweep.decide(&budget, pages, due_sender), write)
    };
    let census = async {
        if let (Mode::Service, Ok((skipped, lists))) = (mode, slow.await) {
            sweep.count_ahead(skipped, lists).await;
        }
        std::future::pending().await
    };
    tokio::select! { _ = pipeline => {}, () = census => {} }

    let mut books = sweep.books.into_inner();
    books.report.transient |= sweep.view.snapshots.failed_in_passing();
    if books.report.incomplete.is_none() {
        books.unseen.iter().for_each(|uid| runner.store.forget(job, uid, sweep.view.now()));
    }
    let mut status = runner.status.lock();
    status.sweep = None;
    if books.report.incomplete.is_none() || books.done > 0 {
        (status.summary.tally, status.notable) = (books.report.tally.clone(), books.notable);
    }
    books.report
}

async fn lists(runner: &Runner) -> Result<Lists, Error> {
    let job = &runner.job;
    let queries = Query::covering(&job.target, &runner.targets().await?, &Narrowing::default());
    Ok(Lists(queries.iter().map(|query| runner.cluster().pages(query, job.page_size).resuming()).collect()))
}

impl Sweep<'_> {
    async fn fetch(
        &self,
        mut lists: Lists,
        pages: mpsc::Sender<(Page, Instant)>,
        slow: oneshot::Sender<(usize, Lists)>,
    ) {
        let (mut slow, mut sent, mut snapshot) = (Some(slow), 0, Instant::now());
        let slow_from = Instant::now() + SLOW;
        loop {
            let from_here = slow.is_some().then(|| lists.clone());
            let page = match lists.next().await {
                Some(Ok(page)) => page,
                Some(Err(error)) => {
                    self.view.runner.heed(&error);
                    let report = &mut self.books.lock().report;
                    report.transient |= error.is_transient();
                    report.incomplete.get_or_insert(error);
                    continue;
                }
                None => return,
            };
            if page.new_snapshot {
                snapshot = Instant::now();
            }
            let _ = pages.send((page, snapshot)).await;
            // One page is fetched ahead and no more, so wait until this one has been taken.
            if timeout_at(slow_from, pages.reserve()).await.is_err() {
                if let Some((slow, from_here)) = slow.take().zip(from_here) {
                    let _ = slow.send((sent, from_here));
                }
                let _ = pages.reserve().await;
            }
            sent += 1;
        }
    }

    async fn decide_page(&self, page: Page, seen: Instant) -> Vec<Decided> {
        let view = self.view.current();
        let at_once = view.runner.job.lookups.iter().map(|lookup| lookup.concurrency).sum::<usize>().max(1);
        let decide = |object| async {
            tokio::task::coop::consume_budget().await;
            Decided { decision: view.decide(&object).await, object, seen }
        };
        let mut decided: Vec<_> = stream::iter(page.objects).map(decide).buffered(at_once).collect().await;
        decided.retain(|each| !each.decision.is_because(reason::NOT_SELECTED));
        decided
    }

    /// Since when it has been part of the backlog, if it is.
    fn due_since(&self, decided: &Decided) -> Option<Time> {
        let counts = decided.decision.verdict == Verdict::Act && !self.view.runner.job.dry_run;
        counts.then(|| decided.decision.due.unwrap_or(self.waiting_since))
    }

    async fn decide(&self, budget: &Budget, mut pages: mpsc::Receiver<(Page, Instant)>, due: mpsc::Sender<Decided>) {
        while let Some((page, seen)) = pages.recv().await {
            // Lets the next page be asked for, or the end be noticed, before this one is decided.
            tokio::task::yield_now().await;
            let (listed, remaining) = (page.objects.len() as u64, page.remaining);
            self.view.runner.status.lock().scanned += listed;
            let runner = &self.view.runner;
            for object in page.objects.iter().filter(|object| self.books.lock().unseen.remove(&object.uid)) {
                runner.store.remember(&runner.job.name, &object.uid, |memory| memory.absent_since = None);
            }
            let decided = self.decide_page(page, seen).await;
            {
                let mut books = self.books.lock();
                let due_now = decided
                    .iter()
                    .filter_map(|each| self.due_since(each))
                    .map(|since| books.backlog.queued.add(since))
                    .count();
                books.backlog.page_decided(listed, due_now as u64, remaining);
                if pages.is_closed() && pages.is_empty() && books.report.incomplete.is_none() {
                    books.backlog.listed_all();
                }
                self.publish(&books);
            }
            for decided in decided {
                let since = self.due_since(&decided);
                let rule = decided.decision.rule.filter(|_| decided.decision.verdict == Verdict::Act);
                match self.mode {
                    Mode::Plan(_)
                        if let Some(reason) = rule.and_then(|rule| runner.archive_hold(rule, &decided.object)) =>
                    {
                        self.finish(decided.end(Verdict::Hold, reason, None), since);
                    }
                    Mode::Plan(_) => self.finish(pipeline::pretend(budget, decided, self.view.now()).await, since),
                    _ if decided.decision.intent.is_none() => self.finish(decided, since),
                    _ => drop(due.send(decided).await),
                }
            }
        }
        let mut books = self.books.lock();
        if books.report.incomplete.is_none() {
            books.backlog.listed_all();
        }
        self.publish(&books);
    }

    async fn write(&self, budget: &Budget, decided: Decided) {
        let since = self.due_since(&decided);
        let Handled { decided, transient } = pipeline::act(&self.view, budget, decided).await;
        self.books.lock().report.transient |= transient;
        self.finish(decided, since);
    }

    fn finish(&self, decided: Decided, due_since: Option<Time>) {
        let Decided { object, decision, .. } = &decided;
        (self.on_object)(&decided);
        let mut books = self.books.lock();
        books.done += 1;
        books.report.tally.add(decision.verdict, decision.reason.as_ref(), 1);
        if let Some(since) = due_since {
            books.backlog.queued.remove(since);
            if decided.is_backlog() {
                books.backlog.left_over = books.backlog.left_over.plus(Backlog { objects: 1, since: Some(since) });
            }
        }
        if decision.verdict == Verdict::Error
            && !matches!(self.mode, Mode::Plan(_))
            && books.report.tally.of(Verdict::Error) <= MAX_LOGGED
        {
            self.view.runner.log_error(&decided);
        }
        if let Some(notable) = Notable::of(decision) {
            notable.record(|| object.to_string(), &mut books.notable);
        }
        // The others leave the backlog as it is, and are counted with the next page.
        if due_since.is_some() {
            self.publish(&books);
        }
    }

    /// Reads the rest of the lists a second time, keeping only a count for each page.
    async fn count_ahead(&self, skipped: usize, mut lists: Lists) {
        let mut pages = Vec::new();
        while let Some(page) = lists.next().await {
            let Ok(page) = page else { return };
            let objects = page.objects.len() as u64;
            let decided = self.decide_page(page, Instant::now()).await;
            let due = decided
                .iter()
                .filter_map(|each| self.due_since(each))
                .map(|since| Backlog { objects: 1, since: Some(since) });
            pages.push(Counted { objects, due: due.fold(Backlog::default(), Backlog::plus) });
        }
        let mut books = self.books.lock();
        books.backlog.count_ahead(skipped, pages);
        self.publish(&books);
    }

    fn publish(&self, books: &Books) {
        let mut status = self.view.runner.status.lock();
        status.summary.backlog = books.backlog.backlog();
        status.sweep = Some(Progress {
            done: books.done,
            left: books.backlog.queued.backlog().objects + books.backlog.unlisted(),
        });
    }
}

impl Runner {
    pub(crate) fn log_error(&self, Decided { object, decision, .. }: &Decided) {
        let rule = decision.rule.map(|rule| self.job.rules[rule].name.as_str());
        warn!(job = %self.job.name, rule, %object, error = decision.message, "an object is in error");
    }
}
