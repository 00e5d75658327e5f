//! One job's need for a fresh list is no concern of the jobs that share its watch.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use testbed::{Fault, Replica, eventually, scratch_dir};

use super::{Hang, TARGETS};
use crate::scheduler::site::{RUNS, SUCCESS, Site, wait_for_at_least};
use crate::watching::{ALONE, SCANNED, lists, wait_for_watch, watch, with_rule};

const FIRST: &[(&str, &str)] = &[("job_name", "first")];
const JOINER: &[(&str, &str)] = &[("job_name", "joiner")];

/// A replica whose job `first` watches five widgets that no job wants.
struct Scene {
    site: Site,
    folder: PathBuf,
    replica: Replica,
}

/// Adds a job that deletes the widgets whose owner it is.
fn add_job(site: &Site, folder: &Path, name: &str, triggers: Value) {
    let mut spec = with_rule(json!({"when": format!("object.spec.owner == '{name}'")}));
    spec["triggers"] = triggers;
    fs::rename(site.job(name, watch(spec)), folder.join(format!("{name}.yaml"))).unwrap();
}

impl Scene {
    async fn new() -> Self {
        let (site, folder) = (Site::new().await, scratch_dir());
        site.seed("idle", 0..5, json!({"owner": "nobody"})).await;
        add_job(&site, &folder, "first", json!({}));
        let replica = site.run(&[ALONE, folder.to_str().unwrap()]).await;
        replica.wait_for_metric(TARGETS, FIRST, 5.0).await;
        wait_for_watch(&site.proxy, "widgets").await;
        Self { site, folder, replica }
    }

    fn join(&self, triggers: Value) {
        add_job(&self.site, &self.folder, "joiner", triggers);
    }

    async fn wait_for_one_watch(&self) {
        eventually("one watch is left", async || self.site.proxy.open_watches("widgets") == 1).await;
    }

    /// Checks that `first` has decided each widget once. A new one shows that it has handled all that came before.
    async fn assert_first_was_not_disturbed(&self) {
        self.site.seed("later", 0..1, json!({"owner": "nobody"})).await;
        self.replica.wait_for_metric(TARGETS, FIRST, 6.0).await;
        assert_eq!(self.replica.metric(SCANNED, FIRST).await, Some(6.0), "the first job decided its objects again");
    }
}

#[tokio::test]
async fn a_job_that_joins_lists_for_itself_alone_and_then_shares_the_watch() {
    let scene = Scene::new().await;
    let listed = lists(&scene.site.proxy, "widgets").len();

    scene.join(json!({}));
    scene.replica.wait_for_metric(TARGETS, JOINER, 5.0).await;

    scene.assert_first_was_not_disturbed().await;
    scene.replica.wait_for_metric(TARGETS, JOINER, 6.0).await;
    scene.wait_for_one_watch().await;
    assert_eq!(lists(&scene.site.proxy, "widgets").len(), listed + 1);
}

#[tokio::test]
async fn the_slots_of_one_job_list_for_that_job_alone() {
    let scene = Scene::new().await;
    scene.join(json!({"schedule": "@every 1s"}));
    wait_for_at_least(&scene.replica, RUNS, &[JOINER, SUCCESS].concat(), 2.0).await;
    scene.assert_first_was_not_disturbed().await;
}

#[tokio::test]
async fn during_a_slow_list_the_other_job_works_on_and_the_joiner_misses_no_change() {
    let scene = Scene::new().await;
    let (site, widgets) = (&scene.site, &scene.site.widgets);
    let list = Hang::start(&site.proxy, Fault::HoldAnswer, |request| request.is_list_of("widgets"));
    scene.join(json!({}));
    list.gate.wait_for(1).await;

    // The answer that is on its way to the joiner has none of these changes.
    site.seed("new", 0..1, json!({"owner": "joiner"})).await;
    widgets.patch("idle-000", json!({"spec": {"owner": "joiner"}})).await;
    widgets.delete("idle-001").await;
    widgets.patch("idle-002", json!({"spec": {"owner": "first"}})).await;
    list.meanwhile("the first job deletes its widget", async || widgets.get("idle-002").await.is_none()).await;
    list.end();

    let only_idle_ones_are_left = async || widgets.names().await == ["idle-003", "idle-004"];
    eventually("the joiner deletes its widgets", only_idle_ones_are_left).await;
    scene.replica.wait_for_metric(TARGETS, JOINER, 2.0).await;
    scene.wait_for_one_watch().await;
    for owner in ["first", "joiner"] {
        site.seed(owner, 0..1, json!({"owner": owner})).await;
    }
    eventually("both jobs hear from the one watch", only_idle_ones_are_left).await;
}
