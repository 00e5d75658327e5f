//! From format 1 to format 2, and the way back.

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::state::{JobState, State, mark};
use testbed::{Fault, Gate, Request, Signal, eventually};

use super::scene::{HELD, MAIN, Scene, format_1_with_sent, minutes_ago, stop};
use crate::watching::{WAITING, watch, with_rule};

const JOBS: [&str; 6] = ["timed", "spawner", "capped", "daily", "paused", "removed"];

/// A state of format 1 with something of every kind, and the jobs that left it.
struct Upgrade {
    scene: Scene,
    files: [String; 5],
}

impl Upgrade {
    async fn new() -> Self {
        let scene = Scene::new().await;
        for (job, count) in [("timed", 20), ("spawner", 1), ("capped", 1), ("daily", 1), ("paused", 1)] {
            scene.seed_stale(job, count).await;
        }
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
        let spawn = json!({"createJob": {"template": {"spec": {"template": {"spec": pod}}}}});
        let slot = minutes_ago(120);
        let files = [
            scene.timing("timed", 1),
            scene.job("spawner", watch(with_rule(json!({"action": spawn})))),
            scene.job("capped", watch(with_rule(json!({"maxActions": {"count": 2, "per": "24h"}})))),
            scene.job("daily", json!({"triggers": {"schedule": slot.strftime("%-M %-H * * *").to_string()}})),
            scene.deleting("paused"),
        ];

        let rule = fingerprint(&scene, &files[0]).await;
        let mut timers = json!({});
        for n in 0..20 {
            timers[scene.uid(&format!("timed-{n:03}")).await] = json!({"timers": {&rule: minutes_ago(60 + n)}});
        }
        let spawned = scene.uid("spawner-000").await;
        let keys = json!({
            "job.timed": {"objects": timers, "watchedAt": Timestamp::now()},
            "job.spawner": {"objects": {&spawned: {"fired": [mark("spawner", "rule", &spawned)]}}},
            "job.capped": {"caps": {"rule": {minutes_ago(10).as_second().to_string(): 2}}},
            "job.daily": {"lastSlot": minutes_ago(26 * 60)},
            "job.paused": {},
            "pause.paused": Timestamp::now(),
            // More than the log is meant to hold.
            "job.removed": format_1_with_sent(5000),
        });
        scene.seed_format_1(keys).await;
        Self { scene, files }
    }

    fn args(&self) -> [&str; 5] {
        self.files.each_ref().map(String::as_str)
    }

    /// Starts a replica, and checks that it has, and goes by, all that format 1 holds now.
    async fn assert_migrates_whole(&self) {
        let scene = &self.scene;
        let mut before = Vec::<JobState>::new();
        for job in JOBS {
            before.push(scene.state.job(job).await);
        }
        let replica = scene.start(&self.args()).await;
        replica.wait_for_metric(WAITING, &[], before[0].timers().len() as f64).await;
        replica.wait_for_metric(HELD, &[("job_name", "capped"), ("reason", "max-actions")], 1.0).await;
        scene.wait_for_reason("paused", "Paused").await;
        // Without its last slot, the job would have missed nothing.
        assert_eq!(scene.unasked_runs(&replica, "daily").await, 1.0);
        replica.wait_for_metric("sexton_target_objects", &[("job_name", "spawner")], 1.0).await;
        stop(replica).await;

        assert_eq!(scene.state.controls().await["format"], "2");
        assert_eq!(scene.deletes(), ["daily-000"]);
        assert!(scene.proxy.requests(|request| request.method == "POST" && request.name() == "jobs").is_empty());
        for (job, before) in JOBS.into_iter().zip(before) {
            assert!(scene.state.job(job).await.objects == before.objects, "the records of {job} have changed");
        }
    }
}

/// Learns the fingerprint of the job's only rule, from an install of another name.
async fn fingerprint(scene: &Scene, job: &str) -> String {
    let _replica = scene.start(&[job, "--leader-election-lease-name=probe"]).await;
    let state = State::of_lease(&scene.cluster, &scene.namespace, "probe");
    let saved = state.wait_for("timed", "a timer is saved", |state| !state.timers().is_empty()).await;
    saved.objects.into_values().flat_map(|records| records.timers.into_keys()).next().unwrap()
}

