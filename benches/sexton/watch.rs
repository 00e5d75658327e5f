//! How soon a watch job acts, and what it asks for when idle. Times are the audit log's.

use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::{ControlPlane, Options};

use crate::scene::Scene;

pub async fn run() {
    let cluster = ControlPlane::private(Options::default()).await;
    let plain = Scene::start(&cluster, json!({}), &[]).await;
    println!("  event to write, plain job      {}", plain.event_to_write().await);
    drop(plain);

    let timed = Scene::start(&cluster, json!({"due": "timestamp(object.spec.due)"}), &[]).await;
    let lateness = timed.lateness().await;
    println!("  due time to write              {lateness}");
    assert!(!lateness.percentile(0).is_negative(), "an object was deleted before it was due");
    drop(timed);

    let hold = json!({"reason": "in-use", "when": "size(related.users(object.metadata.name)) > 0"});
    let guarded = Scene::start(&cluster, json!({"unless": [hold]}), &[]).await;
    guarded.fill_with_objects_in_use().await;
    let started = Timestamp::now();
    let delays = guarded.event_to_write().await;
    let rereads = cluster.audit(&guarded.replica.user).since(started).verb("list").len();
    println!("  event to write, live re-read   {delays}, with {rereads} lists");
    assert!(rereads > 0, "the related objects were never read again");

    let (lists, idle) = guarded.idle_lists().await;
    println!("  idle                           {lists} lists in {} s", idle.as_secs());
}
