//! The state machine alone, with a clock that only the test moves.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::machine::Machine;
use super::messages::{Command, Finished, Input, Key, Now};
use crate::cluster::{Error, Event, Written};
use crate::decide::{Verdict, reason};
use crate::facts::{Decider, Indexes, Lookups, Resolved};
use crate::job::tests::job;
use crate::model::Object;
use crate::model::resource::{BUILT_IN, built_in};
use crate::model::time::Time;
use crate::state::{JobStore, Store};
use crate::status::Statuses;
use crate::write::{Budget, Decided, Place};

const LEASE: Duration = Duration::from_secs(15);
const DAY: i64 = 86_400;
const DELETE: &str = "rules: [{name: stale, when: object.spec.stale, action: {delete: {}}}]";
const AFTER_A_WEEK: &str = "rules: [{name: stale, when: object.spec.stale, for: 7d, action: {delete: {}}}]";

struct Watch {
    machine: Machine,
    decider: Decider,
    now: Now,
    /// The feed of the targets, which is the last.
    pods: usize,
}

/// A write that has been started.
struct Write(Key, Box<Decided>, Place);

fn pod(name: &str, spec: Value) -> Object {
    let metadata = json!({"namespace": "apps", "name": name, "uid": name, "resourceVersion": spec.to_string()});
    Object::parse(&built_in("pods"), json!({"metadata": metadata, "spec": spec}).to_string().into(), false).unwrap()
}

fn stale(name: &str) -> Object {
    pod(name, json!({"stale": true}))
}

fn outage() -> Event {
    Event::Broken(Error::Timeout("watch".into()))
}

fn describe(commands: &[Command]) -> Vec<String> {
    let describe = |command: &Command| match command {
        Command::Read { address, .. } => Some(format!("read {}", address.name)),
        Command::Write { decided, .. } => Some(format!("write {}", decided.object.name)),
        Command::Ask(question) => Some(format!("ask {}", question.key.concat())),
        Command::FinishRun(outcome) => Some(format!("finish: {}", outcome.tally)),
        Command::NoteError(_) | Command::NoteSize { .. } => None,
    };
    commands.iter().filter_map(describe).collect()
}

fn only_write(mut commands: Vec<Command>) -> Write {
    commands.retain(|command| !matches!(command, Command::NoteError(_) | Command::NoteSize { .. }));
    match <[Command; 1]>::try_from(commands) {
        Ok([Command::Write { key, decided, place }]) => Write(key, decided, place),
        Ok(other) => panic!("not a write: {:?}", describe(&other)),
        Err(other) => panic!("not one write: {:?}", describe(&other)),
    }
}

#[track_caller]
fn assert_quiet(commands: Vec<Command>) {
    assert_eq!(describe(&commands), [""; 0]);
}

impl Watch {
    fn new(spec: &str) -> Self {
        let job = Arc::new(job(&format!("target: {{resources: [pods]}}\ntriggers: {{watch: true}}\n{spec}")));
        let store = JobStore::new(&Arc::new(Store::in_memory()), &job.name);
        let now = Now { time: Time::UNIX_EPOCH, instant: Instant::now() };
        Self::start(Decider { job, store, archives_secrets: false }, now)
    }

    fn start(decider: Decider, now: Now) -> Self {
        let job = &decider.job;
        let related = job.related.iter().map(|related| related.selection.resources_in(&BUILT_IN)).collect();
        let resolved = Resolved { targets: vec![built_in("pods")], related };
        let facts = (Arc::new(Indexes::new(&resolved)), Arc::new(Lookups::new(job)));
        let budget = Arc::new(Budget::new(job, &decider.store, true));
        let machine = Machine::new(&decider, &resolved, facts, budget, LEASE, now);
        Self { machine, pods: job.related.len(), decider, now }
    }

    /// The next leader, which starts so many seconds after this one stopped.
    fn hand_over(mut self, seconds: i64) -> Self {
        self.skip(seconds);
        Self::start(self.decider, self.now)
    }

    fn step(&mut self, input: Input) -> Vec<Command> {
        self.machine.step(input, self.now)
    }