fn sets_format_2(request: &Request) -> bool {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    request.name() == MAIN && body["data"]["format"] == "2"
}

#[tokio::test]
async fn timers_sent_jobs_caps_slots_and_pauses_of_format_1_are_all_kept() {
    Upgrade::new().await.assert_migrates_whole().await;
}

#[tokio::test]
async fn a_migration_that_is_cut_off_leaves_format_1_as_it_was_and_is_done_again() {
    let upgrade = Upgrade::new().await;
    let scene = &upgrade.scene;
    let format_1 = scene.state.controls().await;
    for allowed_writes in [1, usize::MAX] {
        let (gate, state, mut writes) = (Gate::default(), scene.state.clone(), 0);
        scene.proxy.inject(Fault::Stall(gate.clone()), move |request| {
            writes += usize::from(state.is_write(request));
            state.is_write(request) && (writes > allowed_writes || sets_format_2(request))
        });
        let replica = scene.start(&upgrade.args()).await;
        gate.wait_for(1).await;
        replica.signal(Signal::Kill);
        replica.exit().await;
        assert!(scene.state.controls().await == format_1, "format 1 has changed");
        assert_eq!(scene.deletes(), [""; 0]);
    }
    scene.proxy.heal();

    // A leader of the earlier release takes over in between. What it saves counts, not what was half migrated.
    let mut timed: Value = format_1["job.timed"].as_str().unwrap().parse().unwrap();
    let timers = timed["objects"][scene.uid("timed-000").await]["timers"].as_object_mut().unwrap();
    *timers.values_mut().next().unwrap() = json!(minutes_ago(1));
    scene.state.set(MAIN, "job.timed", Some(&timed.to_string())).await;
    scene.state.set(MAIN, "job.removed", None).await;

    upgrade.assert_migrates_whole().await;
}

#[tokio::test]
async fn status_pause_and_resume_work_on_format_1_and_leave_it_to_its_leader() {
    let scene = Scene::new().await;
    let sample: Value = serde_saphyr::from_str(include_str!("../../formats/state-1.yaml")).unwrap();
    scene.seed_format_1(sample["data"].clone()).await;
    let states = async || {
        let status = scene.sexton(&["status", "-ojson"]).await.exits(0).json_lines().remove(0);
        let state = |job: &Value| format!("{} {}", job["name"].as_str().unwrap(), job["state"].as_str().unwrap());
        Vec::from_iter(status["jobs"].as_array().unwrap().iter().map(state))
    };
    assert_eq!(states().await, ["capped Active", "marked Active", "paused Paused", "timed Active"]);

    scene.sexton(&["pause", "timed"]).await.exits(0);
    assert_eq!(states().await[3], "timed Paused");
    assert!(scene.state.controls().await["pause.timed"].is_string());
    scene.sexton(&["resume", "timed"]).await.exits(0);

    assert_eq!(scene.state.controls().await, sample["data"]);
    assert_eq!(scene.config_maps().names().await, [MAIN]);
}

#[tokio::test]
async fn setting_the_format_back_to_1_keeps_pauses_and_nothing_of_the_log_or_the_shards() {
    let scene = Scene::new().await;
    scene.seed_stale("timed", 1).await;
    let (timed, paused) = (scene.timing("timed", 1), scene.deleting("paused"));
    let replica = scene.start(&[&timed, &paused]).await;
    scene.state.wait_for("timed", "the timer is saved", |state| state.timers().len() == 1).await;
    scene.wait_for_reason("paused", "Active").await;
    scene.sexton(&["pause", "paused"]).await.exits(0);
    stop(replica).await;
    scene.seed_stale("paused", 1).await;
    // The earlier release would not keep this timer up to date, so it must not come back with the next upgrade.
    scene.state.backdate("timed", minutes_ago(200 * 60), Timestamp::now()).await;

    scene.state.set(MAIN, "format", Some("1")).await;

    scene.sexton(&["status"]).await.exits(0).says("Paused");
    let replica = scene.start(&[&timed, &paused]).await;
    eventually("it is migrated again", async || scene.state.controls().await["format"] == "2").await;
    scene.state.wait_for("timed", "a new timer is saved", |state| state.timers().pop() > Some(minutes_ago(60))).await;
    scene.wait_for_reason("paused", "Paused").await;
    stop(replica).await;
    assert_eq!(scene.deletes(), [""; 0]);
}
