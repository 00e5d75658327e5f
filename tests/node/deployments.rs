//! `container-per-deployment.yaml`

use serde_json::json;
use testbed::{Objects, eventually};

use crate::create_job::TRICKY;
use crate::install::Install;

const EXAMPLE: &str = "container-per-deployment";

impl Install {
    fn deployments(&self) -> Objects {
        self.objects("apps/v1", "deployments")
    }

    /// It has no Pods, but its controller still answers each change with a write of its own.
    async fn deploy(&self, name: &str) {
        let labels = json!({"app": name});
        let pod = json!({"containers": [{"name": "app", "image": "busybox:1.37"}]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
        self.deployments().create(json!({"metadata": {"name": name}, "spec": spec})).await;
    }

    async fn request(&self, value: &str) {
        self.deployments().patch("web", json!({"metadata": {"annotations": {self.key("smoke-test"): value}}})).await;
    }

    async fn wait_for_result(&self, result: &str) {
        eventually(&format!("the result is {result:?}"), async || {
            // Such a hold would only delay the result.
            assert_eq!(self.leader.metric("sexton_held_objects", &[("reason", "contested")]).await, Some(0.0));
            let deployment = self.deployments().get("web").await.unwrap();
            deployment["metadata"]["annotations"][self.key("smoke-test-result")] == result
        })
        .await;
    }
}

#[tokio::test]
async fn the_shipped_file_tests_an_annotated_deployment_and_keeps_the_value_as_text() {
    let install = Install::shipped(EXAMPLE).await;
    install.deploy("bystander").await;
    install.deploy("web").await;
    install.request(TRICKY).await;
    install.wait_for_result(&format!("{TRICKY}: succeeded")).await;
    install.trigger_and_wait().await.exits(0);

    let [job] = &install.jobs().names().await[..] else { panic!("not one Job") };
    assert_eq!(install.log(job).await, format!("testing web for {TRICKY}\n"));
    let writes = install.cluster.audit(&install.leader.user).writes().resource("deployments");
    assert!(writes.iter().all(|write| write.name == "web"), "{writes:?}");
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn each_new_value_runs_once_and_its_result_is_written_back_without_a_fight() {
    let install = Install::steered(EXAMPLE).await;
    install.deploy("web").await;
    let mut jobs = Vec::new();
    for (value, code) in [("a", 0), ("b", 1), ("a", 0), ("b", 1), ("a", 0), ("c", 0)] {
        install.request(value).await;
        let job = install.next_job(&jobs).await;
        install.wait_for_result(&format!("{value}: running")).await;
        install.end(&job, code);
        install.wait_for_result(&format!("{value}: {}", if code == 0 { "succeeded" } else { "failed" })).await;
        assert_eq!(install.log(&job).await, format!("testing web for {value}\n"));
        jobs.push(job);
    }
    install.wait_for_results(4, 2).await;
    install.wait_for_history(&jobs[2..]).await;

    install.trigger_and_wait().await.exits(0);
    let writes = install.cluster.audit(&install.leader.user).writes();
    assert_eq!(writes.resource("jobs").verb("create").len(), 6);
    assert_eq!(writes.resource("deployments").code(200).len(), 12);
    install.assert_nothing_was_forbidden();
}

#[tokio::test]
async fn the_result_of_an_earlier_value_is_not_written_for_the_new_one() {
    let install = Install::steered(EXAMPLE).await;
    install.deploy("web").await;
    let mut jobs = Vec::new();
    for value in ["old", "new"] {
        install.request(value).await;
        jobs.push(install.next_job(&jobs).await);
        install.wait_for_result(&format!("{value}: running")).await;
    }
    install.end(&jobs[0], 0);
    install.wait_for_results(1, 0).await;
    install.end(&jobs[1], 1);
    install.wait_for_result("new: failed").await;
    let writes = install.cluster.audit(&install.leader.user).writes().resource("deployments");
    assert!(writes.iter().all(|write| !write.body.to_string().contains("succeeded")), "{writes:?}");
}
