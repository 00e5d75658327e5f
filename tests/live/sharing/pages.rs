//! `plan` and `once` of several jobs list a resource once.

use serde_json::{Value, json};
use testbed::{Fault, Gate, Proxy};

use super::scene::{EVERYTHING, Scene, aimed_at, in_set, reports, scope};
use crate::SEXTON;
use crate::watching::lists;

/// Checks that `plan` of these jobs prints what it does for each alone, and returns the lists of the joint one.
async fn plan_together(scene: &Scene, specs: Vec<Value>) -> Vec<String> {
    let (user, mut alone) = (scene.cluster.user(), Vec::new());
    for (number, spec) in specs.into_iter().enumerate() {
        let file = scene.add(&format!("job-{number}"), spec);
        let lines = SEXTON.output(&user, &["plan", &file, "-o", "json"]).await.json_lines();
        assert!(!lines.is_empty(), "job {number} decided nothing");
        alone.extend(lines);
    }
    assert_eq!(scene.sexton(&["plan", scene.folder(), "-o", "json"]).await.json_lines(), alone);
    scene.listed()
}

/// Jobs that a list of all widgets covers. One fails on every object, since it reads more than it asked for.
fn narrow_jobs(scene: &Scene) -> Vec<Value> {
    let mut related = aimed_at(in_set("a"), json!({"when": "size(related.others(object.metadata.namespace)) == 2"}));
    related["related"]["others"] = in_set("b");
    related["related"]["others"]["resources"] = json!([scene.resource.name()]);
    related["related"]["others"]["byNamespace"] = json!(true);
    let reads_spec = json!({"when": "dyn(object)[annotation(object, 'unset') + 'spec'].stale"});
    vec![
        reports(in_set("b")),
        reports(json!({"namespaces": [scene.other_namespace]})),
        aimed_at(json!({"metadataOnly": true}), reads_spec),
        related,
    ]
}

#[tokio::test]
async fn plan_lists_once_when_the_first_job_covers_the_others() {
    let scene = Scene::new().await;
    let jobs = [vec![reports(json!({}))], narrow_jobs(&scene)].concat();
    assert_eq!(plan_together(&scene, jobs).await, [EVERYTHING]);
}

#[tokio::test]
async fn plan_lists_once_when_the_last_job_covers_the_others_in_several_pages() {
    let scene = Scene::new().await;
    let mut jobs = [narrow_jobs(&scene), vec![reports(json!({}))]].concat();
    for (job, size) in jobs.iter_mut().zip([2, 3, 1, 4, 5]) {
        job["limits"]["pageSize"] = json!(size);
    }
    assert_eq!(plan_together(&scene, jobs).await, [EVERYTHING]);
}

#[tokio::test]
async fn a_list_of_related_objects_serves_the_later_jobs() {
    let scene = Scene::new().await;
    let users = scene.users().await;
    users.add("a-000").await;
    let jobs = vec![users.guard(json!({})), users.guard(json!({"when": "label(object, 'set') == 'a'"}))];
    plan_together(&scene, jobs).await;
    assert_eq!(lists(&scene.proxy, "users").len(), 1);
}

#[tokio::test]
async fn related_objects_serve_an_earlier_job_that_wants_the_metadata_of_all_of_them() {
    let scene = Scene::new().await;
    let users = scene.users().await;
    users.add("a-000").await;
    let first = reports(json!({"resources": [users.resource.name()], "metadataOnly": true}));
    plan_together(&scene, vec![first, users.guard(json!({}))]).await;
    assert_eq!(Vec::from_iter(lists(&scene.proxy, "users").iter().map(scope)), [EVERYTHING]);
}

#[tokio::test]
async fn related_objects_that_may_not_be_needed_make_no_list_longer() {
    let scene = Scene::new().await;
    let users = scene.users().await;
    users.add("a-000").await;
    let first = reports(json!({"resources": [users.resource.name()], "namespaces": [scene.namespace]}));
    plan_together(&scene, vec![first, users.guard(json!({"when": "object.spec.stale"}))]).await;
    assert_eq!(Vec::from_iter(lists(&scene.proxy, "users").iter().map(scope)), [scene.namespace.as_str()]);
}

