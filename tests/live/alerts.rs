//! The alerts of `dashboards/alerts.yaml`, evaluated by promtool and held against the binary and the docs.

mod cases;
mod nightly;
mod simulation;

use std::collections::BTreeSet;
use std::iter::once;

use regex::Regex;
use serde_json::{Value, json};
use testbed::{Tool, scratch_file};

use crate::scheduler::site::{RARELY, RUNS, SUCCESS, Site};
use crate::watching::{watch, with_rule};
use cases::{Case, FIRST_NAMES, LATER_NAMES, UNAPPROVED};
use simulation::{Install, Series};

const RULES: &str = include_str!("../../dashboards/alerts.yaml");
const RUNBOOKS: &str = include_str!("../../docs/alerts.md");
const OURS: &str = r#"namespace="sexton",job="sexton""#;
const OTHERS: [&str; 2] = [r#"namespace="other",job="sexton""#, r#"namespace="sexton",job="other""#];
const FIRING: &str = r#"ALERTS{alertstate="firing"}"#;

/// An action that creates a Job. Only a job that has one exports the series about containers.
pub fn container(namespace: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    json!({"createJob": {"namespace": namespace, "template": {"spec": {"template": {"spec": pod}}}}})
}

fn rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(RULES).unwrap();
    file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}

/// The case's install, for long enough that its alert has been firing for over half an hour.
fn install(case: &Case) -> Install<'_> {
    let heals_at = if case.alert == "SextonTargetsOnlyGrow" { 20 * 60 } else { 90 };
    Install { labels: OURS, series: &case.series, heals_at, fails_over_at: None }
}

