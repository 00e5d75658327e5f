//! The frozen sample of format 2, which every later release must open whole.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use testbed::eventually;
use testbed::state::{Key, mark};

use super::scene::{HELD, Scene, minutes_ago, stop};
use crate::watching::WAITING;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/state-2.yaml");
const JOBS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/state-2.jobs.yaml");

/// Makes an object for the job that its name begins with, and returns its uid.
async fn create(scene: &Scene, name: &str) -> String {
    let labels = json!({"state-2": name.split('-').next()});
    let object = scene.config_maps().create(json!({"metadata": {"name": name, "labels": labels}})).await;
    object["metadata"]["uid"].as_str().unwrap().to_owned()
}

/// A uid cannot be chosen, so the object is made again until its records belong in the same shard as before.
async fn create_like(scene: &Scene, name: &str, old_uid: &str) -> String {
    loop {
        let uid = create(scene, name).await;
        if Key::of(&uid).shard() == Key::of(old_uid).shard() {
            return uid;
        }
        scene.config_maps().delete(name).await;
    }
}

/// Points each record at the new object, and lets `value` write the bytes that follow its key.
fn renew_records(text: &mut Value, length: usize, uids: &[(String, String)], value: impl Fn(&str) -> Vec<u8>) {
    let Some(encoded) = text.as_str() else { return };
    let mut bytes = STANDARD.decode(encoded).unwrap();
    for record in bytes.chunks_mut(length) {
        let (_, uid) = uids.iter().find(|(old, _)| record.starts_with(&Key::of(old).0)).unwrap();
        record.copy_from_slice(&[&Key::of(uid).0[..], &value(uid)].concat());
    }
    *text = STANDARD.encode(bytes).into();
}

/// Changes only uids and clock readings: the objects are new, two hours have been watched, and a slot was missed.
fn renew_entry(entry: &mut Value, uids: &[(String, String)]) {
    let start = |_: &str| u32::try_from(minutes_ago(120).as_second()).unwrap().to_be_bytes().to_vec();
    let sent = |uid: &str| u64::from_str_radix(&mark("spawner", "spawn", uid), 16).unwrap().to_be_bytes()[2..].to_vec();
    for (field, value) in entry.as_object_mut().unwrap() {
        match field.as_str() {
            "timers" => {
                for timers in value.as_object_mut().unwrap().values_mut() {
                    renew_records(timers, 12, uids, start);
                }
            }
            "sent" => renew_records(value, 14, uids, sent),
            "left" => renew_records(value, 12, uids, start),
            "forgotten" => renew_records(value, 8, uids, |_| Vec::new()),
            _ => {}
        }
    }
    for (pointer, minutes) in [("/progress/watchedAt", 0), ("/progress/lastSlot", 48 * 60)] {
        if let Some(time) = entry.pointer_mut(pointer) {
            *time = json!(minutes_ago(minutes));
        }
    }
}

#[tokio::test]
async fn a_state_of_format_2_keeps_its_timers_sent_jobs_cap_slot_and_pause() {
    let scene = Scene::new().await;
    let sample: Value = serde_saphyr::from_str(&fs::read_to_string(SAMPLE).unwrap()).unwrap();
    let mut uids = Vec::new();
    for (name, old_uid) in sample["uids"].as_object().unwrap() {
        let old_uid = old_uid.as_str().unwrap();
        uids.push((old_uid.to_owned(), create_like(&scene, name, old_uid).await));
    }
    for name in ["capped", "daily", "paused", "spawner-unsent"] {
        create(&scene, name).await;
    }
    for config_map in sample["configMaps"].as_array().unwrap() {
        let mut config_map = config_map.clone();
        for (key, value) in config_map["data"].as_object_mut().unwrap() {
            if key.starts_with("job.") {
                let mut entry = value.as_str().unwrap().parse().unwrap();
                renew_entry(&mut entry, &uids);
                *value = entry.to_string().into();
            } else if key == "savedAt" {
                *value = json!(minutes_ago(0));
            }
        }
        scene.config_maps().create(config_map).await;
    }

    let replica = scene.start(&[JOBS]).await;

    eventually("the timers fire and the slot is caught up", async || scene.deletes().len() >= 3).await;
    // The log says that this one's timer, which a shard still has, had stopped.
    replica.wait_for_metric(WAITING, &[("job_name", "timed")], 1.0).await;
    replica.wait_for_metric(HELD, &[("job_name", "capped"), ("reason", "max-actions")], 1.0).await;
    scene.state.wait_for("spawner", "the new one has its Job", |state| state.sent() == 4).await;
    scene.wait_for_reason("paused", "Paused").await;
    stop(replica).await;
    let mut deletes = scene.deletes();
    deletes.sort();
    assert_eq!(deletes, ["daily", "timed-in-log", "timed-in-shard"]);
    let jobs = scene.proxy.requests(|request| request.method == "POST" && request.name() == "jobs");
    assert_eq!(jobs.len(), 1);
    assert!(String::from_utf8_lossy(&jobs[0].body).contains("spawner-unsent"));
}
