//! The objects of a watch. Of one that only waits, little more than a key and a time is kept.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::ledger::{Label, Ledger};
use super::queue::{Done, Finished, Key, Queue, Work};
use crate::cluster::{Address, backoff};
use crate::decide::{Decision, Memory, Object, Verdict, index, reason};
use crate::expr::time::Time;
use crate::expr::{Question, Source};
use crate::job::resource::Resource;
use crate::run::board::Status;
use crate::run::{Decided, View};

/// Past this much, objects in the backlog are read again when their turn comes.
const MAX_BACKLOG_BYTES: usize = 8 << 20;
/// Writes in a row, with no decision between them that was content, before backing off.
const MAX_UNSETTLED: u32 = 3;
const DECISIONS_AT_ONCE: usize = 128;

#[derive(Default)]
struct Target {
    epoch: u16,
    label: Option<Label>,
    wake: Option<Time>,
    detail: Option<Box<Detail>>,
}

#[derive(Default)]
struct Detail {
    /// Set if the state remembers something under it.
    uid: Option<String>,
    /// Kept if it read facts, or is in the backlog.
    object: Option<Object>,
    backlog_bytes: usize,
    asked: Vec<Question>,
    due_since: Option<Time>,
    /// The rule, if only its cap keeps the object waiting.
    capped_by: Option<usize>,
    writes_in_a_row: u32,
    not_before: Option<Time>,
    /// Answers that were good then still count, so that two slow lookups cannot outdate each other.
    asking_since: Option<Instant>,
    /// What happened while its work was running.
    news: Option<News>,
}

enum News {
    Changed(Object),
    /// As just read, for its turn in the queue.
    Read(Object),
    Facts,
    Gone,
}

pub struct Targets {
    view: View,
    /// By feed.
    resources: Vec<Arc<Resource>>,
    targets: HashMap<Key, Target>,
    wakes: BTreeSet<(Time, Key)>,
    /// Which objects' decisions read each fact.
    readers: BTreeMap<Question, HashSet<Key>>,
    /// To be decided again. A set, so that many changes to its facts cost one decision.
    outdated: BTreeSet<Key>,
    queue: Queue,
    ledger: Ledger,
    backlog_bytes: usize,
    /// Uids in the state that the first lists have not named yet.
    unclaimed: HashSet<String>,
    /// Since when the last leader's backlog has waited.
    inherited_since: Option<Time>,
    timers_may_fire: bool,
    /// Held until timers may fire again.
    unwatched: HashSet<Key>,
}

fn key(feed: usize, object: &Object) -> Key {
    format!("{feed} {}/{}", object.namespace, object.name).into()
}

fn address(resources: &[Arc<Resource>], key: &str) -> Address {
    let parts = key.split_once(' ').and_then(|(feed, rest)| Some((feed.parse::<usize>().ok()?, rest.split_once('/')?)));
    let (feed, (namespace, name)) = parts.expect("keys are made by `key`");
    Address::new(&resources[feed], namespace, name)
}

impl Targets {
    pub fn new(view: &View, resources: Vec<Arc<Resource>>) -> Self {
        let runner = &view.runner;
        Self {
            view: view.clone(),
            resources,
            targets: HashMap::new(),
            wakes: BTreeSet::new(),
            readers: BTreeMap::new(),
            outdated: BTreeSet::new(),
            queue: Queue::new(view),
            ledger: Ledger::default(),
            backlog_bytes: 0,
            unclaimed: runner.store.read(&runner.job.name, |state| state.objects.keys().cloned().collect()),
            inherited_since: runner.status.lock().summary.backlog.since,
            timers_may_fire: false,
            unwatched: HashSet::new(),
        }
    }

    pub fn observe(&mut self, feed: usize, epoch: u16, object: Object, urgent: bool) {
        let key = key(feed, &object);
        let key = self.targets.get_key_value(&key).map_or(key, |(known, _)| known.clone());
        self.targets.entry(key.clone()).or_default().epoch = epoch;
        self.unclaimed.remove(&object.uid);
        self.hear(&key, News::Changed(object), urgent);
    }

    pub fn forget(&mut self, feed: usize, object: &Object) {
        self.hear(&key(feed, object), News::Gone, true);
    }

