//! A new job is counted for approval from the first list of its watch.

use std::mem::replace;

use serde_json::{Value, json};
use testbed::{Fault, Request, eventually};

use super::scene::{EVERYTHING, Scene, TARGETS, reports, wait_for_each};
use crate::watching::{lists, with_rule};

fn needing_approval_above(count: u32, mut spec: Value) -> Value {
    spec["limits"]["approveAbove"] = json!(count);
    spec
}

#[tokio::test]
async fn new_jobs_list_their_targets_and_related_objects_once() {
    let scene = Scene::new().await;
    let users = scene.users().await;
    users.add("a-000").await;
    let guarded = |set| users.guard(json!({"when": format!("object.metadata.name.startsWith('{set}-00')")}));
    scene.add("passes", needing_approval_above(2, guarded("a")));
    scene.add("waits", needing_approval_above(1, guarded("b")));
    let replica = scene.start(&[]).await;

    wait_for_each(&replica, "sexton_approval_objects", &[("waits", 2)]).await;
    wait_for_each(&replica, TARGETS, &[("passes", 4), ("waits", 4)]).await;
    assert_eq!(scene.widgets.names().await, ["a-000", "b-000", "b-001"]);
    assert_eq!(scene.listed(), [EVERYTHING]);
    // The others are the reads before a delete, which are of one namespace.
    assert_eq!(lists(&scene.proxy, "users").iter().filter(|list| !list.path.contains("/namespaces/")).count(), 1);
    assert!(scene.proxy.requests(|request| request.method == "GET" && request.name().starts_with("a-")).is_empty());
}

#[tokio::test]
async fn what_was_due_on_the_first_page_is_held_and_is_no_backlog() {
    let scene = Scene::new().await;
    let mut spec = needing_approval_above(3, with_rule(json!({})));
    spec["limits"]["pageSize"] = json!(3);
    scene.add("job", spec);
    let replica = scene.start(&[]).await;

    wait_for_each(&replica, "sexton_approval_objects", &[("job", 6)]).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "needs-approval")], 6.0).await;
    wait_for_each(&replica, "sexton_backlog_objects", &[("job", 0)]).await;
    assert!(scene.deletes().is_empty());
}

#[tokio::test]
async fn a_list_that_starts_over_counts_each_object_once() {
    let scene = Scene::new().await;
    let mut spec = needing_approval_above(5, with_rule(json!({})));
    spec["limits"]["pageSize"] = json!(3);
    scene.add("job", spec);
    let mut has_failed = false;
    let is_first_continued =
        move |request: &Request| request.param("continue").is_some() && !replace(&mut has_failed, true);
    scene.proxy.inject(Fault::status(410), is_first_continued);
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, "sexton_approval_objects", &[("job", 6)]).await;
}

#[tokio::test]
async fn jobs_with_many_namespaces_list_each_once() {
    const NAMESPACES: usize = 300;
    let scene = Scene::empty().await;
    let namespaces = Vec::from_iter((0..NAMESPACES).map(|number| format!("{}-{number}", scene.namespace)));
    for job in ["one", "two", "three"] {
        scene.add(job, reports(json!({"namespaces": namespaces})));
    }
    let replica = scene.start(&[]).await;
    eventually("all are watched", async || scene.proxy.open_watches("widgets") == NAMESPACES).await;
    wait_for_each(&replica, TARGETS, &[("one", 0), ("two", 0), ("three", 0)]).await;
    assert_eq!(scene.listed().len(), NAMESPACES);
}
