//! The types of what is inside a value: its fields, items and keys.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{Expr as Ast, LiteralValue};

use super::Typed;
use super::matching::{compare, could_be_equal, fix_optional, require};
use crate::model::nearest;
use crate::model::schema::Type;

const MAX_FIELDS_SHOWN: usize = 12;

pub fn written_out(ast: &IdedExpr) -> Option<&str> {
    match &ast.expr {
        Ast::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// What any member of a union gives, or `None` if none gives anything.
pub fn of_members(of: &Type, give: impl Fn(&Type) -> Option<Type>) -> Option<Type> {
    let own = |member: &Type| if member.fits_anything() { Some(member.clone()) } else { give(member) };
    let found: Vec<_> = of.members().iter().filter_map(own).collect();
    (!found.is_empty()).then(|| Type::union(found))
}

/// Once a part of a path is optional, so is the rest.
pub fn as_optional(found: Type) -> Type {
    if let Type::Optional(_) = found { found } else { Type::optional(found) }
}

pub fn select(operand: &Type, field: &str) -> Typed {
    if let Type::Optional(inner) = operand {
        return select(inner, field).map(as_optional);
    }
    let found = of_members(operand, |member| match member {
        Type::Object(fields) => fields.known.get(field).cloned().or(fields.is_open.then_some(Type::Dyn)),
        Type::Map(keys, values) => could_be_equal(keys, &Type::String).then(|| Type::clone(values)),
        _ => None,
    });
    found.ok_or_else(|| unknown_field(operand, field))
}

fn unknown_field(operand: &Type, field: &str) -> String {
    let (mut owners, mut known) = (BTreeSet::new(), BTreeSet::new());
    for member in operand.members() {
        if let Type::Object(fields) = member
            && !fields.known.is_empty()
        {
            owners.insert(fields.name.as_deref().unwrap_or("this map"));
            known.extend(fields.known.keys().map(String::as_str));
        }
    }
    let owner = if owners.is_empty() { operand.to_string() } else { Vec::from_iter(owners).join(" or ") };
    let fix = match nearest(field, known.iter().copied()) {
        _ if matches!(operand, Type::List(_)) => "; pick an item with [0], or ask about the items with exists()".into(),
        _ if ["metadata", "status"].contains(&field) && !known.contains("kind") => {
            "; the whole object is needed here".into()
        }
        hint if !hint.is_empty() || known.is_empty() => hint,
        _ if known.len() <= MAX_FIELDS_SHOWN => format!("; it has {}", Vec::from_iter(known).join(", ")),
        _ => "; `kubectl explain` lists the fields, and dyn() reads one that only other clusters have".into(),
    };
    format!("{owner} has no field `{field}`{fix}")
}

/// `operand[key]`. A key that is not written out may be one that a map in the job does not have.
pub fn index(operand: &Type, key: &Type, is_written_out: bool) -> Typed {
    if let Type::Optional(inner) = operand {
        return index(inner, key, is_written_out).map(as_optional);
    }
    let is_of_a_schema =
        operand.members().iter().any(|member| matches!(member, Type::Object(own) if own.name.is_some()));
    let names = key.members().iter().map(|key| if let Type::Literal(name) = key { Some(name) } else { None });
    if let Some(names) = names.collect::<Option<Vec<_>>>().filter(|_| is_written_out || is_of_a_schema)
        && !matches!(operand, Type::List(_))
    {
        return names.into_iter().map(|name| select(operand, name)).collect::<Result<Vec<_>, _>>().map(Type::union);
    }
    let (keys, values) = entries(operand)?;
    match key {
        Type::Optional(_) => Err(format!("a key cannot be {key}{}", fix_optional(key))),
        _ => require(&keys, key).map(|()| values),
    }
}

/// `needle in collection`.
pub fn search(collection: &Type, needle: &Type, is_written_out: bool) -> Result<(), String> {
    let elements = elements(collection)?;
    match collection.members().iter().any(|member| matches!(member, Type::Object(own) if own.name.is_some())) {
        true => index(collection, needle, is_written_out).map(drop),
        false => {
            // An item of another type is a mistake even if the others fit, as with a param's `[prod, 1]`.
            let odd = elements.members().iter().find(|item| **item != Type::Null && !could_be_equal(needle, item));
            compare(needle, odd.unwrap_or(&elements))
        }
    }
}

/// The keys and values of a map, or the positions and items of a list.
pub fn entries(collection: &Type) -> Result<(Type, Type), String> {
    let keys = of_members(collection, |member| match member {
        Type::List(_) => Some(Type::Int),
        Type::Map(keys, _) => Some(Type::clone(keys)),
        Type::Object(fields) if fields.name.is_none() => {
            Some(Type::union(fields.known.keys().map(|key| Type::Literal(key.as_str().into()))))
        }
        Type::Object(_) => Some(Type::String),
        _ => None,
    });
    let values = of_members(collection, |member| match member {
        Type::List(values) | Type::Map(_, values) => Some(Type::clone(values)),
        Type::Object(fields) if fields.is_open && fields.name.is_some() => Some(Type::Dyn),
        Type::Object(fields) => Some(Type::union(fields.known.values().cloned())),
        _ => None,
    });
    keys.zip(values).ok_or_else(|| format!("expected a list or a map, found {collection}{}", fix_optional(collection)))
}

/// What `in` and a loop with one variable see: a list's items, or a map's keys.
pub fn elements(collection: &Type) -> Typed {
    entries(collection)?;
    let own = |member: &Type| match member {
        Type::List(items) => Some(Type::clone(items)),
        other => entries(other).ok().map(|(keys, _)| keys),
    };
    Ok(of_members(collection, own).unwrap_or(Type::Dyn))
}

/// A selector with any other key would match every object.
pub fn check_selector(selector: &Type) -> Result<(), String> {
    let is_its_own = |key: &String| ["matchLabels", "matchExpressions"].contains(&key.as_str());
    let fits = |member: &Type| match member {
        Type::Object(fields) => fields.known.keys().all(is_its_own),
        Type::Map(_, values) => !values.members().iter().all(Type::is_string),
        other => other.fits_anything(),
    };
    match selector.members().iter().all(fits) {
        true => Ok(()),
        false => {
            Err("a selector has only `matchLabels` and `matchExpressions`; for a map of labels, use hasLabels()".into())
        }
    }
}

/// The server would refuse a patch with an unknown field, but only once an object is due.
pub fn check_patch(target: &Type, patch: &Type) -> Result<(), String> {
    patch.members().iter().try_for_each(|member| match member {
        Type::Null => Ok(()),
        Type::Object(fields) if fields.name.is_none() => {
            fields.known.iter().try_for_each(|(name, value)| check_patch(&select(target, name)?, value))
        }
        value => require(target, value),
    })
}

/// The type of the prelude's `podSpec(workload)`.
pub fn pod_spec(workload: &Type) -> Typed {
    const PATHS: [&str; 4] = ["spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec", "template.spec"];
    let found = of_members(workload, |member| {
        let follow = |path: &&str| path.split('.').try_fold(member.clone(), |at, field| select(&at, field).ok());
        let is_one = |spec: &Type| !matches!(spec, Type::Optional(_)) && select(spec, "containers").is_ok();
        Some(Type::union(PATHS.iter().filter_map(follow).filter(is_one))).filter(|spec| *spec != Type::Nothing)
    });
    found.ok_or_else(|| format!("{workload} has no pod spec"))
}
