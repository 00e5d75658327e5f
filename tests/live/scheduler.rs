//! When `sexton run` sweeps: slots, catching up, fail-over, and jobs side by side.

pub mod site;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Fault, Gate, Signal, eventually, rule, unique};

use site::{ERROR, RARELY, RUNS, SUCCESS, Site, wait_for_at_least};

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

/// A schedule that has one slot a day, at this time's hour and minute in UTC.
fn daily_at(time: Timestamp) -> String {
    time.strftime("%-M %-H * * *").to_string()
}

fn every_second() -> Value {
    json!({"triggers": {"schedule": "@every 1s"}})
}

#[tokio::test]
async fn two_bad_objects_are_named_and_stop_neither_the_rest_nor_later_slots() {
    let site = Site::new().await;
    site.seed_stale("w", 99).await;
    site.seed("malformed", 0..1, json!({})).await;
    site.proxy.inject(Fault::status(403), |request| request.is_delete() && request.name() == "w-007");
    let replica = site.run(&[&site.job("sweep", every_second())]).await;

    wait_for_at_least(&replica, RUNS, ERROR, 1.0).await;
    assert_eq!(site.widgets.names().await, ["malformed-000", "w-007"]);
    let logs = replica.logs();
    for name in ["malformed-000", "w-007"] {
        assert!(logs.lines().any(|line| line.contains("is in error") && line.contains(name)), "{logs}");
    }

    wait_for_at_least(&replica, RUNS, ERROR, 21.0).await;
    site.seed_stale("late", 1).await;
    eventually("a later slot deletes", async || site.widgets.get("late-000").await.is_none()).await;
    let metrics = replica.metrics().await;
    assert_eq!(metrics.get("sexton_error_objects", &[]), Some(2.0));
    assert_eq!(metrics.get(RUNS, SUCCESS), Some(0.0));
    assert_eq!(metrics.get("sexton_last_success_timestamp_seconds", &[]), Some(0.0));
}

#[tokio::test]
async fn an_every_minute_job_makes_one_catch_up_run_after_three_days_down() {
    let site = Site::new().await;
    site.last_ran(&["sweep"], hours_ago(72)).await;
    let minute = || Timestamp::now().as_second() / 60;
    let job = site.job("sweep", json!({"triggers": {"schedule": "* * * * *"}}));
    let first_minute = minute();
    let replica = site.run(&[&job]).await;

    let runs = site.unasked_runs(&replica, "sweep").await;
    let new_slots = (minute() - first_minute) as f64;
    assert!((1.0..=1.0 + new_slots).contains(&runs), "{runs} runs, {new_slots} new slots");
}

#[tokio::test]
async fn a_missed_slot_is_caught_up_only_within_the_starting_deadline() {
    let site = Site::new().await;
    site.last_ran(&["in-time", "too-late"], hours_ago(72)).await;
    let schedule = daily_at(hours_ago(2));
    let job =
        |name, deadline| site.job(name, json!({"triggers": {"schedule": schedule, "startingDeadline": deadline}}));
    let replica = site.run(&[&job("in-time", "3h"), &job("too-late", "1h")]).await;

    assert_eq!(site.unasked_runs(&replica, "in-time").await, 1.0);
    assert_eq!(site.unasked_runs(&replica, "too-late").await, 0.0);
}

#[tokio::test]
async fn the_time_zone_decides_whether_a_slot_has_passed() {
    let site = Site::new().await;
    site.last_ran(&["utc", "tokyo"], hours_ago(6)).await;
    // Tokyo is nine hours ahead all year, so there this slot was two hours ago.
    let schedule = daily_at(hours_ago(-7));
    let utc = site.job("utc", json!({"triggers": {"schedule": schedule}}));
    let tokyo = site.job("tokyo", json!({"triggers": {"schedule": schedule, "timeZone": "Asia/Tokyo"}}));
    let replica = site.run(&[&utc, &tokyo]).await;

    assert_eq!(site.unasked_runs(&replica, "utc").await, 0.0);
    assert_eq!(site.unasked_runs(&replica, "tokyo").await, 1.0);
    let metrics = replica.metrics().await;
    let next = |job| metrics.get("sexton_next_run_timestamp_seconds", &[("job_name", job)]).unwrap();
    assert_eq!(next("tokyo") - next("utc"), 15.0 * 3600.0);
}

