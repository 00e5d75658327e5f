//! A log that goes to a pipe, whose reader goes away or stops reading.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{Fault, Gate, PATIENCE, Process, eventually, free_port, http_get};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch};

/// Their audit lines are far more than a pipe and Sexton's own buffer hold together.
const WIDGETS: u32 = 300;

/// Stale widgets with long names, and the file of a job that deletes them.
async fn site_with_much_to_log() -> (Site, String) {
    let site = Site::new().await;
    let widget = |n| site.resource.object(&format!("{n:03}-{}", "w".repeat(200)), json!({"spec": {"stale": true}}));
    site.widgets.create_all((0..WIDGETS).map(widget)).await;
    let job = site.job("job", watch(json!({"limits": {"concurrency": 4}})));
    (site, job)
}

/// Does what `sexton ARGS 2>&1 | head` does: reads up to the first audit line, then closes the pipe.
async fn assert_stops_when_the_reader_leaves(site: &Site, args: &[&str]) {
    let closed = Gate::default();
    site.proxy.inject(Fault::Hold(closed.clone()), |request| request.is_delete() && !request.name().starts_with("000"));
    let (sexton, pipe) = Process::spawn_piped("sexton", SEXTON.command_as(site.proxy.user(), args));
    let head = async move {
        let mut lines = BufReader::new(pipe).lines();
        while !lines.next_line().await.unwrap().expect("an audit line").contains("audit") {}
    };
    timeout(PATIENCE, head).await.expect("a delete is logged");
    closed.open();

    assert_eq!(sexton.exit().await.code(), Some(1));
    assert!(!site.widgets.names().await.is_empty(), "it went on deleting with no log");
}

#[tokio::test]
async fn once_stops_and_exits_when_its_output_is_closed() {
    let (site, job) = site_with_much_to_log().await;
    assert_stops_when_the_reader_leaves(&site, &["once", &job]).await;
}

#[tokio::test]
async fn run_stops_and_exits_when_its_log_is_closed() {
    let (site, job) = site_with_much_to_log().await;
    assert_stops_when_the_reader_leaves(&site, &["run", &job, ALONE, "-n", &site.namespace, "--listen=127.0.0.1:0"])
        .await;
}

#[tokio::test]
async fn while_nobody_reads_the_log_probes_answer_and_writes_wait_for_their_audit_lines() {
    let (site, job) = site_with_much_to_log().await;
    let address = format!("127.0.0.1:{}", free_port());
    let args = ["run", &job, ALONE, "-n", &site.namespace, "--listen", &address, "--log-format=json"];
    let (_sexton, pipe) = Process::spawn_piped("sexton", SEXTON.command_as(site.proxy.user(), &args));
    eventually("the deletes begin", async || !site.deletes().is_empty()).await;

    // Nothing shows from outside that the pipe is full, except that the deletes come to a stop.
    let (mut deletes, mut last_delete) = (0, Instant::now());
    eventually("the deletes stop", async || {
        let has_stopped = last_delete.elapsed() > Duration::from_secs(2);
        for path in ["/healthz", "/readyz", "/metrics"] {
            let answer = timeout(PATIENCE / 4, http_get(&format!("http://{address}{path}"))).await;
            assert_eq!(answer.unwrap_or_else(|_| panic!("{path} hangs")).unwrap().0, 200, "{path}");
        }
        if site.deletes().len() == deletes {
            return has_stopped;
        }
        (deletes, last_delete) = (site.deletes().len(), Instant::now());
        false
    })
    .await;
    assert!(!site.widgets.names().await.is_empty(), "it went on deleting with no log");

    let mut logged = BTreeSet::new();
    let read = async {
        let mut lines = BufReader::new(pipe).lines();
        while logged.len() < WIDGETS as usize {
            let line: Value = serde_json::from_str(&lines.next_line().await.unwrap().expect("more lines")).unwrap();
            if line["target"] == "audit" && line["outcome"] == "success" {
                logged.insert(line["object"].to_string());
            }
        }
    };
    timeout(PATIENCE, read).await.expect("every delete has its audit line");
    assert!(site.widgets.names().await.is_empty());
}
