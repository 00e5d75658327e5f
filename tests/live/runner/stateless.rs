//! `plan`, `once` and `explain` take results from the Jobs that they can list.

use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::scratch_file;

use super::scene::{ASKED, Scene, merged, seconds};
use crate::SEXTON;
use crate::fields::verdicts;
use crate::serverless::variable;

/// One ConfigMap for each outcome, and a job that deletes it `wait` after its container has succeeded.
async fn archived(wait: &str) -> (Scene, String, Timestamp) {
    let scene = Scene::with(&["failed", "running", "succeeded"]).await;
    let archive = merged(scene.container_rule("archive", json!({})), json!({"again": ASKED}));
    let remove = json!({"name": "remove", "after": {"rule": "archive", "wait": wait}, "action": {"delete": {}}});
    let job = scene.on_maps(json!({"rules": [archive, remove]}));
    scene.once(&job, &[]).await.exits(0);
    let jobs = scene.batch_jobs().list().await;
    let of = |name| jobs.iter().find(|job| variable(job, "SEXTON_NAME") == name).unwrap().clone();
    scene.finish(&of("failed"), false).await;
    // It ends long after its creation, so that a wait which counts from the wrong time shows.
    let (mut succeeded, ended) = (of("succeeded"), Timestamp::from_second(Timestamp::now().as_second() + 600).unwrap());
    succeeded["metadata"]["creationTimestamp"] = json!(ended.to_string());
    scene.finish(&succeeded, true).await;
    (scene, job, ended)
}

#[tokio::test]
async fn plan_counts_the_wait_from_the_end_of_the_job_in_the_cluster_and_in_a_dump() {
    let (scene, job, ended) = archived("1h").await;
    let dump = scene.cluster.kubectl(&["get", "configmaps,jobs", "-oyaml", "-n", &scene.namespace]).await.exits(0);
    let from = format!("--from={}", scratch_file("dump.yaml", dump.stdout));
    for source in [&[][..], &[from.as_str()]] {
        for (later, verdict) in [(3599, "wait"), (3600, "act")] {
            let at = format!("--at={}", ended + seconds(later));
            let args = [&["plan", &job, "-ojson", &at], source].concat();
            let plan = SEXTON.output(scene.proxy.user(), &args).await.exits(0);
            let expected = format!("failed:hold:container-failed running:skip:unchanged succeeded:{verdict}");
            assert_eq!(verdicts(&plan), expected, "{source:?}");
        }
    }
    scene.ask("succeeded", "again").await;
    let plan = SEXTON.output(scene.proxy.user(), &["plan", &job, "-ojson", "--at=2999-01-01T00:00:00Z"]).await;
    let line = plan.json_lines().into_iter().find(|line| line["name"] == "succeeded").unwrap();
    assert_eq!([&line["verdict"], &line["rule"]], ["act", "archive"], "an older success counts as none");
}

#[tokio::test]
async fn explain_says_what_a_rule_waits_for() {
    let (scene, job, ended) = archived("1h").await;
    let explain = async |name| {
        let object = format!("configmap/{}/{name}", scene.namespace);
        SEXTON.output(scene.proxy.user(), &["explain", &job, &object]).await.exits(0)
    };
    explain("failed").await.says("verdict: hold").says("container-failed");
    explain("running").await.says("verdict: skip").says("archive").says("remove");
    explain("succeeded").await.says("verdict: wait").says(&(ended + seconds(3600)).to_string());
}

#[tokio::test]
async fn once_follows_up_on_a_job_that_an_earlier_once_created() {
    let scene = Scene::with(&["a"]).await;
    let remove = json!({"name": "remove", "after": {"rule": "archive"}, "action": {"delete": {}}});
    let job = scene.on_maps(json!({"rules": [scene.container_rule("archive", json!({})), remove]}));
    scene.once(&job, &[]).await.exits(0);
    scene.once(&job, &[]).await.exits(0);
    assert_eq!(scene.maps().names().await, ["a"]);
    scene.end(0, true).await;
    scene.once(&job, &[]).await.exits(0);
    assert!(scene.maps().names().await.is_empty());
}

#[tokio::test]
async fn once_runs_only_the_jobs_that_are_named() {
    let scene = Scene::with(&["a"]).await;
    let [one, two, three] = ["one", "two", "three"]
        .map(|name| scene.named_on_maps(name, json!({"rules": [scene.webhook_rule(name, "{}")]})));
    let args = [&two, &three, "--allow-host", scene.service.host(), "--job=one"];
    scene.once(&one, &[&args[..], &["--job=thre"]].concat()).await.exits(2).says("did you mean `three`?");
    scene.once(&one, &[&args[..], &["--job=three"]].concat()).await.exits(0);
    assert_eq!(scene.calls(), ["/one", "/three"]);
}
