//! `for` timers, and gaps in watching.

use super::*;

#[test]
fn a_list_drops_what_it_does_not_name_and_its_timer() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &["a", "b"].map(stale));
    watch.list(0, &[stale("a")]);
    assert_eq!((watch.counts(), watch.decider.store.remembered().len()), ("1 wait".into(), 1));
}

#[test]
fn no_timer_fires_and_nothing_is_read_while_a_watch_is_down() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &[stale("a")]);
    assert_quiet(watch.wait(7 * DAY - 10).1);
    watch.receive(outage());
    let (_, read) = watch.wait(60);
    assert_quiet(watch.answer_read(read, stale("a")));
    assert_quiet(watch.wait(60).1);
    assert_eq!(watch.counts(), "1 hold (unwatched)");
    let read = watch.receive(Event::Watching);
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
                "outage" => drop((watch.receive(outage()), watch.wait(gap))),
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
    watch.receive(Event::Changed(pod("a", json!({"stale": false}))));
    watch.receive(Event::Changed(stale("a")));
    watch.refuse(write, Verdict::Error, reason::FAILED);
    assert_eq!(fires_at(watch), 14 * DAY);
}

#[test]
fn an_object_that_was_made_again_unseen_does_not_inherit_the_timer() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.list(0, &[stale("a")]);
    let (_, read) = watch.wait(7 * DAY);
    let Write(key, mut decided, place) = only_write(watch.answer_read(read, stale("a")));
    // The write met a conflict, and the writer read and decided the new object.
    let again = json!({"metadata": {"namespace": "apps", "name": "a", "uid": "again"}, "spec": {"stale": true}});
    decided.object = Object::parse(&built_in("pods"), again.to_string().into(), false).unwrap();
    decided.decision.end(Verdict::Wait, "", None);
    let again = decided.object.clone();
    watch.step(Input::Finished { key, place, result: Finished::Written(decided) });
    assert_quiet(watch.list(0, &[again]));
    assert_eq!(watch.decider.store.remembered().len(), 1);
}

const UNUSED_FOR_A_WEEK: &str = "related: {users: {resources: [pods], key: object.spec.uses}}
rules: [{name: unused, when: 'size(related.users(object.metadata.name)) == 0', for: 7d, action: {delete: {}}}]";

fn unused_pod() -> Watch {
    let mut watch = Watch::new(UNUSED_FOR_A_WEEK);
    watch.list(0, &[]);
    watch.list(1, &[stale("a")]);
    watch
}

#[test]
fn a_timer_outlasts_a_live_read_that_fails() {
    let mut watch = unused_pod();
    let Write(key, mut decided, place) = only_write(watch.wait(7 * DAY).1);
    let unknown = Decision::new(Verdict::Hold, Some(0), Some(reason::RELATED_UNKNOWN.into()));
    decided.decision = Decision { wake: Some(watch.now.time + RECHECK), asked: decided.decision.asked, ..unknown };
    watch.step(Input::Finished { key, place, result: Finished::Written(decided) });
    assert_eq!(watch.wait(30 * DAY).0, 3);
}

#[test]
fn a_timer_starts_again_after_its_facts_were_unknown_for_long() {
    let mut watch = unused_pod();
    // It has no `uses`, so it cannot be indexed.
    watch.list(0, &[stale("odd")]);
    watch.wait(DAY);
    watch.list(0, &[]);
    assert_eq!(watch.wait(30 * DAY).0, 7 * DAY);
}

#[test]
fn a_user_that_comes_and_goes_while_the_write_waits_stops_the_timer() {
    let mut watch = unused_pod();
    let _write = only_write(watch.wait(7 * DAY).1);
    watch.step(Input::Events(vec![(0, Event::Changed(pod("user", json!({"uses": "a"}))))]));
    assert!(!watch.decider.store.has_timers());
}

#[test]
fn a_write_that_was_held_as_unwatched_just_before_the_watch_came_back_is_not_forgotten() {
    let mut watch = unused_pod();
    let write = only_write(watch.wait(7 * DAY).1);
    watch.receive(outage());
    watch.receive(Event::Watching);
    only_write(watch.refuse(write, Verdict::Hold, reason::UNWATCHED));
}

#[test]
fn an_object_that_is_held_as_unwatched_costs_nothing_until_the_watch_is_back() {
    let mut watch = unused_pod();
    watch.wait(7 * DAY - 10);
    watch.receive(outage());
    watch.wait(20);
    assert_eq!((watch.counts(), watch.machine.next_wake()), ("1 hold (unwatched)".into(), None));
    only_write(watch.receive(Event::Watching));
}

#[test]
fn a_timer_that_starts_during_the_first_list_outlasts_a_fail_over() {
    let mut watch = Watch::new(AFTER_A_WEEK);
    watch.receive(Event::Listing);
    watch.receive(Event::Listed(stale("a")));
    let mut next = watch.hand_over(35);
    next.list(0, &[stale("a")]);
    assert_eq!(fires_at(next), 7 * DAY);
}
