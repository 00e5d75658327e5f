//! The three timings of an election.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// How long others wait, after the last change that they saw, before they take over.
    pub lease: Duration,
    /// How long the holder works on after sending its last good renewal.
    pub deadline: Duration,
    /// The time between renewals.
    pub retry: Duration,
}

impl Timings {
    /// By client-go's rules.
    pub fn check(&self) -> Result<(), &'static str> {
        if [self.lease, self.deadline, self.retry].contains(&Duration::ZERO) {
            Err("the leader election's lease duration, renew deadline and retry period must be above zero")
        } else if self.lease <= self.deadline {
            Err("--leader-election-lease-duration must be longer than --leader-election-renew-deadline")
        } else if self.deadline <= self.retry.mul_f64(1.2) {
            Err("--leader-election-renew-deadline must be longer than 1.2 times --leader-election-retry-period")
        } else {
            Ok(())
        }
    }

    /// Rounded up: others may wait longer than we promised, never less.
    pub fn lease_seconds(&self) -> i32 {
        self.lease.as_secs_f64().ceil() as i32
    }
}
