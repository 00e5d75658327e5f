//! `sent` in the cases of `sexton test`, and through it how `after` and `outcome` decide.

use crate::desk::Desk;
use crate::runner::{NIGHTLY, PREVIEWS, changed, desk_with};

const OBJECT: &str = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}]";
const TEST: &str = "test job.test.yaml";

/// Each case is its `sent` and the inside of its `expect`. `given` is the rest of that key.
fn suite(job: &str, given: &str, cases: &[(&str, &str)]) -> Desk {
    let mut text = format!(
        "apiVersion: sexton.dev/v1alpha1\nkind: SextonTest\ngiven: {{at: 2027-01-10T00:00:00Z, {given}}}\ncases:\n"
    );
    for (number, (sent, expect)) in cases.iter().enumerate() {
        let sent = if sent.is_empty() { String::new() } else { format!("sent: {{{sent}}}, ") };
        text += &format!("  - {{name: case {number}, {sent}expect: {{{expect}}}}}\n");
    }
    let desk = desk_with(job);
    desk.write("job.test.yaml", text);
    desk
}

/// The job of previews, whose warning is a container.
fn with_container() -> String {
    let webhook = &PREVIEWS[PREVIEWS.find("        webhook:").unwrap()..PREVIEWS.find("    - name: expired").unwrap()];
    let container = &NIGHTLY[NIGHTLY.find("        createJob:").unwrap()..NIGHTLY.find("    - name: alarm").unwrap()];
    changed(PREVIEWS, webhook, container)
}

#[test]
fn a_delete_follows_only_a_current_success_and_its_wait() {
    let cases = [
        ("", "a: {verdict: act, rule: warn}"),
        ("warn: succeeded", "a: {verdict: wait, rule: expired, due: 2027-01-11T00:00:00Z}"),
        ("warn: {outcome: succeeded, ago: 23h}", "a: {verdict: wait, due: 2027-01-10T01:00:00Z}"),
        ("warn: {outcome: succeeded, ago: 1d}", "a: {verdict: act, rule: expired}"),
        ("warn: {outcome: succeeded, ago: 9d, older: true}", "a: {verdict: act, rule: warn}"),
    ];
    suite(PREVIEWS, OBJECT, &cases).exits(0, TEST);
    suite(&with_container(), OBJECT, &cases).exits(0, TEST);
    let cases = [
        ("warn: {outcome: running, ago: 9d}", "a: skip unchanged"),
        ("warn: {outcome: failed, ago: 9d}", "a: hold container-failed"),
        ("warn: {outcome: failed, older: true}", "a: {verdict: act, rule: warn}"),
    ];
    suite(&with_container(), OBJECT, &cases).exits(0, TEST);
}

#[test]
fn the_later_of_due_and_the_wait_counts_and_holds_still_apply() {
    let due = changed(PREVIEWS, "      after:", "      due: timestamp('2027-01-10T12:00:00Z')\n      after:");
    let cases = [
        ("warn: {outcome: succeeded, ago: 9d}", "a: {verdict: wait, due: 2027-01-10T12:00:00Z}"),
        ("warn: succeeded", "a: {verdict: wait, due: 2027-01-11T00:00:00Z}"),
    ];
    suite(&due, OBJECT, &cases).exits(0, TEST);
    let held = changed(PREVIEWS, "      after:", "      unless: [{reason: pinned, when: 'true'}]\n      after:");
    suite(&held, OBJECT, &[("warn: {outcome: succeeded, ago: 9d}", "a: hold pinned")]).exits(0, TEST);
}

#[test]
fn a_sent_rule_still_hides_a_later_rule_that_does_not_name_it() {
    let job = changed(PREVIEWS, "      after: {rule: warn, wait: 1d}\n", "");
    suite(&job, OBJECT, &[("warn: {outcome: succeeded, ago: 9d}", "a: skip unchanged")]).exits(0, TEST);
}

#[test]
fn a_rule_with_after_is_passed_over_when_the_named_rule_never_matched() {
    let job = changed(PREVIEWS, "when: 'true'", "when: has(object.data)");
    suite(&job, OBJECT, &[("", "a: skip")]).exits(0, TEST);
}

#[test]
fn the_rules_of_a_job_with_no_target_are_expected_by_name() {
    let cases = [
        ("", "backup: act, alarm: skip"),
        ("backup: running", "backup: skip unchanged, alarm: skip"),
        ("backup: failed", "backup: hold container-failed, alarm: act"),
        ("backup: failed, alarm: succeeded", "alarm: skip unchanged"),
        ("backup: {outcome: failed, older: true}", "backup: act, alarm: skip"),
    ];
    suite(NIGHTLY, "", &cases).exits(0, TEST);
    assert!(
        suite(NIGHTLY, "", &[("backup: failed", "backup: hold container-failed")]).exits(1, TEST).contains("alarm")
    );
}

#[test]
fn sent_may_be_given_for_all_cases_and_replaced_in_one() {
    let cases = [("", "a: {verdict: act, rule: expired}"), ("warn: succeeded", "a: wait")];
    suite(PREVIEWS, &format!("sent: {{warn: {{outcome: succeeded, ago: 2d}}}}, {OBJECT}"), &cases).exits(0, TEST);
}

#[test]
fn a_mistake_in_sent_is_refused() {
    let mut unclear = Vec::new();
    for (sent, words) in [
        ("wran: succeeded", "did you mean `warn`?"),
        ("expired: succeeded", "expired"),
        ("warn: suceeded", "succeeded"),
        ("warn: {outcome: suceeded}", "succeeded"),
        ("warn: {ago: 1h}", "outcome"),
        ("warn: {outcome: succeeded, age: 1h}", "`ago`"),
        ("warn: {outcome: succeeded, ago: yesterday}", "duration"),
    ] {
        let (code, printed) = suite(PREVIEWS, OBJECT, &[(sent, "a: wait")]).run(TEST);
        if code != Some(2) || !printed.contains("job.test.yaml") || !printed.contains(words) {
            unclear.push(format!("{sent:?} must exit 2 with {words:?}, but gave {code:?}: {printed}"));
        }
    }
    assert!(unclear.is_empty(), "{}", unclear.join("\n"));
}
