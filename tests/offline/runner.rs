//! Two jobs that run containers and send messages, and what `check` and `rbac` say about them.

use serde_json::{Value, json};

use crate::desk::Desk;

pub const HOST: &str = "--allow-host chat.example.test:443";

pub const NIGHTLY: &str = "\
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: nightly}
spec:
  triggers: {schedule: 0 2 * * *}
  rules:
    - name: backup
      action:
        createJob:
          namespace: ops
          template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}
    - name: alarm
      when: outcome('backup') == 'failed'
      action: {webhook: {url: 'https://chat.example.test/hook', body: \"{'at': string(slot)}\"}}
";

pub const PREVIEWS: &str = "\
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: previews}
spec:
  target: {resources: [configmaps], namespaces: [shop]}
  triggers: {schedule: '@hourly'}
  rules:
    - name: warn
      when: 'true'
      again: annotation(object, 'deployed')
      action:
        webhook:
          url: https://chat.example.test/hook
          body: \"{'text': object.metadata.name}\"
    - name: expired
      when: 'true'
      after: {rule: warn, wait: 1d}
      action: {delete: {}}
";

#[track_caller]
pub fn changed(job: &str, from: &str, to: &str) -> String {
    assert!(job.contains(from), "the job has no `{from}`");
    job.replacen(from, to, 1)
}

pub fn desk_with(job: &str) -> Desk {
    let desk = Desk::new();
    desk.write("job.yaml", job);
    desk
}

fn check(job: &str) -> String {
    desk_with(job).exits(0, &format!("check job.yaml {HOST}"))
}

/// The verbs that `sexton rbac` gives on a resource in a namespace, sorted. An empty namespace means all.
fn verbs(job: &str, namespace: &str, resource: &str) -> String {
    let roles: Vec<Value> = serde_saphyr::from_multiple(&desk_with(job).exits(0, "rbac job.yaml")).unwrap();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let roles = roles.iter().filter(|role| role["metadata"]["namespace"].as_str().unwrap_or_default() == namespace);
    let rules = roles
        .flat_map(|role| items(&role["rules"]))
        .filter(|rule| items(&rule["resources"]).contains(&json!(resource)));
    let mut verbs =
        Vec::from_iter(rules.flat_map(|rule| items(&rule["verbs"])).map(|verb| verb.as_str().unwrap().to_owned()));
    verbs.sort();
    verbs.join(" ")
}

#[test]
fn check_points_out_a_scheduled_rule_that_fires_only_once() {
    let once = changed(PREVIEWS, "      again: annotation(object, 'deployed')\n", "");
    let printed = check(&once);
    assert!(printed.lines().any(|line| line.contains("only once") && line.contains("warn")), "{printed}");
    for job in [PREVIEWS, NIGHTLY, &changed(&once, "schedule: '@hourly'", "watch: true")] {
        assert!(!check(job).contains("only once"), "{job}");
    }
}

#[test]
fn again_and_after_are_part_of_the_revision_and_event_is_not() {
    let revision = |job: &str| check(job).lines().find(|line| line.starts_with("  revision ")).unwrap().to_owned();
    let original = revision(PREVIEWS);
    assert_eq!(revision(&changed(PREVIEWS, "      after:", "      event: true\n      after:")), original);
    for (from, to) in [("1d", "1h"), ("'deployed'", "'built'"), ("      after: {rule: warn, wait: 1d}\n", "")] {
        assert_ne!(revision(&changed(PREVIEWS, from, to)), original, "{from}");
    }
}

#[test]
fn rbac_lets_a_job_follow_its_containers_and_prune_them_only_with_again() {
    assert_eq!(verbs(NIGHTLY, "ops", "jobs"), "create delete list watch");
    let targeted = changed(NIGHTLY, "  triggers:", "  target: {resources: [pods], namespaces: [shop]}\n  triggers:");
    let targeted = changed(&targeted, "name: backup", "name: backup\n      when: 'true'");
    assert_eq!(verbs(&targeted, "ops", "jobs"), "create list watch");
    let repeating = changed(&targeted, "name: backup", "name: backup\n      again: slot");
    assert_eq!(verbs(&repeating, "ops", "jobs"), "create delete list watch");
    assert_eq!([verbs(&repeating, "shop", "jobs"), verbs(&repeating, "", "jobs")], ["", ""]);
    let dry = changed(NIGHTLY, "  triggers:", "  dryRun: true\n  triggers:");
    assert!(!["create", "delete"].iter().any(|verb| verbs(&dry, "ops", "jobs").contains(verb)));
}

#[test]
fn rbac_gives_events_and_a_secret_only_where_they_are_needed() {
    assert_eq!(verbs(PREVIEWS, "shop", "events"), "");
    let recording = changed(PREVIEWS, "      after:", "      event: true\n      after:");
    assert_eq!([verbs(&recording, "shop", "events"), verbs(&recording, "", "events")], ["create", ""]);
    let recording = changed(NIGHTLY, "name: backup", "name: backup\n      event: true");
    assert_eq!([verbs(&recording, "default", "events"), verbs(&recording, "", "events")], ["create", ""]);

    let from = "urlFrom: {secret: {namespace: vault, name: slack, key: url}}";
    let secret = changed(PREVIEWS, "url: https://chat.example.test/hook", from);
    assert_eq!([verbs(&secret, "vault", "secrets"), verbs(&secret, "", "secrets")], ["get", ""]);
    assert!(desk_with(&secret).exits(0, "rbac job.yaml").contains("slack"), "the permission names the Secret");
}

#[test]
fn check_points_out_an_outcome_that_is_read_below_its_rule() {
    let below =
        changed(PREVIEWS, "when: 'true'\n      after: {rule: warn, wait: 1d}", "when: outcome('warn') == 'succeeded'");
    assert!(check(&below).contains("rule expired is not reached while warn matches"));
    assert!(!check(PREVIEWS).contains("not reached") && !check(NIGHTLY).contains("not reached"));
}