#[tokio::test]
async fn plan_widens_no_list_to_serve_two_jobs() {
    let scene = Scene::new().await;
    let targets = [in_set("a"), in_set("b"), json!({"namespaces": [scene.namespace]}), json!({"metadataOnly": true})];
    let listed = plan_together(&scene, targets.map(reports).into()).await;
    assert_eq!(listed, ["all set=a", "all set=b", &scene.namespace, "all metadata"]);
}

#[tokio::test]
async fn a_job_with_a_role_is_planned_although_the_list_that_would_cover_it_is_forbidden() {
    let mut scene = Scene::new().await;
    let narrow = scene.add("job-1", reports(json!({"namespaces": [scene.namespace]})));
    scene.add("job-2", reports(json!({})));
    scene.add("job-3", reports(json!({"namespaces": [scene.namespace]})));
    scene.site.proxy = Proxy::start(&scene.cluster, &SEXTON.least_user(&scene.cluster, &[&narrow]).await).await;
    scene.sexton(&["plan", scene.folder()]).await.exits(1).says("job-1: 5 objects").says("job-3: 5 objects");
}

#[tokio::test]
async fn once_shares_a_list_until_a_job_writes_and_the_next_job_sees_the_write() {
    let scene = Scene::new().await;
    scene.add("job-1", reports(json!({})));
    scene.add("job-2", aimed_at(in_set("b"), json!({"action": {"label": {"set": {"set": "'a'"}}}})));
    scene.add("job-3", reports(json!({})));
    scene.add("job-4", reports(in_set("a")));
    scene.sexton(&["once", scene.folder()]).await.exits(0).says("job-2: 2 objects").says("job-4: 6 objects");
    assert_eq!(scene.listed(), [EVERYTHING; 2]);
}

#[tokio::test]
async fn a_job_is_planned_although_the_list_that_would_cover_it_fails() {
    let scene = Scene::new().await;
    scene.add("job-1", reports(json!({"namespaces": [scene.namespace]})));
    scene.add("job-2", reports(json!({})));
    scene.proxy.inject(Fault::status(400), |request| request.is_list_of("widgets") && scope(request) == EVERYTHING);
    scene.sexton(&["plan", scene.folder()]).await.exits(1).says("job-1: 5 objects");
}

/// The first job lists the users, and then `a-000` gets one. The second has `action` for `a-000` and `a-001`.
async fn assert_a_late_user_holds(action: Value) {
    let (scene, gate) = (Scene::new().await, Gate::default());
    let users = scene.users().await;
    scene.add("job-1", reports(json!({"resources": [users.resource.name()]})));
    scene.add("job-2", users.guard(json!({"when": "object.metadata.name in ['a-000', 'a-001']", "action": action})));
    scene.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.is_list_of("users"));
    let add_a_user_that_the_first_list_lacks = async {
        gate.wait_for(1).await;
        users.add("a-000").await;
        gate.open();
    };
    let args = ["once", scene.folder()];
    let (output, ()) = tokio::join!(scene.sexton(&args), add_a_user_that_the_first_list_lacks);
    output.exits(0).says("job-1: 0 objects").says("in-use");
    let writes = scene.proxy.requests(|request| request.is_for("widgets") && request.method != "GET");
    assert_eq!(writes.iter().map(|write| write.name()).collect::<Vec<_>>(), ["a-001"]);
}

#[tokio::test]
async fn the_read_before_a_delete_is_not_served_from_the_pages_of_an_earlier_job() {
    assert_a_late_user_holds(json!({"delete": {}})).await;
}

#[tokio::test]
async fn a_write_that_takes_nothing_away_does_not_rest_on_the_pages_of_an_earlier_job() {
    assert_a_late_user_holds(json!({"label": {"set": {"unused": "'true'"}}})).await;
}
