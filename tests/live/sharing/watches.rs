//! One watch serves every job whose query it covers.

use std::collections::BTreeSet;

use serde_json::json;
use testbed::eventually;

use super::scene::{EVERYTHING, REPORTED, Scene, TARGETS, aimed_at, in_set, reports, wait_for_each};
use crate::watching::wait_until_gone;

#[tokio::test]
async fn jobs_that_start_together_share_one_list_and_one_watch() {
    let scene = Scene::new().await;
    scene.add("labels", reports(in_set("a")));
    scene.add("metadata", reports(json!({"metadataOnly": true})));
    scene.add("namespace", reports(json!({"namespaces": [scene.namespace]})));
    scene.add("wide", reports(json!({})));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("labels", 4), ("metadata", 6), ("namespace", 5), ("wide", 6)]).await;

    scene.seed("b", 2..3, json!({})).await;
    scene.elsewhere().delete("a-far").await;
    wait_for_each(&replica, TARGETS, &[("labels", 3), ("namespace", 6), ("metadata", 6), ("wide", 6)]).await;
    assert_eq!(scene.listed(), [EVERYTHING]);
    assert_eq!(scene.scopes(), [EVERYTHING.to_owned()].into());
    assert_eq!(scene.proxy.open_watches("widgets"), 1);
}

#[tokio::test]
async fn a_watch_with_a_namespace_and_selectors_serves_a_job_that_wants_only_its_metadata() {
    let scene = Scene::new().await;
    let mut target = in_set("a");
    target["namespaces"] = json!([scene.namespace]);
    target["fieldSelector"] = json!("metadata.name!=a-000");
    scene.add("whole", reports(target.clone()));
    target["metadataOnly"] = json!(true);
    scene.add("metadata", reports(target));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("whole", 2), ("metadata", 2)]).await;

    let shared = format!("{} set=a metadata.name!=a-000", scene.namespace);
    assert_eq!(scene.listed(), [shared.as_str()]);
    scene.wait_for_only_watch(&shared).await;
}

#[tokio::test]
async fn no_read_is_widened_to_serve_two_jobs() {
    let scene = Scene::new().await;
    scene.add("set-a", reports(in_set("a")));
    scene.add("set-b", reports(in_set("b")));
    scene.add("here", reports(json!({"namespaces": [scene.namespace]})));
    scene.add("there", reports(json!({"namespaces": [scene.other_namespace]})));
    scene.add("metadata", reports(json!({"metadataOnly": true})));
    scene.add("field", reports(json!({"fieldSelector": "metadata.name=b-000"})));
    let replica = scene.start(&[]).await;
    let counts = [("set-a", 4), ("set-b", 2), ("here", 5), ("there", 1), ("metadata", 6), ("field", 1)];
    wait_for_each(&replica, TARGETS, &counts).await;
    eventually("each job has its watch", async || scene.proxy.open_watches("widgets") == 6).await;

    let own =
        ["all set=a", "all set=b", &scene.namespace, &scene.other_namespace, "all metadata", "all metadata.name=b-000"];
    assert_eq!(scene.scopes(), BTreeSet::from(own.map(str::to_owned)));
}

#[tokio::test]
async fn each_kind_of_label_selector_picks_what_the_server_would_as_labels_change() {
    let scene = Scene::new().await;
    scene.widgets.create(scene.resource.object("bare", json!({}))).await;
    scene.add("wide", reports(json!({})));
    for (job, expression) in [
        ("in", json!({"key": "set", "operator": "In", "values": ["b", "c"]})),
        ("not-in", json!({"key": "set", "operator": "NotIn", "values": ["a"]})),
        ("exists", json!({"key": "set", "operator": "Exists"})),
        ("absent", json!({"key": "set", "operator": "DoesNotExist"})),
    ] {
        scene.add(job, reports(json!({"labelSelector": {"matchExpressions": [expression]}})));
    }
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("in", 2), ("not-in", 3), ("exists", 6), ("absent", 1)]).await;

    for (name, set) in [("a-000", json!("c")), ("a-001", json!(null)), ("a-002", json!(""))] {
        scene.widgets.patch(name, json!({"metadata": {"labels": {"set": set}}})).await;
    }
    wait_for_each(&replica, TARGETS, &[("in", 3), ("not-in", 6), ("exists", 5), ("absent", 2)]).await;
    assert_eq!(scene.scopes(), [EVERYTHING.to_owned()].into());
}

#[tokio::test]
async fn a_job_deletes_nothing_that_has_left_its_selector_or_is_in_another_namespace() {
    let scene = Scene::new().await;
    let mut target = in_set("a");
    target["namespaces"] = json!([scene.namespace]);
    scene.add("narrow", aimed_at(target, json!({"when": "object.spec.stale"})));
    scene.add("wide", reports(json!({})));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("narrow", 3), ("wide", 6)]).await;

    let stale_in = |set| json!({"metadata": {"labels": {"set": set}}, "spec": {"stale": true}});
    scene.widgets.patch("a-000", stale_in("b")).await;
    scene.elsewhere().patch("a-far", stale_in("a")).await;
    scene.widgets.patch("b-000", stale_in("a")).await;
    wait_until_gone(&scene, "b-000").await;
    wait_for_each(&replica, TARGETS, &[("narrow", 2), ("wide", 5)]).await;
    assert_eq!(scene.deletes(), ["b-000"]);
    assert_eq!(scene.scopes(), [EVERYTHING.to_owned()].into());
}

#[tokio::test]
async fn a_related_object_that_leaves_its_selector_is_gone_for_the_job() {
    let scene = Scene::new().await;
    let mut spec = aimed_at(in_set("a"), json!({"when": "size(related.others()) == 0", "action": {"report": {}}}));
    spec["related"]["others"] = in_set("b");
    spec["related"]["others"]["resources"] = json!([scene.resource.name()]);
    scene.add("narrow", spec);
    scene.add("wide", reports(json!({})));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("narrow", 4)]).await;

    scene.widgets.delete("b-000").await;
    scene.widgets.patch("b-001", json!({"metadata": {"labels": {"set": "c"}}})).await;
    wait_for_each(&replica, REPORTED, &[("narrow", 4)]).await;
    assert_eq!(scene.scopes(), [EVERYTHING.to_owned()].into());
}

#[tokio::test]
async fn a_job_that_asks_for_metadata_reads_no_more_from_a_watch_of_whole_objects() {
    let scene = Scene::new().await;
    // A key that is worked out at run time gets past the checks at load.
    let when = "dyn(object)[annotation(object, 'unset') + 'spec'].stale == false";
    scene.add("metadata", aimed_at(json!({"metadataOnly": true}), json!({"when": when})));
    scene.add("whole", aimed_at(json!({}), json!({"when": when, "action": {"report": {}}})));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, "sexton_error_objects", &[("metadata", 6)]).await;

    scene.seed("later", 0..1, json!({"stale": false})).await;
    wait_for_each(&replica, "sexton_error_objects", &[("metadata", 7)]).await;
    wait_for_each(&replica, REPORTED, &[("whole", 7)]).await;
    assert!(scene.deletes().is_empty());
    assert_eq!(scene.scopes(), [EVERYTHING.to_owned()].into());
}
