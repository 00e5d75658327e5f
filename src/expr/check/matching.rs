//! Which types go together, and what to tell the user when they do not.

use super::Typed;
use crate::model::nearest;
use crate::model::schema::{Fields, Type};

const MAX_VALUES_SHOWN: usize = 12;

/// Whether a value of the one could equal a value of the other.
pub fn could_be_equal(left: &Type, right: &Type) -> bool {
    let all_fit = |fields: &Fields, keys: &Type, values: &Type| {
        fields.known.values().all(|field| could_be_equal(keys, &Type::String) && could_be_equal(field, values))
    };
    match (left, right) {
        _ if left.fits_anything() || right.fits_anything() => true,
        (Type::Union(members), other) | (other, Type::Union(members)) => {
            members.iter().any(|member| could_be_equal(member, other))
        }
        (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => could_be_equal(a, b),
        (Type::Map(a, x), Type::Map(b, y)) => could_be_equal(a, b) && could_be_equal(x, y),
        (Type::Map(keys, values), Type::Object(fields)) | (Type::Object(fields), Type::Map(keys, values)) => {
            fields.name.is_some() || all_fit(fields, keys, values)
        }
        (Type::Object(a), Type::Object(b)) if a.name.is_some() && b.name.is_some() => true,
        (Type::Object(a), Type::Object(b)) => {
            a.known.iter().all(|(name, own)| b.known.get(name).is_none_or(|other| could_be_equal(own, other)))
        }
        _ => (left.is_string() && right.is_string()) || (left.is_number() && right.is_number()) || left == right,
    }
}

/// For `==`, `!=` and `in`.
pub fn compare(left: &Type, right: &Type) -> Result<(), String> {
    if !could_be_equal(left, right) {
        return Err(format!("cannot compare {left} with {right}{}", fix(left, right)));
    }
    check_listed(left, right).and(check_listed(right, left))
}

/// A string that the job spells out must be one that the other side can have. Jobs write `''` for "none".
fn check_listed(field: &Type, written: &Type) -> Result<(), String> {
    if let (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) = (field, written) {
        return check_listed(a, b);
    }
    let has_a_list = |side: &Type| side.members().iter().any(|member| matches!(member, Type::Enum(_)));
    if !has_a_list(field) || has_a_list(written) {
        return check_spelling(field, written);
    }
    let mut values = Vec::new();
    for member in field.members() {
        match member {
            Type::Enum(listed) => values.extend(listed.iter().map(String::as_str)),
            Type::Literal(default) if !default.is_empty() => values.push(default),
            _ => {}
        }
    }
    for member in written.members() {
        if let Type::Literal(text) = member
            && !text.is_empty()
            && !values.contains(&&**text)
        {
            let hint = Some(nearest(text, values.iter().copied())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or("; if it is meant to match nothing, put the field in dyn()".into());
            values.sort_unstable();
            values.dedup();
            let more = if values.len() > MAX_VALUES_SHOWN { " and others" } else { "" };
            values.truncate(MAX_VALUES_SHOWN);
            return Err(format!("'{text}' is not one of {}{more}{hint}", values.join(", ")));
        }
    }
    Ok(())
}

/// A usual value in another case, in the plural, or with one letter wrong is taken for a typo.
fn check_spelling(field: &Type, written: &Type) -> Result<(), String> {
    let lists =
        field.members().iter().filter_map(|member| if let Type::Usually(usual) = member { Some(usual) } else { None });
    let usual: Vec<_> = lists.flat_map(|usual| usual.iter()).collect();
    for member in written.members() {
        if let Type::Literal(text) = member
            && !usual.iter().any(|usual| **usual == **text)
            && let Some(meant) = usual.iter().find(|usual| is_near_miss(text, usual))
        {
            return Err(format!("'{text}' looks misspelt; did you mean `{meant}`? If not, put the field in dyn()"));
        }
    }
    Ok(())
}

fn is_near_miss(text: &str, usual: &str) -> bool {
    // Short words that differ by a letter are often both real.
    let edits = usize::from(usual.len() >= 8);
    let (text, usual) = (text.to_lowercase(), usual.to_lowercase());
    text.strip_suffix('s') == Some(&usual)
        || (text.len() <= usual.len() + 1 && strsim::osa_distance(&text, &usual) <= edits)
}

/// The type of a value that comes from either side. `what` names the two.
pub fn join(left: &Type, right: &Type, what: &str) -> Typed {
    let may_be_null = |a: &Type, b: &Type| *a == Type::Null && !matches!(b, Type::Optional(_));
    if could_be_equal(left, right) || may_be_null(left, right) || may_be_null(right, left) {
        return Ok(Type::union([left.clone(), right.clone()]));
    }
    Err(format!("{what} must have one type, but are {left} and {right}{}", fix(left, right)))
}

pub fn require(wanted: &Type, found: &Type) -> Result<(), String> {
    match could_be_equal(wanted, found) {
        true => Ok(()),
        false => Err(format!("expected {wanted}, found {found}{}", fix(found, wanted))),
    }
}

/// How to mend the use of one of these types where the other is needed.
pub fn fix(left: &Type, right: &Type) -> String {
    let fixes = |a: &Type, b: &Type| {
        Some(match (a, b) {
            (Type::Optional(_), Type::Null) => "; ask with .hasValue()".into(),
            (Type::Optional(_), Type::Optional(_)) => return None,
            (Type::Optional(_), _) => fix_optional(a),
            (Type::Null, other) if !matches!(other, Type::Optional(_)) => {
                "; nothing that is read from an object is null, so ask with has(a.b), 'key' in map or != ''".into()
            }
            (Type::Timestamp, text) if could_be_equal(text, &Type::String) => {
                "; read the string with timestamp()".into()
            }
            (Type::Duration, text) if could_be_equal(text, &Type::String) => "; read the string with duration()".into(),
            (Type::Opaque(name), text) if &**name == "quantity" && could_be_equal(text, &Type::String) => {
                "; read the string with quantity()".into()
            }
            (Type::Duration, number) if number.is_number() => "; write a duration, as in duration('1h')".into(),
            (Type::Literal(text), other) if other.is_number() || *other == Type::Bool => {
                let is_one = if other.is_number() { text.parse::<f64>().is_ok() } else { text.parse::<bool>().is_ok() };
                if is_one { format!("; write {text} without quotes") } else { return None }
            }
            (Type::Bool, Type::Enum(values)) if values.iter().any(|value| value == "True") => {
                "; write 'True' or 'False'".into()
            }
            (Type::Bool, Type::String) => "; compare the string with one in quotes, such as 'true'".into(),
            (Type::Int | Type::Double, Type::String | Type::Enum(_)) => "; convert one with int() or string()".into(),
            _ => return None,
        })
    };
    fixes(left, right).or_else(|| fixes(right, left)).unwrap_or_default()
}

/// Empty for any other type.
pub fn fix_optional(found: &Type) -> String {
    let Type::Optional(inner) = found else { return String::new() };
    let default = match &inner.members()[0] {
        Type::Bool => "false",
        Type::Int => "0",
        Type::List(_) => "[]",
        Type::Map(..) | Type::Object(_) => "{}",
        Type::TimeText => "object.metadata.creationTimestamp",
        text if text.is_string() => "''",
        _ => "...",
    };
    match default {
        "{}" => "; read one of its fields and end with .orValue(...), or ask with .hasValue()".into(),
        default => format!("; an optional may be empty, so give it a default with .orValue({default})"),
    }
}
