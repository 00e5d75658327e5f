//! Job files that change while `sexton run` is up.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use testbed::{Replica, eventually, scratch_dir, unique};

use crate::resources::scene::{Scene, wait_until_cancelled};

fn write(folder: &Path, name: &str, job: &Value) {
    fs::write(folder.join(name), job.to_string()).unwrap();
}

async fn run(scene: &Scene, folder: &Path, args: &[&str]) -> Replica {
    scene.replica(scene.proxy.user(), &[&[folder.to_str().unwrap()], args].concat()).await
}

/// Swaps the folder's content as the kubelet does for a ConfigMap.
fn mount(folder: &Path, job: &Value) {
    let (version, old) = (unique("..version"), fs::read_link(folder.join("..data")));
    fs::create_dir(folder.join(&version)).unwrap();
    write(&folder.join(&version), "job.yaml", job);
    symlink(version, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    match old {
        Ok(old) => fs::remove_dir_all(folder.join(old)).unwrap(),
        Err(_) => symlink("..data/job.yaml", folder.join("job.yaml")).unwrap(),
    }
}

#[tokio::test]
async fn adding_suspending_breaking_and_removing_a_file_take_effect_in_mid_sweep() {
    let (scene, folder) = (Scene::new().await, scratch_dir());
    scene.seed("a", 3).await;
    let gate = scene.hold("a");
    write(&folder, "a.yaml", &scene.job("a"));
    let _replica = run(&scene, &folder, &[]).await;
    gate.wait_for(1).await;
    let mut other = scene.job("b");
    other["spec"]["triggers"] = json!({"watch": true});
    write(&folder, "b.yaml", &other);

    let (mut suspended, mut misspelt) = (scene.job("a"), scene.job("a"));
    (suspended["spec"]["suspend"], misspelt["spec"]["dryrun"]) = (json!(true), json!(true));
    for text in [suspended.to_string(), misspelt.to_string(), "spec: [".into()] {
        fs::write(folder.join("a.yaml"), text).unwrap();
        wait_until_cancelled(&gate).await;
        scene.seed("b", 1).await;
        scene.wait_until_gone("b").await;
        write(&folder, "a.yaml", &scene.job("a"));
        gate.wait_for(1).await;
    }
    fs::remove_file(folder.join("a.yaml")).unwrap();
    wait_until_cancelled(&gate).await;
    assert_eq!(scene.left("a").await, 3);
    assert_eq!(scene.proxy.requests(|request| request.is_delete() && request.name().starts_with("a-")).len(), 4);
}

#[tokio::test]
async fn a_mounted_config_map_is_read_again_after_its_swap() {
    let (scene, folder) = (Scene::new().await, scratch_dir());
    scene.seed("a", 1).await;
    scene.seed("b", 1).await;
    mount(&folder, &scene.job("a"));
    let replica = run(&scene, &folder, &[]).await;
    scene.wait_until_gone("a").await;
    mount(&folder, &scene.job("b"));
    scene.wait_until_gone("b").await;
    assert_eq!(replica.metric("sexton_job_active", &[("job_name", &scene.name("a"))]).await, None);
}

#[tokio::test]
async fn a_setting_survives_an_edit_and_a_move_to_another_file() {
    let (scene, folder) = (Scene::new().await, scratch_dir());
    scene.seed("default", 1).await;
    let mut job = scene.job("a");
    job["spec"]["params"] = json!({"set": "default"});
    job["spec"]["target"]["labelSelector"]["matchLabels"]["set"] = json!("${params.set}");
    write(&folder, "a.yaml", &job);
    let replica = run(&scene, &folder, &["--set", "set=chosen"]).await;
    replica.wait_for_metric("sexton_runs_total", &[("outcome", "success")], 1.0).await;

    for (file, concurrency) in [("a.yaml", 2), ("b.yaml", 3)] {
        scene.seed("chosen", 1).await;
        job["spec"]["limits"]["concurrency"] = json!(concurrency);
        fs::remove_file(folder.join("a.yaml")).unwrap();
        write(&folder, file, &job);
        eventually("the job runs again", async || scene.widgets.names().await.len() < 2).await;
        assert_eq!(scene.widgets.names().await, ["default-0"]);
    }
}
