//! A semantic version as a CEL value.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::traits::Comparer;
use cel::common::types::{Kind, Type};
use cel::common::value::Val;

use super::opaque::{downcast, opaque};

pub(super) const VERSION_TYPE: Type = Type::simple_type(Kind::Opaque, "semver");

/// It has no build metadata, which comparisons ignore.
#[derive(Clone, Debug, PartialEq)]
pub struct Version(pub semver::Version);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let version = semver::Version::parse(text).ok()?;
        let overflows = |part: &str| part.bytes().all(|c| c.is_ascii_digit()) && part.parse::<u64>().is_err();
        let valid = version.pre.is_empty() || !version.pre.split('.').any(overflows);
        valid.then(|| Self(semver::Version { build: semver::BuildMetadata::EMPTY, ..version }))
    }

    /// Also reads a leading `v`, leading zeros, and a version that lacks its last numbers.
    pub fn normalize(text: &str) -> Option<Self> {
        let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(|part| {
            let rest = part.trim_start_matches('0');
            match rest.starts_with(|c: char| c.is_ascii_digit()) || part.is_empty() {
                true => rest.to_owned(),
                false => format!("0{rest}"),
            }
        });
        let mut parts: Vec<_> = parts.collect();
        parts.resize(3, "0".to_owned());
        Self::parse(&parts.join("."))
    }
}

opaque!(
    Version,
    VERSION_TYPE,
    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }
);

impl Comparer for Version {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        Ok(self.0.cmp(&downcast::<Self>(other)?.0))
    }
}