/// Checks that the case's alert alone fires, without a break, or else that none ever does; and
/// that none fires once the cause is gone.
fn promtool_test(case: &Case, fires: bool, installs: &[Install]) -> Value {
    let end = installs[0].heals_at;
    let healed = end + 40;
    let check = |expr: String, minute, samples: &[Value]| json!({"expr": expr, "eval_time": format!("{minute}m"), "exp_samples": samples});
    let during = if fires {
        let minutes_firing = json!({"labels": format!(r#"{{alertname="{}",{OURS}}}"#, case.alert), "value": 36});
        check(format!("max by (alertname, namespace, job) (count_over_time({FIRING}[35m30s]))"), end, &[minutes_firing])
    } else {
        check(format!("count_over_time({FIRING}[1d])"), end, &[])
    };
    json!({
        "name": format!("{}: {}", case.alert, case.story),
        "interval": "1m",
        "input_series": installs.iter().flat_map(|install| install.scrapes(healed)).collect::<Vec<_>>(),
        "promql_expr_test": [during, check(FIRING.to_owned(), healed, &[])],
    })
}

fn assert_passes(tests: impl Iterator<Item = Value>) {
    let file = json!({"rule_files": [scratch_file("alerts.yaml", RULES)], "tests": tests.collect::<Vec<_>>()});
    let file = scratch_file("tests.yaml", format!("{file:#}"));
    let output = Tool::PROMTOOL.command().args(["test", "rules", &file]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn each_alert_fires_for_its_cause_alone_and_then_clears() {
    assert_passes(cases::all().iter().map(|case| promtool_test(case, case.fires, &[install(case)])));
}

#[test]
fn a_fail_over_neither_fires_an_alert_nor_resets_one() {
    assert_passes(cases::all().iter().map(|case| {
        let install = install(case);
        promtool_test(case, case.fires, &[Install { fails_over_at: Some(install.heals_at - 30), ..install }])
    }));
}

#[test]
fn another_install_neither_fires_an_alert_nor_hides_one() {
    let cases = cases::all();
    assert_passes(cases.iter().filter(|case| case.fires).flat_map(|case| {
        let ailing = install(case);
        let healthy = Install { series: &[], ..ailing };
        [(true, ailing, healthy), (false, healthy, ailing)].map(|(fires, ours, other)| {
            let [first, second] = OTHERS.map(|labels| Install { labels, ..other });
            promtool_test(case, fires, &[ours, first, second])
        })
    }));
}

#[test]
fn the_approval_alert_gives_the_count_the_latest_names_the_revision_and_the_command() {
    let series: [Series; 3] =
        [UNAPPROVED, (FIRST_NAMES, |minute| i64::from(minute < 20)), (LATER_NAMES, |minute| i64::from(minute >= 20))];
    let install = Install { labels: OURS, series: &series, heals_at: 90, fails_over_at: Some(40) };
    let expect = |minute: u32, names: &str| {
        let labels = json!({"namespace": "sexton", "job": "sexton", "job_name": "sweep", "severity": "warning",
            "revision": "r0123456789", "command": "sexton approve sweep"});
        let annotations = json!({
            "summary": "Job sweep needs approval to act on 1200000 objects.",
            "description": format!("Revision r0123456789 would act on 1200000 objects, such as {names}. \
                If that is intended, run: sexton approve sweep"),
            "runbook": "docs/alerts.md#sextonneedsapproval",
        });
        let alert = json!({"exp_labels": labels, "exp_annotations": annotations});
        json!({"alertname": "SextonNeedsApproval", "eval_time": format!("{minute}m"), "exp_alerts": [alert]})
    };
    // At the last of these times, no replica leads.
    let checks = [expect(15, "a, b"), expect(21, "b, c"), expect(42, "b, c")];
    assert_passes(once(json!({"interval": "1m", "input_series": install.scrapes(60), "alert_rule_test": checks})));
}

#[test]
fn every_alert_has_a_firing_case_a_quiet_case_and_a_runbook() {
    let (rules, cases) = (rules(), cases::all());
    let alerts: BTreeSet<_> = rules.iter().map(|rule| rule["alert"].as_str().unwrap()).collect();
    for fires in [true, false] {
        let tested = cases.iter().filter(|case| case.fires == fires).map(|case| case.alert).collect();
        assert_eq!(alerts, tested, "cases that fire: {fires}");
    }
    assert_eq!(alerts, RUNBOOKS.lines().filter_map(|line| line.strip_prefix("### ")).collect());
    for rule in &rules {
        let anchor = rule["alert"].as_str().unwrap().to_lowercase();
        assert_eq!(rule["annotations"]["runbook"], format!("docs/alerts.md#{anchor}"));
    }
}

#[tokio::test]
async fn every_selector_names_the_install_and_series_that_the_binary_exports() {
    let site = Site::new().await;
    let job_rules = json!([
        {"name": "stuck", "when": "!object.spec.stale", "action": {"report": {"alert": true}}},
        {"name": "stale", "when": "object.spec.stale", "action": {"delete": {}}},
        {"name": "never", "when": "false", "action": container(&site.namespace)},
    ]);
    let job = site.job("sweep", json!({"triggers": {"schedule": RARELY, "onStart": true}, "rules": job_rules}));
    site.seed("unapproved", 0..1, json!({"stale": false})).await;
    let mut unapproved = watch(with_rule(json!({})));
    unapproved["limits"] = json!({"approveAbove": 0});
    let replica = site.run(&[&job, &site.job("unapproved", unapproved)]).await;
    replica.wait_for_metric("sexton_approval_objects", &[], 1.0).await;
    replica.wait_for_metric(RUNS, SUCCESS, 1.0).await;
    let metrics = replica.metrics().await;

    let selector = Regex::new(r"(\w+)\{([^}]*)\}|\b(?:sexton|leader)_\w+").unwrap();
    let matcher = Regex::new(r#"(\w+)=~?"([^"]*)""#).unwrap();
    for rule in rules() {
        let selectors: Vec<_> = selector.captures_iter(rule["expr"].as_str().unwrap()).collect();
        assert!(!selectors.is_empty(), "{rule}");
        for found in selectors {
            let own = found.get(2).and_then(|matchers| matchers.as_str().strip_prefix(OURS));
            let own = own.unwrap_or_else(|| panic!("{} is not scoped to the install", &found[0]));
            assert!(metrics.get(&found[1], &[]).is_some(), "{} is not exported", &found[1]);
            for (_, [label, values]) in matcher.captures_iter(own).map(|found| found.extract()) {
                for value in values.split('|') {
                    assert!(metrics.get(&found[1], &[(label, value)]).is_some(), "{} has no {value}", &found[1]);
                }
            }
        }
    }
}
