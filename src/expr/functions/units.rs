//! Durations, times and quantities.

use cel::common::types::{
    BOOL_TYPE, CelDouble, CelDuration, CelString, CelTimestamp, DOUBLE_TYPE, DURATION_TYPE, DYN_TYPE, INT_TYPE,
    OPTIONAL_TYPE, STRING_TYPE, TIMESTAMP_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, call, int, optional, takes};
use crate::expr::failure::fail;
use crate::expr::quantity::{Amount, QUANTITY_TYPE};
use crate::expr::value::{integer, text};
use crate::model::{duration, time};

const NOT_A_TIME: &str = "not a timestamp such as 2027-01-31T18:30:00Z; parseTime() reads more forms";
const NOT_AN_INTEGER: &str = "Kubernetes does not hold this quantity as an integer; use asApproximateFloat()";

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.replace("duration", &DURATION_TYPE, |mut args| match text(&*args[0]) {
        Ok(text) => Ok(CowVal::owned(CelDuration::from(duration::parse(text).map_err(fail)?))),
        Err(_) => Ok(args.swap_remove(0)),
    })?;
    declare.replace("timestamp", &TIMESTAMP_TYPE, |args| {
        let Some(text) = args[0].downcast_ref::<CelString>() else { return call("timestamp", false, args) };
        // The crate also takes a space for the `T`, lower case and leap seconds.
        if text.contains([' ', 't', 'z', '−']) || text.contains(":60") {
            return Err(fail(NOT_A_TIME));
        }
        call("timestamp", false, args).map_err(|_| fail(NOT_A_TIME))
    })?;
    declare.global("@utc", takes([DYN_TYPE]), |mut args| match args[0].downcast_ref::<CelTimestamp>() {
        Some(time) => Ok(CowVal::owned(CelTimestamp::from(time.inner().to_utc().fixed_offset()))),
        None => Ok(args.swap_remove(0)),
    })?;
    declare.global("parseDuration", takes([STRING_TYPE]).returns(OPTIONAL_TYPE), |args| {
        optional(duration::parse(text(&*args[0])?).ok().map(|span| Box::new(CelDuration::from(span)) as _))
    })?;
    declare.global("parseTime", takes([STRING_TYPE]).returns(OPTIONAL_TYPE), |args| {
        optional(time::parse(text(&*args[0])?).map(|time| Box::new(CelTimestamp::from(time.fixed_offset())) as _))
    })?;
    declare_quantities(declare)
}

fn declare_quantities(declare: &mut Declare) -> Result<(), DeclarationError> {
    // A quantity field may hold an integer or a string.
    for source in [STRING_TYPE, INT_TYPE, QUANTITY_TYPE] {
        declare
            .global("quantity", takes([source]).returns(QUANTITY_TYPE), |args| Ok(CowVal::owned(read(&*args[0])?)))?;
    }
    declare.global("isQuantity", takes([DYN_TYPE]).returns(BOOL_TYPE), |args| boolean(read(&*args[0]).is_ok()))?;
    declare.global("sign", takes([QUANTITY_TYPE]).returns(INT_TYPE), sign)?;

    let mut method = |name, signature, function| declare.member(name, QUANTITY_TYPE, signature, function);
    method("sign", takes([]).returns(INT_TYPE), sign)?;
    method("isInteger", takes([]).returns(BOOL_TYPE), |args| boolean(read(&*args[0])?.as_integer().is_some()))?;
    method("asInteger", takes([]).returns(INT_TYPE), |args| {
        int(read(&*args[0])?.as_integer().ok_or_else(|| fail(NOT_AN_INTEGER))?)
    })?;
    method("asApproximateFloat", takes([]).returns(DOUBLE_TYPE), |args| {
        Ok(CowVal::owned(CelDouble::from(read(&*args[0])?.as_float())))
    })?;
    for other in [|| QUANTITY_TYPE, || INT_TYPE, || STRING_TYPE] {
        method("add", takes([other()]).returns(QUANTITY_TYPE), |args| combine(args, i128::checked_add))?;
        method("sub", takes([other()]).returns(QUANTITY_TYPE), |args| combine(args, i128::checked_sub))?;
    }
    declare.comparisons(&QUANTITY_TYPE)
}

fn read(value: &dyn Val) -> Result<Amount, ExecutionError> {
    if let Some(text) = value.downcast_ref::<CelString>() {
        return Amount::parse(text).ok_or_else(|| fail("not a quantity such as 5Gi or 250m"));
    }
    match value.downcast_ref::<Amount>() {
        Some(amount) => Ok(*amount),
        None => integer(value).map(Amount::from),
    }
}

fn sign<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    int(read(&*args[0])?.value.0.signum() as i64)
}

fn combine<'b, 'v>(args: Args<'b, 'v>, operation: fn(i128, i128) -> Option<i128>) -> Outcome<'b, 'v> {
    let result = read(&*args[0])?.combine(read(&*args[1])?, operation);
    Ok(CowVal::owned(result.ok_or_else(|| fail("the quantity is too large"))?))
}
