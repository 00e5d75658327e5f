//! A file of cases for a job, as it is written.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::ActionState;
use super::spec::{Span, Text};
use super::yaml::Document;
use crate::model::duration;

pub const KIND: &str = "SextonTest";
/// In the name of a file of cases, or of a fixture beside it.
pub const INFIX: &str = ".test.";

/// Cases under a misspelt `kind` must not be passed over as a fixture.
pub fn is_suite(document: &Document) -> bool {
    document.value["kind"] == KIND || (document.value["cases"].is_array() && document.value["metadata"].is_null())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Suite {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    /// The job's file, relative to this one. Default: `NAME.yaml` for `NAME.test.yaml`.
    pub job: Option<String>,
    /// A place for YAML anchors; never read.
    #[serde(default, rename = "templates")]
    _templates: IgnoredAny,
    /// What every case starts from.
    #[serde(default)]
    pub given: Case,
    pub cases: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub at: Option<Text>,
    pub params: Map<String, Value>,
    pub objects: Vec<Value>,
    /// More objects, set apart only for the reader.
    pub related: Vec<Value>,
    pub files: Vec<String>,
    pub lookups: BTreeMap<String, Value>,
    pub unreadable: Vec<String>,
    pub watched_for: Option<Span>,
    /// By rule: an outcome, or the fields of [`Sent`].
    pub sent: BTreeMap<String, Value>,
    /// By object: `VERDICT`, `VERDICT REASON`, or the fields of a plan's line.
    pub expect: BTreeMap<String, Value>,
}

/// An action that was sent before the time of the case.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sent {
    pub outcome: ActionState,
    #[serde(default, deserialize_with = "not_negative")]
    pub ago: Duration,
    /// It was sent for an earlier value of `again`.
    #[serde(default)]
    pub older: bool,
}

fn not_negative<'de, D: Deserializer<'de>>(written: D) -> Result<Duration, D::Error> {
    duration::parse_unsigned(&Text::deserialize(written)?.0).map_err(D::Error::custom)
}

impl Sent {
    pub fn read(value: &Value) -> Result<Self, String> {
        let whole = if value.is_string() { serde_json::json!({"outcome": value}) } else { value.clone() };
        super::yaml::typed(&whole).map_err(|error| error.message)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub verdict: String,
    pub reason: Option<String>,
    pub rule: Option<String>,
    pub action: Option<String>,
    pub due: Option<String>,
}

impl Expectation {
    pub fn read(value: &Value) -> Result<Self, String> {
        let expectation = match value.as_str() {
            Some(short) => {
                let (verdict, reason) = short
                    .split_once(' ')
                    .map_or((short, None), |(verdict, reason)| (verdict, Some(reason.trim().to_owned())));
                Self { verdict: verdict.to_owned(), reason, ..Self::default() }
            }
            None => super::yaml::typed(value).map_err(|error| error.message)?,
        };
        let verdicts = ["act", "wait", "hold", "report", "skip", "error"];
        match verdicts.contains(&expectation.verdict.as_str()) {
            true => Ok(expectation),
            false => {
                Err(format!("`{}` is not a verdict; expected one of {}", expectation.verdict, verdicts.join(", ")))
            }
        }
    }
}
