//! A narrow job moves to a wider watch while there is one, and back to its own.

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{Fault, Gate, Proxy, Replica, Request, eventually, rule};

use super::scene::{EVERYTHING, Scene, TARGETS, aimed_at, in_set, reports, scope, wait_for_each};
use crate::SEXTON;
use crate::watching::{ALONE, wait_until_gone};

const OWN: &str = "all set=a";

fn deletes_stale(target: Value) -> Value {
    aimed_at(target, json!({"when": "object.spec.stale"}))
}

/// Adds a widget, and returns the starts of the saved timers once its own is among them.
async fn timers_with_one_more(scene: &Scene, number: u32, total: usize) -> Vec<Timestamp> {
    scene.seed("a", number..number + 1, json!({})).await;
    let mut timers =
        scene.state.wait_for("narrow", "the timer is saved", |state| state.timers().len() == total).await.timers();
    timers.sort();
    timers
}

#[tokio::test]
async fn a_job_keeps_its_timers_as_it_moves_to_a_wider_watch_and_back() {
    let scene = Scene::new().await;
    scene.add("narrow", aimed_at(in_set("a"), json!({"for": "1h"})));
    let replica = scene.start(&[]).await;
    scene.wait_for_only_watch(OWN).await;
    let first = timers_with_one_more(&scene, 3, 5).await;

    scene.add("wide", reports(json!({})));
    wait_for_each(&replica, TARGETS, &[("wide", 7)]).await;
    scene.wait_for_only_watch(EVERYTHING).await;
    let second = timers_with_one_more(&scene, 4, 6).await;
    assert_eq!(second[..5], first);

    scene.remove("wide");
    scene.wait_for_only_watch(OWN).await;
    assert_eq!(timers_with_one_more(&scene, 5, 7).await[..6], second);
}

/// Makes a change of each kind to the set `a`, in which `a-002` is then the only stale widget of three.
async fn change_the_set(scene: &Scene) {
    scene.widgets.delete("a-000").await;
    scene.widgets.patch("a-001", json!({"metadata": {"labels": {"set": "b"}}, "spec": {"stale": true}})).await;
    scene.seed("a", 3..5, json!({"stale": false})).await;
    scene.widgets.patch("a-002", json!({"spec": {"stale": true}})).await;
    scene.widgets.delete("a-004").await;
}

async fn assert_no_change_was_missed(scene: &Scene, replica: &Replica) {
    wait_until_gone(scene, "a-002").await;
    wait_for_each(replica, TARGETS, &[("narrow", 2)]).await;
    assert_eq!(scene.deletes(), ["a-002"]);
}

#[tokio::test]
async fn a_job_works_on_while_the_wider_list_is_slow_and_is_not_set_back_by_it() {
    let (scene, gate) = (Scene::new().await, Gate::default());
    scene.add("narrow", deletes_stale(in_set("a")));
    let replica = scene.start(&[]).await;
    scene.wait_for_only_watch(OWN).await;

    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| {
        request.is_list_of("widgets") && scope(request) == EVERYTHING
    });
    scene.add("wide", reports(json!({})));
    gate.wait_for(1).await;
    change_the_set(&scene).await;
    assert_no_change_was_missed(&scene, &replica).await;

    gate.open();
    scene.wait_for_only_watch(EVERYTHING).await;
    scene.seed("a", 5..6, json!({"stale": false})).await;
    wait_for_each(&replica, TARGETS, &[("wide", 6), ("narrow", 3)]).await;
    assert_eq!(scene.deletes(), ["a-002"]);
}

#[tokio::test]
async fn a_job_whose_own_watch_is_behind_misses_no_change_when_it_moves() {
    let scene = Scene::new().await;
    scene.add("narrow", deletes_stale(in_set("a")));
    let replica = scene.start(&[]).await;
    scene.wait_for_only_watch(OWN).await;

    scene.proxy.silence_watches("widgets");
    change_the_set(&scene).await;
    scene.add("wide", reports(json!({})));
    assert_no_change_was_missed(&scene, &replica).await;
    scene.wait_for_only_watch(EVERYTHING).await;
}

#[tokio::test]
async fn a_job_misses_no_change_on_its_way_back_to_its_own_watch() {
    let (scene, gate) = (Scene::new().await, Gate::default());
    scene.add("narrow", deletes_stale(in_set("a")));
    scene.add("wide", reports(json!({})));
    let replica = scene.start(&[]).await;
    wait_for_each(&replica, TARGETS, &[("narrow", 4), ("wide", 6)]).await;
    scene.wait_for_only_watch(EVERYTHING).await;

    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.name() == "widgets" && scope(request) == OWN);
    scene.remove("wide");
    gate.wait_for(1).await;
    change_the_set(&scene).await;
    gate.open();
    assert_no_change_was_missed(&scene, &replica).await;
    scene.wait_for_only_watch(OWN).await;
}

#[tokio::test]
async fn a_job_with_a_role_works_whether_or_not_the_wide_job_is_allowed_to() {
    let mut scene = Scene::new().await;
    let narrow = scene.add("narrow", deletes_stale(json!({"namespaces": [scene.namespace]})));
    scene.add("wide", reports(json!({})));
    let user = SEXTON.least_user(&scene.cluster, &[&narrow, "-n", &scene.other_namespace]).await;
    scene.site.proxy = Proxy::start(&scene.cluster, &user).await;
    let args = [scene.folder(), "-n", &scene.other_namespace, ALONE];
    let replica = SEXTON.replica(scene.proxy.user(), &args).await;
    let assert_narrow_job_works = async |name: &str| {
        scene.widgets.patch(name, json!({"spec": {"stale": true}})).await;
        wait_until_gone(&scene, name).await;
        wait_for_each(&replica, "sexton_job_ready", &[("narrow", 1)]).await;
    };
    assert_narrow_job_works("a-000").await;
    wait_for_each(&replica, "sexton_job_ready", &[("wide", 0)]).await;

    scene.cluster.grant(&user, &[rule(scene.resource.group(), &["widgets"], &["get", "list", "watch"])]).await;
    wait_for_each(&replica, TARGETS, &[("wide", 5)]).await;
    scene.wait_for_only_watch(EVERYTHING).await;
    assert_narrow_job_works("a-001").await;

    // The server checks a permission only when a watch begins.
    scene.cluster.grant(&user, &[]).await;
    let own_watches =
        || scene.proxy.requests(|request: &Request| request.is_watch() && scope(request) == scene.namespace).len();
    let earlier = own_watches();
    scene.proxy.break_watches("widgets");
    eventually("the narrow job has its own watch again", async || own_watches() > earlier).await;
    assert_narrow_job_works("a-002").await;
    wait_for_each(&replica, "sexton_job_ready", &[("wide", 0)]).await;
}
