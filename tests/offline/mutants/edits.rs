//! The slips that an author can make in one CEL expression.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"r'[^']*'|'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|\d+(\.\d+)?u?|\w+|\.\?|\[\]|\{\}|\S"#).unwrap()
});

pub struct Edit {
    /// The whole expression after the edit.
    pub mutated: String,
    /// The same, with the edit shown in place as `«old→new»`.
    pub marked: String,
    /// Whether the edit is in a path that starts at `dyn(...)` or `lookups.NAME`, where there is no schema.
    pub is_unchecked: bool,
}

/// Misspells each field name, drops each `.orValue(...)`, and changes the type of each literal.
pub fn edits(cel: &str) -> Vec<Edit> {
    let (spans, tokens): (Vec<_>, Vec<_>) = TOKEN.find_iter(cel).map(|token| (token.range(), token.as_str())).unzip();
    let mut edits = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        let mut edit = |span: Range<usize>, new: &str, is_unchecked: bool| {
            let (before, old, after) = (&cel[..span.start], &cel[span.clone()], &cel[span.end..]);
            let (mutated, marked) = (format!("{before}{new}{after}"), format!("{before}«{old}→{new}»{after}"));
            edits.push(Edit { mutated, marked, is_unchecked });
        };
        let is_member = at > 0 && is_dot(tokens[at - 1]);
        let is_call = tokens.get(at + 1) == Some(&"(");
        if is_member && token == "orValue" {
            let end = closing(&tokens, at + 1);
            edit(spans[at - 1].start..spans[end].end, "", false);
        } else if is_member && (!is_call || tokens[at - 2] == "related") {
            edit(spans[at].clone(), &format!("{token}x"), has_no_schema(&tokens, at - 2));
        } else if let Some(other) = of_another_type(token) {
            edit(spans[at].clone(), &other, false);
        }
    }
    edits
}

fn of_another_type(token: &str) -> Option<String> {
    if token.ends_with(['\'', '"']) || token == "[]" || token == "{}" {
        Some("7".to_owned())
    } else if token.starts_with(|first: char| first.is_ascii_digit()) || token == "true" || token == "false" {
        Some(format!("'{token}'"))
    } else {
        None
    }
}

fn is_dot(token: &str) -> bool {
    token == "." || token == ".?"
}

fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The first of the places at which the brackets passed so far are balanced.
fn balanced(tokens: &[&str], mut places: impl Iterator<Item = usize>) -> usize {
    let mut depth = 0;
    let found = places.find(|&at| {
        depth += nesting(tokens[at]);
        depth == 0
    });
    found.expect("balanced brackets")
}

fn closing(tokens: &[&str], opening: usize) -> usize {
    balanced(tokens, opening..tokens.len())
}

/// Whether the path that ends at `last` starts with `dyn(...)` or `lookups.NAME`.
fn has_no_schema(tokens: &[&str], last: usize) -> bool {
    let mut at = last;
    while at > 0 {
        if nesting(tokens[at]) < 0 {
            at = balanced(tokens, (0..=at).rev()).saturating_sub(1);
        } else if is_dot(tokens[at - 1]) {
            at -= 2;
        } else {
            break;
        }
    }
    at < last && ["dyn", "lookups"].contains(&tokens[at])
}

#[test]
fn each_field_default_and_literal_is_edited_once() {
    let edits = edits("a.?b.orValue(f('.c')) == 1 && dyn(a.d).e[g].h && lookups.i.j");
    let edit = Regex::new("«(.*)»").unwrap();
    let shown = edits.iter().map(|each| (edit.captures(&each.marked).unwrap().extract::<1>().1[0], each.is_unchecked));
    let expected = [
        ("b→bx", false),
        (".orValue(f('.c'))→", false),
        ("'.c'→7", false),
        ("1→'1'", false),
        ("d→dx", false),
        ("e→ex", true),
        ("h→hx", true),
        ("i→ix", false),
        ("j→jx", true),
    ];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
}
