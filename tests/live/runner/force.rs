//! `force: true` removes a pod whose grace period has ended.

use serde_json::json;
use testbed::eventually;

use super::scene::seconds;
use crate::actions::{Desk, rule};

#[tokio::test]
async fn a_pod_gets_its_grace_period_and_then_one_forced_delete_that_leaves_finalizers() {
    let desk = Desk::with(&[]).await;
    let containers = json!([{"name": "main", "image": "none"}]);
    let spec = json!({"nodeName": "elsewhere", "terminationGracePeriodSeconds": 3, "containers": containers});
    for (name, finalizers) in [("plain", json!([])), ("guarded", json!(["example.test/wait"]))] {
        desk.core("pods").create(json!({"metadata": {"name": name, "finalizers": finalizers}, "spec": spec})).await;
    }
    let job = desk.job("pods", &rule("delete: {force: true}"));
    let _leader = desk.leader(&job, &[]).await;
    eventually("each pod is deleted twice", async || desk.writes("pods").code(200).len() >= 4).await;
    assert_eq!(desk.plan(&job, &[]).await, "guarded:skip:terminating");
    desk.once(&job, &[]).await.exits(0);

    for name in ["plain", "guarded"] {
        let deletes = desk.writes("pods").matching(|event| event.name == name);
        let [usual, forced] = &deletes[..] else { panic!("not two deletes: {deletes:?}") };
        assert_eq!([&usual.body["gracePeriodSeconds"], &forced.body["gracePeriodSeconds"]], [&json!(null), &json!(0)]);
        // The server rounds the deletion time down to a second.
        assert!(forced.received >= usual.received + seconds(2));
    }
    assert_eq!(desk.core("pods").get("guarded").await.unwrap()["metadata"]["finalizers"], json!(["example.test/wait"]));
}
