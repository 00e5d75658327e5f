//! Mistakes in jobs that run containers and send messages are refused at load, with their line and cause.

use crate::runner::{HOST, NIGHTLY, PREVIEWS, changed, desk_with};

const WEBHOOK_URL: &str = "url: https://chat.example.test/hook";

/// Each case replaces a text, and gives words that the refusal must have.
#[track_caller]
fn assert_all_refused(job: &str, cases: &[(&str, &str, &[&str])]) {
    let mut unclear = Vec::new();
    for (from, to, words) in cases {
        let (code, printed) = desk_with(&changed(job, from, to)).run(&format!("check job.yaml {HOST}"));
        if code != Some(2) || !printed.contains("job.yaml:") || !words.iter().all(|word| printed.contains(word)) {
            unclear.push(format!("{to:?} must exit 2 with {words:?}, but gave {code:?}: {printed}"));
        }
    }
    assert!(unclear.is_empty(), "{}", unclear.join("\n"));
}

#[test]
fn a_job_with_no_target_refuses_what_needs_an_object() {
    let (rule, alarm) =
        ("name: alarm", "{webhook: {url: 'https://chat.example.test/hook', body: \"{'at': string(slot)}\"}}");
    assert_all_refused(
        NIGHTLY,
        &[
            ("outcome('backup')", "object.metadata.name", &[":13: ", "`object`", "target"]),
            ("string(slot)", "label(object, 'a')", &[":14: ", "`object`", "target"]),
            (rule, "name: alarm\n      for: 1h", &[":13: ", "for", "target"]),
            (rule, "name: alarm\n      keep: {newest: 1}", &[":13: ", "keep", "target"]),
            (rule, "name: alarm\n      due: slot", &[":13: ", "due", "target"]),
            ("schedule: 0 2 * * *", "watch: true", &[":5: ", "watch", "target"]),
            ("          namespace: ops\n", "", &["namespace", "target"]),
            (alarm, "{delete: {}}", &[":14: ", "needs an object", "target"]),
            (alarm, "{evict: {}}", &[":14: ", "needs an object", "target"]),
            (alarm, "{label: {remove: [a]}}", &[":14: ", "needs an object", "target"]),
            (alarm, "{patch: {merge: '{}'}}", &[":14: ", "needs an object", "target"]),
            ("  triggers:", "  target:\n  triggers:", &[":5: ", "target"]),
            ("  triggers:", "  target: {}\n  triggers:", &[":5: ", "resources"]),
            ("  triggers:", "  targte: {resources: [pods]}\n  triggers:", &[":5: ", "did you mean `target`?"]),
            ("  triggers:", "  target: {resources: [pods]}\n  triggers:", &[":8: ", "`when`"]),
        ],
    );
    let indirect = changed(NIGHTLY, "  rules:", "  variables: {own: object.metadata.name}\n  rules:");
    assert_all_refused(&indirect, &[("string(slot)", "own", &[":15: ", "`object`", "target"])]);
}

#[test]
fn outcome_takes_the_name_of_a_rule_that_sends_and_gives_one_of_four_values() {
    let when = "outcome('backup') == 'failed'";
    assert_all_refused(
        NIGHTLY,
        &[
            ("outcome('backup')", "outcome('bakup')", &[":13: ", "did you mean `backup`?"]),
            ("outcome('backup')", "outcom('backup')", &[":13: ", "did you mean `outcome`?"]),
            ("outcome('backup')", "outcome('back' + 'up')", &[":13: ", "outcome", "name"]),
            ("outcome('backup')", "outcome()", &[":13: ", "outcome"]),
            ("'failed'", "'suceeded'", &[":13: ", "suceeded", "succeeded"]),
            ("== 'failed'", "!= 'Failed'", &[":13: ", "Failed", "failed"]),
            ("== 'failed'", "in ['running', 'faild']", &[":13: ", "faild"]),
            ("'failed'", "true", &[":13: ", "bool"]),
            (when, "outcome('backup')", &[":13: ", "bool"]),
            (when, "slot == '02:00'", &[":13: ", "timestamp"]),
            (when, "slto.getHours() == 2", &[":13: ", "did you mean `slot`?"]),
        ],
    );
    assert_all_refused(PREVIEWS, &[("'true'", "outcome('expired') == ''", &[":9: ", "expired", "createJob"])]);
}

