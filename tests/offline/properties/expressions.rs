//! Lazy values and rewritten expressions against the `cel` crate on a fully converted object.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env};
use fastrand::Rng;
use serde_json::{Value, json};
use sexton::expr::{Allowance, Compiler, NoFacts, Scope, Syntax};
use sexton::model::Object;
use sexton::model::resource::built_in;

use super::{for_seeds, pick};

static PLAIN: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// `$N` stands for a number, `$A` for anything, and so on. The order of a map's keys is not defined, so no form depends on it.
const BOOLEANS: &[&str] = &[
    "$A == $A",
    "$A != $A",
    "$A in $L",
    "$S in $M",
    "$N < $N",
    "$N >= $N",
    "$S <= $S",
    "has($M.a)",
    "has($M.b)",
    "$M.?a.hasValue()",
    "$M[?$S] == $M.?b",
    "($B && $B)",
    "($B || $B)",
    "!($B)",
    "$L.exists(x, x == $A)",
    "$L.all(x, x != $A)",
    "$L.exists_one(x, x in $L)",
    "$M.exists(k, k == $S)",
    "$M.all(k, k in $M)",
    "$S.startsWith($S)",
    "$S.contains($S)",
    "$S.matches('^a')",
    "type($A) == type($A)",
];
const NUMBERS: &[&str] = &["size($L)", "$M.size()", "size($S)", "($N + $N)", "($N * $N)", "int($N)", "double($N)"];
const STRINGS: &[&str] = &["($S + $S)", "string(int($N))", "(($B) ? $S : $S)"];
const LISTS: &[&str] = &["($L + $L)", "[$A, $A]", "$L.filter(x, x != $A)", "$L.map(x, [x])", "[?$M.?a]"];
const MAPS: &[&str] = &["{'a': $A}", "{'a': $A, 'b': $A}", "(($B) ? $M : $M)"];
const ANY: &[&str] =
    &["($B)", "$N", "$S", "$L", "$M", "$M.a", "$M[$S]", "$L[0]", "$L[$N]", "$M.?b.orValue($A)", "$L[?1].orValue($A)"];
const TEXTS: [&str; 5] = ["a", "b", "", "a\"\\\n", "é😀"];

fn expression(random: &mut Rng, kind: char, depth: u8) -> String {
    let (forms, leaves): (_, &[&str]) = match kind {
        'B' => (BOOLEANS, &["object.flag", "object.flag", "true", "false"]),
        'N' => (NUMBERS, &["object.number", "object.number", "1", "0.5"]),
        'S' => (STRINGS, &["object.text", "object.text", "'a'", "'é😀'"]),
        'L' => (LISTS, &["object.list", "object.list", "object.items", "[]", "[1, 'a']"]),
        'M' => (MAPS, &["object.map", "object.map", "object.fields", "{'a': 1}"]),
        _ => (ANY, &["object.any", "object.list", "object.map", "object.number", "object.text", "1", "null"]),
    };
    if depth == 0 || random.u8(..5) == 0 {
        return pick(random, leaves).to_owned();
    }
    let mut pieces = pick(random, forms).split('$');
    let start = pieces.next().unwrap().to_owned();
    let text = pieces
        .fold(start, |text, piece| text + &expression(random, piece.as_bytes()[0].into(), depth - 1) + &piece[1..]);
    // Sexton refuses a failing constant at load, so there would be nothing to compare.
    let fails = || PLAIN.compile(&text).unwrap().execute(&Context::with_env(PLAIN.clone())).is_err();
    if !text.contains("object") && fails() { expression(random, kind, depth) } else { text }
}

fn value(random: &mut Rng, kind: char, depth: u8) -> Value {
    match kind {
        'B' => json!(random.bool()),
        'N' => pick(
            random,
            &[json!(0), json!(1), json!(1), json!(-2), json!(1.0), json!(0.5), json!(i64::MAX), json!(1e30)],
        ),
        'S' => json!(pick(random, &TEXTS)),
        'L' => (0..random.u8(..4)).map(|_| value(random, 'A', depth - 1)).collect(),
        'M' => (0..random.u8(..5)).map(|_| (pick(random, &TEXTS), value(random, 'A', depth - 1))).collect(),
        'A' => {
            let kind = pick(random, &['0', 'B', 'N', 'S', 'L', 'M'][..if depth == 0 { 4 } else { 6 }]);
            value(random, kind, depth)
        }
        _ => Value::Null,
    }
}

/// A null field is an absent one, as in Kubernetes.
fn converted(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(converted).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            present.map(|(name, value)| (name.clone(), converted(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn as_json(value: &cel::Value) -> Value {
    match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => json!(flag),
        cel::Value::Int(number) => json!(number),
        cel::Value::Float(number) => json!(number),
        cel::Value::String(text) => json!(text),
        cel::Value::List(items) => items.iter().map(as_json).collect(),
        cel::Value::Map(map) => map.map.iter().map(|(key, value)| (key.to_string(), as_json(value))).collect(),
        other => panic!("no form gives {other:?}"),
    }
}

/// The crate takes values of unlike types for unequal, and Sexton gives this error.
const UNLIKE: &str = "cannot compare";

#[test]
fn lazy_values_give_the_results_and_errors_of_fully_converted_ones() {
    let (mut values, mut errors) = (0, 0);
    for_seeds(600, |random| {
        let kind = pick(random, &['B', 'B', 'A']);
        let text = expression(random, kind, 3);
        let program = PLAIN.compile(&text).unwrap();
        let mut compiler = Compiler::new(&serde_json::Map::new());
        let expr = match compiler.compile(&Syntax::parse(&text).unwrap()) {
            Err(error) if error.message.starts_with(UNLIKE) => return,
            compiled => compiled.unwrap_or_else(|error| panic!("{text}: {}", error.message)),
        };
        let library = compiler.into_library();
        for _ in 0..10 {
            let names = ["flag", "number", "text", "list", "items", "map", "fields", "any"];
            let mut object: Value =
                names.into_iter().zip("BNSLLMMA".chars()).map(|(name, kind)| (name, value(random, kind, 2))).collect();
            object["metadata"] = serde_json::json!({"name": "sample"});
            let mut context = Context::with_env(PLAIN.clone());
            context.add_variable_from_value("object", converted(&object));
            let plain = program.execute(&context).map(|value| as_json(&value));

            let escaped = format!("{object:#}").replace("\"a\"", r#""\u0061""#).replace('😀', r"\ud83d\ude00");
            let json = pick(random, &[object.to_string(), escaped]).into();
            let parsed = Object::parse(&built_in("pods"), json, false).unwrap();
            let lazy = Scope::new(&library, &parsed.document(), Arc::new(NoFacts), Allowance::Full).json(&expr);
            if lazy.as_ref().is_err_and(|error| error.to_string().starts_with(UNLIKE)) {
                continue;
            }
            assert_eq!(lazy.as_ref().ok(), plain.as_ref().ok(), "{text} on {object}: {lazy:?} and {plain:?}");
            *if plain.is_ok() { &mut values } else { &mut errors } += 1;
        }
    });
    assert!(values > errors && errors > 0, "{values} values and {errors} errors are not a fair mix");
}
