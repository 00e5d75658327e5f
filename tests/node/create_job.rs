//! `create-job.yaml`

use serde_json::json;

use crate::install::Install;

/// Text that the kubelet or a shell would change, if it reached them as anything but data.
pub const TRICKY: &str = r#"$(SEXTON_UID) $$(SEXTON_JOB) $$ $HOME `id` "; exit 3 '%s"#;

#[tokio::test]
async fn the_shipped_file_gives_a_container_the_data_as_text() {
    let install = Install::shipped("create-job").await;
    let map = install.config_map("settings", "inspect", json!({"text": TRICKY})).await;
    let job = install.next_job(&[]).await;
    assert_eq!(install.log(&job).await, format!("settings holds {}\n", map["data"]));
    install.wait_for_results(1, 0).await;
    install.trigger_and_wait().await.exits(0);
    assert_eq!(install.jobs().names().await, [job]);
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn a_third_container_starts_only_when_one_of_two_has_ended() {
    let install = Install::steered("create-job").await;
    let mut jobs = Vec::new();
    for name in ["a", "b"] {
        install.config_map(name, "inspect", json!({})).await;
        jobs.push(install.next_job(&jobs).await);
    }
    install.config_map("c", "inspect", json!({})).await;
    assert_eq!([install.log(&jobs[0]).await, install.log(&jobs[1]).await], ["a holds {}\n", "b holds {}\n"]);
    install.wait_for_held("max-running", 1).await;
    assert_eq!(install.jobs().names().await.len(), 2);

    install.end(&jobs[0], 1);
    let third = install.next_job(&jobs).await;
    assert_eq!(install.pods_of(&jobs[0]).await[0]["status"]["phase"], "Failed");
    assert_eq!(install.log(&third).await, "c holds {}\n");
    install.end(&jobs[1], 0);
    install.end(&third, 0);
    install.wait_for_results(2, 1).await;
    install.wait_for_held("container-failed", 1).await;
    install.leader.wait_for_metric("sexton_runs_total", &[("outcome", "error")], 1.0).await;
    assert_eq!(install.jobs().names().await.len(), 3);
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn a_container_sees_which_object_it_runs_for() {
    let install = Install::edited("create-job", |spec| {
        let pod = &mut spec["rules"][0]["action"]["createJob"]["template"]["spec"]["template"]["spec"];
        pod["containers"][0]["command"][2] = json!("env | grep ^SEXTON_ | sort | xargs");
    })
    .await;
    let map = install.config_map("a", "inspect", json!({})).await;
    let job = install.next_job(&[]).await;
    let (name, namespace, uid) = (&install.name, &install.namespace, map["metadata"]["uid"].as_str().unwrap());
    let expected = format!(
        "SEXTON_API_VERSION=v1 SEXTON_JOB={name} SEXTON_KIND=ConfigMap SEXTON_NAME=a SEXTON_NAMESPACE={namespace} \
         SEXTON_RULE=inspect SEXTON_UID={uid}\n"
    );
    assert_eq!(install.log(&job).await, expected);
    install.end(&job, 0);
}
