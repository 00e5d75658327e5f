//! A mistake that does no harm still gets a message that helps.

use serde_json::json;

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch, with_rule};

#[tokio::test]
async fn a_misspelt_resource_gets_a_suggestion() {
    let site = Site::new().await;
    let mut spec = with_rule(json!({}));
    spec["target"] = json!({"resources": ["deploymnets"], "namespaces": [site.namespace]});
    SEXTON.output(site.proxy.user(), &["plan", &site.job("job", spec)]).await.says("did you mean `deployments");
}

#[tokio::test]
async fn a_namespace_that_does_not_exist_gets_a_warning_if_sexton_may_see_that() {
    let site = Site::new().await;
    let job = |namespaces: &[&str]| site.job("job", watch(json!({"target": {"namespaces": namespaces}})));
    let mistaken = job(&[&site.namespace, "prodution"]);
    for command in ["plan", "once"] {
        let warnings = SEXTON.output(site.proxy.user(), &[command, &mistaken]).await.exits(0).stderr;
        assert!(warnings.contains("prodution") && !warnings.contains(&site.namespace), "{command}: {warnings}");
    }
    site.run(&[ALONE, &mistaken]).await.wait_for_log("prodution").await;

    let right = job(&[&site.namespace]);
    let user = SEXTON.least_user(&site.cluster, &[&right]).await;
    assert_eq!(SEXTON.output(&user, &["plan", &right]).await.exits(0).stderr, "");
    assert_eq!(SEXTON.output(site.proxy.user(), &["plan", &job(&["absent-*"])]).await.exits(0).stderr, "");
}

#[tokio::test]
async fn an_expression_that_fails_on_a_related_object_is_named_with_that_object() {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    site.cluster
        .objects("v1", "configmaps")
        .within(&site.namespace)
        .create(json!({"metadata": {"name": "bare"}}))
        .await;
    for field in ["when", "key", "value"] {
        let mut spec = with_rule(json!({"when": "size(related.settings(object.metadata.name)) == 0"}));
        spec["related"]["settings"] =
            json!({"resources": ["configmaps"], "namespaces": [site.namespace], "key": "'w-000'"});
        spec["related"]["settings"][field] =
            json!(if field == "when" { "object.data.a == ''" } else { "object.data.a" });
        let line = SEXTON
            .output(site.proxy.user(), &["plan", &site.job("job", spec), "-o", "json"])
            .await
            .json_lines()
            .remove(0);
        assert_eq!(line["reason"], "related-unknown");
        let message = line["message"].as_str().unwrap_or_default();
        assert!(["settings", field, "bare"].iter().all(|word| message.contains(word)), "{field}: {message}");
    }
}