    fn list(&mut self, feed: usize, objects: &[Object]) -> Vec<Command> {
        let listed = objects.iter().cloned().map(Event::Listed);
        let events = [Event::Listing].into_iter().chain(listed).chain([Event::Synced(None), Event::Watching]);
        self.step(Input::Events(events.map(|event| (feed, event)).collect()))
    }

    fn hear(&mut self, event: Event) -> Vec<Command> {
        self.step(Input::Events(vec![(self.pods, event)]))
    }

    /// Moves the clock with no step, as for a frozen process.
    fn skip(&mut self, seconds: i64) {
        self.now.time += TimeDelta::seconds(seconds);
        self.now.instant += Duration::from_secs(seconds as u64);
    }

    /// Lets time pass, often enough that it counts as watched, until there is a command. Returns the seconds too.
    fn wait(&mut self, at_most: i64) -> (i64, Vec<Command>) {
        let end = self.now.time + TimeDelta::seconds(at_most);
        while self.now.time < end {
            let next = self.machine.next_wake().map_or(end, |wake| wake.min(end));
            self.skip(((next - self.now.time).as_seconds_f64().ceil() as i64).clamp(1, 30));
            let commands = self.step(Input::Time);
            if !commands.is_empty() {
                return (at_most - (end - self.now.time).num_seconds(), commands);
            }
        }
        (at_most, Vec::new())
    }

    fn answer_read(&mut self, mut commands: Vec<Command>, object: Object) -> Vec<Command> {
        let Some(Command::Read { key, place, .. }) = commands.pop() else { panic!("not a read") };
        self.step(Input::Finished { key, place, result: Finished::Read(Ok(Some(object))) })
    }

    fn succeed(&mut self, Write(key, mut decided, place): Write) -> Vec<Command> {
        self.decider.store.wrote(&decided.decision.intent.take().unwrap(), &Written::Done, self.now.time);
        self.step(Input::Finished { key, place, result: Finished::Written(decided) })
    }

    fn refuse(&mut self, Write(key, mut decided, place): Write, verdict: Verdict, reason: &str) -> Vec<Command> {
        decided.decision.end(verdict, reason, None);
        self.step(Input::Finished { key, place, result: Finished::Written(decided) })
    }

    fn counts(&mut self) -> String {
        let status = Statuses::default().of("job", None);
        self.machine.publish(&status, self.now);
        status.read().summary.tally.to_string()
    }
}

#[test]
fn a_waiting_object_is_read_again_when_it_is_due_and_not_before() {
    let mut watch = Watch::new("rules: [{name: old, when: true, due: timestamp(100), action: {delete: {}}}]");
    assert_quiet(watch.list(0, &[stale("a")]));
    assert_eq!(watch.counts(), "1 wait");
    let (seconds, read) = watch.wait(1000);
    assert_eq!((seconds, describe(&read)), (100, vec!["read a".into()]));
    only_write(watch.answer_read(read, stale("a")));
}

#[test]
fn changes_during_a_write_start_nothing_until_it_ends_and_then_only_the_latest_counts() {
    let mut watch = Watch::new(DELETE);
    let write = only_write(watch.list(0, &[stale("a")]));
    for version in 1..=3 {
        assert_quiet(watch.hear(Event::Changed(pod("a", json!({"stale": true, "version": version})))));
    }
    let next = only_write(watch.succeed(write));
    assert_eq!(next.1.object.value().unwrap()["spec"]["version"], 3);
}

#[test]
fn a_queued_write_is_dropped_when_its_object_stops_matching_or_goes() {
    let mut watch = Watch::new(&format!("limits: {{concurrency: 1}}\n{DELETE}"));
    let write = only_write(watch.list(0, &["a", "b", "c", "d"].map(stale)));
    assert_quiet(watch.hear(Event::Changed(pod("b", json!({"stale": false})))));
    assert_quiet(watch.hear(Event::Deleted(stale("c"))));
    assert_eq!(describe(&watch.succeed(write)), ["write d"]);
}

