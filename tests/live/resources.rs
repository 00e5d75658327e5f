//! Jobs as SextonJob resources.

mod definition;
pub mod scene;

use std::time::Duration;

use serde_json::json;
use testbed::{Fault, Proxy, eventually, rule};

use self::scene::{Scene, wait_until_cancelled};

#[tokio::test]
async fn ready_names_a_bad_expression_or_a_missing_resource_and_other_jobs_go_on() {
    let scene = Scene::new().await;
    let _replica = scene.run().await;
    for set in ["bad", "missing", "absent", "good"] {
        let mut job = scene.job(set);
        job["spec"]["triggers"] = json!({"watch": true});
        scene.jobs.create(job).await;
        scene.expect(set, "True", "Active", "").await;
    }
    scene.edit("bad", json!({"rules": [{"name": "all", "when": "1 +", "action": {"delete": {}}}]})).await;
    scene.edit("missing", json!({"target": {"resources": ["gadgets.example.test"]}})).await;
    scene.edit("absent", json!({"target": {"resources": ["gadgets.example.test"], "optional": true}})).await;
    scene.expect("bad", "False", "InvalidJob", "spec.rules[0].when").await;
    scene.expect("missing", "False", "ResourceMissing", "gadgets.example.test").await;
    scene.expect("absent", "True", "NotApplicable", "not installed").await;
    assert_eq!(scene.wait_for_event("bad", "NotReady").await["type"], "Warning");

    scene.seed("bad", 1).await;
    scene.seed("good", 1).await;
    scene.wait_until_gone("good").await;
    assert_eq!(scene.left("bad").await, 1);
    scene.edit("bad", json!({"rules": scene.job("bad")["spec"]["rules"]})).await;
    scene.wait_until_gone("bad").await;
}

#[tokio::test]
async fn ready_names_missing_rights_and_the_job_recovers_when_they_are_granted() {
    let scene = Scene::new().await;
    scene.seed("a", 3).await;
    scene.jobs.create(scene.job("a")).await;
    let widgets = |verbs| rule(scene.resource.group(), &["widgets"], verbs);
    let mut rules = vec![
        rule("sexton.dev", &["sextonjobs", "sextonjobs/status"], &["list", "watch", "patch"]),
        rule("coordination.k8s.io", &["leases"], &["*"]),
        rule("", &["events"], &["create"]),
        rule("", &["namespaces"], &["get", "list", "watch"]),
        widgets(&["get", "list", "watch"]),
    ];
    let user = scene.cluster.user_with(&rules).await;
    // A sweep could then fail before the missing right is known.
    let proxy = Proxy::start(&scene.cluster, &user).await;
    proxy.inject(Fault::Delay(Duration::from_secs(1)), |request| request.is_for("selfsubjectrulesreviews"));
    let _replica = scene.run_as(proxy.user(), "test", &[]).await;
    scene.expect("a", "False", "StateUnavailable", "configmaps").await;

    rules.push(rule("", &["configmaps"], &["*"]));
    scene.cluster.grant(&user, &rules).await;
    scene.expect("a", "False", "Forbidden", "delete widgets").await;
    scene.wait_for(&scene.name("a"), "shows its backlog", |job| job["status"]["backlog"] == 3).await;
    assert_eq!(scene.wait_for_event("a", "RunFailed").await["type"], "Warning");

    rules.push(widgets(&["delete"]));
    scene.cluster.grant(&user, &rules).await;
    scene.wait_until_gone("a").await;
    scene.expect("a", "True", "Active", "").await;
}

#[tokio::test]
async fn a_run_gives_its_figures_in_few_status_writes_and_one_event() {
    let scene = Scene::new().await;
    scene.seed("a", 40).await;
    let mut job = scene.job("a");
    job["spec"]["limits"]["rate"] = json!(10);
    scene.jobs.create(job).await;
    let _replica = scene.run().await;
    let job = scene.wait_for(&scene.name("a"), "has run", |job| job["status"]["lastRun"].is_string()).await;
    let status = &job["status"];
    assert_eq!((&status["counts"]["act"], &status["backlog"]), (&json!(40), &json!(0)), "{status}");
    assert_eq!(status["lastSuccess"], status["lastRun"]);
    assert!(status["nextRun"].as_str() > status["lastRun"].as_str(), "{status}");
    assert_eq!(scene.wait_for_event("a", "RunFinished").await["message"], "40 act");
    assert_eq!(scene.proxy.requests(|request| request.is_for("events")).len(), 1);

    let writes = scene.proxy.requests(|request| request.is_for("sextonjobs") && request.name() == "status");
    let seconds = (writes.last().unwrap().arrived - writes[0].arrived).as_secs() as usize;
    assert!(writes.len() <= 3 + seconds / 5, "{} writes in {seconds}s", writes.len());
}

