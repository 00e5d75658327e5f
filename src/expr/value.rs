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

/// Numbers of any type compare with each other, and `null` with all but an optional, which is never null.
fn are_comparable(left: &dyn Val, right: &dyn Val) -> bool {
    let is_number = |value| matches!(kind(value), Kind::Int | Kind::UInt | Kind::Double);
    let is_null_for =
        |null, other: &dyn Val| kind(null) == Kind::NullType && other.downcast_ref::<CelOptional>().is_none();
    left.get_type().name() == right.get_type().name()
        || (is_number(left) && is_number(right))
        || is_null_for(left, right)
        || is_null_for(right, left)
}

fn unlike(left: &dyn Val, right: &dyn Val) -> ExecutionError {
    fail(format!("cannot compare {} with {}", left.get_type().name(), right.get_type().name()))
}

/// Values of unlike types are an error: were they merely unequal, `!=` would match every object.
/// The crate's own collections only ever equal their own kind, so `==` always goes through here.
pub fn equal(left: &dyn Val, right: &dyn Val) -> Result<bool, ExecutionError> {
    if !are_comparable(left, right) {
        return Err(unlike(left, right));
    }
    let first_difference = |pairs: &mut dyn Iterator<Item = Result<bool, ExecutionError>>| {
        std::iter::once(Ok(size(left) == size(right))).chain(pairs).find(|same| *same != Ok(true)).unwrap_or(Ok(true))
    };
    match (kind(left), left.as_indexer().zip(right.as_indexer())) {
        (Kind::List | Kind::Map, _) if kind(right) == Kind::NullType => Ok(false),
        (Kind::List, _) => first_difference(&mut items(left).zip(items(right)).map(|(a, b)| equal(a, b))),
        (Kind::Map, Some((a, b))) => first_difference(
            &mut items(left).map(|key| b.get(key).map_or(Ok(false), |other| equal(&*a.get(key)?, &*other))),
        ),
        _ => match (left.downcast_ref::<CelOptional>(), right.downcast_ref::<CelOptional>()) {
            (Some(a), Some(b)) => match (a.option(), b.option()) {
                (Some(a), Some(b)) => equal(a, b),
                (a, b) => Ok(a.is_none() && b.is_none()),
            },
            _ => Ok(left.equals(right)),
        },
    }
}

/// The positions of `needle` among a list's items or a map's keys. It is an error if none of them is of its type.
pub fn positions(needle: &dyn Val, collection: &dyn Val) -> Result<Vec<i64>, ExecutionError> {
    let (mut found, mut failure, mut is_comparable) = (Vec::new(), None, false);
    for (position, item) in (0..).zip(items(collection)) {
        match equal(needle, item) {
            Ok(same) => {
                is_comparable = true;
                found.extend(same.then_some(position));
            }
            Err(error) => _ = failure.get_or_insert(error),
        }
    }
    failure.filter(|_| !is_comparable).map_or(Ok(found), Err)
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
