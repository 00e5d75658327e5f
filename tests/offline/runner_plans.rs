//! `plan` and `explain` from a dump: jobs with no target, forced deletes, paths and `--job`.

use serde_json::{Value, json};

use crate::desk::{Desk, JOB, edited, list};
use crate::runner::{NIGHTLY, PREVIEWS, changed, desk_with};

const PLAN: &str = "plan job.yaml --from dump --at 2027-01-10T02:00:00Z";

fn lines(desk: &Desk, command: &str) -> Vec<Value> {
    let printed = desk.exits(0, &format!("{command} -o json"));
    printed.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// For each line of the plan, the values that it has of `keys`.
fn columns(desk: &Desk, command: &str, keys: &[&str]) -> Vec<String> {
    let row = |line: &Value| Vec::from_iter(keys.iter().filter_map(|key| line[key].as_str())).join(" ");
    lines(desk, command).iter().map(row).collect()
}

#[test]
fn a_job_with_no_target_has_a_line_for_each_rule_and_its_slot_is_the_time_of_the_plan() {
    let keys = ["resource", "name", "verdict", "action"];
    assert_eq!(columns(&desk_with(NIGHTLY), PLAN, &keys), ["rules backup act createJob", "rules alarm skip"]);
    let desk = desk_with(&changed(NIGHTLY, "outcome('backup') == 'failed'", "slot.getHours() == 2"));
    assert_eq!(columns(&desk, PLAN, &["verdict"]), ["act", "act"]);
    assert_eq!(columns(&desk, &PLAN.replace("T02", "T03"), &["verdict"]), ["act", "skip"]);
}

#[test]
fn a_variable_named_slot_or_outcome_is_the_jobs_own() {
    let job = edited("  rules:", "  variables: {slot: \"'fi'\", outcome: \"'né'\"}\n  rules:");
    let desk = desk_with(&changed(&job, "== 'finé'", "== slot + outcome"));
    assert_eq!(columns(&desk, PLAN, &["name", "verdict"]), columns(&Desk::new(), PLAN, &["name", "verdict"]));
}

#[test]
fn explain_needs_an_object_only_for_a_job_with_a_target() {
    let printed = desk_with(NIGHTLY).exits(0, "explain job.yaml --from dump");
    for words in ["nightly", "backup", "verdict: act", "alarm", "verdict: skip"] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
    desk_with(PREVIEWS).refuses("explain job.yaml --from dump", &["KIND/NAME"]);
    desk_with(NIGHTLY).refuses("explain job.yaml configmap/old --from dump", &["no job"]);
}

fn pods(action: &str) -> Desk {
    let pod = |name: &str, deletion: Option<(&str, u32)>| {
        let mut metadata =
            json!({"name": name, "namespace": "shop", "uid": name, "creationTimestamp": "2027-01-01T00:00:00Z"});
        if let Some((time, grace)) = deletion {
            metadata["deletionTimestamp"] = json!(format!("2027-01-10T{time}Z"));
            metadata["deletionGracePeriodSeconds"] = json!(grace);
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
    };
    let pods = [
        pod("a-running", None),
        pod("b-stopping", Some(("02:00:01", 30))),
        pod("c-stuck", Some(("02:00:00", 30))),
        pod("d-forced", Some(("01:00:00", 0))),
    ];
    let head = JOB.split("spec:").next().unwrap();
    let desk = desk_with(&format!(
        "{head}spec: {{target: {{resources: [pods]}}, rules: [{{name: all, when: 'true', action: {action}}}]}}"
    ));
    desk.write("dump", list(&pods).to_string());
    desk
}

#[test]
fn force_waits_for_the_end_of_the_grace_period_and_acts_once() {
    let desk = pods("{delete: {force: true}}");
    assert_eq!(columns(&desk, PLAN, &["verdict", "reason"]), ["act", "wait", "act", "skip terminating"]);
    assert_eq!(lines(&desk, PLAN)[1]["due"], "2027-01-10T02:00:01Z");
}

#[test]
fn no_grace_period_without_force_skips_a_stuck_pod_with_a_hint() {
    let desk = pods("{delete: {gracePeriodSeconds: 0}}");
    let stuck = &lines(&desk, PLAN)[2];
    assert_eq!([&stuck["verdict"], &stuck["reason"]], ["skip", "terminating"]);
    assert!(stuck["message"].as_str().unwrap().contains("force: true"));
    let table = desk.exits(0, PLAN);
    assert!(table.lines().any(|line| line.contains("c-stuck") && line.contains("force: true")), "{table}");
    assert!(!pods("{delete: {}}").exits(0, PLAN).contains("force"));
}

#[test]
fn plan_shows_the_paths_that_a_write_changes_and_never_a_value() {
    for (action, paths) in [
        (r#"{patch: {merge: "{'data': {'new': 'hidden', 'state': null}}"}}"#, json!(["data.new", "data.state"])),
        (r#"{patch: {merge: "{'data': {'new': 'hidden', 'state': 'finé'}}"}}"#, json!(["data.new"])),
        (
            r#"{label: {set: {tier: "'hidden'"}, remove: [app]}}"#,
            json!(["metadata.labels.app", "metadata.labels.tier"]),
        ),
        (r#"{annotate: {set: {note: "'hidden'"}}}"#, json!(["metadata.annotations.note"])),
        ("{delete: {}}", Value::Null),
    ] {
        let desk = desk_with(&edited("{delete: {}}", action));
        let line = lines(&desk, PLAN).into_iter().find(|line| line["verdict"] == "act").unwrap();
        assert_eq!(line["paths"], paths, "{action}");
        let table = desk.exits(0, PLAN);
        assert!(paths.as_array().into_iter().flatten().all(|path| table.contains(path.as_str().unwrap())), "{table}");
        assert!(!format!("{line}{table}").contains("hidden"), "{action}");
    }
}

#[test]
fn job_picks_jobs_by_name_and_suggests_one_for_a_typo() {
    let desk = desk_with(&[JOB, NIGHTLY, PREVIEWS].join("---\n"));
    assert_eq!(columns(&desk, &format!("{PLAN} --job previews"), &["job"]), ["previews"; 2]);
    let both = columns(&desk, &format!("{PLAN} --job tidy --job nightly --job tidy"), &["job"]);
    assert_eq!(both, ["tidy", "tidy", "nightly", "nightly"]);
    desk.refuses(&format!("{PLAN} --job tidy --job nigthly"), &["nigthly", "did you mean `nightly`?"]);
}
