//! Functions that only the compiler writes: their names cannot be typed in CEL.

use cel::DeclarationError;
use cel::common::types::{CelList, CelMap, DYN_TYPE, Kind};
use cel::common::value::CowVal;

use super::{Args, Declare, Outcome, boolean};
use crate::expr::cost::{charge, weight};
use crate::expr::scope;
use crate::expr::value::{equal, expected, integer, items, kind, positions, size, text};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    let any = |count: usize| (0..count).map(|_| DYN_TYPE).collect::<Vec<_>>();
    declare.global("@equal", any(2), |args| boolean(equal(&*args[0], &*args[1])?))?;
    declare.global("@among", any(2), among)?;
    declare.global("@weigh", any(1), |mut args| {
        charge(weight(&*args[0]))?;
        Ok(args.swap_remove(0))
    })?;
    declare.global("@loop", any(2), |mut args| {
        charge(1 + size(&*args[0]) * integer(&*args[1])? as u64)?;
        Ok(args.swap_remove(0))
    })?;
    for count in 2..=5 {
        declare.global("@quadratic", any(count), quadratic)?;
    }
    declare.global("@apply", any(3), scope::apply)?;
    declare.global("@slot", any(3), scope::slot)?;
    declare.global("@outcome", any(3), scope::outcome)?;
    declare.global("@ask", any(3), scope::ask)
}

fn among<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let (needle, collection) = (&*args[0], &*args[1]);
    match collection.as_container() {
        Some(_) if kind(collection) == Kind::List => boolean(!positions(needle, collection)?.is_empty()),
        Some(map) => {
            // A map's keys all have one type, so the first stands for them all.
            collection
                .downcast_ref::<CelMap>()
                .and_then(|_| items(collection).next())
                .map(|key| equal(needle, key))
                .transpose()?;
            boolean(map.contains(needle)?)
        }
        None => Err(expected("a list or map after `in`", collection)),
    }
}

/// Calls the function named first, paying beforehand for work that grows with two sizes at once.
fn quadratic<'b, 'v>(mut args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let name = args.remove(0);
    let name = text(&*name)?;
    let (first, last) = (&*args[0], &*args[args.len().min(3) - 1]);
    let length = |value| text(value).map_or(0, |text| text.len() as u64);
    charge(match name {
        "replace" => (length(first) + 1) * length(last) / 64,
        "join" => size(first) * length(last) / 64,
        "split" => text(first).and_then(|whole| Ok(whole.matches(text(&*args[1])?).count() as u64)).unwrap_or(0),
        "indexOf" | "lastIndexOf" => length(first) * length(&*args[1]) / 256,
        _ => weight(first) * weight(last) / 8,
    })?;
    if name.starts_with("sets.") {
        items(last).try_for_each(|item| positions(item, first).map(drop))?;
    }
    if name == "join" && args[0].downcast_ref::<CelList>().is_none() && kind(&*args[0]) == Kind::List {
        let copy: Vec<_> = items(&*args[0]).map(|item| item.clone_as_boxed()).collect();
        args[0] = CowVal::owned(CelList::from(copy));
    }
    super::call(name, !name.contains('.'), args)
}
