//! Growing, jittered pauses between attempts.

use std::time::Duration;

/// The pause after `failures` failures in a row: from half to all of `first` doubled that often.
pub fn pause(first: Duration, longest: Duration, failures: u32) -> Duration {
    let full = first.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(longest);
    full.mul_f64(0.5 + fastrand::f64() / 2.0)
}