    /// Drops what a finished list did not name.
    pub fn listed(&mut self, feed: usize, epoch: u16, all_are_known: bool) {
        let prefix = format!("{feed} ");
        let gone: Vec<_> = self
            .targets
            .iter()
            .filter(|(key, target)| target.epoch != epoch && key.starts_with(&prefix))
            .map(|(key, _)| key.clone())
            .collect();
        for key in gone {
            self.hear(&key, News::Gone, false);
        }
        if all_are_known {
            std::mem::take(&mut self.unclaimed).iter().for_each(|uid| self.erase(uid));
        }
    }

    /// Each key also stands for the keys that start with it.
    pub fn facts_changed(&mut self, source: usize, keys: &[index::Key]) {
        for key in keys {
            let first = Question { source: Source::Related(source), key: key.to_vec() };
            let read = self
                .readers
                .range(&first..)
                .take_while(|(question, _)| question.source == first.source && question.key.starts_with(key));
            self.outdated.extend(read.flat_map(|(_, readers)| readers.iter().cloned()));
        }
    }

    pub fn timers_restarted(&mut self) {
        let remembered =
            self.targets.iter().filter(|(_, target)| target.detail.as_ref().is_some_and(|detail| detail.uid.is_some()));
        self.outdated.extend(remembered.map(|(key, _)| key.clone()));
    }

    pub fn timers_may_fire(&mut self, may: bool) {
        self.timers_may_fire = may;
        if may {
            self.outdated.extend(self.unwatched.drain());
        }
    }

    pub fn next_wake(&self) -> Option<Time> {
        if self.outdated.is_empty() { self.wakes.first().map(|(wake, _)| *wake) } else { Some(Time::UNIX_EPOCH) }
    }

    pub async fn next_finished(&mut self) -> Option<Done> {
        self.queue.next_finished().await
    }

    pub fn is_idle(&self) -> bool {
        self.outdated.is_empty() && self.queue.is_idle()
    }

    pub fn done(&self) -> u64 {
        self.ledger.done
    }

    pub fn publish(&mut self, status: &mut Status) {
        self.ledger.publish(status);
        self.inherited_since.take_if(|_| self.outdated.is_empty());
    }

    /// Decides what is outdated or has come due, and starts the work that there is room for.
    pub fn advance(&mut self) {
        let now = self.view.now();
        while let Some((_, key)) = self.wakes.first().filter(|(wake, _)| *wake <= now).cloned() {
            self.set_wake(&key, None);
            self.outdated.insert(key);
        }
        let urgent = self.outdated.len() <= DECISIONS_AT_ONCE / 8;
        for _ in 0..DECISIONS_AT_ONCE {
            let Some(key) = self.outdated.pop_first() else { break };
            self.hear(&key, News::Facts, urgent);
        }
        while let Some((key, work, urgent)) = self.queue.take() {
            // Reading an object only to find its cap still used up would be a needless request.
            let capped_by = self.detail(&key).capped_by.filter(|_| matches!(work, Work::Read(_)));
            match capped_by.and_then(|rule| self.queue.budget.spent_until(rule, now)) {
                Some(until) => self.set_wake(&key, Some(until)),
                None => self.queue.start(key, work, urgent),
            }
        }
    }

