//! How large a job may be, once its aliases and params stand for what they name.

use serde_json::Value;

use super::Error;

pub const MAX_JOBS: usize = 1000;
/// What a value counts for, beside its text.
pub const VALUE_BYTES: usize = 16;
const MAX_SPEC_BYTES: usize = 1 << 20;
const MAX_ENTRIES: [(&str, usize); 6] =
    [("rules", 100), ("related", 100), ("lookups", 100), ("require", 100), ("variables", 1000), ("params", 1000)];

pub fn bytes(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + bytes(field)).sum(),
        _ => 0,
    };
    VALUE_BYTES + content
}

/// The bytes by which a spec may still grow.
pub struct Room(usize);

impl Room {
    pub fn left_by(spec: &Value) -> Result<Self, Error> {
        let mut room = Self(MAX_SPEC_BYTES);
        room.take(spec).map_err(|message| Error::at("spec", message))?;
        Ok(room)
    }

    pub fn take(&mut self, value: &Value) -> Result<(), String> {
        let too_large =
            || format!("a job, with its aliases and params filled in, is at most {} MiB", MAX_SPEC_BYTES >> 20);
        self.0 = self.0.checked_sub(bytes(value)).ok_or_else(too_large)?;
        Ok(())
    }
}

pub fn check_counts(spec: &Value) -> Result<(), Error> {
    let count = |value: &Value| value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    match MAX_ENTRIES.iter().find(|(key, most)| count(&spec[key]) > Some(*most)) {
        Some((key, most)) => Err(Error::at(format!("spec.{key}"), format!("at most {most} entries"))),
        None => Ok(()),
    }
}
