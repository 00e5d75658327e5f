//! Dumps are read as kubectl prints them, and one that a failed export left empty is refused.

use serde_json::json;

use crate::desk::{Desk, edited, list, objects};

const PLAN: &str = "plan job.yaml --from dump --at 2027-01-10 -o json";

/// A ConfigMap as `kubectl get -o yaml` lays it out.
fn config_map(state: &str) -> String {
    let metadata = "{name: old, namespace: shop, creationTimestamp: '2027-01-01T00:00:00Z', labels: {app: web}}";
    format!("apiVersion: v1\ndata:\n  other: é\n  state: {state}kind: ConfigMap\nmetadata: {metadata}\n")
}

/// `value` is the inside of a CEL string. PowerShell saves what kubectl prints as UTF-16.
#[track_caller]
fn assert_state(dump: &str, value: &str) {
    let utf16 = format!("\u{feff}{dump}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [dump.as_bytes().to_vec(), utf16] {
        let plan = Desk::new().write("job.yaml", edited("finé", value)).write("dump", bytes).exits(0, PLAN);
        assert!(plan.contains(r#""verdict":"act""#), "{dump:?}: {plan}");
    }
}

#[test]
fn text_that_looks_like_a_huge_number_stays_text() {
    for value in ["12e4567", "1E400", "-1.5e999", &"1".repeat(400)] {
        assert_state(&config_map(&format!("{value}\n  {value}: key\n")), value);
    }
    assert_state(&config_map("|-\n    a: 12e4567\n  commit: 12e4567\n"), r"a:\x2012e4567");
    Desk::new().write("job.yaml", edited("app: web", "commit: 12e4567")).exits(0, "check job.yaml");
}

#[test]
fn json_may_hold_characters_that_yaml_may_not() {
    let [mut object, _] = objects();
    object["data"] = json!({"state": "a\u{7f}\u{80}\u{85}\u{9f}\u{2028} \u{fffe}\u{ffff}😀"});
    assert_state(&format!("{:#}", list(&[object])), r"a\u007f\u0080\u0085\u009f\u2028 \ufffe\uffff😀");
}

#[test]
fn a_unicode_line_separator_in_yaml_ends_the_line() {
    assert_state(&config_map("|-\n    a\n\u{2028}    b\n"), r"a\n\nb");
    assert_state(&config_map("|\n    a\n    b\u{2029}"), r"a\nb\n");
}

#[test]
fn an_empty_dump_is_refused_but_a_list_with_no_items_is_not() {
    let desk = Desk::new();
    for empty in ["", "\n", "\u{feff}", "---\n# nothing\n", "null\n"] {
        desk.write("failed", empty).refuses(&format!("{PLAN} --from failed"), &["failed: ", "empty"]);
    }
    desk.refuses("plan job.yaml --from -", &["empty"]);
    desk.refuses("explain job.yaml cm/old --from failed", &["empty"]);
    assert!(desk.write("dump", list(&[]).to_string()).exits(0, PLAN).contains("the dump has no configmaps"));
}

#[test]
fn a_damaged_kind_is_refused_with_its_line() {
    for kind in ["''", "' ConfigMap '", "ConfigMap."] {
        Desk::new().write("dump", config_map("a\n").replace("ConfigMap", kind)).refuses(PLAN, &["dump:5: kind"]);
    }
}
