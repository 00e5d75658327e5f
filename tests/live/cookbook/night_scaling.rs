//! The recipe `night-scaling`.

use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{ControlPlane, Objects, Options};

use super::recipe;
use crate::SEXTON;
use crate::scheduler::site::{RUNS, Site};

const RECORDED: &str = "examples.sexton.dev/day-replicas";

fn deployment(name: &str, replicas: u32, opted_in: bool) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
    json!({"metadata": {"name": name, "labels": {"examples.sexton.dev/night-scaling": opted_in.to_string()}},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}})
}

/// By name, each Deployment's size and its recorded size.
async fn sizes(deployments: &Objects) -> Value {
    let size = |each: &Value| json!([each["spec"]["replicas"], each["metadata"]["annotations"][RECORDED]]);
    deployments.list().await.iter().map(|each| (each["metadata"]["name"].as_str().unwrap(), size(each))).collect()
}

#[tokio::test]
async fn deployments_return_to_their_earlier_size_unless_somebody_made_them_larger() {
    // Private, since the recipe acts in every namespace.
    let cluster = ControlPlane::private(Options::default()).await;
    let deployments = cluster.objects("apps/v1", "deployments").within("default");
    let all = [("busy", 2, true), ("other", 2, false), ("stopped", 0, true), ("web", 3, true)];
    deployments.create_all(all.map(|(name, replicas, opted_in)| deployment(name, replicas, opted_in))).await;
    let file = recipe("night-scaling");
    let user = SEXTON.least_user(&cluster, &[&file]).await;

    for _ in 0..2 {
        SEXTON.output(&user, &["once", &file, "--job=scale-down"]).await.exits(0);
        let night = json!({"busy": [0, "2"], "other": [2, null], "stopped": [0, null], "web": [0, "3"]});
        assert_eq!(sizes(&deployments).await, night);
    }
    deployments.patch("busy", json!({"spec": {"replicas": 5}})).await;
    SEXTON.output(&user, &["once", &file, "--job=scale-up"]).await.exits(0);
    let day = json!({"busy": [5, null], "other": [2, null], "stopped": [0, null], "web": [3, null]});
    assert_eq!(sizes(&deployments).await, day);
}

#[tokio::test]
async fn after_both_slots_were_missed_the_later_one_decides() {
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    // In the last case, the evening is past its startingDeadline.
    for (evening, morning, down_runs, awake) in [(3, 2, 1.0, true), (2, 3, 1.0, false), (13, 2, 0.0, true)] {
        let site = Site::new().await;
        let deployments = site.cluster.objects("apps/v1", "deployments").within(&site.namespace);
        let mut asleep = deployment("asleep", 0, true);
        asleep["metadata"]["annotations"] = json!({RECORDED: "2"});
        deployments.create_all([asleep, deployment("web", 3, true)]).await;
        site.last_ran(&["scale-down", "scale-up"], ago(30)).await;

        let daily = |job, hours| format!("--set={job}.schedule={}", ago(hours).strftime("%-M %-H * * *"));
        let args: [&str; 3] = [&recipe("night-scaling"), &daily("scale-down", evening), &daily("scale-up", morning)];
        let user = SEXTON.least_user(&site.cluster, &[args[0], "-n", &site.namespace]).await;
        let replica = site.run_as(&user, &args).await;
        for (job, runs) in [("scale-up", 1.0), ("scale-down", down_runs)] {
            replica.wait_for_metric(RUNS, &[("job_name", job), ("outcome", "success")], runs).await;
        }

        let (day, night) =
            (json!({"asleep": [2, null], "web": [3, null]}), json!({"asleep": [0, "2"], "web": [0, "3"]}));
        assert_eq!(sizes(&deployments).await, if awake { day } else { night }, "{evening} and {morning} hours ago");
        assert_eq!(deployments.get("web").await.unwrap()["metadata"]["generation"] == 1, down_runs == 0.0);
        drop(replica);
        for name in ["asleep", "web"] {
            deployments.delete(name).await;
        }
    }
}
