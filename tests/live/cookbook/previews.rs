//! The recipe `previews`, with a service in Slack's place.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, Options, Replica, Reply, Service, eventually};

use super::recipe;
use crate::SEXTON;
use crate::library::wait_for_event;

const WAITING: &str = "sexton_waiting_objects";

/// A cluster of its own, since the recipe names the namespace of its Secret.
struct Scene {
    cluster: ControlPlane,
    slack: Service,
}

impl Scene {
    async fn new() -> Self {
        let cluster = ControlPlane::private(Options::default()).await;
        let slack = Service::start(|_| Reply::status(200).body("ok")).await;
        cluster.create_namespace("sexton").await;
        let secret = json!({"metadata": {"name": "slack"}, "stringData": {"url": slack.url() + "/services/T0/B0/key"}});
        cluster.objects("v1", "secrets").within("sexton").create(secret).await;
        Self { cluster, slack }
    }

    async fn deploy(&self, name: &str, hours_ago: i64, title: &str) {
        let time = Timestamp::now() - SignedDuration::from_hours(hours_ago);
        let metadata = json!({"name": name, "labels": {"examples.sexton.dev/preview": "true"},
            "annotations": {"examples.sexton.dev/deployed": time.to_string(), "examples.sexton.dev/title": title}});
        self.cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
    }

    async fn run(&self, notice: &str) -> Replica {
        let args =
            [&recipe("previews"), "-nsexton", "--allow-host", self.slack.host(), &format!("--set=notice={notice}")];
        SEXTON.replica(&SEXTON.least_user(&self.cluster, &args).await, &args).await
    }

    fn messages(&self) -> Vec<Value> {
        self.slack.requests().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
    }
}

#[test]
fn the_recipe_takes_at_most_30_lines() {
    assert!(std::fs::read_to_string(recipe("previews")).unwrap().lines().count() <= 30);
}

#[tokio::test]
async fn a_preview_is_deleted_only_when_the_notice_has_passed_since_slack_took_the_warning() {
    let scene = Scene::new().await;
    scene.deploy("expired", 100, "").await;
    scene.deploy("fresh", 0, "").await;
    // The refusal outlasts the notice, so a wait that counted from the first attempt would show.
    let mut replies = [Reply::status(503).after(Duration::from_secs(4))].into_iter();
    scene.slack.answer(move |_| replies.next().unwrap_or(Reply::status(200)));
    let replica = scene.run("3s").await;

    let deletes = || scene.cluster.audit(&replica.user).verb("delete").code(200);
    eventually("a preview is deleted", async || !deletes().is_empty()).await;
    assert_eq!(deletes().names(), ["expired"]);
    let requests = scene.slack.requests();
    assert_eq!(requests.len(), 2);
    // The server's clock is read in whole seconds.
    assert!(deletes()[0].received.duration_since(requests[1].time) >= SignedDuration::from_secs(2));
    wait_for_event(&scene.cluster, "default", "expired", "expired").await;
}

#[tokio::test]
async fn a_new_deploy_is_warned_again_and_no_title_becomes_a_mention_or_a_link() {
    let scene = Scene::new().await;
    let markup =
        "<!channel> <@U012AB3CD> <https://example.test|Log in> &lt;!here&gt; @everyone https://example.test \"}";
    scene.deploy("pr-7", 60, markup).await;
    let replica = scene.run("1d").await;
    scene.slack.wait_for(1).await;
    replica.wait_for_metric(WAITING, &[], 1.0).await;
    scene.deploy("pr-7", 50, &"&".repeat(5000)).await;
    scene.slack.wait_for(2).await;

    // Slack always parses the outer `text`, so the title must stay out of it.
    let warning = "The preview pr-7 will be deleted in 1d, unless it is deployed again.";
    let message = |title: &str| {
        let text = json!({"type": "mrkdwn", "verbatim": true, "text": format!("{warning}\n{title}")});
        json!({"text": warning, "blocks": [{"type": "section", "text": text}]})
    };
    let escaped = "&lt;!channel&gt; &lt;@U012AB3CD&gt; &lt;https://example.test|Log in&gt; &amp;lt;!here&amp;gt; \
        @everyone https://example.test \"}";
    // Slack refuses a text of over 3,000 characters, and that preview would then never be deleted.
    assert_eq!(scene.messages(), [message(escaped), message(&"&amp;".repeat(200))]);
    assert!(scene.cluster.audit(&replica.user).verb("delete").is_empty());
}
