//! Writes that something else keeps undoing.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Replica, Request, eventually};

use super::held;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, start, with_rule};

const MINUTE: Duration = Duration::from_secs(60);
const MOST_WRITES_IN_A_MINUTE: usize = 20;

fn watching() -> Value {
    json!({"watch": true})
}

fn every_second() -> Value {
    json!({"schedule": "@every 1s"})
}

fn writes(site: &Site) -> Vec<Request> {
    site.proxy.requests(|request| request.method != "GET" && request.is_for("widgets"))
}

/// A job that sets the label `owner` to its own name.
fn labeller(site: &Site, name: &str, triggers: &Value) -> String {
    let mut spec = with_rule(json!({"action": {"label": {"set": {"owner": format!("'{name}'")}}}}));
    spec["triggers"] = triggers.clone();
    site.job(name, spec)
}

/// Lets `opponent` undo each write, until Sexton has held the object, has tried again, and has then
/// paused for so long that the rest of the first minute cannot take it past the limit.
async fn assert_backs_off(site: &Site, replica: &Replica, opponent: impl AsyncFn()) {
    let mut writes_until_held = None;
    eventually("Sexton backs off", async || {
        opponent().await;
        let is_held = held(replica, "contested").await > 0.0;
        let writes = writes(site);
        let (Some(first), Some(last)) = (writes.first(), writes.last()) else { return false };
        let so_far = writes.iter().filter(|write| write.arrived - first.arrived < MINUTE).count();
        assert!(so_far <= MOST_WRITES_IN_A_MINUTE, "{so_far} writes to one name in {:?}", first.arrived.elapsed());
        if !is_held {
            return false;
        }
        let has_tried_again = writes.len() > *writes_until_held.get_or_insert(writes.len());
        let to_come = MINUTE.saturating_sub(first.arrived.elapsed()).div_duration_f64(last.arrived.elapsed());
        has_tried_again && so_far as f64 + to_come <= MOST_WRITES_IN_A_MINUTE as f64
    })
    .await;
}

async fn fight_over_an_object(triggers: Value) {
    let site = Site::new().await;
    let replica = site.run(&[ALONE, &site.job("job", json!({"triggers": triggers}))]).await;
    assert_backs_off(&site, &replica, async || {
        if site.widgets.get("w-000").await.is_none() {
            site.seed_stale("w", 1).await;
        }
    })
    .await;

    // Only the contested name is held.
    site.seed_stale("other", 1).await;
    eventually("another object goes", async || site.widgets.get("other-000").await.is_none()).await;
}

async fn fight_over_a_label(triggers: Value) {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let replica = site.run(&[ALONE, &labeller(&site, "job", &triggers)]).await;
    assert_backs_off(&site, &replica, async || {
        if site.widgets.get("w-000").await.unwrap()["metadata"]["labels"]["owner"] == "job" {
            site.widgets.patch("w-000", json!({"metadata": {"labels": {"owner": "controller"}}})).await;
        }
    })
    .await;
}

async fn fight_between_jobs(triggers: Value) {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let replica = site.run(&[ALONE, &labeller(&site, "a", &triggers), &labeller(&site, "b", &triggers)]).await;
    assert_backs_off(&site, &replica, async || {}).await;
}

#[tokio::test]
async fn a_watch_backs_off_from_an_object_that_keeps_coming_back() {
    fight_over_an_object(watching()).await;
}

#[tokio::test]
async fn a_fast_schedule_backs_off_from_an_object_that_keeps_coming_back() {
    fight_over_an_object(every_second()).await;
}

#[tokio::test]
async fn a_watch_backs_off_from_a_label_that_keeps_being_reverted() {
    fight_over_a_label(watching()).await;
}

#[tokio::test]
async fn a_fast_schedule_backs_off_from_a_label_that_keeps_being_reverted() {
    fight_over_a_label(every_second()).await;
}

#[tokio::test]
async fn two_watches_that_disagree_on_a_label_back_off() {
    fight_between_jobs(watching()).await;
}

#[tokio::test]
async fn two_fast_schedules_that_disagree_on_a_label_back_off() {
    fight_between_jobs(every_second()).await;
}

#[tokio::test]
async fn copying_a_value_that_a_user_keeps_changing_is_not_a_fight() {
    let site = Site::new().await;
    site.seed("w", 0..1, json!({"want": 0, "have": 0})).await;
    let copy = json!({"patch": {"merge": "{'spec': {'have': object.spec.want}}"}});
    let replica = start(&site, with_rule(json!({"action": copy}))).await;

    for want in 1..=20 {
        site.widgets.patch("w-000", json!({"spec": {"want": want}})).await;
        eventually("the value is copied", async || {
            assert_eq!(held(&replica, "contested").await, 0.0, "at change {want}");
            site.widgets.get("w-000").await.unwrap()["spec"]["have"] == want
        })
        .await;
    }
    assert_eq!(writes(&site).len(), 20);
}
