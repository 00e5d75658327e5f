//! Changing a flag changes what happens, and the commands say what they did.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Output, Proxy, scratch_file};

use crate::SEXTON;
use crate::fields::{Shelf, verdicts};

/// Of four widgets: deletes `w1`, holds `w2`, waits for `w3` and skips `w4`.
const MIXED: &str = r#"rules: [{
    when: object.spec.size < 4,
    due: "timestamp(object.spec.size == 3 ? '2999-01-01T00:00:00Z' : '2001-01-01T00:00:00Z')",
    unless: [{reason: even, when: object.spec.size == 2}]}]"#;

const JOB: &str = "apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: tidy}
spec:
  target: {resources: [widgets.example.test]}
  triggers: {schedule: '0 2 * * *', timeZone: UTC}
  limits: {pageSize: 10}
  rules:
    - name: all
      when: 'true'
      action: {delete: {}}
";

/// The lines of a text, with single spaces between words.
fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[tokio::test]
async fn kubeconfig_and_context_choose_the_server() {
    let shelf = Shelf::with(1).await;
    let other = Proxy::start(&shelf.cluster, &shelf.cluster.user()).await;
    let read =
        |proxy: &Proxy| -> Value { serde_json::from_slice(&std::fs::read(&proxy.user().kubeconfig).unwrap()).unwrap() };
    let mut config = read(&shelf.proxy);
    let cluster = json!({"name": "other", "cluster": read(&other)["clusters"][0]["cluster"]});
    let context = json!({"name": "other", "context": {"cluster": "other", "user": shelf.proxy.user().name}});
    config["clusters"].as_array_mut().unwrap().push(cluster);
    config["contexts"].as_array_mut().unwrap().push(context);
    let (both, job) = (scratch_file("kubeconfig", config.to_string()), shelf.job("tidy", ""));
    let lists = || [&shelf.proxy, &other].map(|proxy| proxy.requests(|request| request.is_list_of("widgets")).len());

    for (variable, flags, expected) in [
        (&both, &[][..], [1, 0]),
        (&other.user().kubeconfig, &[], [1, 1]),
        (&other.user().kubeconfig, &["--kubeconfig", &both], [2, 1]),
        (&both, &["--context", "other"], [2, 2]),
        (&shelf.proxy.user().kubeconfig, &["--kubeconfig", &both, "--context", "other"], [2, 3]),
    ] {
        let mut command = SEXTON.command(&["plan", &job]);
        command.env("KUBECONFIG", variable).args(flags);
        Output::of(command).await.exits(0);
        assert_eq!(lists(), expected, "{flags:?}");
    }
    for flag in ["--context", "--kubeconfig"] {
        assert_ne!(shelf.plan("", &[flag, "missing"]).await.says("missing").code, Some(0));
    }
    assert_eq!(lists(), [2, 3]);
}

#[tokio::test]
async fn set_changes_the_param_that_it_names_or_is_refused() {
    let shelf = Shelf::with(2).await;
    let job = "params: {size: 1}, rules: [{when: object.spec.size == params.size}]";
    let second = shelf.job("second", job);
    for (flags, expected) in [
        (&[][..], "w1:act w2:skip"),
        (&["--set", "size=2"], "w1:skip w2:act"),
        (&[&second, "--set", "second.size=9"], "w1:act w1:skip w2:skip w2:skip"),
    ] {
        assert_eq!(verdicts(&shelf.plan(job, flags).await.exits(0)), expected, "{flags:?}");
    }
    for (flags, cause) in [
        (&["--set", "sise=2"][..], "unknown param `sise`"),
        (&["--set", "nobody.size=2"], "no job is named `nobody`"),
        (&["--set", "size=large"], "is a number"),
        (&["--set", "size"], "NAME=VALUE"),
        (&[&second, "--set", "size=2"], "declared in several files"),
    ] {
        shelf.run("once", job, flags).await.exits(2).says(cause);
    }
    assert_eq!(shelf.widgets().names().await, ["w1", "w2"]);
}

#[tokio::test]
async fn rate_spaces_the_writes_whatever_the_job_allows() {
    let shelf = Shelf::with(4).await;
    for bad in ["0", "fast"] {
        shelf.run("once", "", &["--rate", bad]).await.exits(2).says("--rate");
    }
    shelf.sweep_takes(Duration::from_millis(1400), "limits: {rate: 1000}", &["--rate", "2"]).await;
}

#[tokio::test]
async fn each_write_has_one_audit_line_in_the_chosen_format_and_level() {
    let shelf = Shelf::with(2).await;
    let widgets = shelf.widgets().list().await;
    let log = shelf.run("once", "", &["--log-format", "json"]).await.exits(0).stderr;
    let mut audit: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    audit.sort_by_key(|line| line["object"].to_string());
    assert_eq!(audit.len(), 2, "{log}");
    for (line, widget) in audit.iter().zip(&widgets) {
        let [name, uid] = ["name", "uid"].map(|key| widget["metadata"][key].as_str().unwrap());
        let object = format!("{}/{}/{name}", shelf.kind.name(), shelf.namespace);
        let fields = ["job", "rule", "object", "uid", "outcome"].map(|key| &line[key]);
        assert_eq!(fields, ["tidy", "all", &object, uid, "success"]);
    }
    for (flags, count) in [(&[][..], 2), (&["--log-level", "warn"], 0)] {
        shelf.stock(2).await;
        let log = shelf.run("once", "", flags).await.exits(0).stderr;
        assert_eq!(log.matches("job=tidy rule=all action=delete").count(), count, "{log}");
        assert!(shelf.widgets().list().await.is_empty());
    }
}

