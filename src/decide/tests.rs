use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::index::{Bucket, Entry, Index};
use super::*;
use crate::expr::{Allowance, Answer, Data};
use crate::job::Job;
use crate::job::tests::job;
use crate::model::Object;
use crate::model::resource::built_in;
use crate::model::time::Time;

fn minute(minutes: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::minutes(minutes)
}

fn object(plural: &str, name: &str, metadata: Value) -> Object {
    let mut value = json!({"metadata": metadata, "spec": {"n": 1}});
    value["metadata"]["name"] = name.into();
    value["metadata"]["uid"] = name.into();
    Object::parse(&built_in(plural), value.to_string().into(), false).unwrap()
}

fn pod(metadata: Value) -> Object {
    object("pods", "web", metadata)
}

/// The same answer for every related source.
struct Known(Answer<Arc<Index>>);

impl KnownFacts for Known {
    fn related(&self, _: usize, key: &[String]) -> Answer<Arc<Bucket>> {
        match &self.0 {
            Answer::Known(index) => index.get(key),
            Answer::Pending => Answer::Pending,
            Answer::Unknown(_) => Answer::Unknown(None),
        }
    }

    fn lookup(&self, _: usize, _: &[String]) -> Answer<Data> {
        Answer::Unknown(None)
    }
}

fn indexed(job: &Job, objects: &[Object]) -> Answer<Arc<Index>> {
    let mut index = Index::default();
    for object in objects {
        if let Some(entry) = Entry::of(job, &job.related[0], object, Allowance::Full).unwrap() {
            index.insert(&object.to_string().into(), &entry);
        }
    }
    Answer::Known(Arc::new(index))
}

fn decide_with(
    job: &Job,
    object: &Object,
    related: Answer<Arc<Index>>,
    memory: &Memory,
    now: i64,
) -> Result<Decision, Unfinished> {
    let facts: Arc<dyn KnownFacts> = Arc::new(Known(related));
    decide(
        Input { job, object, facts: &facts, memory, now: minute(now), slot: minute(0), allowance: Allowance::Full },
        None,
    )
}

fn at(job: &Job, object: &Object, now: i64) -> Decision {
    decide_with(job, object, Answer::Pending, &Memory::default(), now).unwrap()
}

fn said(decision: &Decision) -> String {
    format!("{} {}", decision.verdict.name(), decision.reason.as_deref().unwrap_or_default()).trim().to_owned()
}

fn one_rule(target: &str, action: &str) -> Job {
    job(&format!("target: {target}\nrules: [{{name: all, when: true, action: {action}}}]"))
}

