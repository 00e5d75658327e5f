//! Reading CEL values, whether the `cel` crate built them or they stand on JSON text.

use cel::ExecutionError;
use cel::common::types::{
    CelBool, CelDouble, CelDuration, CelInt, CelOptional, CelString, CelTimestamp, CelUInt, Kind,
};
use cel::common::value::Val;
use serde_json::Value as Json;

use super::failure::fail;

pub fn kind(value: &dyn Val) -> Kind {
    value.get_type().kind()
}

pub fn text<'b>(value: &'b (dyn Val + '_)) -> Result<&'b str, ExecutionError> {
    value.downcast_ref::<CelString>().map(|text| text.inner()).ok_or_else(|| expected("a string", value))
}

pub fn integer(value: &dyn Val) -> Result<i64, ExecutionError> {
    value.downcast_ref::<CelInt>().map(|number| *number.inner()).ok_or_else(|| expected("an int", value))
}

pub fn expected(wanted: &str, found: &dyn Val) -> ExecutionError {
    fail(format!("expected {wanted}, found {}", found.get_type().name()))
}

pub fn size(value: &dyn Val) -> u64 {
    value.as_sizer().map_or(0, |sizer| *sizer.size().inner() as u64)
}

/// A list's items or a map's keys; nothing for other values.
pub fn items<'b, 'v>(value: &'b (dyn Val + 'v)) -> impl Iterator<Item = &'b (dyn Val + 'v)> {
    let mut iterator = value.as_iterable().map(|iterable| iterable.iter());
    std::iter::from_fn(move || iterator.as_mut()?.next())
}

/// The value inside an optional, or the value itself.
pub fn present<'b, 'v>(value: &'b (dyn Val + 'v)) -> Option<&'b (dyn Val + 'v)> {
    match value.downcast_ref::<CelOptional>() {
        Some(optional) => optional.option(),
        None => (kind(value) != Kind::NullType).then_some(value),
    }
}

/// The crate's own collections only ever equal their own kind, so `==` goes through here.
pub fn equal(left: &dyn Val, right: &dyn Val) -> bool {
    match (kind(left), kind(right)) {
        (Kind::List, Kind::List) => {
            size(left) == size(right) && items(left).zip(items(right)).all(|(a, b)| equal(a, b))
        }
        (Kind::Map, Kind::Map) => {
            let same =
                |key: &dyn Val| Some(equal(&*left.as_indexer()?.get(key).ok()?, &*right.as_indexer()?.get(key).ok()?));
            size(left) == size(right) && items(left).all(|key| same(key) == Some(true))
        }
        (Kind::List | Kind::Map, _) => false,
        _ => match (left.downcast_ref::<CelOptional>(), right.downcast_ref::<CelOptional>()) {
            (Some(a), Some(b)) => match (a.option(), b.option()) {
                (Some(a), Some(b)) => equal(a, b),
                (a, b) => a.is_none() && b.is_none(),
            },
            _ => left.equals(right),
        },
    }
}

pub fn to_json(value: &dyn Val) -> Result<Json, ExecutionError> {
    let Some(value) = present(value) else {
        return Ok(Json::Null);
    };
    let scalar = None
        .or_else(|| value.downcast_ref::<CelString>().map(|text| text.inner().into()))
        .or_else(|| value.downcast_ref::<CelBool>().map(|flag| (*flag.inner()).into()))
        .or_else(|| value.downcast_ref::<CelInt>().map(|number| (*number.inner()).into()))
        .or_else(|| value.downcast_ref::<CelUInt>().map(|number| (*number.inner()).into()))
        .or_else(|| value.downcast_ref::<CelDouble>().map(|number| (*number.inner()).into()))
        .or_else(|| {
            value.downcast_ref::<CelTimestamp>().map(|time| crate::model::time::format(time.inner().to_utc()).into())
        })
        .or_else(|| {
            value.downcast_ref::<CelDuration>().map(|span| format!("{}s", span.inner().as_seconds_f64()).into())
        });
    match (scalar, kind(value), value.as_indexer()) {
        (Some(scalar), ..) => Ok(scalar),
        (_, Kind::List, _) => items(value).map(to_json).collect(),
        (_, Kind::Map, Some(map)) => {
            let entry = |key| Ok((text(key)?.to_owned(), to_json(&*map.get(key)?)?));
            items(value).map(entry).collect::<Result<_, _>>().map(Json::Object)
        }
        _ => Err(expected("a value that JSON can hold", value)),
    }
}
