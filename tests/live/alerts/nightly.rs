//! The alerts of a nightly container with no target, from what a real replica exports.

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{Metrics, eventually_some};

use super::simulation::DEADLINE;
use super::{FIRING, OURS, assert_passes, container};
use crate::SEXTON;
use crate::scheduler::site::{ERROR, RUNS, SUCCESS, Site};

/// A promtool test in which the replica exports `before`, and then `after` for good. Its clock is set so that the
/// job's deadline falls in minute 60. Exactly the alerts in `expected` fire at each of its minutes.
fn replay(before: &Metrics, after: &Metrics, expected: &[(u32, &[&str])]) -> Value {
    let epoch = after.get(DEADLINE, &[]).unwrap() - 3600.0;
    let samples = after.text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    let series = samples.map(|(series, last)| {
        let first = before.text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')).unwrap_or("0");
        let shift = if series.contains("_timestamp_seconds") { epoch } else { 0.0 };
        let [first, last] = [first, last].map(|value| value.parse::<f64>().unwrap() - shift);
        let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
        json!({"series": format!("{name}{{{OURS},{labels}"), "values": format!("{first}+0x4 {last}+0x90")})
    });
    let checks = expected.iter().map(|(minute, alerts)| {
        let samples = alerts.iter().map(|alert| json!({"labels": format!("{{alertname={alert:?}}}"), "value": 1}));
        json!({"expr": format!("max by (alertname) ({FIRING})"), "eval_time": format!("{minute}m"),
            "exp_samples": samples.collect::<Value>()})
    });
    json!({"interval": "1m", "input_series": series.collect::<Value>(), "promql_expr_test": checks.collect::<Value>()})
}

#[tokio::test]
async fn a_nightly_container_alerts_when_it_is_missed_when_it_hangs_and_when_it_fails() {
    let site = Site::new().await;
    let now = Timestamp::now();
    let half_a_day_away = (now.as_second() / 3600 + 12) % 24;
    let job = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "nightly"}, "spec": {
        "triggers": {"schedule": format!("0 {half_a_day_away} * * *")},
        "rules": [{"name": "backup", "action": container(&site.namespace)}]}});
    let replica = site.run(&[&testbed::scratch_file("job.json", job.to_string())]).await;
    replica.wait_for_metric("sexton_job_active", &[], 1.0).await;
    let has_deadline = |metrics: &Metrics| metrics.get(DEADLINE, &[]) > Some(0.0);
    let idle = eventually_some("it has a deadline", async || Some(replica.metrics().await).filter(has_deadline)).await;
    let hours_left = (idle.get(DEADLINE, &[]).unwrap() - now.as_second() as f64) / 3600.0;
    assert!((35.0..=36.0).contains(&hours_left), "the deadline is not the second slot: {hours_left}");

    SEXTON.output(&site.cluster.user(), &["trigger", "nightly", "-n", &site.namespace]).await.exits(0);
    replica.wait_for_metric("sexton_running_containers", &[], 1.0).await;
    let running = replica.metrics().await;

    let jobs = site.cluster.objects("batch/v1", "jobs").within(&site.namespace);
    let conditions = ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True"}));
    jobs.patch_status(&jobs.names().await[0], json!({"startTime": now.to_string(), "conditions": conditions})).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;
    replica.wait_for_metric("sexton_containers_total", &[("outcome", "failed")], 1.0).await;
    let failed = replica.metrics().await;
    assert_eq!((failed.get(RUNS, SUCCESS), failed.get(DEADLINE, &[])), (Some(0.0), idle.get(DEADLINE, &[])));

    let overdue: [(u32, &[&str]); 2] = [(70, &[]), (80, &["SextonNoRecentSuccess"])];
    let after_failure = [(4, &[][..]), (6, &["SextonContainerFailed"]), overdue[0], overdue[1]];
    let tests =
        [replay(&idle, &idle, &overdue), replay(&idle, &running, &overdue), replay(&running, &failed, &after_failure)];
    assert_passes(tests.into_iter());
}
