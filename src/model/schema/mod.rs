//! The types of values, as a resource's schema gives them and as expressions have them.

mod built_in;
mod open_api;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use built_in::{built_in, only_metadata};
pub use open_api::{of_crd, of_open_api};

/// More strings than this are no longer told apart.
const MAX_LITERALS: usize = 64;
const MAX_MERGED_FIELDS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// It is not known, so nothing about it is checked.
    Dyn,
    /// That of an empty list's items. It fits any other, and adds nothing to a union.
    Nothing,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    /// One string that the job spells out.
    Literal(Arc<str>),
    /// One of the strings that a schema lists.
    Enum(Arc<[String]>),
    /// A string that is often one of these, so that a near miss is a typo.
    Usually(Arc<[String]>),
    /// A string that holds a time, and one that holds a quantity.
    TimeText,
    QuantityText,
    Bytes,
    Timestamp,
    Duration,
    /// Known by its name alone, as a quantity is.
    Opaque(Arc<str>),
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    Object(Arc<Fields>),
    /// One of several, as for a job with several resources. Make it with [`Type::union`].
    Union(Arc<[Type]>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    /// `None` for a map that an expression builds, or that is a param.
    pub name: Option<String>,
    pub known: BTreeMap<String, Type>,
    /// Whether it may have others too.
    pub is_open: bool,
}

impl Type {
    pub fn list(items: Self) -> Self {
        Self::List(items.into())
    }

    pub fn map(keys: Self, values: Self) -> Self {
        Self::Map(keys.into(), values.into())
    }

    pub fn optional(value: Self) -> Self {
        Self::Optional(value.into())
    }

    pub fn union(types: impl IntoIterator<Item = Self>) -> Self {
        let mut members: Vec<Self> = Vec::new();
        for each in types {
            for member in each.members() {
                match members.iter_mut().find_map(|earlier| Some((earlier.merged(member)?, earlier))) {
                    Some((merged, earlier)) => *earlier = merged,
                    None => members.push(member.clone()),
                }
            }
            let literals = members.iter().filter(|member| matches!(member, Self::Literal(_))).count();
            if literals > MAX_LITERALS || members.contains(&Self::String) {
                members.retain(|member| !member.is_string());
                members.push(Self::String);
            }
        }
        members.retain(|member| *member != Self::Nothing);
        match members.len() {
            _ if members.contains(&Self::Dyn) => Self::Dyn,
            0 => Self::Nothing,
            1 => members.remove(0),
            _ => Self::Union(members.into()),
        }
    }

    /// The one type that stands for both, if there is one.
    fn merged(&self, other: &Self) -> Option<Self> {
        let both = |a: &Self, b: &Self| Self::union([a.clone(), b.clone()]);
        match (self, other) {
            (Self::Dyn, _) => Some(Self::Dyn),
            (Self::List(a), Self::List(b)) => Some(Self::list(both(a, b))),
            (Self::Optional(a), Self::Optional(b)) => Some(Self::optional(both(a, b))),
            (Self::Map(a, x), Self::Map(b, y)) => Some(Self::map(both(a, b), both(x, y))),
            (Self::Object(empty), map @ Self::Map(..)) | (map @ Self::Map(..), Self::Object(empty))
                if **empty == Fields::default() =>
            {
                Some(map.clone())
            }
            (Self::Object(a), Self::Object(b)) if a.name.is_none() && b.name.is_none() => {
                let mut merged = Fields { is_open: a.is_open || b.is_open, ..Fields::clone(a) };
                for (name, field) in &b.known {
                    let own = merged.known.entry(name.clone()).or_insert(Self::Nothing);
                    *own = both(own, field);
                }
                Some(if merged.known.len() > MAX_MERGED_FIELDS { Self::Dyn } else { Self::Object(merged.into()) })
            }
            _ => (self == other).then(|| self.clone()),
        }
    }

    pub fn members(&self) -> &[Self] {
        match self {
            Self::Union(members) => members,
            one => std::slice::from_ref(one),
        }
    }

    pub fn is_string(&self) -> bool {
        matches!(
            self,
            Self::String | Self::Literal(_) | Self::Enum(_) | Self::Usually(_) | Self::TimeText | Self::QuantityText
        )
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    pub fn fits_anything(&self) -> bool {
        matches!(self, Self::Dyn | Self::Nothing)
    }
}

/// In CEL's own words.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Nothing => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String
            | Self::Literal(_)
            | Self::Enum(_)
            | Self::Usually(_)
            | Self::TimeText
            | Self::QuantityText => "string",
            Self::Bytes => "bytes",
            Self::Timestamp => "timestamp",
            Self::Duration => "duration",
            Self::Opaque(name) => name,
            Self::Object(fields) => match &fields.name {
                Some(name) => name,
                None => return write!(f, "map<string, {}>", Self::union(fields.known.values().cloned())),
            },
            Self::List(items) => return write!(f, "list<{items}>"),
            Self::Map(keys, values) => return write!(f, "map<{keys}, {values}>"),
            Self::Optional(value) => return write!(f, "optional<{value}>"),
            Self::Union(members) => {
                let names: std::collections::BTreeSet<_> = members.iter().map(Self::to_string).collect();
                return f.write_str(&Vec::from_iter(names).join(" or "));
            }
        })
    }
}
