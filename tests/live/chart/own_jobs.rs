//! The user's own jobs in the chart's values.

use std::fs;

use serde_json::{Value, json};
use testbed::{Reply, Service, Tool, scratch_dir, scratch_file};

use super::rendering::{objects, only, permissions, template};
use super::{CHART, FLAGSHIP, GUIDE, Site};
use crate::SEXTON;

/// The values that the guide shows, which hold the job `reminder`.
fn example() -> Value {
    let block = GUIDE.split("```yaml\n").find(|block| block.starts_with("ownJobs:")).unwrap();
    serde_saphyr::from_str(block.split_once("```").unwrap().0).unwrap()
}

async fn render(mut values: Value) -> Vec<Value> {
    values["install"] = "b".into();
    objects(template(CHART, values, &[]).await)
}

fn job_file(name: &str, spec: &Value) -> String {
    let job =
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
    scratch_file("job.json", job.to_string())
}

#[tokio::test]
async fn the_guides_example_grants_what_sexton_rbac_prints_until_it_is_disabled() {
    let mut values = example();
    let printed = SEXTON.rbac(&[&job_file("reminder", &values["ownJobs"]["reminder"]["spec"])]).await;
    assert_eq!(permissions(&render(values.clone()).await, ":own-job:"), permissions(&printed, ""));

    values["ownJobs"]["reminder"]["enabled"] = false.into();
    assert!(!json!(render(values).await).to_string().contains("reminder"));
}

#[tokio::test]
async fn a_spec_arrives_unchanged_with_its_rules_its_approval_and_the_installs_label() {
    let texts =
        ["{{ .Release.Name }}", "{{ fail \"no\" }}", "<no value>", "a\n---\nkind: Secret\n\n", "no", "0123", "ü & 🙂"];
    let mut spec = example()["ownJobs"]["reminder"]["spec"].take();
    spec["params"] = json!({"texts": texts, "large": 20_000_000, "off": false, "none": {}, "empty": ""});
    let (nodes, pods) = (testbed::rule("", &["nodes"], &["list"]), testbed::rule("", &["pods"], &["delete"]));
    let job =
        json!({"spec": spec, "approved": "r0123456789", "clusterRules": [nodes], "namespaceRules": {"007": [pods]}});
    let rendered = render(json!({"ownJobs": {"123": job}})).await;

    let job = only(&rendered, "SextonJob");
    assert_eq!(job["spec"], spec);
    assert_eq!(job["metadata"]["name"], "123");
    assert_eq!(job["metadata"]["labels"]["sexton.dev/install"], "b");
    assert_eq!(job["metadata"]["annotations"], json!({"sexton.dev/approved": "r0123456789"}));
    let granted = Vec::from_iter(permissions(&rendered, ":own-job:"));
    assert_eq!(granted, [r#""delete" ["007",[""],["pods"],null]"#, r#""list" [null,[""],["nodes"],null]"#]);
}

#[tokio::test]
async fn mistakes_in_a_job_of_ones_own_are_refused() {
    let text = example().to_string();
    for (from, to, message) in [
        ("\"spec\"", "\"sepc\"", "sepc"),
        ("\"schedule\"", "\"shedule\"", "shedule"),
        ("\"triggers\":", "\"dryRun\":null,\"triggers\":", "dryRun"),
        ("\"triggers\":", r#""target":{"resources":["pods"],"labelSelector":null},"triggers":"#, "labelSelector"),
        ("\"spec\":", "\"approved\":\"yes\",\"spec\":", "approved"),
        ("\"verbs\"", "\"verb\"", "verb"),
        // With no names, the rule would cover every Secret.
        ("[\"slack\"]", "[]", "resourceNames"),
        ("\"sexton\":[", "\"\":[", "does not match pattern"),
        ("\"reminder\"", "\"My Job\"", "My Job"),
        ("reminder", FLAGSHIP, "has the name of a shipped job"),
    ] {
        assert!(text.contains(from), "{from}");
        template(CHART, serde_json::from_str(&text.replace(from, to)).unwrap(), &[]).await.exits(1).says(message);
    }
}

#[tokio::test]
async fn a_release_posts_to_urls_from_a_secret_and_from_a_file_and_takes_its_jobs_with_it() {
    let (site, chat) = (Site::new().await, Service::start(|_| Reply::status(200)).await);
    let mut values = example();
    values["allowHosts"] = json!([chat.host()]);
    values["credentials"] = json!({"existingSecret": "files"});
    let webhook = json!({"urlFrom": {"file": "url"}, "bearerToken": {"file": "token"}, "body": "{}"});
    let rules = json!([{"name": "post", "action": {"webhook": webhook}}]);
    values["ownJobs"]["from-files"] = json!({"spec": {"triggers": {"schedule": "@yearly"}, "rules": rules}});
    site.release("install", "first", &["-f", &scratch_file("values.json", values.to_string())]).await.exits(0);
    let secret = json!({"metadata": {"name": "slack"}, "stringData": {"url": chat.url() + "/secret"}});
    site.cluster.objects("v1", "secrets").within("sexton").create(secret).await;

    // A folder stands in for the mount that a kubelet would make.
    let (pod, folder) = (site.pod("sexton").await, scratch_dir());
    let mount = &pod["containers"][0]["volumeMounts"][0];
    assert_eq!(
        (&pod["volumes"][0]["name"], &pod["volumes"][0]["secret"]["secretName"]),
        (&mount["name"], &json!("files"))
    );
    fs::write(folder.join("url"), chat.url() + "/file\n").unwrap();
    fs::write(folder.join("token"), "word").unwrap();
    let pod = pod.to_string().replace(mount["mountPath"].as_str().unwrap(), folder.to_str().unwrap());
    let _process = site.start(&serde_json::from_str(&pod).unwrap()).await;

    for job in ["reminder", "from-files"] {
        site.wait_until_ready(job).await;
        SEXTON.output(&site.operator, &["trigger", job, "--wait", "-nsexton"]).await.exits(0);
    }
    let requests = chat.requests();
    assert_eq!(Vec::from_iter(requests.iter().map(|request| &request.path)), ["/secret", "/file"]);
    assert_eq!(requests[1].headers["authorization"], "Bearer word");

    site.run(Tool::HELM, &["uninstall", "first", "-nsexton"]).await.exits(0);
    assert_eq!(site.jobs().await, [""; 0]);
}
