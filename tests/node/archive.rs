//! `archive-then-delete.yaml`

use serde_json::json;
use testbed::eventually;

use crate::create_job::TRICKY;
use crate::install::Install;

const EXAMPLE: &str = "archive-then-delete";

#[tokio::test]
async fn the_shipped_file_archives_the_data_and_then_deletes() {
    let install = Install::shipped(EXAMPLE).await;
    let maps = install.objects("v1", "configmaps");
    maps.create(json!({"metadata": {"name": "bystander"}})).await;
    let map = install.config_map("report", EXAMPLE, json!({"text": TRICKY})).await;
    eventually("the ConfigMap goes", async || maps.get("report").await.is_none()).await;

    let [job] = &install.jobs().names().await[..] else { panic!("not one Job") };
    assert_eq!(install.pods_of(job).await[0]["status"]["phase"], "Succeeded");
    assert_eq!(install.log(job).await, format!("{}\n", map["data"]));
    assert!(maps.get("bystander").await.is_some());
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn nothing_is_deleted_while_its_container_runs_or_after_it_failed_or_was_removed() {
    let install = Install::steered(EXAMPLE).await;
    let (maps, mut jobs) = (install.objects("v1", "configmaps"), Vec::new());
    for name in ["failed", "removed", "slow"] {
        install.config_map(name, EXAMPLE, json!({"name": name})).await;
        jobs.push(install.next_job(&jobs).await);
    }
    assert_eq!(install.log(&jobs[2]).await, "{\"name\":\"slow\"}\n");
    install.end(&jobs[0], 1);
    install.jobs().delete(&jobs[1]).await;
    install.wait_for_results(0, 2).await;
    install.wait_for_held("container-failed", 2).await;
    assert_eq!(maps.names().await, ["failed", "kube-root-ca.crt", "removed", "slow"]);

    install.end(&jobs[2], 0);
    eventually("the archived one goes", async || maps.get("slow").await.is_none()).await;
    assert_eq!(maps.names().await, ["failed", "kube-root-ca.crt", "removed"]);
    assert_eq!(install.jobs().names().await.len(), 2);
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn a_triggered_run_ends_with_the_delete_or_with_the_failure() {
    let install = Install::edited(EXAMPLE, |spec| spec["triggers"] = json!({"schedule": "0 0 29 2 *"})).await;
    let (maps, mut jobs) = (install.objects("v1", "configmaps"), Vec::new());
    for (name, code) in [("succeeded", 0), ("failed", 1)] {
        install.config_map(name, EXAMPLE, json!({})).await;
        let (run, job) = install.trigger_and_end(&jobs, code).await;
        run.exits(code.into());
        assert_eq!(maps.get(name).await.is_some(), code == 1, "{name}");
        jobs.push(job);
    }
    install.assert_nothing_was_forbidden();
}
