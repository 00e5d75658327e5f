//! Awkward names and values from objects are never taken for syntax.

use serde_json::{Value, json};
use testbed::{Objects, Output, scratch_dir};

use crate::SEXTON;
use crate::actions::{Desk, rule};

/// RBAC takes any name without `/` or `%`.
const NAMES: &[&str] = &[
    "a b",
    "a?dryRun=All",
    "a#b",
    "a:b",
    "a,metadata.name=b",
    "a\\",
    "a\"b'c",
    "a+b&c",
    "a\u{1b}[2J\u{9b}\r\nb",
    "é世\u{202e}b",
    "...",
    "-rf",
    "$(HOME)${params.a}",
    "a is forbidden: b",
];

/// A Role for each name, labelled `due`, and the bystander `a`, which a name cut short would hit.
async fn roles(desk: &Desk, names: &[&str]) -> Objects {
    let roles = desk.cluster.objects("rbac.authorization.k8s.io/v1", "roles").within(&desk.namespace);
    roles.create(json!({"metadata": {"name": "a"}})).await;
    roles.create_all(names.iter().map(|name| json!({"metadata": {"name": name, "labels": {"due": "yes"}}}))).await;
    roles
}

fn on_due_roles(desk: &Desk, action: &str) -> String {
    desk.job("roles", &rule(action).replace("'true'", "\"label(object, 'due') == 'yes'\""))
}

#[track_caller]
fn assert_inert(output: Output) {
    let Output { stdout, stderr, .. } = output.exits(0);
    for line in stdout.split('\n').chain(stderr.split('\n')) {
        assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}') && !line.starts_with('b'), "{line:?}");
    }
}

#[tokio::test]
async fn awkward_names_are_shown_patched_archived_deleted_and_restored_as_they_are() {
    let (desk, long) = (Desk::with(&[]).await, "n".repeat(1000));
    let roles = roles(&desk, &[NAMES, &[&long]].concat()).await;
    let (names, dir) = (roles.names().await, scratch_dir());
    let archive = format!("--archive-dir={}", dir.join("archive").display());
    let sexton = async |args: &[&str]| SEXTON.output(desk.proxy.user(), &[args, &[&archive]].concat()).await;

    let patch = on_due_roles(&desk, "annotate: {set: {own: object.metadata.name}}");
    assert_inert(sexton(&["plan", &patch]).await);
    assert_inert(sexton(&["once", &patch]).await);
    for role in roles.list().await.iter().map(|role| &role["metadata"]) {
        assert_eq!(role["annotations"]["own"], if role["name"] == "a" { Value::Null } else { role["name"].clone() });
    }
    assert_inert(sexton(&["once", &on_due_roles(&desk, "delete: {archive: true}")]).await);
    assert_eq!(roles.names().await, ["a"]);
    let runs = std::fs::read_dir(dir.join("archive/chore")).unwrap();
    let copies = runs.flat_map(|run| std::fs::read_dir(run.unwrap().path()).unwrap());
    assert_eq!(copies.filter(|copy| copy.as_ref().unwrap().path().is_file()).count(), names.len() - 1);
    assert_inert(sexton(&["restore", "--job=chore"]).await);
    assert_eq!(roles.names().await, names);
}

#[tokio::test]
async fn a_field_selector_finds_each_awkward_name() {
    let desk = Desk::with(&[]).await;
    roles(&desk, NAMES).await;
    // With a selector, one object is read by a list.
    let selecting = std::fs::read_to_string(desk.job("roles", &rule("delete: {}"))).unwrap();
    let job = testbed::scratch_file(
        "job.yaml",
        selecting.replace("target: {", "target: {labelSelector: {matchLabels: {due: 'yes'}}, "),
    );
    for name in NAMES {
        let object = format!("role/{}/{name}", desk.namespace);
        assert_inert(SEXTON.output(desk.proxy.user(), &["explain", &job, &object]).await.says("verdict: act"));
    }
}

#[tokio::test]
async fn a_name_too_long_for_a_url_fails_alone() {
    let desk = Desk::with(&[]).await;
    let roles = roles(&desk, &[&"n".repeat(70_000), "z"]).await;
    let job = on_due_roles(&desk, "delete: {}");
    assert_inert(SEXTON.output(desk.proxy.user(), &["plan", &job]).await);
    let output = desk.once(&job, &[]).await;
    assert!(!output.stderr.contains("internal error"), "the sweep panicked");
    assert!(!roles.names().await.contains(&"z".to_owned()));
}

#[tokio::test]
async fn values_reach_a_job_only_as_variables() {
    let desk = Desk::with(&[]).await;
    roles(&desk, NAMES).await;
    let pod = "{spec: {restartPolicy: Never, containers: [{name: main, image: none, args: [fixed]}]}}";
    let action = format!("createJob: {{maxRunning: 99, template: {{spec: {{template: {pod}}}}}}}");
    desk.once(&on_due_roles(&desk, &action), &[]).await.exits(0);
    let jobs = desk.cluster.objects("batch/v1", "jobs").within(&desk.namespace).list().await;
    let containers: Vec<_> = jobs.iter().map(|job| &job["spec"]["template"]["spec"]["containers"][0]).collect();
    assert_eq!(containers.len(), NAMES.len());
    for name in NAMES {
        // The kubelet turns `$$` back into `$`.
        let is_name = |variable: &Value| {
            variable["name"] == "SEXTON_NAME" && variable["value"].as_str().unwrap().replace("$$", "$") == *name
        };
        let container = containers.iter().find(|container| container["env"].as_array().unwrap().iter().any(is_name));
        assert_eq!(container.expect(name)["args"], json!(["fixed"]));
    }
    let text = json!(containers).to_string();
    assert_eq!(text.matches("$(HOME)").count(), text.matches("$$(HOME)").count());
}

#[tokio::test]
async fn awkward_related_keys_miss_no_user_and_hold_nothing_else() {
    let (desk, long) = (Desk::with(&[]).await, "n".repeat(70_000));
    let roles = roles(&desk, NAMES).await;
    let (here, odd) = (desk.namespace.as_str(), ["", "..", ".", "a/b", "../a", "%2F", "a,", "=", "\\", " a", &long]);
    let used = NAMES.iter().chain(&["a"]).map(|name| (here, *name, "verdict: hold (in-use)"));
    let unused = odd.iter().flat_map(|key| [(here, *key, "verdict: act"), (*key, "absent", "verdict: act")]);
    let related =
        "related: {r: {resources: [roles], metadataOnly: true, byNamespace: true, key: object.metadata.name}}";
    let hold = "unless: [{reason: in-use, when: 'size(related.r(object.data.place, object.data.name)) > 0'}]";
    let job = desk.job(
        "configmaps",
        &format!("{related}, rules: [{{name: all, when: 'true', {hold}, action: {{delete: {{}}}}}}]"),
    );
    for (n, (place, name, verdict)) in used.chain(unused).enumerate() {
        desk.maps()
            .create(json!({"metadata": {"name": format!("m{n}")}, "data": {"place": place, "name": name}}))
            .await;
        // `explain` reads as narrowly as the re-read before a delete does.
        SEXTON.output(desk.proxy.user(), &["explain", &job, &format!("cm/{here}/m{n}")]).await.exits(0).says(verdict);
    }
    desk.once(&job, &[]).await.exits(0);
    assert_eq!(desk.maps().names().await.len(), roles.names().await.len());
    assert_eq!(desk.writes("configmaps").len(), 2 * odd.len());
}
