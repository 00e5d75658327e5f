//! Ends the batch Jobs, since the control plane has neither a Job controller nor a node.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use http::Method;
use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::state::{JobState, Key};
use tokio::time::sleep;

use crate::stage::Stage;
use crate::widget::{text, uid};
use crate::writer::Writer;

/// Nearly two slots, so that many slots find the last container still running.
const LONGEST_RUN: Duration = Duration::from_millis(1800);

#[derive(Default)]
pub struct Containers {
    /// Every Job so far, also those that are gone.
    pub seen: RefCell<Vec<Value>>,
}

/// The name of the job that created a batch Job.
pub fn creator(job: &Value) -> &str {
    text(job, "/metadata/labels/sexton.dev~1job")
}

pub fn variable<'a>(job: &'a Value, name: &str) -> &'a str {
    let variables = job.pointer("/spec/template/spec/containers/0/env").and_then(Value::as_array);
    let found = variables.into_iter().flatten().find(|variable| variable["name"] == name);
    found.map_or("", |variable| text(variable, "/value"))
}

pub fn slot(job: &Value) -> Timestamp {
    variable(job, "SEXTON_SLOT").parse().expect("a slot")
}

/// Whether the state names this very Job. Until it does, only the Job's name prevents another.
pub fn is_recorded(job: &Value, state: &JobState) -> bool {
    state.results().iter().any(|result| Key::of(uid(job)).0.starts_with(&result.job))
}

impl Containers {
    /// Never returns.
    pub async fn run(&self, stage: &Stage<'_>, writer: &Writer<'_>, mut rng: Rng) {
        let mut ends = HashMap::new();
        loop {
            for job in &running(stage).await {
                let end = *ends.entry(uid(job).to_owned()).or_insert_with(|| {
                    self.seen.borrow_mut().push(job.clone());
                    Instant::now() + LONGEST_RUN.mul_f32(rng.f32())
                });
                if end <= Instant::now() {
                    writer.end_job(job, rng.u8(..5) > 0).await;
                    if rng.bool() {
                        remove_if_recorded(job, stage, writer).await;
                    }
                }
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
}

async fn running(stage: &Stage<'_>) -> Vec<Value> {
    let _up = stage.servers.up.read().await;
    // Most Jobs have succeeded, and reading them this often would take CPU from the replicas.
    let path = format!("{}?fieldSelector=status.successful%3D0", stage.objects("batch/v1", "jobs").path());
    let mut list = stage.servers.cluster.request(Method::GET, &path, None).await.expect("list the Jobs");
    let mut jobs: Vec<Value> = serde_json::from_value(list["items"].take()).expect("a list has items");
    jobs.retain(|job| job["status"]["conditions"].is_null());
    jobs
}

/// As a short TTL would. From then on the state alone has to prevent a second container.
async fn remove_if_recorded(job: &Value, stage: &Stage<'_>, writer: &Writer<'_>) {
    let up = stage.servers.up.read().await;
    let state = stage.state.job(creator(job)).await;
    drop(up);
    if creator(job) != "fired" && is_recorded(job, &state) {
        writer.delete_job(job).await;
    }
}
