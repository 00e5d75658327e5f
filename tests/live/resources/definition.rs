//! The CustomResourceDefinition.

use serde_json::{Value, json};
use testbed::{ControlPlane, Options, Reply, Service, eventually, scratch_file};

use super::scene::{Scene, crd, ready};

#[tokio::test]
async fn kubectl_installs_and_explains_the_crd_and_every_shipped_job_runs_under_it() {
    let cluster = ControlPlane::private(Options::default()).await;
    let file = scratch_file("crd.yaml", crd().await);
    cluster.kubectl(&["apply", "-f", &file]).await.exits(0);
    cluster.kubectl(&["apply", "--server-side", "-f", &file]).await.exits(0);
    let scene = Scene::on(cluster.clone()).await;
    let explain = async || cluster.kubectl(&["explain", "sextonjob.spec.rules.action.delete"]).await;
    eventually("the schema is published", async || explain().await.code == Some(0)).await;
    explain().await.says("Delete the object.").says("gracePeriodSeconds").says("What happens to dependents");

    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs");
    let files = [folder.to_owned(), format!("{folder}/examples")]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let files = files.map(|entry| entry.unwrap().path().display().to_string());
    let files = Vec::from_iter(files.filter(|file| file.ends_with(".yaml") && !file.ends_with(".test.yaml"))).join(",");
    cluster.kubectl(&["apply", "--server-side", "-f", &files]).await.exits(0);
    cluster.kubectl(&["delete", "sextonjobs", "--all", "--wait=false"]).await.exits(0);
    cluster.kubectl(&["apply", "-f", &files]).await.exits(0);
    let sink = Service::start(|_| Reply::status(200)).await;
    scene.jobs.patch("cloud-event", json!({"spec": {"params": {"url": sink.url()}}})).await;
    let _replica = scene.replica(&cluster.user(), &["--allow-host", sink.host()]).await;
    let names = scene.jobs.names().await;
    assert!(names.len() >= 8, "{names:?}");
    for name in names {
        let job = scene.wait_for(&name, "has a status", |_| true).await;
        assert_eq!(ready(&job)["status"], "True", "{name}: {}", ready(&job));
    }
    let table = cluster.kubectl(&["get", "sj", "cns-operation-requests"]).await.exits(0).says("NEXT RUN").stdout;
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().take(7).collect();
    assert_eq!(row, ["cns-operation-requests", "True", "NotApplicable", "0", "0", "0", "0"]);
}

#[tokio::test]
async fn a_misspelt_key_or_one_with_no_value_never_widens_a_job() {
    let scene = Scene::new().await;
    scene.seed("kept", 1).await;
    let mistakes = [
        ("", "dryRun", json!(true)),
        ("/spec", "dryrun", json!(true)),
        ("/spec", "dryRun", Value::Null),
        ("/spec/target", "namespace", json!(["other"])),
        ("/spec/target", "labelSelector", Value::Null),
        ("/spec/target/labelSelector", "matchLabel", json!({"a": "b"})),
        ("/spec/target/labelSelector/matchLabels", "set", Value::Null),
        ("/spec/target/labelSelector/matchExpressions/0", "value", json!(["a"])),
        ("/spec/related/others", "optinal", json!(true)),
        ("/spec/rules/0", "unles", json!([])),
        ("/spec/rules/0", "due", Value::Null),
        ("/spec/rules/0/unless/0", "untill", json!("now")),
        ("/spec/rules/0/action/delete", "archiv", json!(true)),
    ];
    let mut cases = Vec::new();
    for verb in [&["create"][..], &["apply"], &["apply", "--server-side"]] {
        let mut items = Vec::new();
        for (parent, key, value) in &mistakes {
            let set = format!("m{}", cases.len());
            let mut job = scene.job(&set);
            job["spec"]["target"]["labelSelector"]["matchExpressions"] = json!([{"key": "set", "operator": "Exists"}]);
            job["spec"]["related"] = json!({"others": {"resources": [scene.resource.name()]}});
            job["spec"]["rules"][0]["unless"] = json!([{"reason": "never", "when": "false"}]);
            job.pointer_mut(parent).unwrap()[key] = value.clone();
            items.push(job);
            cases.push((set, key));
        }
        // Helm and GitOps tools do not ask the server to refuse unknown keys.
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        scene.kubectl(&[verb, &["--validate=false"]].concat(), &list).await;
    }
    let _replica = scene.run().await;
    for (set, key) in &cases {
        let job = scene.wait_for(&scene.name(set), "has a status", |_| true).await;
        assert_eq!(ready(&job)["reason"], "InvalidJob", "{job}");
        scene.expect(set, "False", "InvalidJob", key).await;
    }
    assert_eq!(scene.left("kept").await, 1);
}

#[tokio::test]
async fn removing_a_key_with_no_value_repairs_the_job() {
    let scene = Scene::new().await;
    let _replica = scene.run().await;
    let mut job = scene.job("a");
    job["spec"]["target"]["namespaces"] = Value::Null;
    scene.kubectl(&["apply"], &job).await;
    scene.expect("a", "False", "InvalidJob", "spec.target.namespaces").await;
    scene.kubectl(&["apply"], &scene.job("a")).await;
    scene.expect("a", "True", "Active", "").await;
}

#[tokio::test]
async fn under_an_older_crd_no_job_runs_until_it_is_upgraded() {
    let scene = Scene::on(ControlPlane::private(Options::default()).await).await;
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/dryRun";
    let patch = json!([{"op": "remove", "path": path}]).to_string();
    scene.cluster.kubectl(&["patch", "crd", "sextonjobs.sexton.dev", "--type=json", "-p", &patch]).await.exits(0);
    scene.seed("a", 1).await;
    scene.jobs.create(scene.job("a")).await;
    let replica = scene.run().await;
    scene.expect("a", "False", "CrdOutdated", "spec.dryRun").await;
    replica.wait_for_log("sexton crd | kubectl apply --server-side --force-conflicts -f -").await;
    assert_eq!(scene.left("a").await, 1);

    let file = scratch_file("crd.yaml", crd().await);
    scene.cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", &file]).await.exits(0);
    scene.wait_until_gone("a").await;
    scene.expect("a", "True", "Active", "").await;
}
