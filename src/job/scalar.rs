//! The scalars of a job that need more than JSON's own types.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::duration;

macro_rules! schema {
    ($name:ident, $($schema:tt)*) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($($schema)*)
            }
        }
    };
}

/// A string that YAML may have read as a boolean or an integer, as in `when: true` or `version: 2`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub struct Text(pub String);

schema!(Text, {"type": ["string", "boolean", "integer"]});

impl TryFrom<Value> for Text {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            Value::Object(_) => Err("expected text; put it in quotes, also if it is a map in CEL"),
            _ => Err("expected text; put it in quotes"),
        }
    }
}

/// A duration above zero.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Text")]
pub struct Span(pub Duration);

schema!(Span, {"type": "string"});

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn delta(self) -> TimeDelta {
        TimeDelta::from_std(self.0).expect("a parsed duration is at most 292 years")
    }
}

impl TryFrom<Text> for Span {
    type Error = String;

    fn try_from(Text(text): Text) -> Result<Self, String> {
        match duration::parse_unsigned(&text).map_err(|error| format!("'{text}': {error}"))? {
            Duration::ZERO => Err("the duration must be above zero".into()),
            duration => Ok(Self(duration)),
        }
    }
}

/// Writes a second, as the time between two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub struct Rate(pub Option<Duration>);

schema!(Rate, {"type": ["number", "string"]});

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<f64>() {
            _ if text == "unlimited" => Ok(Self(None)),
            Ok(rate) if rate.is_finite() && rate >= 0.0001 => Ok(Self(Some(Duration::from_secs_f64(rate.recip())))),
            _ => Err("a rate is a number above zero (at least 0.0001), or `unlimited`"),
        }
    }
}

impl TryFrom<Value> for Rate {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

/// How many objects a job may affect without approval.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub enum ApproveAbove {
    Objects(u64),
    Unlimited,
}

schema!(ApproveAbove, {"type": ["integer", "string"]});

impl TryFrom<Value> for ApproveAbove {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let count = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let unlimited = (value == "unlimited").then_some(Self::Unlimited);
        count.map(Self::Objects).or(unlimited).ok_or("write a whole number of objects, or `unlimited`")
    }
}
