//! The conversions in which the crate differs from the API server.

use cel::common::types::{
    BOOL_TYPE, CelDouble, CelDuration, CelString, CelTimestamp, DOUBLE_TYPE, STRING_TYPE, UINT_TYPE,
};
use cel::{DeclarationError, ExecutionError};
use chrono::{DateTime, FixedOffset, SecondsFormat};

use super::{Args, Declare, Outcome, boolean, call, string};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.replace("string", &STRING_TYPE, to_string)?;
    declare.replace("bool", &BOOL_TYPE, |args| match written(&args) {
        Some(letter @ ("T" | "F")) => boolean(letter == "T"),
        _ => call("bool", false, args),
    })?;
    declare.replace("uint", &UINT_TYPE, |args| match written(&args) {
        Some(text) if text.starts_with('+') => Err(ExecutionError::function_error("uint", "it has a sign")),
        _ => call("uint", false, args),
    })?;
    declare.replace("double", &DOUBLE_TYPE, |args| match written(&args) {
        Some(text) if text.ends_with(|c: char| c.is_ascii_digit()) && text.parse().is_ok_and(f64::is_infinite) => {
            Err(ExecutionError::function_error("double", "out of range"))
        }
        _ => call("double", false, args),
    })
}

fn written<'a>(args: &'a Args) -> Option<&'a str> {
    args[0].downcast_ref::<CelString>().map(|text| text.inner())
}

pub fn to_string<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    if let Some(number) = args[0].downcast_ref::<CelDouble>() {
        string(double(*number.inner()))
    } else if let Some(time) = args[0].downcast_ref::<CelTimestamp>() {
        string(timestamp(time.inner()))
    } else if let Some(span) = args[0].downcast_ref::<CelDuration>() {
        string(format!("{}s", span.num_seconds() as f64 + f64::from(span.subsec_nanos()) / 1e9))
    } else {
        call("string", false, args)
    }
}

/// Go's `%g`.
fn double(number: f64) -> String {
    match format!("{number:e}").split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power @ (..-4 | 6..))) => format!("{digits}e{power:+03}"),
        _ if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
        _ => number.to_string(),
    }
}

/// RFC 3339 in the time's own offset, with no zeros at the end of the fraction.
fn timestamp(time: &DateTime<FixedOffset>) -> String {
    let text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
    let (local, offset) = text.split_at(text.rfind(['Z', '+', '-']).unwrap_or(text.len()));
    [local.trim_end_matches('0').trim_end_matches('.'), offset].concat()
}
