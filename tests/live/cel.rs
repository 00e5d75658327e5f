//! Expressions give the same outcome in Sexton as in the API server, apart from the known differences.

use std::collections::HashSet;

use http::Method;
use regex::Regex;
use serde_json::{Value, json};
use testbed::{ControlPlane, eventually, scratch_file};

use crate::SEXTON;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
/// The API server drops the warnings of a request that go beyond 4 KiB.
const BATCH: usize = 25;

#[tokio::test]
async fn what_is_true_in_the_api_server_is_true_in_sexton() {
    assert_outcomes(lines(include_str!("cel/true.txt")).map(|line| ["true", "true", line]).collect()).await;
}

#[tokio::test]
async fn what_is_an_error_in_the_api_server_is_an_error_in_sexton() {
    assert_outcomes(lines(include_str!("cel/errors.txt")).map(|line| ["error", "error", line]).collect()).await;
}

#[tokio::test]
async fn the_known_differences_still_differ() {
    let rows =
        lines(include_str!("cel/differences.txt")).map(|line| [line[..6].trim(), line[6..12].trim(), &line[12..]]);
    assert_outcomes(rows.inspect(|row| assert_ne!(row[0], row[1], "{}", row[2])).collect()).await;
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Each row is the API server's outcome, Sexton's outcome and an expression. A refusal counts as `error`.
async fn assert_outcomes(rows: Vec<[&str; 3]>) {
    let expressions: Vec<_> = rows.iter().map(|row| row[2]).collect();
    let (server, sexton) = tokio::join!(in_api_server(&expressions), in_sexton(&expressions));
    assert_eq!([server.len(), sexton.len()], [rows.len(); 2]);
    let found = expressions.iter().zip(server).zip(sexton).map(|((text, server), sexton)| [server, sexton, text]);
    let wrong: Vec<_> =
        found.zip(&rows).filter(|(found, row)| found != *row).map(|(found, _)| found.join(" ")).collect();
    assert!(wrong.is_empty(), "{} unexpected (API server, Sexton, expression):\n{}", wrong.len(), wrong.join("\n"));
}

fn object(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace, "labels": {"app": "web"}},
        "data": {"count": "42", "word": "naïve", "pattern": r"^[\w-.]+$", "time": "2027-01-01T01:00:05.25+05:30"},
    })
}

async fn in_sexton(expressions: &[&str]) -> Vec<&'static str> {
    let dump = scratch_file("dump.json", object("shop", "sample").to_string());
    if let Some(outcomes) = plan(expressions, &dump).await {
        return outcomes;
    }
    // One refusal stops all the jobs of a file.
    let mut outcomes = Vec::new();
    for expression in expressions {
        outcomes.push(plan(&[expression], &dump).await.map_or("error", |outcomes| outcomes[0]));
    }
    outcomes
}

/// Plans one job for each expression. `None` if an expression is refused.
async fn plan(expressions: &[&str], dump: &str) -> Option<Vec<&'static str>> {
    let jobs = expressions.iter().enumerate().map(|(index, when)| {
        let rule = json!({"name": "rule", "when": when, "action": {"delete": {}}});
        let spec = json!({"target": {"resources": ["configmaps"]}, "triggers": {"watch": true}, "rules": [rule]});
        let metadata = json!({"name": format!("job-{index:04}")});
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": metadata, "spec": spec})
    });
    let file = scratch_file("jobs.json", json!({"kind": "List", "items": jobs.collect::<Vec<_>>()}).to_string());
    let output = SEXTON.offline(&["plan", &file, "--from", dump, "-o", "json"]).await;
    if output.stdout.is_empty() {
        output.exits(2).says("spec.rules[0].when");
        return None;
    }
    let outcome = |line: &str| match serde_json::from_str::<Value>(line).unwrap()["verdict"].as_str() {
        Some("act") => "true",
        Some("skip") => "false",
        Some("error") => "error",
        _ => panic!("unexpected verdict: {line}"),
    };
    Some(output.stdout.lines().map(outcome).collect())
}

async fn in_api_server(expressions: &[&str]) -> Vec<&'static str> {
    let cluster = ControlPlane::shared().await;
    let name = cluster.namespace().await;
    let mut numbered: Vec<_> = expressions.iter().copied().enumerate().collect();
    let path = format!("/apis/{ADMISSION}/validatingadmissionpolicies");
    if let Err(refusal) = cluster.request(Method::POST, &path, Some(&policy(&name, &numbered))).await {
        let (refusal, place) = (refusal.to_string(), Regex::new(r"spec\.variables\[(\d+)\]").unwrap());
        let refused: HashSet<usize> = place.captures_iter(&refusal).map(|found| found[1].parse().unwrap()).collect();
        numbered.retain(|(index, _)| !refused.contains(index));
        cluster.apply(policy(&name, &numbered)).await;
    }
    let spec = json!({"policyName": name, "validationActions": ["Warn"]});
    let kind = "ValidatingAdmissionPolicyBinding";
    cluster.apply(json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": name}, "spec": spec})).await;
    eventually("the policy is in force", async || warnings(&cluster, &name, "ready").await.contains("<ready>")).await;

    let mut said = String::new();
    for batch in 0..expressions.len().div_ceil(BATCH) {
        said += &warnings(&cluster, &name, &batch.to_string()).await;
    }
    let outcome = |index| ["true", "false"].into_iter().find(|value| said.contains(&format!("<{index} {value}>")));
    (0..expressions.len()).map(|index| outcome(index).unwrap_or("error")).collect()
}

/// For a ConfigMap that is named after a batch, it warns with the value of each expression in that batch. It says
/// nothing of one that fails.
fn policy(namespace: &str, numbered: &[(usize, &str)]) -> Value {
    let mut variables = Vec::new();
    let mut validations = vec![json!({"expression": "object.metadata.name != 'ready'", "message": "<ready>"})];
    for (index, expression) in numbered {
        variables.push(json!({"name": format!("v{index}"), "expression": expression}));
        for value in [true, false] {
            let holds = format!("object.metadata.name != '{}' || variables.v{index} != {value}", index / BATCH);
            validations.push(json!({"expression": holds, "message": format!("<{index} {value}>")}));
        }
    }
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    });
    json!({
        "apiVersion": ADMISSION,
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": namespace},
        "spec": {"failurePolicy": "Ignore", "matchConstraints": constraints, "variables": variables, "validations": validations},
    })
}

async fn warnings(cluster: &ControlPlane, namespace: &str, name: &str) -> String {
    let request = http::Request::post(format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All"));
    let body = object(namespace, name).to_string().into_bytes();
    let request = request.header("content-type", "application/json").body(body.into()).unwrap();
    let response = cluster.client().send(request).await.unwrap();
    assert_eq!(response.status(), 201);
    response.headers().get_all("warning").iter().map(|warning| warning.to_str().unwrap()).collect()
}