#[test]
fn a_rule_that_is_not_due_is_remembered_and_passed() {
    let job = job("target: {resources: [pods]}
rules:
- {name: late, when: true, due: timestamp(600), action: {delete: {}}}
- {name: soon, when: true, due: timestamp(300), action: {report: {}}}");
    let seen = [0, 5, 10]
        .map(|now| at(&job, &pod(json!({})), now))
        .map(|decision| (said(&decision), decision.rule, decision.wake));
    assert_eq!(
        seen,
        [
            ("wait".into(), Some(1), Some(minute(5))),
            ("report soon".into(), Some(1), Some(minute(10))),
            ("act".into(), Some(0), None)
        ]
    );
}

#[test]
fn an_error_ends_the_decision_and_never_acts() {
    let job = job("target: {resources: [pods]}
rules:
- {name: broken, when: true, unless: [{reason: guard, when: object.gone}], action: {delete: {}}}
- {name: all, when: true, action: {delete: {}}}");
    let decision = at(&job, &pod(json!({})), 0);
    assert_eq!(
        (decision.verdict, decision.message.as_deref(), decision.intent.is_none()),
        (Verdict::Error, Some("guard: no such key: gone"), true)
    );
}

#[test]
fn the_protections_hold_whatever_the_rule_says() {
    let (system, delete) = (json!({"namespace": "kube-system"}), "{delete: {}}");
    for (target, object, expected) in [
        ("{resources: [pods]}", pod(system.clone()), "hold system-namespace"),
        ("{resources: [pods], namespaces: ['kube-*']}", pod(system.clone()), "hold system-namespace"),
        ("{resources: [pods], namespaces: [kube-system]}", pod(system.clone()), "act"),
        ("{resources: [pods], systemNamespaces: true}", pod(system), "act"),
        (
            "{resources: [ns], systemNamespaces: true}",
            object("namespaces", "kube-public", json!({})),
            "hold system-namespace",
        ),
        (
            "{resources: [ns], namespaces: [default]}",
            object("namespaces", "default", json!({})),
            "hold system-namespace",
        ),
        ("{resources: [ns], excludeNamespaces: ['a-*']}", object("namespaces", "a-1", json!({})), "skip not-selected"),
        ("{resources: [pods]}", pod(json!({"labels": {KEEP: ""}})), "hold keep"),
        ("{resources: [pods]}", pod(json!({"annotations": {KEEP: "false"}})), "hold keep"),
        ("{resources: [pods]}", pod(json!({"annotations": {RESTORED: "sample"}})), "hold restored"),
        ("{resources: [pods]}", pod(json!({"annotations": {RESTORED: "another"}})), "act"),
        ("{resources: [pods]}", pod(json!({"deletionTimestamp": "2027-01-01T00:00:00Z"})), "skip terminating"),
    ] {
        assert_eq!(said(&at(&one_rule(target, delete), &object, 0)), expected, "{target} on {object}");
    }
}

#[test]
fn an_action_that_would_change_nothing_is_skipped_and_finalizers_cannot_be_patched() {
    let labelled = pod(json!({"labels": {"a": "1"}, "finalizers": ["x"]}));
    for (action, expected) in [
        ("{label: {set: {a: object.spec.n}, remove: [b]}}", "skip unchanged"),
        ("{label: {remove: [a]}}", "act"),
        ("{annotate: {remove: [a]}}", "skip unchanged"),
        (r#"{patch: {merge: "{'spec': {'n': 1, 'gone': null}}"}}"#, "skip unchanged"),
        (r#"{patch: {merge: "{'spec': {'n': 2}}"}}"#, "act"),
        (r#"{patch: {merge: "{'metadata': {'finalizers': []}}"}}"#, "error expression"),
        (r#"{patch: {merge: "{'metadata': null}"}}"#, "error expression"),
    ] {
        assert_eq!(said(&at(&one_rule("{resources: [pods]}", action), &labelled, 0)), expected, "{action}");
    }
}

#[test]
fn a_timer_starts_when_the_hold_lapses_and_fires_after_its_period() {
    let job = job("target: {resources: [pods]}
triggers: {watch: true}
rules: [{name: idle, when: true, for: 5m, unless: [{reason: fresh, when: true, until: timestamp(120)}], action: {delete: {}}}]");
    let mut memory = Memory::default();
    for (now, expected, wake) in
        [(0, "hold fresh", Some(2)), (2, "wait", Some(7)), (6, "wait", Some(7)), (7, "act", None)]
    {
        let decision = decide_with(&job, &pod(json!({})), Answer::Pending, &memory, now).unwrap();
        assert_eq!((said(&decision).as_str(), decision.wake), (expected, wake.map(minute)), "minute {now}");
        memory.timers = decision.timers;
    }
}

#[test]
fn related_data_that_is_unknown_is_not_empty() {
    let job = job("target: {resources: [nodes]}
related: {users: {resources: [pods], key: object.metadata.labels.node}}
rules: [{name: unused, when: true, unless: [{reason: used, when: 'size(related.users(object.metadata.name)) > 0'}], action: {delete: {}}}]");
    let on = |related| {
        decide_with(&job, &object("nodes", "a", json!({})), related, &Memory::default(), 0)
            .map(|decision| said(&decision))
    };
    assert!(matches!(on(Answer::Pending), Err(Unfinished::Needs(question)) if question.key == ["a"]));
    assert_eq!(on(Answer::Unknown(None)).unwrap(), "hold related-unknown");
    assert_eq!(on(indexed(&job, &[pod(json!({"labels": {"node": "a"}}))])).unwrap(), "hold used");
    assert_eq!(on(indexed(&job, &[pod(json!({"labels": {"node": "b"}}))])).unwrap(), "act");
    assert_eq!(on(indexed(&job, &[pod(json!({}))])).unwrap(), "hold related-unknown");
}

#[test]
fn keep_spares_the_newest_that_match_and_breaks_ties_by_name() {
    let job = job("target: {resources: [pods]}
rules: [{name: old, when: \"label(object, 'n') != ''\", keep: {newest: 2, orderBy: \"int(label(object, 'n'))\"}, action: {delete: {}}}]");
    let pods = [("a", "9"), ("b", "10"), ("c", "9"), ("d", ""), ("e", "-1")]
        .map(|(name, n)| object("pods", name, json!({"labels": {"n": n}})));
    let verdicts =
        pods.each_ref().map(|pod| said(&decide_with(&job, pod, indexed(&job, &pods), &Memory::default(), 0).unwrap()));
    assert_eq!(verdicts, ["act", "hold newest", "hold newest", "skip", "act"]);
}
