//! What earlier releases wrote. The samples in `tests/formats` are never edited; a new format gets a new one.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::state::mark;
use testbed::{ControlPlane, Options, Request, eventually};

use super::yard::{Yard, assert_same, crd, tree};
use crate::SEXTON;
use crate::watching::ALONE;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/archive-1");
const STATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/state-1.yaml");
const JOBS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/state-1.jobs.yaml");

fn read(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Returns the uid.
async fn labelled(yard: &Yard, name: &str, job: &str) -> String {
    let object = yard.maps.create(json!({"metadata": {"name": name, "labels": {"state-1": job}}})).await;
    object["metadata"]["uid"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn an_archive_of_format_1_is_restored_whole() {
    // The sample's Service needs its address to be free.
    let cluster = ControlPlane::private(Options::default()).await;
    let records: Vec<_> = tree(ARCHIVE.as_ref()).into_iter().filter(|path| path.is_file()).map(read).collect();
    assert_eq!(records.len(), 7);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let namespace = text(&records[0]["object"]["metadata"]["namespace"]);
    cluster.create_namespace(&namespace).await;
    for (plural, has_subresource) in [("notes", false), ("runs", true)] {
        let record = records.iter().find(|record| record["resource"] == plural).unwrap();
        let group = text(&record["object"]["apiVersion"]).replace("/v1", "");
        cluster.install_crd(&crd(has_subresource).replace("example.test", &group)).await;
    }

    SEXTON.output(&cluster.user(), &["restore", "--job=sample", "--archive-dir", ARCHIVE]).await.exits(0);

    for record in records {
        let objects = cluster.objects(&text(&record["object"]["apiVersion"]), &text(&record["resource"]));
        assert_same(record["object"].clone(), objects.within(&namespace).get("it").await.unwrap(), "sample");
    }
}

#[tokio::test]
async fn a_state_of_format_1_keeps_its_timer_cap_and_pause() {
    let yard = Yard::with_maps(&[]).await;
    let (site, mut data) = (&yard.site, read(STATE)["data"].take());
    // Only uids and clock readings are changed: the objects are new, and two hours have been watched.
    for job in ["timed", "marked"] {
        let saved = &mut data[format!("job.{job}")];
        let mut state: Value = saved.as_str().unwrap().parse().unwrap();
        let (old_uid, mut memory) = state["objects"].as_object().unwrap().clone().into_iter().next().unwrap();
        let uid = labelled(&yard, job, job).await;
        if job == "marked" {
            assert_eq!(memory["fired"], json!([mark(job, "warn", &old_uid)]));
            memory["fired"] = json!([mark(job, "warn", &uid)]);
        }
        for start in
            memory.get_mut("timers").into_iter().flat_map(|timers| timers.as_object_mut().unwrap().values_mut())
        {
            *start = json!((Timestamp::now() - SignedDuration::from_hours(2)).to_string());
            state["watchedAt"] = json!(Timestamp::now().to_string());
        }
        state["objects"] = json!({uid: memory});
        *saved = json!(state.to_string());
    }
    for (name, job) in [("capped", "capped"), ("paused", "paused"), ("unmarked", "marked")] {
        labelled(&yard, name, job).await;
    }
    yard.maps.create(json!({"metadata": {"name": "sexton-state"}, "data": data})).await;

    let replica = site.run(&[ALONE, JOBS]).await;

    eventually("the timer fires", async || yard.maps.get("timed").await.is_none()).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", "max-actions")], 1.0).await;
    // The sample's mark is that of an Event. Those are no longer recorded, so only the other one is sure to be sent.
    replica.wait_for_metric("sexton_reported_objects", &[("job_name", "marked")], 2.0).await;
    let is_warning = |request: &Request| {
        request.is_for("events") && String::from_utf8_lossy(&request.body).contains(r#""name":"unmarked""#)
    };
    eventually("the unmarked one is warned", async || !site.proxy.requests(is_warning).is_empty()).await;
    assert_eq!(site.deletes(), ["timed"]);

    SEXTON.output(site.proxy.user(), &["resume", "paused", "-n", &site.namespace]).await.exits(0);
    eventually("the resumed job acts", async || yard.maps.get("paused").await.is_none()).await;
}
