//! A Kubernetes quantity as a CEL value.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::traits::Comparer;
use cel::common::types::{Kind, Type};
use cel::common::value::Val;

use super::opaque::{downcast, opaque};
use crate::model::quantity::{self, ONE, Quantity};

pub(super) const QUANTITY_TYPE: Type = Type::simple_type(Kind::Opaque, "quantity");
/// A billionth, as a power of ten.
const NANO: i32 = -9;

/// A quantity, and how Kubernetes would hold it: as digits times a power of ten. Its conversions to numbers depend
/// on that, so `1k` is an integer there and `1000.0` is not.
#[derive(Clone, Copy, Debug)]
pub struct Amount {
    pub value: Quantity,
    exponent: i32,
    /// The digits are in a big number, because they might not have fitted 64 bits.
    big: bool,
}

impl Amount {
    pub fn parse(text: &str) -> Option<Self> {
        let written = quantity::split(text)?;
        let value = written.value()?;
        let digits = written.whole.trim_start_matches('0').len().max(1) + written.fraction.len();
        let exponent = written.decimal - written.fraction.len() as i32;
        let big = match written.binary as usize {
            0 => digits > 18 || exponent < NANO,
            binary => digits + binary * 3 / 10 > 14 || exponent < 0,
        };
        let largest = i128::from(i64::MAX) * ONE;
        Some(match written.binary > 0 && value.0.abs() > largest {
            true => Self { value: Quantity(value.0.signum() * largest), exponent: 0, big },
            false => Self { value, exponent: if big { NANO } else { exponent }, big },
        })
    }

    pub fn combine(self, other: Self, operation: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let value = Quantity(operation(self.value.0, other.value.0)?);
        let big = self.big || other.big;
        let exponent = match (big, self.value.0, other.value.0) {
            (false, _, 0) => self.exponent,
            (false, 0, _) => other.exponent,
            _ => self.exponent.min(other.exponent),
        };
        let result = Self { value, exponent, big };
        Some(Self { big: big || i64::try_from(result.digits()).is_err(), ..result })
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.value.0 / ONE).try_into().ok().filter(|_| !self.big && self.exponent >= 0)
    }

    pub fn as_float(self) -> f64 {
        let power = 10_i128.saturating_pow(self.exponent.unsigned_abs()) as f64;
        self.digits() as f64 * if self.exponent < 0 { 1.0 / power } else { power }
    }

    fn digits(self) -> i128 {
        self.value.0 / 10_i128.saturating_pow(self.exponent.abs_diff(NANO))
    }
}

impl From<i64> for Amount {
    fn from(whole: i64) -> Self {
        Self { value: Quantity(i128::from(whole) * ONE), exponent: 0, big: false }
    }
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

opaque!(
    Amount,
    QUANTITY_TYPE,
    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }
);

impl Comparer for Amount {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        Ok(self.value.cmp(&downcast::<Self>(other)?.value))
    }
}
