//! Durations, times and quantities.

use cel::common::types::{CelDouble, CelDuration, CelInt, CelTimestamp, DURATION_TYPE, DYN_TYPE, STRING_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, optional};
use crate::expr::failure::fail;
use crate::expr::quantity::QUANTITY_TYPE;
use crate::expr::value::{integer, text};
use crate::model::quantity::{self, ONE, Quantity};
use crate::model::{duration, time};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.global("@duration", vec![DURATION_TYPE], |mut args| Ok(args.swap_remove(0)))?;
    declare.global("@duration", vec![STRING_TYPE], |args| {
        Ok(CowVal::owned(CelDuration::from(duration::parse(text(&*args[0])?).map_err(fail)?)))
    })?;
    declare.global("parseDuration", vec![STRING_TYPE], |args| {
        optional(duration::parse(text(&*args[0])?).ok().map(|span| Box::new(CelDuration::from(span)) as _))
    })?;
    declare.global("parseTime", vec![STRING_TYPE], |args| {
        optional(time::parse(text(&*args[0])?).map(|time| Box::new(CelTimestamp::from(time.fixed_offset())) as _))
    })?;
    declare.global("quantity", vec![DYN_TYPE], |args| Ok(CowVal::owned(read(&*args[0])?)))?;
    declare.global("isQuantity", vec![DYN_TYPE], |args| boolean(read(&*args[0]).is_ok()))?;

    let mut method = |name, args, function| declare.member(name, QUANTITY_TYPE, args, function);
    method("sign", vec![], |args| int(read(&*args[0])?.0.signum()))?;
    method("isInteger", vec![], |args| boolean(whole(read(&*args[0])?).is_some()))?;
    method("asInteger", vec![], |args| {
        int(whole(read(&*args[0])?).ok_or_else(|| fail("the quantity is not an integer"))?.into())
    })?;
    method("asApproximateFloat", vec![], |args| {
        Ok(CowVal::owned(CelDouble::from(read(&*args[0])?.0 as f64 / ONE as f64)))
    })?;
    method("compareTo", vec![QUANTITY_TYPE], |args| int(read(&*args[0])?.cmp(&read(&*args[1])?) as i128))?;
    method("isGreaterThan", vec![QUANTITY_TYPE], |args| boolean(read(&*args[0])? > read(&*args[1])?))?;
    method("isLessThan", vec![QUANTITY_TYPE], |args| boolean(read(&*args[0])? < read(&*args[1])?))?;
    method("add", vec![DYN_TYPE], |args| combine(args, i128::checked_add))?;
    method("sub", vec![DYN_TYPE], |args| combine(args, i128::checked_sub))
}

/// A quantity field may hold an integer or a string.
fn read(value: &dyn Val) -> Result<Quantity, ExecutionError> {
    if let Some(quantity) = value.downcast_ref::<Quantity>() {
        return Ok(*quantity);
    }
    match integer(value) {
        Ok(whole) => Ok(Quantity(i128::from(whole) * ONE)),
        Err(_) => quantity::parse(text(value)?).ok_or_else(|| fail("not a quantity such as 5Gi or 250m")),
    }
}

fn whole(quantity: Quantity) -> Option<i64> {
    (quantity.0 / ONE).try_into().ok().filter(|_| quantity.0 % ONE == 0)
}

fn int<'b, 'v>(small: i128) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelInt::from(small as i64)))
}

fn combine<'b, 'v>(args: Args<'b, 'v>, operation: fn(i128, i128) -> Option<i128>) -> Outcome<'b, 'v> {
    let result = operation(read(&*args[0])?.0, read(&*args[1])?.0);
    Ok(CowVal::owned(Quantity(result.ok_or_else(|| fail("the quantity is too large"))?)))
}