#[test]
fn a_fresh_change_goes_before_the_backlog() {
    let mut watch = Watch::new(&format!("limits: {{concurrency: 1}}\n{DELETE}"));
    let write = only_write(watch.list(0, &["a", "b"].map(stale)));
    assert_quiet(watch.hear(Event::Changed(stale("new"))));
    assert_eq!(describe(&watch.succeed(write)), ["write new"]);
}

#[test]
fn a_list_drops_what_it_does_not_name_and_its_timer() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &["a", "b"].map(stale));
    watch.list(0, &[stale("a")]);
    assert_eq!((watch.counts(), watch.decider.store.remembered().len()), ("1 wait".into(), 1));
}

#[test]
fn a_failure_and_a_disruption_budget_back_off_up_to_two_minutes_whatever_changes_meanwhile() {
    for (verdict, reason) in [(Verdict::Error, reason::FAILED), (Verdict::Hold, reason::DISRUPTION_BUDGET)] {
        let mut watch = Watch::new(DELETE);
        let (mut write, mut pauses) = (only_write(watch.list(0, &[stale("a")])), Vec::new());
        for _ in 0..10 {
            assert_quiet(watch.refuse(write, verdict, reason));
            assert_quiet(watch.hear(Event::Changed(stale("a"))));
            assert_eq!(watch.counts(), format!("1 {} ({reason})", verdict.name()));
            let (seconds, mut commands) = watch.wait(1000);
            if describe(&commands) == ["read a"] {
                commands = watch.answer_read(commands, stale("a"));
            }
            write = only_write(commands);
            pauses.push(seconds);
        }
        assert!(pauses[0] == 1 && (60..=120).contains(&pauses[9]), "{pauses:?}");
    }
}

#[test]
fn an_object_that_keeps_coming_back_is_contested_for_up_to_five_minutes() {
    let mut watch = Watch::new(DELETE);
    let (mut write, mut times) = (only_write(watch.list(0, &[stale("a")])), Vec::new());
    while times.len() < 15 {
        times.push(watch.now.time.timestamp());
        watch.succeed(write);
        watch.hear(Event::Deleted(stale("a")));
        let mut commands = watch.hear(Event::Changed(stale("a")));
        if commands.is_empty() {
            assert_eq!(watch.counts(), "1 hold (contested)");
            let (_, read) = watch.wait(1000);
            commands = watch.answer_read(read, stale("a"));
        }
        write = only_write(commands);
    }
    assert_eq!(times, [0, 0, 0, 0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110, 1410]);

    watch.succeed(write);
    watch.hear(Event::Deleted(stale("a")));
    watch.wait(360);
    let write = only_write(watch.hear(Event::Changed(stale("a"))));
    watch.succeed(write);
    only_write(watch.hear(Event::Changed(stale("a"))));
}

#[test]
fn a_lookup_that_the_decision_did_not_need_is_not_asked_and_wakes_nothing() {
    let mut watch = Watch::new(
        "lookups: {a: {url: 'http://a.test/', query: {name: object.metadata.name}}}
rules: [{name: stale, when: 'lookups.a.x == 1 && object.spec.stale', action: {delete: {}}}]",
    );
    assert_eq!(describe(&watch.list(0, &[pod("fresh", json!({"stale": false})), stale("old")])), ["ask old"]);
    assert_eq!(watch.machine.next_wake(), None);
}

#[test]
fn an_object_is_decided_when_its_related_list_ends_and_again_when_its_key_changes() {
    let mut watch = Watch::new(
        "related: {users: {resources: [pods], key: object.spec.uses}}
rules: [{name: unused, when: 'size(related.users(object.metadata.name)) == 0', action: {delete: {}}}]",
    );
    let user = pod("user", json!({"uses": "a"}));
    assert_quiet(watch.list(1, &["a", "b"].map(stale)));
    assert_eq!(describe(&watch.list(0, std::slice::from_ref(&user))), ["write b"]);
    assert_eq!(describe(&watch.step(Input::Events(vec![(0, Event::Deleted(user))]))), ["write a"]);
}

