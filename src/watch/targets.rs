//! What a watch does about each piece of news of an object: decide it, queue its work, record the end.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::queue::{Done, Finished, Key, Queue, Work};
use super::table::{News, Table, key};
use crate::cluster::backoff;
use crate::decide::{Decision, Memory, Verdict, index, reason};
use crate::expr::{Question, Source};
use crate::facts::view::View;
use crate::model::Object;
use crate::model::resource::Resource;
use crate::model::time::Time;
use crate::status::Status;
use crate::write::writer::Decided;

/// Writes in a row, with no decision between them that was content, before backing off.
const MAX_UNSETTLED: u32 = 3;
const DECISIONS_AT_ONCE: usize = 128;

pub struct Targets {
    view: View,
    /// To be decided again. A set, so that many changes to its facts cost one decision.
    outdated: BTreeSet<Key>,
    queue: Queue,
    table: Table,
    /// Uids in the state that the first lists have not named yet.
    unclaimed: HashSet<String>,
    /// Since when the last leader's backlog has waited.
    inherited_since: Option<Time>,
    timers_may_fire: bool,
    /// Held until timers may fire again.
    unwatched: HashSet<Key>,
}

impl Targets {
    pub fn new(view: &View, resources: Vec<Arc<Resource>>) -> Self {
        let runner = &view.runner;
        Self {
            view: view.clone(),
            outdated: BTreeSet::new(),
            queue: Queue::new(view),
            table: Table::new(resources),
            unclaimed: runner.store.read(&runner.job.name, |state| state.objects.keys().cloned().collect()),
            inherited_since: runner.status.lock().summary.backlog.since,
            timers_may_fire: false,
            unwatched: HashSet::new(),
        }
    }

    pub fn observe(&mut self, feed: usize, epoch: u16, object: Object, urgent: bool) {
        let key = self.table.enter(feed, epoch, &object);
        self.unclaimed.remove(&object.uid);
        self.hear(&key, News::Changed(object), urgent);
    }

    pub fn forget(&mut self, feed: usize, object: &Object) {
        self.hear(&key(feed, object), News::Gone, true);
    }

    /// Drops what a finished list did not name.
    pub fn listed(&mut self, feed: usize, epoch: u16, all_are_known: bool) {
        for key in self.table.unlisted(feed, epoch) {
            self.hear(&key, News::Gone, false);
        }
        if all_are_known {
            std::mem::take(&mut self.unclaimed).iter().for_each(|uid| self.erase(uid));
        }
    }

    /// Each key also stands for the keys that start with it.
    pub fn facts_changed(&mut self, source: usize, keys: &[index::Key]) {
        self.outdated.extend(keys.iter().flat_map(|key| self.table.readers(source, key)));
    }

    pub fn timers_restarted(&mut self) {
        self.outdated.extend(self.table.remembered());
    }

    pub fn timers_may_fire(&mut self, may: bool) {
        self.timers_may_fire = may;
        if may {
            self.outdated.extend(self.unwatched.drain());
        }
    }

    pub fn next_wake(&self) -> Option<Time> {
        if self.outdated.is_empty() { self.table.next_wake() } else { Some(Time::UNIX_EPOCH) }
    }

    pub async fn next_finished(&mut self) -> Option<Done> {
        self.queue.next_finished().await
    }

    pub fn is_idle(&self) -> bool {
        self.outdated.is_empty() && self.queue.is_idle()
    }

    pub fn done(&self) -> u64 {
        self.table.ledger.done
    }

    pub fn publish(&mut self, status: &mut Status) {
        self.table.ledger.publish(status);
        self.inherited_since.take_if(|_| self.outdated.is_empty());
    }

    /// Decides what is outdated or has come due, and starts the work that there is room for.
    pub fn advance(&mut self) {
        let now = self.view.now();
        self.outdated.extend(std::iter::from_fn(|| self.table.wake(now, !self.view.runner.job.dry_run)));
        let urgent = self.outdated.len() <= DECISIONS_AT_ONCE / 8;
        for _ in 0..DECISIONS_AT_ONCE {
            let Some(key) = self.outdated.pop_first() else { break };
            self.hear(&key, News::Facts, urgent);
        }
        while let Some((key, work, urgent)) = self.queue.take() {
            // Reading an object only to find its cap still used up would be a needless request.
            let capped_by = self.table.detail(&key).capped_by.filter(|_| matches!(work, Work::Read(_)));
            match capped_by.and_then(|rule| self.queue.budget.spent_until(rule, now)) {
                Some(until) => self.table.set_wake(&key, Some(until)),
                None => self.queue.start(key, work, urgent),
            }
        }
    }

