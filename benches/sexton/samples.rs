//! Measured delays, and their percentiles.

use std::fmt;

use testbed::jiff::SignedDuration;

/// Never empty, and sorted.
pub struct Samples(Vec<SignedDuration>);

impl Samples {
    pub fn new(delays: impl IntoIterator<Item = SignedDuration>) -> Self {
        let mut delays = Vec::from_iter(delays);
        assert!(!delays.is_empty(), "nothing was measured");
        delays.sort();
        Self(delays)
    }

    /// By nearest rank: 0 gives the least, 100 the greatest.
    pub fn percentile(&self, percent: usize) -> SignedDuration {
        self.0[(self.0.len() * percent).div_ceil(100).saturating_sub(1)]
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (label, percent) in [("min", 0), ("p50", 50), ("p99", 99), ("max", 100)] {
            write!(f, "{label} {:6.1} ms  ", self.percentile(percent).as_millis_f64())?;
        }
        write!(f, "of {}", self.0.len())
    }
}
