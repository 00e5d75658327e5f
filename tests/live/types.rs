//! The type checker with the schemas of a real cluster.

mod hints;
mod shipped;

use std::ops::Deref;

use regex::Regex;
use serde_json::{Value, json};
use testbed::{ControlPlane, Fault, Output, Request, eventually};

use crate::SEXTON;
use crate::resources::scene::Scene;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch, with_rule};

const MISSPELT: &str = "!has(object.spec.pined)";
const HINT: &str = "did you mean `pinned`?";

/// A CRD that keeps no unknown fields.
fn typed_crd() -> String {
    let fields = json!({"pinned": {"type": "boolean"}, "mode": {"type": "string", "enum": ["Fast", "Slow"]}});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"}, "versions": [version]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}).to_string()
}

/// A site with one pinned widget, whose CRD has only just been created.
struct TypedSite(Site);

impl TypedSite {
    async fn new() -> Self {
        let mut site = Site::new().await;
        site.resource = site.cluster.install_isolated_crd(&typed_crd()).await;
        site.widgets = site.resource.objects(&site.cluster).within(&site.namespace);
        site.seed("pinned", 0..1, json!({"pinned": true, "mode": "Fast"})).await;
        Self(site)
    }

    fn job_when(&self, when: &str) -> String {
        self.job("job", watch(with_rule(json!({"when": when}))))
    }

    async fn sexton(&self, args: &[&str]) -> Output {
        SEXTON.output(self.proxy.user(), args).await
    }
}

