//! What a watch counts over time: `for`, a hold's `until`, and caps.

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Replica, Signal, eventually, eventually_some};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{WAITING, first_delete, in_seconds, start, watch, with_rule};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn stale_for_an_hour() -> Value {
    let hold = json!({"reason": "busy", "when": "has(object.spec.busy)"});
    with_rule(json!({"when": "object.spec.stale", "for": "1h", "unless": [hold]}))
}

/// The start of the only timer.
async fn saved_timer(site: &Site) -> Option<Timestamp> {
    site.state.job("job").await.timers().pop()
}

async fn timer_after(site: &Site, earlier: Timestamp) -> Timestamp {
    eventually_some("a new timer is saved", async || saved_timer(site).await.filter(|start| *start > earlier)).await
}

async fn kill(replica: Replica) {
    replica.signal(Signal::Kill);
    replica.exit().await;
}

/// One widget whose saved timer has run out, and no replica.
async fn site_with_an_expired_timer() -> Site {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let replica = start(&site, stale_for_an_hour()).await;
    let started = timer_after(&site, Timestamp::UNIX_EPOCH).await;
    kill(replica).await;
    site.state.edit("job", |state| state.set_timers(started - HOUR * 2)).await;
    site
}

async fn assert_timer_starts_again(site: &Site, spec: Value) {
    let replica = start(site, spec).await;
    timer_after(site, Timestamp::now() - HOUR).await;
    replica.wait_for_metric(WAITING, &[], 1.0).await;
    assert!(site.deletes().is_empty());
}

#[tokio::test]
async fn a_timer_survives_a_killed_leader_and_fires_no_earlier_than_it_would_have() {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let job = site.job("job", watch(stale_for_an_hour()));
    let timings = [
        "--leader-election-lease-duration=6s",
        "--leader-election-renew-deadline=4s",
        "--leader-election-retry-period=500ms",
    ];
    let args = [&["-n", &site.namespace, &job], &timings[..]].concat();
    let leader = SEXTON.replica(&site.cluster.user(), &args).await;
    let started = timer_after(&site, Timestamp::UNIX_EPOCH).await;
    let standby = SEXTON.replica(&site.cluster.user(), &args).await;

    kill(leader).await;
    let killed = Timestamp::now();
    standby.wait_for_metric(WAITING, &[], 1.0).await;
    site.state.wait_for("job", "the standby watches", |state| state.watched_at() > Some(killed)).await;
    assert_eq!(saved_timer(&site).await, Some(started));

    kill(standby).await;
    let due = in_seconds(12);
    site.state.edit("job", |state| state.set_timers(due - HOUR)).await;
    let _next = SEXTON.replica(site.proxy.user(), &args).await;
    site.wait_until_empty().await;
    assert!(first_delete(&site, "w-000") >= due);
}

#[tokio::test]
async fn a_timer_starts_again_after_the_match_ends_or_a_hold_applies() {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let _replica = start(&site, stale_for_an_hour()).await;
    let mut started = timer_after(&site, Timestamp::UNIX_EPOCH).await;

    for interruption in [json!({"stale": false}), json!({"busy": true})] {
        site.widgets.patch("w-000", json!({"spec": interruption})).await;
        eventually("the timer stops", async || saved_timer(&site).await.is_none()).await;
        // A start is saved rounded up to a second, so a new one differs only after that second.
        eventually("the saved start has passed", async || Timestamp::now() > started).await;
        site.widgets.patch("w-000", json!({"spec": {"stale": true, "busy": null}})).await;
        started = timer_after(&site, started).await;
    }
}

#[tokio::test]
async fn a_timer_that_ran_out_during_a_short_restart_fires() {
    let site = site_with_an_expired_timer().await;
    let _replica = start(&site, stale_for_an_hour()).await;
    site.wait_until_empty().await;
}

#[tokio::test]
async fn a_timer_starts_again_when_the_rule_is_edited() {
    let mut edited = stale_for_an_hour();
    edited["rules"][0]["when"] = json!("has(object.spec.stale)");
    assert_timer_starts_again(&site_with_an_expired_timer().await, edited).await;
}

#[tokio::test]
async fn a_timer_starts_again_when_nobody_watched_for_long() {
    let site = site_with_an_expired_timer().await;
    site.state.edit("job", |state| state.set_watched_at(Timestamp::now() - HOUR)).await;
    assert_timer_starts_again(&site, stale_for_an_hour()).await;
}

#[tokio::test]
async fn a_timer_starts_again_after_the_job_was_suspended() {
    let site = site_with_an_expired_timer().await;
    let mut suspended = stale_for_an_hour();
    suspended["suspend"] = json!(true);
    let replica = start(&site, suspended).await;
    eventually("the timer stops", async || saved_timer(&site).await.is_none()).await;
    kill(replica).await;
    assert_timer_starts_again(&site, stale_for_an_hour()).await;
}

#[tokio::test]
async fn a_hold_lapses_at_its_until_with_no_event() {
    let site = Site::new().await;
    site.seed("w", 0..2, json!({"until": in_seconds(3600).to_string()})).await;
    let hold = json!({"reason": "leased", "when": "true", "until": "timestamp(object.spec.until)"});
    let replica = start(&site, with_rule(json!({"unless": [hold]}))).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "leased")], 2.0).await;

    let until = in_seconds(3);
    site.widgets.patch("w-000", json!({"spec": {"until": until.to_string()}})).await;

    eventually("only the other is left", async || site.widgets.names().await == ["w-001"]).await;
    assert!(first_delete(&site, "w-000") >= until);
}

/// `spec` allows two deletes an hour.
async fn assert_cap_survives_a_restart(spec: Value) {
    let site = Site::new().await;
    for (set, held) in [("first", 3.0), ("second", 8.0)] {
        site.seed_stale(set, 5).await;
        let replica = start(&site, spec.clone()).await;
        replica.wait_for_metric("sexton_held_objects", &[("reason", "max-actions")], held).await;
        replica.wait_for_metric("sexton_backlog_objects", &[], held).await;
        assert_eq!(replica.metric("sexton_cap_reached", &[]).await, Some(1.0));
        assert_eq!(site.deletes().len(), 2);
        kill(replica).await;
    }
}

#[tokio::test]
async fn the_hourly_cap_of_a_watch_survives_a_restart() {
    assert_cap_survives_a_restart(json!({"limits": {"maxActions": 2}})).await;
}

#[tokio::test]
async fn the_cap_of_a_rule_survives_a_restart() {
    assert_cap_survives_a_restart(with_rule(json!({"maxActions": {"count": 2, "per": "1h"}}))).await;
}

#[tokio::test]
async fn the_cap_of_a_rule_lets_more_go_when_its_period_has_passed() {
    let site = Site::new().await;
    site.seed_stale("w", 2).await;
    let before = Timestamp::now();
    let _replica = start(&site, with_rule(json!({"maxActions": {"count": 1, "per": "5s"}}))).await;
    site.wait_until_empty().await;
    assert!(first_delete(&site, &site.deletes()[1]).duration_since(before).as_secs() >= 5);
}