#[tokio::test]
async fn only_a_job_with_on_start_runs_when_a_replica_becomes_leader() {
    let site = Site::new().await;
    let job = |name, on_start| site.job(name, json!({"triggers": {"schedule": RARELY, "onStart": on_start}}));
    let (on, off) = (job("eager", true), job("patient", false));

    for _term in 0..2 {
        let replica = site.run(&[&on, &off]).await;
        assert_eq!(site.unasked_runs(&replica, "eager").await, 1.0);
        assert_eq!(site.unasked_runs(&replica, "patient").await, 0.0);
        replica.signal(Signal::Terminate);
        assert!(replica.exit().await.success());
    }
}

#[tokio::test]
async fn a_new_job_has_missed_nothing() {
    let site = Site::new().await;
    site.last_ran(&["old"], hours_ago(72)).await;
    let job = |name| site.job(name, json!({"triggers": {"schedule": daily_at(hours_ago(2))}}));
    let replica = site.run(&[&job("old"), &job("new")]).await;

    assert_eq!(site.unasked_runs(&replica, "old").await, 1.0);
    assert_eq!(site.unasked_runs(&replica, "new").await, 0.0);
}

#[tokio::test]
async fn a_fail_over_neither_repeats_a_finished_slot_nor_loses_an_unfinished_one() {
    let site = Site::new().await;
    site.seed_stale("finished", 2).await;
    site.seed_stale("unfinished", 2).await;
    site.last_ran(&["finished", "unfinished"], hours_ago(72)).await;
    let triggers = json!({"schedule": daily_at(hours_ago(2))});
    let job = |name| {
        site.job(name, json!({"target": {"labelSelector": {"matchLabels": {"set": name}}}, "triggers": triggers}))
    };
    let (finished, unfinished) = (job("finished"), job("unfinished"));
    let gate = Gate::default();
    site.proxy
        .inject(Fault::Hold(gate.clone()), |request| request.is_delete() && request.name().starts_with("unfinished"));
    let timings = [
        "--leader-election-lease-duration=6s",
        "--leader-election-renew-deadline=5s",
        "--leader-election-retry-period=1s",
    ];
    let args = [&[&finished, &unfinished, "-n", &site.namespace][..], &timings].concat();
    let leader = crate::SEXTON.replica(site.proxy.user(), &args).await;
    gate.wait_for(2).await;
    site.wait_for_state("unfinished", "one slot is begun", |state| state["unfinished"].is_object()).await;
    site.wait_for_state("finished", "the other is over", |state| {
        let is_begun = state["lastSlot"].as_str().and_then(|slot| slot.parse().ok()) > Some(hours_ago(24));
        is_begun && state["unfinished"].is_null() && state["summary"]["lastSuccess"].is_string()
    })
    .await;

    leader.signal(Signal::Kill);
    let heir = site.run_as(&site.cluster.user(), &[&finished, &unfinished]).await;

    site.wait_until_empty().await;
    assert_eq!(site.unasked_runs(&heir, "unfinished").await, 1.0);
    assert_eq!(site.unasked_runs(&heir, "finished").await, 0.0);
}

#[tokio::test]
async fn a_slow_job_neither_overlaps_itself_nor_delays_another() {
    let site = Site::new().await;
    site.seed_stale("slow", 1).await;
    let job = |name| {
        let mut spec = every_second();
        spec["target"] = json!({"labelSelector": {"matchLabels": {"set": name}}});
        site.job(name, spec)
    };
    let gate = Gate::default();
    site.proxy.inject(Fault::Hold(gate.clone()), |request| request.is_delete() && request.name() == "slow-000");
    let replica = site.run(&[&job("slow"), &job("quick")]).await;
    gate.wait_for(1).await;

    site.seed_stale("quick", 3).await;
    eventually("the other job deletes", async || site.widgets.names().await == ["slow-000"]).await;
    let quick = [("job_name", "quick")];
    let runs = replica.metric(RUNS, &quick).await.unwrap();
    wait_for_at_least(&replica, RUNS, &quick, runs + 3.0).await;
    let lists = site.proxy.requests(|request| request.is_list_of("widgets") && request.query.contains("slow"));
    assert_eq!(lists.len(), 1);
    assert_eq!(replica.metric(RUNS, &[("job_name", "slow")]).await, Some(0.0));

    gate.open();
    wait_for_at_least(&replica, RUNS, &[("job_name", "slow"), SUCCESS[0]], 2.0).await;
}