#[tokio::test]
async fn plan_prints_a_table_or_json_as_of_the_given_time_and_writes_nothing() {
    let shelf = Shelf::with(4).await;
    let namespace = &shelf.namespace;
    let table = lines(&shelf.run("plan", MIXED, &["--at", "2998-12-31T23:55:00Z"]).await.exits(0).stdout);
    for row in [
        "VERDICT RESOURCE NAMESPACE NAME RULE DUE WHY",
        &format!("wait widgets {namespace} w3 all in 5m delete"),
        "tidy: 4 objects; nothing was written",
    ] {
        assert!(table.iter().any(|line| line == row), "{row} in {table:#?}");
    }
    assert!(table.iter().any(|line| line.starts_with("hold") && line.ends_with("even")), "{table:#?}");
    assert!(!table.iter().any(|line| line.contains("w4")), "{table:#?}");

    for (at, w3) in [("2998-12-31T23:59:59Z", "wait"), ("2999-01-01T00:00:00Z", "act")] {
        let plan = shelf.plan(MIXED, &["--at", at]).await.exits(0);
        assert_eq!(verdicts(&plan), format!("w1:act w2:hold:even w3:{w3} w4:skip"));
        let expected = json!({
            "job": "tidy", "resource": shelf.kind.name(), "namespace": namespace, "name": "w3",
            "verdict": w3, "rule": "all", "action": "delete", "due": "2999-01-01T00:00:00Z",
        });
        assert!(plan.json_lines().contains(&expected), "{plan}");
    }
    assert!(shelf.proxy.requests(|request| request.method != "GET").is_empty());
}

#[tokio::test]
async fn once_ends_with_counts_by_verdict_and_reason() {
    let shelf = Shelf::with(4).await;
    let output = shelf.run("once", MIXED, &[]).await.exits(0).says("tidy: 4 objects in ");
    let mut counts = lines(&output.stdout).split_off(1);
    counts.sort();
    assert_eq!(counts, ["1 act", "1 hold even", "1 skip", "1 wait"]);
    assert_eq!(shelf.widgets().names().await, ["w2", "w3", "w4"]);
}

#[tokio::test]
async fn once_draws_a_progress_bar_only_on_a_terminal() {
    let shelf = Shelf::with(4).await;
    let piped = shelf.run("once", "", &["--rate", "2"]).await.exits(0);
    assert!(!piped.to_string().contains(" left"), "{piped}");

    shelf.stock(4).await;
    let line = format!("'{}' once '{}' --rate 2", env!("CARGO_BIN_EXE_sexton"), shelf.job("tidy", ""));
    let mut script = testbed::command("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    script.env("KUBECONFIG", &shelf.proxy.user().kubeconfig).env("TERM", "xterm").env("SHELL", "/bin/sh");
    let drawn = Output::of(script).await.exits(0).says("/4 objects, ").says("/s, ").says(" left").says("4  act");
    assert!(!drawn.stdout.contains("outcome"), "{drawn}");
}

#[tokio::test]
async fn check_shows_the_next_runs_also_across_daylight_saving() {
    for (schedule, zone, at, expected) in [
        ("*/15 * * * *", "UTC", "2027-01-31T18:31:00Z", ["fires 96 times", "next: 2027-01-31T18:45:00Z"]),
        ("* 0 * * *", "UTC", "2027-01-31T12:00:00Z", ["fires 60 times", "next: 2027-02-01T00:01:00Z"]),
        (
            "0 2 * * *",
            "Europe/Berlin",
            "2023-10-28T12:00:00Z",
            ["fires once", "hours\n  next: 2023-10-29T02:00:00+02:00\n  next: 2023-10-30T02:00:00+01:00"],
        ),
        (
            "0 2 * * *",
            "America/Los_Angeles",
            "2025-03-08T20:00:00Z",
            ["America/Los_Angeles", "hours\n  next: 2025-03-09T03:00:00-07:00\n  next: 2025-03-10T02:00:00-07:00"],
        ),
    ] {
        let job = scratch_file("job.yaml", JOB.replace("0 2 * * *", schedule).replace("UTC", zone));
        SEXTON.offline(&["check", &job, "--at", at]).await.exits(0).says(expected[0]).says(expected[1]);
    }
}

#[tokio::test]
async fn a_bad_job_is_refused_with_file_line_and_cause_before_any_request() {
    let shelf = Shelf::with(1).await;
    let good = shelf.job("good", "");
    for (right, wrong, line, cause) in [
        ("0 2 * * *", "0 0 31 2 *", 6, "never"),
        ("UTC", "Mars/Olympus", 6, "Mars/Olympus"),
        ("pageSize: 10", "pageSise: 10", 7, "pageSise"),
        ("pageSize: 10", "pageSize: 0", 7, "pageSize"),
        ("pageSize: 10", "pageSize: '${params.page}'", 7, "unknown param `page`"),
        ("'true'", "objet.done", 10, "objet"),
        ("'true'", "object.size >", 10, "when"),
        ("delete", "destroy", 11, "destroy"),
    ] {
        let bad = scratch_file("bad.yaml", JOB.replace(right, wrong));
        for command in ["check", "plan", "once"] {
            let output = SEXTON.output(shelf.proxy.user(), &[command, &good, &bad]).await;
            output.exits(2).says(&format!("{bad}:{line}: ")).says(cause);
        }
    }
    assert!(shelf.proxy.requests(|_| true).is_empty());
}
