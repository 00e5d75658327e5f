//! `nightly-container.yaml`

use serde_json::{Value, json};
use testbed::eventually;
use testbed::jiff::Timestamp;

use crate::install::Install;

const EXAMPLE: &str = "nightly-container";

/// The slot that the Job's container printed.
async fn slot_of(install: &Install, job: &str) -> Timestamp {
    install.log(job).await.trim_end().strip_prefix("backup for ").unwrap().parse().unwrap()
}

/// With this, the real night cannot add a run to a test.
fn rarely(spec: &mut Value) {
    spec["triggers"]["schedule"] = json!("0 0 29 2 *");
}

#[tokio::test]
async fn the_shipped_file_runs_its_container_on_a_trigger() {
    let install = Install::shipped(EXAMPLE).await;
    let before = Timestamp::now().as_second();
    install.trigger_and_wait().await.exits(0);
    let job = install.next_job(&[]).await;
    assert_eq!(install.pods_of(&job).await[0]["status"]["phase"], "Succeeded");
    assert!((before..=Timestamp::now().as_second()).contains(&slot_of(&install, &job).await.as_second()));
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn a_run_ends_as_its_container_does_and_three_successes_and_one_failure_are_kept() {
    let install = Install::edited(EXAMPLE, rarely).await;
    let mut jobs = Vec::new();
    let last_success = async || install.leader.metric("sexton_last_success_timestamp_seconds", &[]).await.unwrap();
    for code in [0, 7, 0, 7, 0, 0] {
        let before = last_success().await;
        let (run, job) = install.trigger_and_end(&jobs, code).await;
        let pod = &install.pods_of(&job).await[0];
        assert_eq!(pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], code, "{run}");
        if code == 0 {
            run.exits(0);
            eventually("the last success moves", async || last_success().await > before).await;
        } else {
            let failure = format!("the Job {}/{job} failed", install.namespace);
            run.exits(1).says(&failure);
            install.sexton(&["status"]).await.says(&failure);
            assert_eq!(last_success().await, before);
        }
        jobs.push(job);
    }
    install.wait_for_results(4, 2).await;
    install.wait_for_history(&jobs[2..]).await;
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn a_container_that_fails_under_the_next_leader_fails_the_run() {
    let mut install = Install::edited(EXAMPLE, rarely).await;
    let waiting = tokio::spawn(install.trigger_and_wait());
    let job = install.next_job(&[]).await;
    install.log(&job).await;
    install.hand_over().await;
    install.end(&job, 1);
    waiting.await.unwrap().exits(1).says(&format!("the Job {}/{job} failed", install.namespace));
    assert_eq!(install.jobs().names().await, [job]);
}

#[tokio::test]
async fn slots_do_not_overlap_and_the_latest_starts_when_the_container_ends() {
    let install = Install::edited(EXAMPLE, |spec| spec["triggers"] = json!({"schedule": "@every 2s"})).await;
    let jobs = [install.next_job(&[]).await];
    let first = slot_of(&install, &jobs[0]).await.as_second();
    assert_eq!(first % 2, 0);
    install.wait_for_held("max-running", 1).await;
    let next_run = async || install.leader.metric("sexton_next_run_timestamp_seconds", &[]).await;
    eventually("three more slots have come", async || next_run().await > Some((first + 6) as f64)).await;
    assert_eq!(install.jobs().names().await, jobs);

    install.end(&jobs[0], 0);
    let second = install.next_job(&jobs).await;
    assert_eq!(install.pods_of(&jobs[0]).await[0]["status"]["phase"], "Succeeded");
    assert!(slot_of(&install, &second).await.as_second() >= first + 6);
    assert_eq!(install.jobs().names().await.len(), 2);
    install.assert_nothing_was_forbidden();
}
