//! Which types go together, and what to tell the user when they do not.

use super::Typed;
use crate::model::nearest;
use crate::model::schema::{Fields, Type};

const MAX_VALUES_SHOWN: usize = 12;

/// Whether a value of the one could equal a value of the other.
pub fn are_alike(left: &Type, right: &Type) -> bool {
    let all_fit = |fields: &Fields, keys: &Type, values: &Type| {
        fields.known.values().all(|field| are_alike(keys, &Type::String) && are_alike(field, values))
    };
    match (left, right) {
        _ if left.fits_anything() || right.fits_anything() => true,
        (Type::Union(members), other) | (other, Type::Union(members)) => {
            members.iter().any(|member| are_alike(member, other))
        }
        (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => are_alike(a, b),
        (Type::Map(a, x), Type::Map(b, y)) => are_alike(a, b) && are_alike(x, y),
        (Type::Map(keys, values), Type::Object(fields)) | (Type::Object(fields), Type::Map(keys, values)) => {
            fields.name.is_some() || all_fit(fields, keys, values)
        }
        (Type::Object(a), Type::Object(b)) if a.name.is_some() && b.name.is_some() => true,
        (Type::Object(a), Type::Object(b)) => {
            a.known.iter().all(|(name, own)| b.known.get(name).is_none_or(|other| are_alike(own, other)))
        }
        _ => (left.is_string() && right.is_string()) || (left.is_number() && right.is_number()) || left == right,
    }
}

/// For `==`, `!=` and `in`.
pub fn compare(left: &Type, right: &Type) -> Result<(), String> {
    if !are_alike(left, right) {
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
        return Ok(());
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
            let hint = nearest(text, values.iter().copied());
            values.sort_unstable();
            values.dedup();
            let more = if values.len() > MAX_VALUES_SHOWN { " and others" } else { "" };
            values.truncate(MAX_VALUES_SHOWN);
            return Err(format!("'{text}' is not one of {}{more}{hint}", values.join(", ")));
        }
    }
    Ok(())
}

/// The type of a value that comes from either side. `what` names the two.
pub fn join(left: &Type, right: &Type, what: &str) -> Typed {
    let may_be_null = |a: &Type, b: &Type| *a == Type::Null && !matches!(b, Type::Optional(_));
    if are_alike(left, right) || may_be_null(left, right) || may_be_null(right, left) {
        return Ok(Type::union([left.clone(), right.clone()]));
    }
    Err(format!("{what} must have one type, but are {left} and {right}{}", fix(left, right)))
}

pub fn require(wanted: &Type, found: &Type) -> Result<(), String> {
    match are_alike(wanted, found) {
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
                "; a field is never null, so ask for it with has()".into()
            }
            (Type::Timestamp, text) if are_alike(text, &Type::String) => "; read the string with timestamp()".into(),
            (Type::Duration, text) if are_alike(text, &Type::String) => "; read the string with duration()".into(),
            (Type::Opaque(name), text) if &**name == "quantity" && are_alike(text, &Type::String) => {
                "; read the string with quantity()".into()
            }
            (Type::Literal(text), other) if other.is_number() || *other == Type::Bool => {
                let is_one = if other.is_number() { text.parse::<f64>().is_ok() } else { text.parse::<bool>().is_ok() };
                if is_one { format!("; write {text} without quotes") } else { return None }
            }
            (Type::Bool, Type::String | Type::Enum(_)) => {
                "; compare the string with one in quotes, such as 'true'".into()
            }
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
        text if text.is_string() => "''",
        _ => "...",
    };
    match default {
        "{}" => "; read one of its fields and end with .orValue(...), or ask with .hasValue()".into(),
        default => format!("; an optional may be empty, so give it a default with .orValue({default})"),
    }
}
