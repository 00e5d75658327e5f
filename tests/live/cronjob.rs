//! The example CronJob. No Pod runs here, so the binary is started with its arguments and its account's token.

use serde_json::{Value, json};
use testbed::cns::{Record, Records};
use testbed::{ControlPlane, Options, eventually, scratch_file};

use crate::SEXTON;

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/examples/cronjob.yaml");
const NAME: &str = "sexton-once";

#[tokio::test]
async fn the_example_cronjob_is_restricted_and_drains_the_records_with_exactly_its_jobs_permissions() {
    let cluster = ControlPlane::private(Options::default()).await;
    let records = Records::install(&cluster).await;
    records.seed("default", Record::Succeeded, 5).await;
    let needed = records.seed("default", Record::Running, 2).await;

    cluster.kubectl(&["apply", "--warnings-as-errors", "-f", MANIFEST]).await.exits(0);
    let cronjob = cluster.objects("batch/v1", "cronjobs").within(NAME).list().await.remove(0);
    let pod = &cronjob["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let admit = async |spec: &Value| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sweep"}, "spec": spec});
        let file = scratch_file("pod.json", pod.to_string());
        cluster.kubectl(&["create", "--dry-run=server", "-n", NAME, "-f", &file]).await
    };
    admit(pod).await.exits(0);
    let mut lax = pod.clone();
    lax["securityContext"] = json!({});
    admit(&lax).await.exits(1).says("violates PodSecurity \"restricted");

    let args: Vec<_> = pod["containers"][0]["args"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    let account = pod["serviceAccountName"].as_str().unwrap();
    let subject = format!("{NAME}:{account}");
    let permissions = SEXTON.offline(&["rbac", args[1], "--name", NAME, "--service-account", &subject]).await.exits(0);
    cluster.kubectl(&["diff", "-f", &scratch_file("rbac.yaml", permissions.stdout)]).await.exits(0);

    let token = cluster.kubectl(&["create", "token", "-n", NAME, account]).await.exits(0).stdout;
    let user = cluster.user_from_token(&format!("system:serviceaccount:{subject}"), token.trim());
    let delete = json!({"verb": "delete", "group": records.resource.group(), "resource": records.resource.plural});
    let review = json!({"user": user.name, "resourceAttributes": delete});
    eventually("the permissions apply", async || cluster.allows(&review).await).await;
    SEXTON.output(&user, &args).await.exits(0);
    assert_eq!(records.names().await, needed);
}
