//! `format` as Kubernetes has it. That is an older version than the crate's, which does the clauses that are the same.

use cel::ExecutionError;
use cel::common::types::{CelDouble, CelList, CelString, Kind};
use cel::common::value::{CowVal, Val};

use super::conversions::to_string;
use super::{Args, Outcome, call, string};
use crate::expr::cost::charge;
use crate::expr::failure::fail;
use crate::expr::value::{expected, items, kind, text};

pub fn format<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let (mut rest, mut values) = (text(&*args[0])?, items(&*args[1]));
    let mut result = String::new();
    while let Some(start) = rest.find('%') {
        result += &rest[..start];
        rest = &rest[start..];
        let verb = rest.char_indices().skip(1).find(|(_, c)| !c.is_ascii_digit() && *c != '.');
        let clause;
        (clause, rest) = rest.split_at(verb.map_or(rest.len(), |(index, verb)| index + verb.len_utf8()));
        charge(1)?;
        if clause == "%%" {
            result.push('%');
        } else {
            result += &format_one(clause, values.next().ok_or_else(|| fail("format() has too few values"))?)?;
        }
    }
    string(result + rest)
}

fn format_one(clause: &str, value: &dyn Val) -> Result<String, ExecutionError> {
    let by_crate = |value: &dyn Val| {
        let values = CelList::from(vec![value.clone_as_boxed()]);
        let result = call("format", true, vec![CowVal::owned(CelString::from(clause)), CowVal::owned(values)])?;
        text(&*result).map(str::to_owned)
    };
    match (clause.chars().last(), kind(value)) {
        (Some('e'), _) => Err(fail("format() has no %e; use %f or %s")),
        (Some('s'), Kind::List | Kind::Map) => Err(fail("format() takes no list or map for %s; use join()")),
        (Some('s'), Kind::Double | Kind::Timestamp | Kind::Duration | Kind::Bytes) => {
            by_crate(&*to_string(vec![CowVal::Borrowed(value)])?)
        }
        (Some('d'), Kind::Double) => Err(expected("an int for %d", value)),
        (Some('f'), _) => {
            let number = *value.downcast_ref::<CelDouble>().ok_or_else(|| expected("a double for %f", value))?.inner();
            let digits = by_crate(&CelDouble::from(number.abs()))?.replace("Infinity", "∞");
            Ok(format!("{}{}", if number < 0.0 { "-" } else { "" }, with_commas(digits)))
        }
        _ => by_crate(value),
    }
}

fn with_commas(mut number: String) -> String {
    let whole = number.bytes().take_while(u8::is_ascii_digit).count();
    for index in (1..whole).rev().skip(2).step_by(3) {
        number.insert(index, ',');
    }
    number
}
