//! How an object goes from one phase to the next.

use super::*;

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
        assert_quiet(watch.receive(Event::Changed(pod("a", json!({"stale": true, "version": version})))));
    }
    let next = only_write(watch.succeed(write));
    assert_eq!(next.1.object.value().unwrap()["spec"]["version"], 3);
}

#[test]
fn a_queued_write_is_dropped_when_its_object_stops_matching_or_goes() {
    let mut watch = Watch::new(&format!("limits: {{concurrency: 1}}\n{DELETE}"));
    let write = only_write(watch.list(0, &["a", "b", "c", "d"].map(stale)));
    assert_quiet(watch.receive(Event::Changed(pod("b", json!({"stale": false})))));
    assert_quiet(watch.receive(Event::Deleted(stale("c"))));
    assert_eq!(describe(&watch.succeed(write)), ["write d"]);
}

#[test]
fn a_fresh_change_goes_before_the_backlog() {
    let mut watch = Watch::new(&format!("limits: {{concurrency: 1}}\n{DELETE}"));
    let write = only_write(watch.list(0, &["a", "b"].map(stale)));
    assert_quiet(watch.receive(Event::Changed(stale("new"))));
    assert_eq!(describe(&watch.succeed(write)), ["write new"]);
}

#[test]
fn a_failure_and_a_disruption_budget_back_off_up_to_two_minutes_whatever_changes_meanwhile() {
    for (verdict, reason) in [(Verdict::Error, reason::FAILED), (Verdict::Hold, reason::DISRUPTION_BUDGET)] {
        let mut watch = Watch::new(DELETE);
        let (mut write, mut pauses) = (only_write(watch.list(0, &[stale("a")])), Vec::new());
        for _ in 0..10 {
            assert_quiet(watch.refuse(write, verdict, reason));
            assert_quiet(watch.receive(Event::Changed(stale("a"))));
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
fn a_run_ends_when_its_list_has_ended_and_its_writes_are_done() {
    let mut watch = Watch::new(DELETE);
    watch.list(0, &[]);
    assert_quiet(watch.step(Input::RunBegan));
    let write = only_write(watch.list(0, &[stale("a")]));
    assert_eq!(describe(&watch.succeed(write)), ["finish: 1 act, 1 skip"]);
}

#[test]
fn a_fact_that_never_stops_changing_starves_no_object() {
    let mut watch = Watch::new(
        "related: {users: {resources: [pods]}}
rules: [{name: old, when: 'size(related.users()) < 9', due: timestamp(object.spec.due), action: {delete: {}}}]",
    );
    watch.list(0, &[]);
    let later = (0..500).map(|number| pod(&format!("a{number}"), json!({"due": 1000})));
    watch.list(1, &Vec::from_iter(later.chain([pod("z", json!({"due": 1}))])));
    watch.skip(1);
    let events = [Event::Changed, Event::Deleted].into_iter().cycle().take(10);
    only_write(events.flat_map(|event| watch.step(Input::Events(vec![(0, event(stale("user")))]))).collect());
}

#[test]
fn until_it_is_released_a_watch_counts_its_first_list_and_writes_nothing() {
    let mut watch = Watch::unreleased(DELETE);
    assert_eq!(describe(&watch.list(0, &[stale("a")])), ["count a", "counted, whole: true"]);
    assert_eq!(describe(&watch.receive(Event::Changed(stale("b")))), ["counted, whole: true"]);
    assert_eq!(describe(&watch.step(Input::Released)), ["write b", "write a"]);
}

#[test]
fn a_first_list_that_breaks_or_starts_over_is_not_whole() {
    for event in [outage(), Event::Listing] {
        let mut watch = Watch::unreleased(DELETE);
        assert_quiet(watch.receive(Event::Listing));
        assert_eq!(describe(&watch.receive(event)), ["counted, whole: false"]);
    }
}

#[test]
fn a_watch_keeps_no_managed_fields_unless_its_job_reads_them() {
    let metadata =
        json!({"namespace": "apps", "name": "a", "uid": "a", "managedFields": [{"manager": "m".repeat(600)}]});
    let json = json!({"metadata": metadata, "spec": {"stale": true}}).to_string();
    let bulky = [Object::parse(&built_in("pods"), json.into(), false).unwrap()];
    let reading = DELETE.replace("object.spec.stale", "has(object.metadata.managedFields)");
    for (spec, is_kept) in [(DELETE, false), (&reading, true)] {
        let Write(_, decided, _) = only_write(Watch::new(spec).list(0, &bulky));
        assert_eq!(decided.object.metadata::<Value>("managedFields").is_some(), is_kept);
    }
}

#[test]
fn a_job_that_excludes_its_only_namespace_has_been_counted_at_once() {
    let target = "target: {resources: [pods], namespaces: [a], excludeNamespaces: [a]}";
    let job = Arc::new(job(&format!("{target}\ntriggers: {{watch: true}}\n{DELETE}")));
    let decider = Decider::new(&job, JobStore::new(&Arc::new(Store::in_memory()), &job.name), false);
    let mut watch = Watch::start(decider, Now { time: Time::UNIX_EPOCH, instant: Instant::now() });
    assert_eq!(describe(&watch.step(Input::Time)), ["counted, whole: true"]);
}
