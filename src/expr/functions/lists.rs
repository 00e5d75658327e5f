//! The list functions of Kubernetes' CEL library.

use std::cmp::Ordering;

use cel::common::types::{CelInt, DYN_TYPE, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, optional};
use crate::expr::failure::fail;
use crate::expr::value::{expected, items, positions};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.member("first", LIST_TYPE, vec![], |args| optional(items(&*args[0]).next().map(Val::clone_as_boxed)))?;
    declare.member("last", LIST_TYPE, vec![], |args| optional(items(&*args[0]).last().map(Val::clone_as_boxed)))?;
    declare.member("min", LIST_TYPE, vec![], |args| extreme(args, Ordering::Less))?;
    declare.member("max", LIST_TYPE, vec![], |args| extreme(args, Ordering::Greater))?;
    declare.member("sum", LIST_TYPE, vec![], sum)?;
    declare.member("isSorted", LIST_TYPE, vec![], is_sorted)?;
    declare.member("indexOf", LIST_TYPE, vec![DYN_TYPE], |args| Ok(CowVal::owned(position(&args, false)?)))?;
    declare.member("lastIndexOf", LIST_TYPE, vec![DYN_TYPE], |args| Ok(CowVal::owned(position(&args, true)?)))
}

fn compare(left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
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

fn position(args: &Args, last: bool) -> Result<CelInt, ExecutionError> {
    let found = positions(&*args[1], &*args[0])?;
    Ok(if last { found.last() } else { found.first() }.copied().unwrap_or(-1).into())
}
