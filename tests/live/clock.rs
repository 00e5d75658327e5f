//! A replica's wall clock jumps by a year, forwards or backwards.
//!
//! The replicas talk to the proxy, since no TLS certificate is valid on such a clock.

use futures::future::join_all;
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Proxy, Replica, WallClock, eventually, unique};

use crate::SEXTON;
use crate::scheduler::site::{RUNS, SUCCESS, Site, wait_for_at_least};
use crate::watching::{ALONE, WAITING, first_delete, in_seconds, wait_until_gone, watch, with_rule};

const JUMPS: [SignedDuration; 2] = [WallClock::YEAR, SignedDuration::from_secs(-WallClock::YEAR.as_secs())];

async fn in_both_directions(case: impl AsyncFn(Site, WallClock, SignedDuration)) {
    join_all(JUMPS.map(async |jump| case(Site::new().await, WallClock::new(SEXTON), jump).await)).await;
}

async fn start(site: &Site, clock: &WallClock, spec: Value) -> Replica {
    clock.sexton().replica(site.proxy.user(), &["-n", &site.namespace, ALONE, &site.job("job", spec)]).await
}

/// Shows that the jump reached the process.
async fn wait_for_log_dated(replica: &Replica, jump: SignedDuration) {
    let is_dated = async || replica.logs().contains(&(Timestamp::now() + jump).strftime("%Y-%m-").to_string());
    eventually("the log has the wrong year", is_dated).await;
}

async fn seed_due(site: &Site, prefix: &str, due: Timestamp) {
    site.seed(prefix, 0..1, json!({"due": due.to_string()})).await;
}

fn when_due() -> Value {
    with_rule(json!({"due": "timestamp(object.spec.due)"}))
}

/// Beside `rule`, deletes at once what is marked `probe`.
fn with_probe(rule: Value) -> Value {
    let probe = json!({"name": "probe", "when": "has(object.spec.probe)", "action": {"delete": {}}});
    watch(json!({"rules": [probe, with_rule(rule)["rules"][0]]}))
}

/// Has every widget judged again, and returns once a later one has been acted on.
async fn stir(site: &Site) {
    for name in site.widgets.names().await {
        site.widgets.patch(&name, json!({"spec": {"stirred": true}})).await;
    }
    site.seed("probe", 0..1, json!({"probe": true})).await;
    wait_until_gone(site, "probe-000").await;
}

#[tokio::test]
async fn a_watch_deletes_nothing_early_and_nothing_a_year_late() {
    in_both_directions(async |site, clock, jump| {
        seed_due(&site, "later", in_seconds(3600)).await;
        let replica = start(&site, &clock, watch(when_due())).await;
        replica.wait_for_metric(WAITING, &[], 1.0).await;
        clock.set_offset(jump);
        site.widgets.patch("later-000", json!({"spec": {"stirred": true}})).await;
        let due = in_seconds(4);
        seed_due(&site, "soon", due).await;

        wait_until_gone(&site, "soon-000").await;
        wait_for_log_dated(&replica, jump).await;
        // The server's clock is read in whole seconds.
        assert!(first_delete(&site, "soon-000") >= due - SignedDuration::from_secs(2));
        assert_eq!(site.deletes(), ["soon-000"]);
    })
    .await;
}

#[tokio::test]
async fn a_sweep_that_starts_on_a_wrong_clock_deletes_just_what_is_due() {
    in_both_directions(async |site, clock, jump| {
        seed_due(&site, "later", in_seconds(3600)).await;
        seed_due(&site, "past", Timestamp::now() - SignedDuration::from_hours(1)).await;
        clock.set_offset(jump);
        clock.sexton().output(site.proxy.user(), &["once", &site.job("job", when_due())]).await.exits(0);
        assert_eq!(site.deletes(), ["past-000"]);
    })
    .await;
}

#[tokio::test]
async fn a_jump_fires_no_timer() {
    in_both_directions(async |site, clock, jump| {
        site.seed_stale("w", 1).await;
        let replica = start(&site, &clock, with_probe(json!({"for": "1h"}))).await;
        replica.wait_for_metric(WAITING, &[], 1.0).await;
        clock.set_offset(jump);
        stir(&site).await;
        wait_for_log_dated(&replica, jump).await;
        // A timer that began in the wrong year must not fire when the clock is put right.
        site.seed_stale("x", 1).await;
        replica.wait_for_metric(WAITING, &[], 2.0).await;
        clock.set_offset(SignedDuration::ZERO);
        stir(&site).await;
        assert_eq!(site.widgets.names().await, ["w-000", "x-000"]);
    })
    .await;
}

#[tokio::test]
async fn a_jump_refills_no_cap() {
    in_both_directions(async |site, clock, jump| {
        site.seed_stale("w", 5).await;
        let replica = start(&site, &clock, with_probe(json!({"maxActions": {"count": 2, "per": "1h"}}))).await;
        eventually("the cap is spent", async || site.widgets.names().await.len() == 3).await;
        for offset in [jump, SignedDuration::ZERO] {
            clock.set_offset(offset);
            stir(&site).await;
            wait_for_log_dated(&replica, offset).await;
        }
        assert_eq!(site.widgets.names().await.len(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_jump_loses_no_slot_and_adds_none() {
    in_both_directions(async |site, clock, jump| {
        let began = Timestamp::now();
        let replica = start(&site, &clock, json!({"triggers": {"schedule": "@every 8s"}})).await;
        wait_for_at_least(&replica, "sexton_next_run_timestamp_seconds", &[], 1.0).await;
        for offset in [jump, SignedDuration::ZERO] {
            clock.set_offset(offset);
            site.seed_stale(&unique("w"), 1).await;
            site.wait_until_empty().await;
            wait_for_log_dated(&replica, offset).await;
        }
        let runs = replica.metric(RUNS, SUCCESS).await.unwrap_or_default();
        assert!(runs <= Timestamp::now().duration_since(began).as_secs_f64() / 8.0 + 1.0, "{runs} runs");
    })
    .await;
}

#[tokio::test]
async fn a_jump_on_the_leader_or_the_standby_moves_no_lease() {
    let site = Site::new().await;
    let job = site.job("job", watch(json!({})));
    let timings = [
        "--leader-election-lease-duration=30s",
        "--leader-election-renew-deadline=20s",
        "--leader-election-retry-period=300ms",
    ];
    let args = [&["-n", &site.namespace, &job], &timings[..]].concat();
    let clocks = [WallClock::new(SEXTON), WallClock::new(SEXTON)];
    let leader = clocks[0].sexton().replica(site.proxy.user(), &args).await;
    leader.wait_until_leading().await;
    let proxy = Proxy::start(&site.cluster, &site.cluster.user()).await;
    let standby = clocks[1].sexton().replica(proxy.user(), &args).await;
    crate::watching::wait_for_watch(&proxy, "leases").await;

    let renewals = || site.cluster.audit(site.proxy.user()).resource("leases").writes().code(200).len();
    for jump in JUMPS {
        clocks[0].set_offset(jump);
        clocks[1].set_offset(-jump);
        let before = renewals();
        eventually("the leader goes on renewing", async || renewals() >= before + 4).await;
        site.seed_stale("w", 1).await;
        site.wait_until_empty().await;
        wait_for_log_dated(&leader, jump).await;
    }
    assert!(leader.leads().await && !standby.leads().await);
    assert!(!leader.logs().contains("no longer leading"));
    assert!(site.cluster.audit(proxy.user()).writes().is_empty());
}
