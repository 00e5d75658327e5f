//! Finds the guards in a job file, and makes a copy of the file without each.

use serde_json::Value;

const TARGET_GUARDS: [&str; 5] =
    ["namespaces", "excludeNamespaces", "namespaceSelector", "labelSelector", "fieldSelector"];
const RULE_GUARDS: [&str; 3] = ["due", "for", "keep"];

/// A job file that lacks one guard.
pub struct Mutant {
    pub guard: String,
    pub file: Value,
}

/// `file` is a job, or a `List` of jobs.
pub fn mutants(file: &Value) -> Vec<Mutant> {
    let mut mutants = Vec::new();
    let jobs = if file["kind"] == "List" { children(file, "/items") } else { vec![(String::new(), file)] };
    for (at, job) in jobs {
        let mut change = |guard: String, pointer: &str, edit: &dyn Fn(&mut Value)| {
            let mut changed = file.clone();
            edit(changed.pointer_mut(pointer).unwrap());
            if changed != *file {
                mutants.push(Mutant { guard: format!("{}: {guard}", text(&job["metadata"]["name"])), file: changed });
            }
        };
        for key in TARGET_GUARDS {
            change(format!("the target's `{key}`"), &format!("{at}/spec/target"), &without(key));
        }
        for (at, rule) in children(file, &format!("{at}/spec/rules")) {
            let name = text(&rule["name"]);
            for key in RULE_GUARDS {
                change(format!("rule {name}: `{key}`"), &at, &without(key));
            }
            if rule["action"].get("report").is_some() {
                change(format!("rule {name}: the whole report"), &at, &when("false"));
            }
            let condition = text(&rule["when"]);
            let all = operands(&condition);
            for (place, operand) in all.iter().enumerate().filter(|(_, operand)| operand.trim() != "true") {
                let mut rest = all.clone();
                rest[place] = " true ";
                change(format!("rule {name}: `{}`", operand.trim()), &at, &when(&rest.join("&&")));
            }
            for (at, hold) in children(file, &format!("{at}/unless")) {
                let reason = text(&hold["reason"]);
                change(format!("rule {name}: the hold {reason}"), &at, &when("false"));
                change(format!("rule {name}: `until` of the hold {reason}"), &at, &without("until"));
            }
        }
    }
    mutants
}

/// The items of the list at `pointer`, each with its own pointer.
fn children<'a>(file: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let items = file.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    items.enumerate().map(|(place, item)| (format!("{pointer}/{place}"), item)).collect()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn without(key: &str) -> impl Fn(&mut Value) {
    move |part| drop(part.as_object_mut().unwrap().remove(key))
}

fn when(condition: &str) -> impl Fn(&mut Value) {
    move |part| part["when"] = condition.into()
}

/// Splits CEL at each top-level `&&`. Under a top-level `||` or `?:` there is none, so the whole is one operand.
fn operands(cel: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    let (mut quote, mut escaped) = (None, false);
    for (at, character) in cel.char_indices() {
        match (quote, character) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == character => quote = None,
            (Some(_), _) => {}
            (_, '\'' | '"') => quote = Some(character),
            (_, '(' | '[' | '{') => depth += 1,
            (_, ')' | ']' | '}') => depth -= 1,
            (_, '|' | ':') if depth == 0 => return vec![cel],
            _ if depth == 0 && cel[at..].starts_with("&&") => {
                found.push(&cel[start..at]);
                start = at + "&&".len();
            }
            _ => {}
        }
    }
    found.push(&cel[start..]);
    found
}

#[test]
fn a_condition_is_split_only_at_its_top_level() {
    assert_eq!(operands(r"a.?b&&f(c && d || e)&&g == '\'&&:'"), ["a.?b", "f(c && d || e)", r"g == '\'&&:'"]);
    assert_eq!(operands("a && b || c"), ["a && b || c"]);
    assert_eq!(operands("a && b ? c : d"), ["a && b ? c : d"]);
}