    pub fn finish(&mut self, Done { key, urgent, finished }: Done) {
        if let Finished::Asked = finished {
            return self.hear(&key, News::Facts, urgent);
        }
        let mut news = self.detail(&key).news.take();
        let urgent = urgent || news.is_some();
        match finished {
            Finished::Asked => {}
            Finished::Read(Ok(object)) if matches!(news, None | Some(News::Facts)) => {
                news = Some(object.map_or(News::Gone, News::Read))
            }
            Finished::Read(Ok(_)) => {}
            Finished::Read(Err(error)) => {
                self.view.runner.heed(&error);
                self.detail(&key).writes_in_a_row += 1;
                let retry = self.back_off(&key);
                self.relabel(
                    &key,
                    Some(&Decision {
                        message: Some(error.to_string()),
                        ..Decision::new(Verdict::Error, None, Some(reason::FAILED.into()))
                    }),
                );
                self.set_wake(&key, Some(retry));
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
            self.ledger.done += 1;
            // What was heard meanwhile about the version that was just written over is old news.
            news.take_if(|news| match news {
                News::Changed(object) => object.resource_version == decided.object.resource_version,
                News::Facts => true,
                News::Read(_) | News::Gone => false,
            });
            self.detail(key).writes_in_a_row += 1;
            if self.detail(key).writes_in_a_row >= MAX_UNSETTLED {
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
            self.detail(key).writes_in_a_row += 1;
            let retry = self.back_off(key);
            decided.decision.wake = decided.decision.wake.into_iter().chain([retry]).min();
        }
        let capped_by = self.detail(key).capped_by.filter(|_| decided.decision.is_because(reason::MAX_ACTIONS));
        self.record(key, &decided);
        self.detail(key).capped_by = capped_by;
    }

    fn back_off(&mut self, key: &Key) -> Time {
        let now = self.view.now();
        let detail = self.detail(key);
        *detail
            .not_before
            .insert(now + backoff::pause(Duration::from_secs(1), Duration::from_secs(120), detail.writes_in_a_row))
    }

    fn hear(&mut self, key: &Key, news: News, urgent: bool) {
        let Some(target) = self.targets.get_mut(key) else { return };
        if self.queue.is_running(key) {
            let earlier = &mut target.detail.get_or_insert_default().news;
            if (earlier.is_none() || !matches!(news, News::Facts))
                && let Some(News::Changed(passed_over)) = earlier.replace(news)
            {
                self.stop_unmatched_timers(&passed_over);
            }
            return;
        }
        let kept = target.detail.as_ref().and_then(|detail| detail.object.clone());
        match (news, kept) {
            (News::Changed(object), _) | (News::Facts, Some(object)) => self.decide(key, object, urgent, false),
            (News::Read(object), _) => {
                self.decide(key, object, urgent, true);
                self.queue.move_to_front(key);
            }
            (News::Facts, None) => self.queue.put(key, Work::Read(address(&self.resources, key)), urgent),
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
        if let Some(replaced) = self.detail(key).uid.take_if(|uid| *uid != object.uid) {
            self.erase(&replaced);
        }
        let at = self.detail(key).asking_since.take().unwrap_or_else(Instant::now);
        let decision = match self.view.as_of(at).try_decide(&object, None) {
            Ok(decision) => decision,
            Err(question) => return self.park(key, &object, question, at),
        };
        self.ledger.scanned += 1;
        let (now, runner) = (self.view.now(), self.view.runner.clone());
        let mut decided = Decided { object, decision, seen: Instant::now() };
        if decided.decision.intent.is_none() {
            let detail = self.detail(key);
            (detail.writes_in_a_row, detail.not_before) = (0, None);
            let label = self.targets[key].label;
            self.queue.cancel(key);
            self.record(key, &decided);
            if decided.decision.verdict == Verdict::Error && self.targets[key].label != label {
                runner.log_error(&decided);
            }
            return self.shrink(key);
        }
        let rule = decided.decision.rule;
        if !self.timers_may_fire && rule.is_some_and(|rule| runner.job.rules[rule].for_.is_some()) {
            self.unwatched.insert(key.clone());
            self.queue.cancel(key);
            return self.record(key, &decided.end(Verdict::Hold, reason::UNWATCHED, None));
        }
        if let Some(later) = self.detail(key).not_before.filter(|later| *later > now) {
            decided.decision.message = Some("its last writes failed, or did not make it so; backing off".into());
            self.queue.cancel(key);
            return self.record(key, &decided.end(Verdict::Error, reason::FAILED, Some(later)));
        }
        self.record(key, &decided);
        self.detail(key).capped_by = rule.filter(|_| decided.decision.wake.is_none());
        let own_copy = decided.decision.intent.as_ref().map(|intent| intent.object().clone());
        let work = match own_copy.filter(|_| was_read || self.detail(key).object.is_some()) {
            Some(object) => Work::Act(Box::new(Decided { object, ..decided })),
            None => Work::Read(address(&self.resources, key)),
        };
        self.queue.put(key, work, urgent);
    }

    /// Keeps its verdict and its timers until the missing fact is there.
    fn park(&mut self, key: &Key, object: &Object, question: Question, at: Instant) {
        self.claim(key, object);
        self.detail(key).object = Some(object.detached());
        if let Source::Lookup(_) = question.source {
            self.detail(key).asking_since = Some(at);
            return self.queue.put(key, Work::Ask(question), false);
        }
        self.queue.cancel(key);
        self.set_asked(key, vec![question]);
    }

    fn record(&mut self, key: &Key, decided: &Decided) {
        let Decided { object, decision, .. } = decided;
        let (runner, now) = (self.view.runner.clone(), self.view.now());
        runner.store.remember(&runner.job.name, &object.uid, |memory| {
            (memory.timers, memory.absent_since) = (decision.timers.clone(), None)
        });
        self.claim(key, object);
        self.relabel(key, Some(decision));
        self.set_asked(key, decision.asked.clone());
        let refreshes = decision.asked.iter().filter_map(|question| match question.source {
            Source::Lookup(lookup) => Some(
                now + runner
                    .lookups
                    .expiry(lookup, &question.key)
                    .map_or(Duration::ZERO, |expiry| expiry.saturating_duration_since(Instant::now())),
            ),
            Source::Related(_) => None,
        });
        self.set_wake(key, decision.wake.into_iter().chain(refreshes).min());

        let is_backlog = !runner.job.dry_run && (decision.verdict == Verdict::Act || decided.is_backlog());
        let since = decision.due.or(self.detail(key).due_since).or(self.inherited_since).unwrap_or(now);
        self.set_backlog(key, is_backlog.then_some(since));
        let fits =
            (is_backlog || decision.intent.is_some()) && self.backlog_bytes + object.json.len() <= MAX_BACKLOG_BYTES;
        let bytes = if fits { object.json.len() } else { 0 };
        self.backlog_bytes += bytes;
        // Namespaces' labels change too rarely to keep every object for.
        let selector = runner.job.selected_namespaces.map(Source::Related);
        let reads_facts = decision.asked.iter().any(|question| Some(question.source) != selector);
        let detail = self.detail(key);
        (detail.backlog_bytes, detail.capped_by) = (bytes, None);
        detail.object = (fits || reads_facts)
            .then(|| decision.intent.as_ref().map_or_else(|| object.detached(), |intent| intent.object().clone()));
    }

    fn remove(&mut self, key: &Key) {
        self.queue.cancel(key);
        self.relabel(key, None);
        self.set_asked(key, Vec::new());
        self.set_wake(key, None);
        self.set_backlog(key, None);
        if let Some(uid) = self.targets.remove(key).and_then(|target| target.detail?.uid) {
            self.erase(&uid);
        }
    }

    /// Notes the uid if the state remembers it, so that the entry goes when the object does.
    fn claim(&mut self, key: &Key, object: &Object) {
        let runner = &self.view.runner;
        let is_remembered = runner.store.memory(&runner.job.name, &object.uid) != Memory::default();
        self.detail(key).uid = is_remembered.then(|| object.uid.clone());
    }

    fn erase(&self, uid: &str) {
        let runner = &self.view.runner;
        runner.store.forget(&runner.job, uid, self.view.now());
    }

    fn target(&mut self, key: &Key) -> &mut Target {
        self.targets.get_mut(key).expect("an object is removed only when it has no work")
    }

    fn detail(&mut self, key: &Key) -> &mut Detail {
        self.target(key).detail.get_or_insert_default()
    }

    fn shrink(&mut self, key: &Key) {
        self.target(key).detail.take_if(|detail| detail.uid.is_none() && detail.asked.is_empty());
    }

    fn relabel(&mut self, key: &Key, decision: Option<&Decision>) {
        let old = self.target(key).label;
        let label = self.ledger.relabel(old, decision, || address(&self.resources, key).to_string());
        self.target(key).label = label;
    }

    fn set_wake(&mut self, key: &Key, wake: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.target(key).wake, wake) {
            self.wakes.remove(&(old, key.clone()));
        }
        self.wakes.extend(wake.map(|wake| (wake, key.clone())));
    }

    fn set_backlog(&mut self, key: &Key, since: Option<Time>) {
        self.backlog_bytes -= std::mem::take(&mut self.detail(key).backlog_bytes);
        if let Some(old) = std::mem::replace(&mut self.detail(key).due_since, since) {
            self.ledger.backlog.remove(old);
        }
        since.into_iter().for_each(|since| self.ledger.backlog.add(since));
    }

    fn set_asked(&mut self, key: &Key, asked: Vec<Question>) {
        if self.detail(key).asked == asked {
            return;
        }
        for question in std::mem::replace(&mut self.detail(key).asked, asked.clone()) {
            if self.readers.get_mut(&question).is_some_and(|readers| readers.remove(key) && readers.is_empty()) {
                self.readers.remove(&question);
            }
        }
        for question in asked {
            self.readers.entry(question).or_default().insert(key.clone());
        }
    }
}
