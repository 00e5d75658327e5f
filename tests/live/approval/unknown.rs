//! What a job cannot see or find out does not let it pass.

use serde_json::{Value, json};
use testbed::{Fault, Proxy, Reply, Request, eventually, rule};

use super::scene::{COUNT, Scene, selects, wait_until_held};
use crate::scheduler::site::RARELY;
use crate::watching::{ALONE, with_rule};

#[tokio::test]
async fn a_job_that_is_applied_before_its_permissions_waits_once_it_has_them() {
    let scene = Scene::new().await;
    let hidden = scene.cluster.widgets().await;
    let widget = |n| hidden.object(&format!("blind-{n}"), json!({}));
    hidden.objects(&scene.cluster).within(&scene.namespace).create_all((0..3).map(widget)).await;
    // One job may not list its targets. The other may not list what would hold them.
    scene.write("blind", json!({"target": {"resources": [hidden.name()]}}));
    let mut guarded = with_rule(json!({"when": "size(related.users(object.metadata.name)) == 0"}));
    guarded["related"] = json!({"users": {"resources": [hidden.name()], "key": "object.metadata.name"}});
    scene.add("guarded", guarded).await;
    let mut rules = vec![rule("", &["configmaps", "namespaces"], &["*"]), rule(scene.resource.group(), &["*"], &["*"])];
    let user = scene.cluster.user_with(&rules).await;
    let proxy = Proxy::start(&scene.cluster, &user).await;

    let replica = scene.run_as(proxy.user(), &[ALONE, &scene.file("blind"), &scene.file("guarded")]).await;

    for job in ["blind", "guarded"] {
        scene.wait_for_status(job, &["Forbidden"]).await;
    }
    replica.wait_for_metric(COUNT, &[("job_name", "guarded")], 3.0).await;

    rules.push(rule(hidden.group(), &["*"], &["*"]));
    scene.cluster.grant(&user, &rules).await;

    for job in ["blind", "guarded"] {
        wait_until_held(&replica, job, 3).await;
        replica.wait_for_metric(COUNT, &[("job_name", job)], 3.0).await;
        scene.wait_for_status(job, &["NeedsApproval"]).await;
    }
    assert!(proxy.requests(Request::is_delete).is_empty());
}

#[tokio::test]
async fn an_object_whose_lookup_has_no_usable_answer_counts_until_the_answer_comes() {
    let scene = Scene::new().await;
    scene.service.answer(|request| match request.param("name").unwrap().ends_with("-000") {
        true => Reply::status(503),
        false => Reply::json(json!({"status": "starting up"})),
    });
    let mut spec = with_rule(json!({"when": "lookups.inventory.retired"}));
    spec["lookups"] =
        json!({"inventory": {"url": scene.service.url(), "query": {"name": "object.metadata.name"}, "refresh": "1s"}});
    for job in ["many", "few"] {
        scene.add(job, spec.clone()).await;
    }
    let replica = scene.start().await;
    for job in ["many", "few"] {
        scene.expect_wait(&replica, job, 3).await;
    }

    scene.service.answer(|request| {
        let name = request.param("name").unwrap();
        Reply::json(json!({"retired": name.starts_with("many-") || name == "few-000"}))
    });

    eventually("one job passes by itself", async || scene.left("few").await == 2).await;
    scene.wait_for_status("few", &["Active"]).await;
    wait_until_held(&replica, "many", 3).await;
    assert_eq!(scene.deletes(), ["few-000"]);
}

#[tokio::test]
async fn a_look_that_misses_a_page_never_passes() {
    let scene = Scene::new().await;
    let spec = |limit: u32| -> Value {
        json!({"triggers": {"schedule": RARELY, "onStart": true}, "limits": {"approveAbove": limit, "pageSize": 2}})
    };
    // The first page alone is within both limits.
    scene.add("many", spec(2)).await;
    scene.add("few", spec(3)).await;
    let is_later_page = |request: &Request| request.is_list_of("widgets") && request.param("continue").is_some();
    // A refusal is not tried again within a list, so each one ends a look or a sweep.
    scene.proxy.inject(Fault::status(403), is_later_page);

    let replica = scene.start().await;

    for job in ["many", "few"] {
        let refusals = || scene.proxy.requests(|request| is_later_page(request) && selects(request, job)).len();
        eventually(&format!("{job} tries again"), async || refusals() >= 3 || scene.deleted(job) > 0).await;
    }
    assert_eq!(scene.deletes(), [""; 0]);

    scene.proxy.heal();

    scene.wait_until_gone("few").await;
    replica.wait_for_metric(COUNT, &[("job_name", "many")], 3.0).await;
    scene.wait_for_status("many", &["NeedsApproval"]).await;
    assert_eq!(scene.left("many").await, 3);
}