    pub fn finish(&mut self, Done { key, urgent, finished }: Done) {
        if let Finished::Asked = finished {
            return self.hear(&key, News::Facts, urgent);
        }
        let mut news = self.table.detail(&key).news.take();
        let urgent = urgent || news.is_some();
        match finished {
            Finished::Asked => {}
            Finished::Read(Ok(object)) if matches!(news, None | Some(News::Facts)) => {
                news = Some(object.map_or(News::Gone, News::Read))
            }
            Finished::Read(Ok(_)) => {}
            Finished::Read(Err(error)) => {
                self.view.runner.heed(&error);
                self.table.detail(&key).writes_in_a_row += 1;
                let retry = self.back_off(&key);
                self.table.relabel(
                    &key,
                    Some(&Decision {
                        message: Some(error.to_string()),
                        ..Decision::new(Verdict::Error, None, Some(reason::FAILED.into()))
                    }),
                );
                self.table.set_wake(&key, Some(retry));
            }
            Finished::Acted(handled) => self.acted(&key, handled.decided, &mut news),
        }
        if let Some(news) = news {
            self.hear(&key, news, urgent);
        }
    }

    fn acted(&mut self, key: &Key, mut decided: Decided, news: &mut Option<News>) {
        let runner = self.view.runner.clone();
        // A timer that was stopped while the write ran stays stopped.
        let running = runner.store.memory(&runner.job.name, &decided.object.uid).timers;
        decided.decision.timers.retain(|rule, since| running.get(rule) == Some(since));
        if decided.decision.verdict == Verdict::Act && !runner.job.dry_run {
            self.table.ledger.done += 1;
            // What was heard meanwhile about the version that was just written over is old news.
            news.take_if(|news| match news {
                News::Changed(object) => object.resource_version == decided.object.resource_version,
                News::Facts => true,
                News::Read(_) | News::Gone => false,
            });
            self.table.detail(key).writes_in_a_row += 1;
            if self.table.detail(key).writes_in_a_row >= MAX_UNSETTLED {
                self.back_off(key);
            }
            let leaves_no_trace = decided.decision.rule.is_some_and(|rule| runner.job.rules[rule].action.fires_once());
            if leaves_no_trace && news.is_none() {
                *news = Some(News::Changed(decided.object.clone()));
            }
            // The watch brings the new version; until then there is nothing to decide on.
            decided.decision = Decision { timers: decided.decision.timers, ..Decision::new(Verdict::Skip, None, None) };
        } else if decided.decision.is_because(reason::FAILED) {
            runner.log_error(&decided);
            self.table.detail(key).writes_in_a_row += 1;
            let retry = self.back_off(key);
            decided.decision.wake = decided.decision.wake.into_iter().chain([retry]).min();
        }
        let capped_by = self.table.detail(key).capped_by.filter(|_| decided.decision.is_because(reason::MAX_ACTIONS));
        self.record(key, &decided);
        self.table.detail(key).capped_by = capped_by;
    }

    fn back_off(&mut self, key: &Key) -> Time {
        let now = self.view.now();
        let detail = self.table.detail(key);
        *detail
            .not_before
            .insert(now + backoff::pause(Duration::from_secs(1), Duration::from_secs(120), detail.writes_in_a_row))
    }

    fn hear(&mut self, key: &Key, news: News, urgent: bool) {
        if !self.table.contains(key) {
            return;
        }
        if self.queue.is_running(key) {
            let earlier = &mut self.table.detail(key).news;
            if (earlier.is_none() || !matches!(news, News::Facts))
                && let Some(News::Changed(passed_over)) = earlier.replace(news)
            {
                self.stop_unmatched_timers(&passed_over);
            }
            return;
        }
        match (news, self.table.object(key)) {
            (News::Changed(object), _) | (News::Facts, Some(object)) => self.decide(key, object, urgent, false),
            (News::Read(object), _) => {
                self.decide(key, object, urgent, true);
                self.queue.move_to_front(key);
            }
            (News::Facts, None) => self.queue.put(key, Work::Read(self.table.address(key)), urgent),
            (News::Gone, _) => self.remove(key),
        }
    }

    /// A version that is never acted on still ends the matches that it breaks.
    fn stop_unmatched_timers(&self, object: &Object) {
        if let Ok(decision) = self.view.current().try_decide(object, None) {
            let runner = &self.view.runner;
            runner.store.remember(&runner.job.name, &object.uid, |memory| {
                memory.timers.retain(|rule, _| decision.timers.contains_key(rule))
            });
        }
    }