#[test]
fn no_timer_fires_and_nothing_is_read_while_a_watch_is_down() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &[stale("a")]);
    assert_quiet(watch.wait(7 * DAY - 10).1);
    watch.hear(outage());
    let (_, read) = watch.wait(60);
    assert_quiet(watch.answer_read(read, stale("a")));
    assert_quiet(watch.wait(60).1);
    assert_eq!(watch.counts(), "1 hold (unwatched)");
    let read = watch.hear(Event::Watching);
    only_write(watch.answer_read(read, stale("a")));
}

/// How many seconds after it started the timer of `a` fires.
fn fires_at(mut watch: Watch) -> i64 {
    loop {
        let (_, read) = watch.wait(30 * DAY);
        if !watch.answer_read(read, stale("a")).is_empty() {
            return watch.now.time.timestamp();
        }
    }
}

#[test]
fn a_timer_outlasts_a_gap_of_a_hundredth_of_its_period_and_no_longer_one() {
    let (short, long) = (7 * DAY / 100, 7 * DAY / 100 + 400);
    for (gap, start) in [(short, 0), (long, DAY + long)] {
        for cause in ["outage", "freeze", "hand-over"] {
            let mut watch = Watch::new(AFTER_A_WEEK);
            watch.list(0, &[stale("a")]);
            watch.wait(DAY);
            match cause {
                "outage" => drop((watch.hear(outage()), watch.wait(gap))),
                "freeze" => watch.skip(gap),
                _ => watch = watch.hand_over(gap),
            }
            watch.list(0, &[stale("a")]);
            assert_eq!(fires_at(watch), start + 7 * DAY, "{cause} of {gap} s");
        }
    }
}

#[test]
fn a_timer_of_format_1_outlasts_the_time_between_that_formats_saves() {
    let mut watch = Watch::new(&AFTER_A_WEEK.replace("7d", "1h"));
    watch.list(0, &[stale("a")]);
    watch.decider.store.edit_progress(|progress| progress.is_watched_at_of_format_1 = true);
    let mut next = watch.hand_over(180);
    next.list(0, &[stale("a")]);
    assert_eq!(fires_at(next), 3600);
}

#[test]
fn a_short_timer_outlasts_a_fail_over() {
    let mut watch = Watch::new(&AFTER_A_WEEK.replace("7d", "1m"));
    watch.list(0, &[stale("a")]);
    let mut next = watch.hand_over(35);
    next.list(0, &[stale("a")]);
    assert_eq!(fires_at(next), 60);
}

#[test]
fn a_timer_outlasts_a_related_list_that_is_refused_for_a_moment() {
    let mut watch = Watch::new(
        "related: {users: {resources: [pods]}}
rules: [{name: unused, when: 'size(related.users()) == 0', for: 7d, action: {delete: {}}}]",
    );
    watch.list(0, &[]);
    watch.list(1, &[stale("a")]);
    watch.wait(DAY);
    watch.step(Input::Events(vec![(0, Event::Broken(Error::Config("forbidden".into())))]));
    assert_eq!(watch.counts(), "1 hold (related-unknown)");
    watch.wait(60);
    watch.list(0, &[]);
    assert_eq!(watch.wait(30 * DAY).0, 6 * DAY - 60);
}

#[test]
fn a_match_that_ends_and_returns_during_a_write_starts_its_timer_again() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &[stale("a")]);
    let (_, read) = watch.wait(7 * DAY);
    let write = only_write(watch.answer_read(read, stale("a")));
    watch.hear(Event::Changed(pod("a", json!({"stale": false}))));
    watch.hear(Event::Changed(stale("a")));
    watch.refuse(write, Verdict::Error, reason::FAILED);
    assert_eq!(fires_at(watch), 14 * DAY);
}

#[test]
fn a_run_ends_when_its_list_has_ended_and_its_writes_are_done() {
    let mut watch = Watch::new(DELETE);
    watch.list(0, &[]);
    assert_quiet(watch.step(Input::RunBegan));
    let write = only_write(watch.list(0, &[stale("a")]));
    assert_eq!(describe(&watch.succeed(write)), ["finish: 1 act, 1 skip"]);
}
