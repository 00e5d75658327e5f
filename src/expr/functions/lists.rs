//! The list functions of Kubernetes' CEL library.

use std::cmp::Ordering;

use cel::common::types::{BOOL_TYPE, CelInt, DYN_TYPE, INT_TYPE, LIST_TYPE, OPTIONAL_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, int, optional, takes};
use crate::expr::failure::fail;
use crate::expr::value::{expected, items, positions};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.member("first", LIST_TYPE, takes([]).returns(OPTIONAL_TYPE), |args| {
        optional(items(&*args[0]).next().map(Val::clone_as_boxed))
    })?;
    declare.member("last", LIST_TYPE, takes([]).returns(OPTIONAL_TYPE), |args| {
        optional(items(&*args[0]).last().map(Val::clone_as_boxed))
    })?;
    declare.member("min", LIST_TYPE, takes([]).returns(DYN_TYPE), |args| extreme(args, Ordering::Less))?;
    declare.member("max", LIST_TYPE, takes([]).returns(DYN_TYPE), |args| extreme(args, Ordering::Greater))?;
    declare.member("sum", LIST_TYPE, takes([]).returns(DYN_TYPE), sum)?;
    declare.member("isSorted", LIST_TYPE, takes([]).returns(BOOL_TYPE), is_sorted)?;
    declare.member("indexOf", LIST_TYPE, takes([DYN_TYPE]).returns(INT_TYPE), |args| position(args, false))?;
    declare.member("lastIndexOf", LIST_TYPE, takes([DYN_TYPE]).returns(INT_TYPE), |args| position(args, true))
}

pub fn compare(left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    left.as_comparer().ok_or_else(|| expected("values with an order", left))?.compare(right)
}

fn extreme<'b, 'v>(args: Args<'b, 'v>, wanted: Ordering) -> Outcome<'b, 'v> {
    let mut rest = items(&*args[0]);
    let mut best = rest.next().ok_or_else(|| fail("an empty list has no min() or max()"))?;
    for item in rest {
        if compare(item, best)? == wanted {
            best = item;
        }
    }
    Ok(CowVal::Owned(best.clone_as_boxed()))
}

fn sum<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut rest = items(&*args[0]);
    let mut total = rest.next().map_or_else(|| Box::new(CelInt::from(0)) as _, Val::clone_as_boxed);
    for item in rest {
        let adder = total.as_adder().filter(|_| total.as_sizer().is_none());
        total = adder.ok_or_else(|| expected("numbers or durations", &*total))?.add(item)?.into_owned();
    }
    Ok(CowVal::Owned(total))
}

fn is_sorted<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    for (earlier, later) in items(&*args[0]).zip(items(&*args[0]).skip(1)) {
        if compare(earlier, later)? == Ordering::Greater {
            return boolean(false);
        }
    }
    boolean(true)
}

fn position<'b, 'v>(args: Args<'b, 'v>, last: bool) -> Outcome<'b, 'v> {
    let found = positions(&*args[1], &*args[0])?;
    int(if last { found.last() } else { found.first() }.copied().unwrap_or(-1))
}
