//! Watches that break, and what the gap means for timers.

use std::time::Duration;

use serde_json::json;
use testbed::state::State;
use testbed::{ControlPlane, Fault, Options, Proxy, Request, eventually};

use super::{TARGETS, held};
use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, job_file, lists, start, wait_for_watch, wait_until_gone, watch, with_rule};

fn is_widget_watch(request: &Request) -> bool {
    request.is_watch() && request.is_for("widgets")
}

#[tokio::test]
async fn the_watch_of_a_quiet_resource_recovers_from_three_503s_in_a_row() {
    let site = Site::new().await;
    site.seed("w", 0..1, json!({"stale": false})).await;
    // The cluster moves on while the widgets do not, so a list has a version that their watch cache never reaches.
    site.cluster.namespace().await;
    let mut faults = (0..3).map(|_| Fault::status(503));
    site.proxy.steer(move |request| is_widget_watch(request).then(|| faults.next()).flatten().unwrap_or(Fault::Pass));
    let _replica = start(&site, with_rule(json!({"when": "object.spec.stale", "for": "1s"}))).await;

    eventually("it watches again", async || {
        let listed = lists(&site.proxy, "widgets").len();
        assert!(listed <= 6, "{listed} lists, and no new watch");
        site.proxy.open_watches("widgets") == 1
    })
    .await;

    site.widgets.patch("w-000", json!({"spec": {"stale": true}})).await;
    site.wait_until_empty().await;
}

/// A watch from a version that the restored etcd has yet to reach is accepted, and stays silent.
#[tokio::test]
async fn a_watch_recovers_when_etcd_is_restored_from_a_backup() {
    let cluster = ControlPlane::private(Options { no_audit: true, ..Options::default() }).await;
    let (namespace, resource) = (cluster.namespace().await, cluster.widgets().await);
    let widgets = resource.objects(&cluster).within(&namespace);
    let widget = |name: &str, stale: bool| resource.object(name, json!({"spec": {"stale": stale}}));
    let proxy = Proxy::start(&cluster, &cluster.user()).await;
    let mut spec = watch(with_rule(json!({"when": "object.spec.stale"})));
    spec["target"] = json!({"resources": [resource.name()]});
    let replica = SEXTON.replica(proxy.user(), &[ALONE, "-n", &namespace, &job_file(spec)]).await;
    wait_for_watch(&proxy, "widgets").await;
    let backup = cluster.back_up_etcd().await;
    widgets.create_all((0..300).map(|n| widget(&format!("lost-{n}"), false))).await;
    replica.wait_for_metric(TARGETS, &[], 300.0).await;

    cluster.restore_etcd(&backup).await;

    assert!(widgets.names().await.is_empty());
    widgets.create(widget("new", true)).await;
    eventually("the new widget goes", async || widgets.names().await.is_empty()).await;
    replica.wait_for_metric(TARGETS, &[], 0.0).await;
}

#[tokio::test]
async fn a_timer_that_ends_while_the_watch_is_down_is_held_until_the_changes_are_known() {
    let site = Site::new().await;
    site.seed_stale("w", 2).await;
    let mut is_down = false;
    site.proxy.inject(Fault::status(503), move |request| {
        is_down |= is_widget_watch(request);
        // Single widgets can still be read, so only the hold keeps them from being deleted.
        let is_for_one = request.param("fieldSelector").is_some_and(|fields| fields.contains("metadata.name=w-"));
        is_down && request.name() == "widgets" && !is_for_one
    });
    let replica = start(&site, with_rule(json!({"when": "object.spec.stale", "for": "5s"}))).await;

    eventually("both are held", async || {
        assert_eq!(site.deletes(), [""; 0], "a timer fired while the watch was down");
        held(&replica, "unwatched").await == 2.0
    })
    .await;

    site.widgets.patch("w-000", json!({"spec": {"stale": false}})).await;
    site.proxy.heal();
    wait_until_gone(&site, "w-001").await;
    eventually("neither is held", async || held(&replica, "unwatched").await == 0.0).await;
    assert_eq!(site.widgets.names().await, ["w-000"]);
}

#[tokio::test]
async fn a_list_that_takes_longer_than_a_fail_over_does_not_restart_a_timer_of_a_week() {
    let site = Site::new().await;
    let state = State::new(&site.cluster, &site.namespace);
    let rule = |period: &str| json!({"name": period, "when": format!("object.spec.period == '{period}'"), "for": period, "action": {"delete": {}}});
    let job = site.job("job", watch(json!({"rules": [rule("7d"), rule("1s")]})));
    // A fail-over counts as two leases and five seconds, so here as seven seconds.
    let timings = ["lease-duration=1s", "renew-deadline=500ms", "retry-period=100ms"];
    let timings = timings.map(|timing| format!("--leader-election-{timing}"));
    let args = [&[ALONE, "-n", &site.namespace, &job][..], &timings.each_ref().map(String::as_str)].concat();
    let _replica = SEXTON.replica(site.proxy.user(), &args).await;
    let start_timer = async |name: &str| {
        let widget = site.widgets.create(site.resource.object(name, json!({"spec": {"period": "7d"}}))).await;
        let uid = widget["metadata"]["uid"].as_str().unwrap().to_owned();
        let saved = state.wait_for("job", "the timer is saved", |job| !job.records(&uid).timers.is_empty()).await;
        (uid, saved)
    };
    let (uid, before) = start_timer("old").await;
    eventually("the widgets are watched", async || site.proxy.open_watches("widgets") == 1).await;

    let (listed, mut expiry) = (lists(&site.proxy, "widgets").len(), Some(Fault::status(410)));
    site.proxy.steer(move |request| match request {
        _ if request.is_list_of("widgets") => Fault::Delay(Duration::from_secs(9)),
        _ if is_widget_watch(request) => expiry.take().unwrap_or(Fault::Pass),
        _ => Fault::Pass,
    });
    site.proxy.break_watches("widgets");
    eventually("it lists again", async || lists(&site.proxy, "widgets").len() > listed).await;
    // A short timer can fire only when the gap is over and has been judged.
    site.seed("brief", 0..1, json!({"period": "1s"})).await;
    wait_until_gone(&site, "brief-000").await;

    let (_, after) = start_timer("new").await;
    assert_eq!(after.records(&uid).timers, before.records(&uid).timers);
}
