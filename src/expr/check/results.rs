//! What each place in a job needs its expression to give.

use std::sync::Arc;

use super::Typed;
use super::matching::{fix_optional, require};
use super::operators::is_exactly;
use crate::model::schema::{Fields, Type};

/// One for each way in which a [`Scope`](crate::expr::Scope) reads a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Bool,
    Time,
    /// A string, or an int or bool to write as one.
    Text,
    /// Text, or a list or optional of it.
    Texts,
    Rank,
    Json,
    /// A merge patch for `object`.
    Patch,
    /// A value that is only compared with others of its kind.
    Any,
}

impl Wanted {
    /// The type of what is kept of such a result.
    pub(super) fn take(self, found: &Type) -> Typed {
        let one_of = |types: [Type; 3], words: &str| match types.iter().any(|wanted| is_exactly(wanted, found)) {
            true => Ok(found.clone()),
            false if matches!(found, Type::Timestamp | Type::Duration | Type::Double) => {
                Err(format!("expected {words}, found {found}; convert it with string()"))
            }
            false => Err(format!("expected {words}, found {found}{}", fix_optional(found))),
        };
        match (self, found) {
            (Self::Bool, _) => require(&Type::Bool, found).map(|()| Type::Bool).map_err(|cause| match found {
                Type::Optional(_) => cause,
                _ => format!("expected bool, found {found}; write a condition, which is true or false"),
            }),
            (Self::Time, Type::Duration) => {
                Err("expected timestamp, found duration; add it to a time, as in created(object) + ...".into())
            }
            (Self::Time, _) => require(&Type::Timestamp, found).map(|()| Type::Timestamp),
            (Self::Texts, Type::Optional(inner) | Type::List(inner)) => self.take(inner),
            (Self::Texts, Type::Union(members)) if members.iter().any(|member| matches!(member, Type::List(_))) => {
                members.iter().map(|member| self.take(member)).collect::<Result<Vec<_>, _>>().map(Type::union)
            }
            (Self::Texts, Type::Null) => Ok(Type::Nothing),
            (Self::Text | Self::Texts, _) => one_of([Type::String, Type::Int, Type::Bool], "string"),
            (Self::Rank, _) => one_of([Type::Timestamp, Type::Int, Type::String], "timestamp, int or string"),
            (Self::Json | Self::Patch, _) => as_json(found),
            (Self::Any, _) => Ok(found.clone()),
        }
    }
}

fn as_json(found: &Type) -> Typed {
    Ok(match found {
        // An empty one would become null, which hides a field of a related value and removes one in a patch.
        Type::Optional(_) => return Err(format!("JSON cannot hold {found}{}", fix_optional(found))),
        Type::Bytes | Type::Opaque(_) => {
            return Err(format!("JSON cannot hold {found}; convert it to a string or a number"));
        }
        Type::Timestamp => Type::TimeText,
        Type::Duration => Type::String,
        Type::Uint => Type::Int,
        Type::List(items) => Type::list(as_json(items)?),
        Type::Map(keys, values) => {
            require(&Type::String, keys).and(as_json(values)).map(|values| Type::map(Type::String, values))?
        }
        Type::Object(fields) if fields.name.is_none() => {
            let known = fields.known.iter().map(|(name, field)| Ok((name.clone(), as_json(field)?)));
            Type::Object(Arc::new(Fields {
                known: known.collect::<Result<_, String>>()?,
                name: None,
                is_open: fields.is_open,
            }))
        }
        Type::Union(members) => Type::union(members.iter().map(as_json).collect::<Result<Vec<_>, _>>()?),
        other => other.clone(),
    })
}