#[tokio::test]
async fn two_jobs_take_turns_at_the_rate_whatever_their_concurrency() {
    let site = Site::new().await;
    site.seed_stale("wide", 40).await;
    site.seed_stale("narrow", 40).await;
    let job = |name, concurrency| {
        let target = json!({"labelSelector": {"matchLabels": {"set": name}}});
        site.job(name, json!({"target": target, "triggers": {"schedule": RARELY, "onStart": true}, "limits": {"concurrency": concurrency}}))
    };
    let gate = Gate::default();
    site.proxy.inject(Fault::HoldAnswer(gate.clone()), |request| request.is_list_of("widgets"));
    let _replica = site.run(&[&job("wide", 64), &job("narrow", 8), "--rate=20"]).await;
    gate.wait_for(2).await;
    let opened = Timestamp::now();
    gate.open();
    site.wait_until_empty().await;

    let deletes = site.deletes();
    let narrow = deletes[..40].iter().filter(|name| name.starts_with("narrow")).count();
    assert!((13..=27).contains(&narrow), "{deletes:?}");
    // At a rate each they would need two seconds. A busy machine only makes it longer.
    let last = site.proxy.requests(|request| request.is_delete())[79].time;
    assert!(last.duration_since(opened) > SignedDuration::from_secs(3));
}

#[tokio::test]
async fn a_job_says_that_its_resource_is_missing_and_starts_when_it_appears() {
    let site = Site::new().await;
    let group = format!("{}.example.test", unique("late"));
    let resource = format!("gadgets.{group}");
    let job = |name, optional| {
        let mut spec = every_second();
        spec["target"] = json!({"resources": [resource], "optional": optional});
        site.job(name, spec)
    };
    let replica = site.run(&[&job("required", false), &job("optional", true)]).await;

    site.wait_for_state("required", "the job names the resource", |state| {
        state["readiness"][0] == "ResourceMissing" && state["readiness"][1].to_string().contains(&resource)
    })
    .await;
    replica.wait_for_log("the target is not installed").await;
    replica.wait_for_metric("sexton_job_active", &[("job_name", "optional")], 0.0).await;
    let metrics = replica.metrics().await;
    assert_eq!(metrics.get("sexton_job_ready", &[("job_name", "required")]), Some(0.0));
    assert_eq!(metrics.get("sexton_job_ready", &[("job_name", "optional")]), Some(1.0));
    assert_eq!(metrics.get("sexton_job_active", &[]), Some(0.0));

    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": resource},
        "spec": {"group": group, "scope": "Namespaced", "names": {"plural": "gadgets", "kind": "Gadget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    });
    let kind = site.cluster.install_crd(&crd.to_string()).await;
    let gadgets = kind.objects(&site.cluster).within(&site.namespace);
    gadgets.create(kind.object("old", json!({"spec": {"stale": true}}))).await;

    eventually("the gadget goes", async || gadgets.names().await.is_empty()).await;
    for job in ["required", "optional"] {
        wait_for_at_least(&replica, RUNS, &[("job_name", job), SUCCESS[0]], 1.0).await;
    }
    replica.wait_for_metric("sexton_job_ready", &[], 2.0).await;
}

#[tokio::test]
async fn a_job_that_lacks_a_verb_names_it_and_catches_up_when_it_is_granted() {
    let site = Site::new().await;
    site.seed_stale("w", 3).await;
    let role = |verbs| {
        [
            rule("coordination.k8s.io", &["leases"], &["*"]),
            rule("", &["configmaps", "events"], &["*"]),
            rule(site.resource.group(), &["widgets"], verbs),
        ]
    };
    let user = site.cluster.user_with(&role(&["get", "list"])).await;
    let job = site.job("sweep", json!({"triggers": {"schedule": RARELY, "onStart": true}}));
    let replica = site.run_as(&user, &[&job]).await;

    let message = format!("may not delete {}", site.resource.name());
    site.wait_for_state("sweep", &message, |state| state["readiness"] == json!(["Forbidden", message])).await;
    replica.wait_for_log(&message).await;
    replica.wait_for_metric(RUNS, ERROR, 1.0).await;
    assert_eq!(replica.metric("sexton_job_ready", &[]).await, Some(0.0));
    assert_eq!(replica.metric("sexton_backlog_objects", &[]).await, Some(3.0));
    assert_eq!(replica.get("/readyz").await.0, 200);

    site.cluster.grant(&user, &role(&["get", "list", "delete"])).await;
    site.wait_until_empty().await;
    replica.wait_for_metric("sexton_job_ready", &[], 1.0).await;
}