impl Deref for TypedSite {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

fn is_for_a_schema(request: &Request) -> bool {
    request.path.starts_with("/openapi/v3")
}

#[tokio::test]
async fn plan_once_and_explain_refuse_what_the_schema_of_a_new_crd_rules_out() {
    let site = TypedSite::new().await;
    let job = site.job_when(MISSPELT);
    site.sexton(&["once", &job]).await.exits(2).says(&format!("{job}:")).says("spec.rules[0].when").says(HINT);
    site.sexton(&["plan", &job]).await.exits(2).says(HINT);
    let widget = format!("{}/pinned-000", site.resource.name());
    site.sexton(&["explain", &job, &widget, "-n", &site.namespace]).await.exits(2).says(HINT);
    site.sexton(&["once", &site.job_when("object.spec.mode != 'fast'")]).await.exits(2).says("did you mean `Fast`?");
    site.sexton(&["once", &site.job_when("object.spec.pinned != 'true'")]).await.exits(2).says("bool");

    // A mistake in a later job stops an earlier one too, since exit 2 promises that nothing was written.
    let right = site.job("a-right-one", with_rule(json!({"when": "object.spec.mode == 'Fast'"})));
    site.sexton(&["once", &right, &job]).await.exits(2).says(HINT);
    assert!(site.deletes().is_empty());
    site.sexton(&["once", &right]).await.exits(0);
    assert_eq!(site.deletes(), ["pinned-000"]);
}

#[tokio::test]
async fn built_in_kinds_are_checked_by_the_servers_schema_for_a_user_with_the_least_permissions() {
    let site = Site::new().await;
    let job = |resource: &str, when: &str| {
        let mut spec = with_rule(json!({"when": when}));
        spec["target"] = json!({"resources": [resource], "namespaces": [site.namespace]});
        site.job("job", spec)
    };
    let user = SEXTON.least_user(&site.cluster, &[&job("pods", "true")]).await;
    for (when, words) in [
        ("object.status.phase != 'running'", "did you mean `Running`?"),
        ("object.?status.phaze.orValue('') == ''", "did you mean `phase`?"),
        // Only the server lists the values of this field.
        ("object.spec.dnsPolicy != 'default'", "did you mean `Default`?"),
    ] {
        SEXTON.output(&user, &["plan", &job("pods", when)]).await.exits(2).says(words);
    }
    let right = "object.spec.containers.exists(c, c.livenessProbe.httpGet.port == 80 || c.livenessProbe.httpGet.port == 'web' \
                 || quantity(c.resources.limits.cpu) > quantity('1')) && timestamp(object.status.startTime) > created(object)";
    SEXTON.output(&user, &["plan", &job("pods", right)]).await.exits(0);
}

#[tokio::test]
async fn run_stops_only_the_job_of_a_file_that_the_schema_rules_out() {
    let site = TypedSite::new().await;
    site.seed("slow", 0..1, json!({"pinned": true, "mode": "Slow"})).await;
    let right = site.job("right", watch(with_rule(json!({"when": "object.spec.mode == 'Slow'"}))));
    let replica = site.run(&[ALONE, &site.job_when(MISSPELT), &right]).await;
    eventually("a delete is sent", async || !site.deletes().is_empty()).await;
    replica.wait_for_metric("sexton_job_ready", &[("job_name", "right")], 1.0).await;
    eventually("the other job is stopped", async || {
        assert!(!site.deletes().contains(&"pinned-000".into()), "the pinned widget was deleted");
        replica.metric("sexton_job_ready", &[("job_name", "job")]).await == Some(0.0)
    })
    .await;
    replica.wait_for_log(HINT).await;
    assert_eq!(site.deletes(), ["slow-000"]);
}

#[tokio::test]
async fn a_sexton_job_is_invalid_until_its_crd_gains_the_field() {
    let mut scene = Scene::new().await;
    scene.resource = scene.cluster.install_isolated_crd(&typed_crd()).await;
    scene.widgets = scene.resource.objects(&scene.cluster).within(&scene.namespace);
    scene.seed("a", 1).await;
    let mut job = scene.job("a");
    job["spec"]["rules"][0]["when"] = json!("!has(object.?spec.archived)");
    scene.jobs.create(job).await;
    let _replica = scene.run().await;
    let is_decided =
        |job: &Value| ["InvalidJob", "Active"].map(Value::from).contains(&job["status"]["conditions"][0]["reason"]);
    scene.wait_for(&scene.name("a"), "is looked at", is_decided).await;
    assert_eq!(scene.left("a").await, 1);
    scene.expect("a", "False", "InvalidJob", "`archived`").await;

    let newer: Value = serde_json::from_str(&typed_crd().replace("pinned", "archived")).unwrap();
    let crds = scene.cluster.objects("apiextensions.k8s.io/v1", "customresourcedefinitions");
    crds.patch(&scene.resource.name(), json!({"spec": newer["spec"]})).await;

    scene.wait_until_gone("a").await;
    scene.expect("a", "True", "Active", "").await;
}

#[tokio::test]
async fn a_job_does_not_run_unchecked_while_the_schemas_cannot_be_read() {
    let site = TypedSite::new().await;
    site.proxy.inject(Fault::status(503), is_for_a_schema);
    let job = site.job_when(MISSPELT);
    let replica = site.run(&[ALONE, &job]).await;
    let output = site.sexton(&["once", &job]).await;
    assert!(site.deletes().is_empty());
    output.exits(1).says("503");
    replica.wait_for_metric("sexton_job_ready", &[], 0.0).await;

    site.proxy.heal();
    replica.wait_for_log(HINT).await;
    assert!(site.deletes().is_empty());
}

#[tokio::test]
async fn a_schema_that_is_late_is_waited_for_and_with_none_only_the_metadata_is_checked() {
    let site = TypedSite::new().await;
    let job = site.job_when(MISSPELT);
    site.sexton(&["plan", &job]).await.exits(2);
    let is_for_the_group = {
        let group = site.resource.group().to_owned();
        move |request: &Request| is_for_a_schema(request) && request.path.contains(&group)
    };
    let (mut is_first, matches) = (true, is_for_the_group.clone());
    site.proxy.inject(Fault::status(404), move |request| matches(request) && std::mem::take(&mut is_first));
    site.sexton(&["plan", &job]).await.exits(2).says(HINT);

    site.proxy.inject(Fault::status(404), is_for_the_group);
    let warning = site.sexton(&["plan", &job]).await.exits(0).stderr;
    assert!(warning.contains(&site.resource.name()) && warning.contains("metadata"), "{warning}");
}

#[tokio::test]
async fn the_values_that_the_binary_lists_for_a_field_are_those_of_the_api_server() {
    let cluster = ControlPlane::shared().await;
    let table = include_str!("../../src/model/schema/built_in.rs");
    let row = Regex::new(r#"\(\s*"(\w+)\.v1\.(\w+)",\s*"(\w+)",\s*&(\[[^\]]*?),?\s*\]"#).unwrap();
    let rows: Vec<_> = row.captures_iter(table).map(|row| row.extract::<4>().1).collect();
    assert!(rows.len() > 10 && rows.len() == table.matches(".v1.").count(), "{rows:?}");
    for rows in rows.chunk_by(|one, next| one[0] == next[0]) {
        let path = match rows[0][0] {
            "core" => "api/v1".to_owned(),
            group @ ("apps" | "batch" | "policy") => format!("apis/{group}/v1"),
            group => format!("apis/{group}.k8s.io/v1"),
        };
        let document = cluster.request(http::Method::GET, &format!("/openapi/v3/{path}"), None).await.unwrap();
        for [group, owner, field, values] in rows {
            let served = &document["components"]["schemas"][format!("io.k8s.api.{group}.v1.{owner}")];
            let known: Value = serde_json::from_str(&format!("{values}]")).unwrap();
            assert_eq!(served["properties"][field]["enum"], known, "{owner}.{field}");
        }
    }
}