    fn decide(&mut self, key: &Key, object: Object, urgent: bool, was_read: bool) {
        self.outdated.remove(key);
        if let Some(replaced) = self.table.detail(key).uid.take_if(|uid| *uid != object.uid) {
            self.erase(&replaced);
        }
        let at = self.table.detail(key).asking_since.take().unwrap_or_else(Instant::now);
        let decision = match self.view.as_of(at).try_decide(&object, None) {
            Ok(decision) => decision,
            Err(question) => return self.park(key, &object, question, at),
        };
        self.table.ledger.scanned += 1;
        let (now, runner) = (self.view.now(), self.view.runner.clone());
        let mut decided = Decided { object, decision, seen: Instant::now() };
        if decided.decision.intent.is_none() {
            let detail = self.table.detail(key);
            (detail.writes_in_a_row, detail.not_before) = (0, None);
            self.queue.cancel(key);
            if self.record(key, &decided) && decided.decision.verdict == Verdict::Error {
                runner.log_error(&decided);
            }
            return self.table.shrink(key);
        }
        let rule = decided.decision.rule;
        if !self.timers_may_fire && rule.is_some_and(|rule| runner.job.rules[rule].for_.is_some()) {
            self.unwatched.insert(key.clone());
            self.queue.cancel(key);
            self.record(key, &decided.end(Verdict::Hold, reason::UNWATCHED, None));
            return;
        }
        if let Some(later) = self.table.detail(key).not_before.filter(|later| *later > now) {
            decided.decision.message = Some("its last writes failed, or did not make it so; backing off".into());
            self.queue.cancel(key);
            self.record(key, &decided.end(Verdict::Error, reason::FAILED, Some(later)));
            return;
        }
        self.record(key, &decided);
        self.table.detail(key).capped_by = rule.filter(|_| decided.decision.wake.is_none());
        let own_copy = decided.decision.intent.as_ref().map(|intent| intent.object().clone());
        let work = match own_copy.filter(|_| was_read || self.table.detail(key).object.is_some()) {
            Some(object) => Work::Act(Box::new(Decided { object, ..decided })),
            None => Work::Read(self.table.address(key)),
        };
        self.queue.put(key, work, urgent);
    }

    /// Keeps its verdict and its timers until the missing fact is there.
    fn park(&mut self, key: &Key, object: &Object, question: Question, at: Instant) {
        self.claim(key, object);
        self.table.detail(key).object = Some(object.detached());
        if let Source::Lookup(_) = question.source {
            self.table.detail(key).asking_since = Some(at);
            return self.queue.put(key, Work::Ask(question), false);
        }
        self.queue.cancel(key);
        self.table.set_asked(key, vec![question]);
    }

    /// Returns whether its verdict or reason has changed.
    fn record(&mut self, key: &Key, decided: &Decided) -> bool {
        let Decided { object, decision, .. } = decided;
        let (runner, now) = (self.view.runner.clone(), self.view.now());
        runner.store.remember(&runner.job.name, &object.uid, |memory| {
            (memory.timers, memory.absent_since) = (decision.timers.clone(), None)
        });
        self.claim(key, object);
        let has_changed = self.table.relabel(key, Some(decision));
        self.table.set_asked(key, decision.asked.clone());
        let refreshes = decision.asked.iter().filter_map(|question| match question.source {
            Source::Lookup(lookup) => Some(
                now + runner
                    .lookups
                    .expiry(lookup, &question.key)
                    .map_or(Duration::ZERO, |expiry| expiry.saturating_duration_since(Instant::now())),
            ),
            Source::Related(_) => None,
        });
        self.table.set_wake(key, decision.wake.into_iter().chain(refreshes).min());

        let is_backlog = !runner.job.dry_run && (decision.verdict == Verdict::Act || decided.is_backlog());
        let since = decision.due.or(self.table.due_since(key)).or(self.inherited_since).unwrap_or(now);
        self.table.set_backlog(key, is_backlog.then_some(since));
        let fits = (is_backlog || decision.intent.is_some()) && self.table.make_room(key, object.json.len());
        // Namespaces' labels change too rarely to keep every object for.
        let selector = runner.job.selected_namespaces.map(Source::Related);
        let reads_facts = decision.asked.iter().any(|question| Some(question.source) != selector);
        let detail = self.table.detail(key);
        detail.capped_by = None;
        detail.object = (fits || reads_facts)
            .then(|| decision.intent.as_ref().map_or_else(|| object.detached(), |intent| intent.object().clone()));
        has_changed
    }

    fn remove(&mut self, key: &Key) {
        self.queue.cancel(key);
        if let Some(uid) = self.table.remove(key) {
            self.erase(&uid);
        }
    }

    /// Notes the uid if the state remembers it, so that the entry goes when the object does.
    fn claim(&mut self, key: &Key, object: &Object) {
        let runner = &self.view.runner;
        let is_remembered = runner.store.memory(&runner.job.name, &object.uid) != Memory::default();
        self.table.detail(key).uid = is_remembered.then(|| object.uid.clone());
    }

    fn erase(&self, uid: &str) {
        let runner = &self.view.runner;
        runner.store.forget(&runner.job, uid, self.view.now());
    }
}
