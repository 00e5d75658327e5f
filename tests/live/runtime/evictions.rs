//! Evictions and disruption budgets.

use std::time::Duration;

use serde_json::json;
use testbed::{Fault, Gate, Objects, Request, eventually};

use super::held;
use crate::actions::Desk;
use crate::watching::ALONE;

/// The Pod `web`, and a budget that allows `room` disruptions of it.
async fn budgeted_pod(room: u32) -> (Desk, Objects) {
    let desk = Desk::with(&[]).await;
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    desk.pod("web", json!({"app": "web", "drain": "yes"}), ready).await;
    let budgets = desk.cluster.objects("policy/v1", "poddisruptionbudgets").within(&desk.namespace);
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    budgets.create(json!({"metadata": {"name": "web"}, "spec": spec})).await;
    // There is no controller to count the Pods.
    let status = json!({"observedGeneration": 1, "disruptionsAllowed": room, "currentHealthy": 1 + room, "desiredHealthy": 1, "expectedPods": 1 + room});
    budgets.patch_status("web", status).await;
    (desk, budgets)
}

fn drain(desk: &Desk) -> String {
    let rule = r#"{name: drain, when: "object.metadata.labels.drain == 'yes'", action: {evict: {}}}"#;
    desk.job("pods", &format!("triggers: {{watch: true}}, rules: [{rule}]"))
}

fn evictions(desk: &Desk) -> Vec<Request> {
    desk.proxy.requests(|request| request.name() == "eviction")
}

#[tokio::test]
async fn a_blocked_eviction_is_tried_less_and_less_often_and_stays_held() {
    let (desk, _) = budgeted_pod(0).await;
    let replica = desk.leader(&drain(&desk), &[ALONE]).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "disruption-budget")], 1.0).await;

    eventually("the pause between evictions has grown", async || {
        let evictions = evictions(&desk);
        assert!(evictions.len() <= 7, "{} evictions were sent without a long pause", evictions.len());
        evictions.last().unwrap().arrived.elapsed() > Duration::from_secs(6)
    })
    .await;

    replica.wait_for_metric("sexton_held_objects", &[("reason", "disruption-budget")], 1.0).await;
    assert_eq!(held(&replica, "contested").await, 0.0);
    assert_eq!(replica.metric("sexton_error_objects", &[]).await, Some(0.0));
}

/// The API server takes from the budget before it checks an eviction's preconditions.
#[tokio::test]
async fn the_eviction_of_a_pod_that_has_changed_does_not_use_up_its_budget() {
    let ((desk, budgets), listed) = (budgeted_pod(1).await, Gate::default());
    desk.proxy.inject(Fault::HoldAnswer(listed.clone()), |request| request.is_list_of("pods"));
    let job = drain(&desk);

    let (output, ()) = tokio::join!(desk.once(&job, &[]), async {
        listed.wait_for(1).await;
        desk.core("pods").patch("web", json!({"metadata": {"labels": {"drain": "no"}}})).await;
        listed.open();
    });

    output.exits(0);
    assert_eq!(budgets.get("web").await.unwrap()["status"]["disruptionsAllowed"], 1);
    assert!(evictions(&desk).is_empty());
}
