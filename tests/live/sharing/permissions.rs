//! A few rules reviews show which permissions are missing.

use serde_json::{Value, json};
use testbed::{Fault, Proxy, Replica, Request, User, rule};

use super::scene::{Scene, aimed_at, wait_for_each};
use crate::SEXTON;

const READY: &str = "sexton_job_ready";
const RULES: &str = "selfsubjectrulesreviews";
const ACCESS: &str = "selfsubjectaccessreviews";

/// A job that would delete in these namespaces, or with none in all. It sweeps once, after its permissions are checked.
fn add(scene: &Scene, name: &str, namespaces: &[&str]) -> String {
    let target = if namespaces.is_empty() { json!({}) } else { json!({"namespaces": namespaces}) };
    let mut spec = aimed_at(target, json!({"when": "false"}));
    spec["triggers"] = json!({"onStart": true});
    scene.add(name, spec)
}

async fn wait_until_ready(replica: &Replica, jobs: &[&str]) {
    for job in jobs {
        replica.wait_for_metric("sexton_runs_total", &[("job_name", job), ("outcome", "success")], 1.0).await;
        wait_for_each(replica, READY, &[(job, 1)]).await;
    }
}

/// The namespace of each review of a kind, sorted.
fn reviews(scene: &Scene, kind: &str) -> Vec<String> {
    let namespace = |request: &Request| {
        let review: Value = serde_json::from_slice(&request.body).unwrap();
        review["spec"]["namespace"].as_str().unwrap_or_default().to_owned()
    };
    let mut namespaces = Vec::from_iter(scene.proxy.requests(|request| request.is_for(kind)).iter().map(namespace));
    namespaces.sort();
    namespaces
}

/// Puts a user behind the proxy who may keep the state, and do what this job needs.
async fn allow_only(scene: &mut Scene, job: &str) -> User {
    let user = SEXTON.least_user(&scene.cluster, &[job]).await;
    scene.cluster.grant(&user, &[state_rule()]).await;
    scene.site.proxy = Proxy::start(&scene.cluster, &user).await;
    user
}

fn state_rule() -> Value {
    rule("", &["configmaps"], &["*"])
}

#[tokio::test]
async fn one_review_is_enough_for_permissions_that_hold_in_the_whole_cluster() {
    let scene = Scene::empty().await;
    add(&scene, "named", &[&scene.namespace, &scene.other_namespace]);
    add(&scene, "wide", &[]);
    wait_until_ready(&scene.start(&[]).await, &["named", "wide"]).await;
    assert_eq!((reviews(&scene, RULES).len(), reviews(&scene, ACCESS).len()), (1, 0));
}

#[tokio::test]
async fn jobs_share_one_review_for_each_namespace_that_has_a_role() {
    let mut scene = Scene::empty().await;
    let first = add(&scene, "first", &[&scene.namespace, &scene.other_namespace]);
    add(&scene, "second", &[&scene.namespace, &scene.other_namespace]);
    allow_only(&mut scene, &first).await;
    wait_until_ready(&scene.start(&[]).await, &["first", "second"]).await;

    let asked = reviews(&scene, RULES);
    assert_eq!((asked.len(), reviews(&scene, ACCESS).len()), (3, 0), "{asked:?}");
    assert!(asked.contains(&scene.namespace) && asked.contains(&scene.other_namespace), "{asked:?}");
}

#[tokio::test]
async fn a_role_or_a_rule_for_named_objects_is_not_taken_for_more_and_a_new_permission_is_noticed() {
    let mut scene = Scene::empty().await;
    // A review of the whole cluster has to name some namespace, and these two are the likely ones.
    let allowed = add(&scene, "allowed", &[&scene.namespace, "default"]);
    add(&scene, "other", &[&scene.other_namespace]);
    add(&scene, "wide", &[]);
    let user = allow_only(&mut scene, &allowed).await;
    let widgets = |verbs| rule(scene.resource.group(), &["widgets"], verbs);
    let mut only_one = widgets(&["delete"]);
    only_one["resourceNames"] = json!(["one"]);
    scene.cluster.grant(&user, &[state_rule(), widgets(&["get", "list", "watch"]), only_one]).await;

    let replica = scene.start(&[]).await;
    wait_until_ready(&replica, &["allowed"]).await;
    wait_for_each(&replica, READY, &[("other", 0), ("wide", 0)]).await;
    replica
        .wait_for_log(&format!("may not delete {} in namespace {}", scene.resource.name(), scene.other_namespace))
        .await;

    scene.cluster.grant(&user, &[state_rule(), rule(scene.resource.group(), &["*"], &["*"])]).await;
    wait_for_each(&replica, READY, &[("other", 1), ("wide", 1)]).await;
    assert_eq!(reviews(&scene, ACCESS).len(), 0);
}

async fn assert_access_reviews_decide(answer_to_rules_reviews: Fault) {
    let mut scene = Scene::empty().await;
    let allowed = add(&scene, "allowed", &[&scene.namespace]);
    add(&scene, "other", &[&scene.other_namespace]);
    allow_only(&mut scene, &allowed).await;
    scene.proxy.inject(answer_to_rules_reviews, |request| request.is_for(RULES));

    let replica = scene.start(&[]).await;
    wait_until_ready(&replica, &["allowed"]).await;
    replica
        .wait_for_log(&format!("may not delete {} in namespace {}", scene.resource.name(), scene.other_namespace))
        .await;
    assert!(!reviews(&scene, RULES).is_empty(), "no rules review was tried");
    assert!(!reviews(&scene, ACCESS).is_empty());
}

#[tokio::test]
async fn access_reviews_decide_when_a_rules_review_is_incomplete() {
    // This is how a cluster answers whose webhook authorizer cannot list its rules.
    let status =
        json!({"resourceRules": [], "nonResourceRules": [], "incomplete": true, "evaluationError": "unsupported"});
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {}, "status": status});
    let headers = vec![("content-type", "application/json".to_owned())];
    assert_access_reviews_decide(Fault::Answer { status: 201, headers, body: review.to_string() }).await;
}

#[tokio::test]
async fn access_reviews_decide_when_rules_reviews_are_refused() {
    assert_access_reviews_decide(Fault::status(403)).await;
}