#[test]
fn again_belongs_to_a_rule_that_sends_and_cannot_read_an_outcome() {
    let again = "annotation(object, 'deployed')";
    assert_all_refused(
        PREVIEWS,
        &[
            ("again:", "agian:", &[":10: ", "did you mean `again`?"]),
            (again, "slots", &[":10: ", "did you mean `slot`?"]),
            (again, "object.metadata.generaton", &[":10: ", "generation"]),
            (again, "outcome('warn')", &[":10: ", "again", "outcome"]),
            (again, "", &[":10: ", "again"]),
            ("      after:", "      again: slot\n      after:", &[":17: ", "again", "createJob", "webhook"]),
        ],
    );
    let indirect = changed(PREVIEWS, "  rules:", "  variables: {last: \"outcome('warn')\"}\n  rules:");
    assert_all_refused(&indirect, &[(again, "last", &["variables.last", "again", "outcome"])]);
}

#[test]
fn after_names_another_rule_that_sends_and_makes_no_loop() {
    assert_all_refused(
        PREVIEWS,
        &[
            ("rule: warn", "rule: wran", &[":17: ", "did you mean `warn`?"]),
            ("rule: warn", "rule: expired", &[":17: ", "expired"]),
            ("rule: warn, ", "", &[":17: ", "`rule`"]),
            ("{rule: warn, wait: 1d}", "warn", &[":17: ", "after", "rule"]),
            ("wait: 1d", "wiat: 1d", &[":17: ", "did you mean `wait`?"]),
            ("wait: 1d", "wait: 1 day", &[":17: ", "duration"]),
            ("wait: 1d", "wait: -1d", &[":17: ", "wait"]),
            ("      again:", "      after: {rule: expired}\n      again:", &[":10: ", "expired", "createJob"]),
            ("      again:", "      after: {rule: warn}\n      again:", &[":10: ", "itself"]),
        ],
    );
    let half = changed(NIGHTLY, "name: alarm", "name: alarm\n      after: {rule: backup}");
    assert_all_refused(&half, &[("name: backup", "name: backup\n      after: {rule: alarm}", &["after", "loop"])]);
}

#[test]
fn a_webhook_has_one_url_and_a_body() {
    let both = format!("{WEBHOOK_URL}\n          urlFrom: {{file: url}}");
    assert_all_refused(
        PREVIEWS,
        &[
            ("webhook:", "webhok:", &["did you mean `webhook`?"]),
            (WEBHOOK_URL, &both, &["`url`", "`urlFrom`"]),
            (WEBHOOK_URL, "timeout: 1s", &["`url`", "`urlFrom`"]),
            (WEBHOOK_URL, "url: chat.example.test/hook", &[":13: ", "http"]),
            (WEBHOOK_URL, "urlfrom: {file: url}", &[":13: ", "did you mean `urlFrom`?"]),
            ("again: annotation(object, 'deployed')", "again: true", &["never changes"]),
            ("after: {rule: warn, wait: 1d}", "after: warn", &["{rule: NAME"]),
            (WEBHOOK_URL, "urlFrom: {}", &[":13: ", "secret", "file"]),
            (WEBHOOK_URL, "urlFrom: {file: ../url}", &[":13: ", "file"]),
            (WEBHOOK_URL, "urlFrom: {secret: {namespace: ops, name: slack}}", &[":13: ", "`key`"]),
            ("body: \"{'text': object.metadata.name}\"", "timeout: 1s", &["`body`"]),
            ("\"{'text': object.metadata.name}\"", "{text: hello}", &[":14: ", "body"]),
            ("object.metadata.name", "object.metadata.nmae", &[":14: ", "`name`"]),
        ],
    );
}

#[test]
fn force_is_for_pods_and_event_is_true_or_false() {
    assert_all_refused(
        PREVIEWS,
        &[
            ("delete: {}", "delete: {force: true}", &["rule expired", "force", "pods"]),
            ("delete: {}", "delete: {froce: true}", &[":18: ", "did you mean `force`?"]),
            ("delete: {}", "delete: {event: true}", &[":18: ", "event"]),
            ("      after:", "      events: true\n      after:", &[":17: ", "did you mean `event`?"]),
            ("      after:", "      event: Expired\n      after:", &[":17: ", "event", "boolean"]),
        ],
    );
}
