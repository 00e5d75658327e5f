//! Expressions that can have a result without every lookup that they name.

use serde_json::json;
use testbed::{Reply, Service};

use super::TARGETS;
use crate::SEXTON;
use crate::scheduler::site::{Site, wait_for_at_least};
use crate::watching::{ALONE, SCANNED, watch, with_rule};

#[tokio::test]
async fn a_lookup_that_the_result_does_not_need_causes_no_further_decisions() {
    let (site, service) = (Site::new().await, Service::start(|_| Reply::json(json!({"x": 1}))).await);
    site.seed("w", 0..20, json!({"stale": false})).await;
    let mut spec = watch(with_rule(json!({"when": "lookups.a.x == 1 && object.spec.stale"})));
    spec["lookups"]["a"] = json!({"url": service.url(), "query": {"name": "object.metadata.name"}, "refresh": "1h"});
    let replica = site.run(&[ALONE, &site.job("job", spec), "--allow-host", service.host()]).await;
    replica.wait_for_metric(TARGETS, &[], 20.0).await;

    // By the time that a later object is decided, any needless decision has had its chance.
    site.seed("later", 0..1, json!({"stale": false})).await;
    replica.wait_for_metric(TARGETS, &[], 21.0).await;
    wait_for_at_least(&replica, SCANNED, &[], 21.0).await;

    assert_eq!(replica.metric(SCANNED, &[]).await, Some(21.0));
}

#[tokio::test]
async fn one_true_lookup_is_enough_for_an_or_whichever_side_is_down() {
    let site = Site::new().await;
    let service = Service::start(|request| match request.name() {
        "up" => Reply::json(json!({"x": true})),
        _ => Reply::status(500),
    })
    .await;
    let lookup = |name: &str| json!({"url": format!("{}/{name}", service.url())});

    for when in ["lookups.up.x || lookups.down.x", "lookups.down.x || lookups.up.x"] {
        site.seed_stale("w", 1).await;
        let mut spec = watch(with_rule(json!({"when": when})));
        spec["lookups"] = json!({"up": lookup("up"), "down": lookup("down")});
        let job = site.job("job", spec);

        let plan = SEXTON.output(site.proxy.user(), &["plan", &job, "-o=json", "--allow-host", service.host()]).await;
        assert_eq!(plan.json_lines()[0]["verdict"], "act", "{when}\n{plan}");
        let _replica = site.run(&[ALONE, &job, "--allow-host", service.host()]).await;
        site.wait_until_empty().await;
    }
}
