//! Jobs, cases and dumps as people save them give the clean file's result.

use regex::Regex;
use serde_json::{Value, json};

use crate::desk::{Desk, JOB, edited, job, list, objects};

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// What editors, shells and other tools make of one YAML document.
fn saved_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let value: Value = serde_saphyr::from_str(text).unwrap();
    let (pretty, windows) = (format!("{value:#}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let texts = [
        ("BOM", format!("\u{feff}{text}")),
        ("CRLF", text.replace('\n', "\r\n")),
        ("comments", format!("# née: [\n{}", text.replace('\n', "  # note\n\n"))),
        ("empty documents", format!("---\n# nothing\n---\n{text}---\n---\n")),
        ("directive and end marker", format!("%YAML 1.2\n---\n{text}...\n")),
        ("no last newline", text.trim_end().to_owned()),
        ("indented", text.lines().flat_map(|line| ["  ", line, "\n"]).collect()),
        ("JSON on a line", value.to_string()),
        ("JSON with tabs", pretty.replace("  ", "\t")),
        ("JSON with escapes", pretty.replace('é', "\\u00e9").replace('/', "\\/")),
        ("JSON from Windows", format!("\u{feff}{}", pretty.replace('\n', "\r\n"))),
    ];
    let utf16 = ("UTF-16, from PowerShell", windows.encode_utf16().flat_map(u16::to_le_bytes).collect());
    texts.into_iter().map(|(form, text)| (form, text.into_bytes())).chain([utf16]).collect()
}

fn outcome(desk: &Desk, path: &str) -> String {
    desk.exits(0, &format!("check {path} --at 2027-01-10"))
        + &desk.exits(0, &format!("plan {path} --from dump --at 2027-01-10 -o json"))
}

fn clean_outcome() -> String {
    let clean = outcome(&Desk::new(), "job.yaml");
    for expected in ["next: 2027-01-11T03:00:00+01:00", r#""old","verdict":"act""#, r#""new","verdict":"wait""#] {
        assert!(clean.contains(expected), "{clean}");
    }
    clean
}

#[test]
fn a_job_gives_the_same_result_however_it_is_saved_or_spelt() {
    let mut served = job();
    served["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    served["metadata"] = json!({
        "name": "tidy", "uid": "1", "resourceVersion": "7", "generation": 2, "creationTimestamp": null,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": job().to_string()},
        "managedFields": [{"fieldsV1": {"f:spec": {".": {}}}}],
    });
    let spellings = [
        ("kubectl get", yaml(&served)),
        ("List", yaml(&list(&[served]))),
        ("anchors", edited("{age: 1d}", "{age: 1d, web: &web {app: web}}").replace("s: {app: web}", "s: {<<: *web}")),
        ("MON-FRI", edited("1-5", "MON-FRI")),
        ("mon-fri", edited("1-5", "mon-fri")),
        ("kind", edited("configmaps", "ConfigMap")),
        ("short name", edited("configmaps", "cm")),
        ("singular", edited("configmaps", "configmap")),
        ("bare action", edited("{delete: {}}", "\n        delete:")),
        ("folded", edited("when: ", "when: >\n        ")),
        ("hours", edited("1d", "24h")),
    ];
    let clean = clean_outcome();
    for (form, bytes) in saved_forms(JOB) {
        assert_eq!(outcome(Desk::new().write("job.yaml", bytes), "job.yaml"), clean, "{form}");
    }
    // Another spelling of a param or of the target is another revision.
    let without_revision = |text: &str| Regex::new("revision r[0-9a-f]+").unwrap().replace(text, "").into_owned();
    for (form, text) in spellings {
        let result = outcome(Desk::new().write("job.yaml", text), "job.yaml");
        let result = result.replace("MON-FRI", "1-5").replace("mon-fri", "1-5");
        assert_eq!(without_revision(&result), without_revision(&clean), "{form}");
    }
}

#[test]
fn a_folder_gives_its_job_under_any_usual_extension_and_nothing_else() {
    let clean = clean_outcome();
    for name in ["jobs/a.yml", "jobs/a.YAML", "jobs/a.json"] {
        let desk = Desk::new();
        for other in ["jobs/README.md", "jobs/.a.yaml", "jobs/a.yaml~", "jobs/a.test.yaml"] {
            desk.write(other, "[");
        }
        assert_eq!(outcome(desk.write(name, job().to_string()), "jobs"), clean, "{name}");
    }
}

#[test]
fn a_dump_gives_the_same_plan_however_it_is_saved() {
    let mut forms = saved_forms(&yaml(&list(&objects())));
    forms.push(("documents", objects().map(|object| yaml(&object)).join("---\n").into()));
    forms.push(("several lists", objects().map(|object| yaml(&list(&[object]))).join("---\n").into()));
    let clean = clean_outcome();
    for (form, bytes) in forms {
        assert_eq!(outcome(Desk::new().write("dump", bytes), "job.yaml"), clean, "{form}");
    }
}

#[test]
fn cases_pass_and_fail_alike_however_they_are_saved() {
    for (verdict, code) in [("act", 0), ("wait", 1)] {
        let case = json!({"name": "age", "at": "2027-01-10", "objects": objects(), "expect": {"old": verdict}});
        let cases = yaml(&json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonTest", "cases": [case]}));
        for (_, bytes) in saved_forms(&cases) {
            Desk::new().write("job.test.yaml", bytes).exits(code, "test job.test.yaml");
        }
    }
}
