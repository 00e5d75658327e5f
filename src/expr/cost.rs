//! Bounds the time and memory of one decision. A unit is about one loop step or 64 bytes.

use std::cell::Cell;

use cel::ExecutionError;
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;

use super::failure::fail;
use super::url::Url;
use super::version::Version;

/// How much work the expressions of one decision may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    /// Small enough to run between other tasks; exceeding it means "try again with `Full`".
    Quick,
    Full,
}

impl Allowance {
    pub(super) const fn units(self) -> u64 {
        match self {
            Self::Quick => 5_000,
            Self::Full => 1_000_000,
        }
    }
}

thread_local! {
    // The crate gives functions no context of their own. `None` once overdrawn.
    static LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work` on the budget `left`, and leaves what remains there.
pub fn metered<T>(left: &Cell<Option<u64>>, work: impl FnOnce() -> T) -> T {
    let outer = LEFT.replace(left.get());
    let result = work();
    left.set(LEFT.replace(outer));
    result
}

pub fn charge(units: u64) -> Result<(), ExecutionError> {
    let left = LEFT.get().and_then(|left| left.checked_sub(units));
    LEFT.set(left);
    left.map(drop).ok_or_else(|| fail("the expression is too costly"))
}

/// What it costs to copy or walk a value.
pub fn weight(value: &dyn Val) -> u64 {
    1 + if let Some(text) = value.downcast_ref::<CelString>() {
        text.len() as u64 / 64
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() as u64 / 64
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| weight(key.inner()) + weight(&**item)).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(0, weight)
    } else if let Some(url) = value.downcast_ref::<Url>() {
        url.size() as u64 / 64
    } else if let Some(version) = value.downcast_ref::<Version>() {
        version.0.pre.len() as u64 / 64
    } else if super::value::kind(value) == cel::common::types::Kind::List {
        super::value::size(value) / 8
    } else {
        0
    }
}
