//! Where no schema gives the types, a comparison of unlike ones is an error, and so never acts.

use serde_json::{Value, json};

use super::job;
use crate::desk::Desk;

#[test]
fn unlike_types_that_the_checker_cannot_see_are_an_error_and_never_false() {
    let spec = json!({"size": 0, "mode": "Fast", "on": true, "names": ["a"], "weights": {"a": 1}});
    let widget = json!({"apiVersion": "example.test/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": spec});
    let desk = Desk::new();
    desk.write("dump", widget.to_string());
    let rows = [
        ("object.spec.size != '0'", "error"),
        ("!(object.spec.size == '0')", "error"),
        ("object.spec.on != 'true'", "error"),
        ("object.spec.mode != object.spec.size", "error"),
        ("object.spec.names != 'a'", "error"),
        ("object.spec.names != [1]", "error"),
        ("!(object.spec.size in ['0', '1'])", "error"),
        ("!(1 in object.spec.names)", "error"),
        ("!(1 in object.spec.weights)", "error"),
        ("dyn(object.metadata.name) != 1", "error"),
        ("dyn(object.spec.?mode) != 'Fast'", "error"),
        ("dyn(object.spec.?mode) != null", "error"),
        ("object.spec.?size != optional.of('0')", "error"),
        ("!matchesSelector(object, object.spec.weights)", "error"),
        ("object.spec.?absent.orValue(null) != 'Fast'", "act"),
        ("object.spec.size == 0.0 && object.spec.size in [0u]", "act"),
        ("object.spec.mode != null && null != object.spec.names", "act"),
        ("object.spec.?absent != optional.of('Fast')", "act"),
        ("object.spec.names != [] && !(object.spec.mode in [])", "act"),
        ("object.spec.mode != 'Fast'", "skip"),
    ];
    let verdicts = rows.map(|(when, _)| {
        desk.write("job.yaml", job(&["widgets.example.test"], json!({"when": when}), json!({})));
        let (_, printed) = desk.run("plan job.yaml --from dump -o json");
        let line = printed.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
        (when, line.map_or(printed, |line| line["verdict"].as_str().unwrap().to_owned()))
    });
    let wrong: Vec<_> = verdicts.iter().zip(rows).filter(|((_, got), (_, expected))| got != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
