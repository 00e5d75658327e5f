//! The cleanup library on the real API server, one module a job.

mod finished_jobs;
mod finished_pods;
mod helm_history;
mod keep_newest;
mod orphaned_leases;
mod pipeline_runs;
mod released_volumes;
mod snapshots;
mod ttl;
mod unused_claims;
mod unused_configmaps;

use serde_json::Value;
use testbed::{ControlPlane, eventually};

/// Waits for the Event by which a rule records its action on an object.
pub async fn wait_for_event(cluster: &ControlPlane, namespace: &str, object: &str, rule: &str) {
    let events = cluster.objects("v1", "events").within(namespace);
    let is_it = |event: &Value| event["involvedObject"]["name"] == object && event["reason"] == rule;
    eventually(&format!("{object} has the Event {rule}"), async || events.list().await.iter().any(is_it)).await;
}