#[tokio::test]
async fn objects_in_error_share_one_event() {
    let scene = Scene::new().await;
    scene.seed("a", 10).await;
    scene.proxy.inject(Fault::status(422), |request| request.is_delete());
    scene.jobs.create(scene.job("a")).await;
    let _replica = scene.run().await;
    let event = scene.wait_for_event("a", "RunFailed").await;
    assert!(event["message"].as_str().unwrap().contains("10 object(s) in error"), "{event}");
    // `ObjectsInError` may come first, while the sweep is under way.
    assert!(scene.events("a").await.len() <= 2);
}

#[tokio::test]
async fn adding_editing_suspending_and_deleting_take_effect_in_mid_sweep() {
    let scene = Scene::new().await;
    scene.seed("a", 3).await;
    scene.seed("b", 1).await;
    let gate = scene.hold("a");
    let _replica = scene.run().await;
    let mut job = scene.job("a");
    job["metadata"]["finalizers"] = json!(["example.test/slow"]);
    scene.jobs.create(job).await;
    gate.wait_for(1).await;

    scene.jobs.create(scene.job("b")).await;
    scene.wait_until_gone("b").await;
    for (key, reason) in [("suspend", "Suspended"), ("dryRun", "Active")] {
        scene.edit("a", json!({key: true})).await;
        wait_until_cancelled(&gate).await;
        scene.expect("a", "True", reason, "").await;
        scene.edit("a", json!({key: false})).await;
        gate.wait_for(1).await;
    }
    scene.jobs.delete(&scene.name("a")).await;
    wait_until_cancelled(&gate).await;
    assert_eq!(scene.left("a").await, 3);
    // A held delete that merely timed out would have been sent again.
    assert_eq!(scene.proxy.requests(|request| request.is_delete() && request.name().starts_with("a-")).len(), 3);
}

#[tokio::test]
async fn a_follower_touches_only_the_lease_and_reads_the_jobs_when_it_takes_over() {
    let scene = Scene::new().await;
    scene.jobs.create(scene.job("a")).await;
    let leader = scene.run().await;
    scene.expect("a", "True", "Active", "").await;
    let user = scene.cluster.user();
    let _follower = scene.run_as(&user, "test", &[]).await;
    eventually("the follower reads the Lease", async || !scene.cluster.audit(&user).resource("leases").is_empty())
        .await;
    scene.edit("a", json!({"suspend": true})).await;
    scene.expect("a", "True", "Suspended", "").await;
    let others = scene.cluster.audit(&user).matching(|event| !["", "leases"].contains(&event.resource.as_str()));
    assert!(others.is_empty(), "{others:?}");

    leader.signal(testbed::Signal::Terminate);
    leader.exit().await;
    scene.seed("a", 1).await;
    scene.edit("a", json!({"suspend": false})).await;
    scene.wait_until_gone("a").await;
}

#[tokio::test]
async fn two_installs_share_the_jobs_by_label() {
    let scene = Scene::new().await;
    let mut installs = Vec::new();
    for set in ["a", "b"] {
        scene.seed(set, 1).await;
        scene.jobs.create(scene.job(set)).await;
        let lease = ["--leader-election-lease-name", set];
        installs.push(scene.run_as(&scene.cluster.user(), &format!("set={set}"), &lease).await);
    }
    let deletes = |install: usize| scene.cluster.audit(&installs[install].user).verb("delete").names();
    eventually("each deletes its own", async || deletes(0) == ["a-0"] && deletes(1) == ["b-0"]).await;
    assert!(installs[0].leads().await && installs[1].leads().await);

    scene.wait_for_event("a", "RunFinished").await;
    scene.seed("a", 1).await;
    scene.jobs.patch(&scene.name("a"), json!({"metadata": {"labels": {"set": "b"}}})).await;
    eventually("the second takes the job", async || deletes(1) == ["a-0", "b-0"]).await;
    let labels = [("job_name", &*scene.name("a"))];
    eventually("the first drops it", async || installs[0].metric("sexton_job_active", &labels).await.is_none()).await;
}
