//! A rule's `keep` against a sort.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use sexton::decide::Verdict;
use sexton::facts::{Assumptions, Dump};
use sexton::job::load;
use sexton::job::yaml::Document;
use sexton::model::time::Time;
use sexton::sweep::Rehearsal;

use super::{for_seeds, pick};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Integer(i64),
    Text(&'static str),
    Instant(Time),
}

/// An `orderBy`, with the few values that a case's objects share, so that many tie.
fn orders(random: &mut Rng) -> (&'static str, Vec<(Order, Value)>) {
    let kind = random.u8(..3);
    let order = |_| match kind {
        0 => {
            let any = random.i64(..);
            let number = pick(random, &[i64::MIN, i64::MAX, i64::MAX - 1, -10, -9, -1, 0, 9, 10, any, any >> 32]);
            (Order::Integer(number), json!(number))
        }
        1 => {
            let text = pick(random, &["", "10", "9", "a", "a b", "a\"", "ab", "B", "é"]);
            (Order::Text(text), json!(text))
        }
        _ => {
            let seconds = pick(random, &[-9_000_000_000, -1, 0, 1_800_000_000, 99_000_000_000]);
            let time = Time::from_timestamp(seconds, pick(random, &[0, 1, 1_000, 500_000_000])).unwrap();
            let zone = chrono::FixedOffset::east_opt(random.i32(-11..12) * 3_600).unwrap();
            (Order::Instant(time), json!(time.with_timezone(&zone).to_rfc3339()))
        }
    };
    (if kind == 2 { "timestamp(object.spec.order)" } else { "object.spec.order" }, (0..6).map(order).collect())
}

#[test]
fn keep_spares_the_last_of_each_sorted_group_and_no_other() {
    for_seeds(120, |random| {
        let (newest, (order_by, orders)) = (random.usize(1..5), orders(random));
        let (mut objects, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for number in 0..random.u32(..60) {
            let (name, (order, written)) = (format!("{}{number}", random.lowercase()), pick(random, &orders));
            let (kind, namespace) = (pick(random, &["Pod", "Service"]), pick(random, &["a", "a-b"]));
            let group = pick(random, &[json!("1"), json!(1)]);
            let [matches, terminating, held] = [85, 10, 10].map(|percent| random.u8(..100) < percent);
            objects.push(Document::unplaced(json!({
                "apiVersion": "v1", "kind": kind,
                "metadata": {
                    "name": name, "namespace": namespace, "uid": name,
                    "deletionTimestamp": terminating.then_some("2020-01-01T00:00:00Z"),
                },
                "spec": {"order": written, "group": group, "matches": matches, "held": held},
            })));
            if matches && !terminating {
                groups.entry((kind, namespace, group.to_string())).or_default().push((order, name, held));
            }
        }
        let mut expected = BTreeSet::new();
        for mut group in groups.into_values() {
            group.sort();
            expected.extend(group.into_iter().rev().skip(newest).filter(|(.., held)| !held).map(|(_, name, _)| name));
        }

        let job = load::job(&Document::unplaced(json!({
            "apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "job"},
            "spec": {"target": {"resources": ["pods", "services"]}, "rules": [{
                "name": "old", "when": "object.spec.matches", "action": {"delete": {}},
                "unless": [{"reason": "held", "when": "object.spec.held"}],
                "keep": {"newest": newest, "groupBy": "object.spec.group", "orderBy": order_by},
            }]},
        })));
        let (job, dump) = (std::sync::Arc::new(job.unwrap()), Dump::new(objects).unwrap());
        let rehearsal = Rehearsal::new(&job, &dump, &Assumptions::default(), Time::UNIX_EPOCH).unwrap();
        let deleted = rehearsal.targets.iter().filter(|object| rehearsal.decide(object, None).verdict == Verdict::Act);
        assert_eq!(deleted.map(|object| object.name.clone()).collect::<BTreeSet<_>>(), expected, "by {order_by}");
    });
}
