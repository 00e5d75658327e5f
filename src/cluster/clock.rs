//! The time of day, held to the API server's. Objects carry the server's times, so a local clock
//! that jumps must not make them look old.

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::time::Time;

#[derive(Default)]
pub struct Clock(Mutex<Option<Reading>>);

/// The server's `Date`, in whole seconds, stamped at some moment between these two.
#[derive(Clone, Copy)]
struct Reading {
    date: Time,
    sent: Instant,
    received: Instant,
}

impl Clock {
    pub fn observe(&self, date: &str, sent: Instant) {
        if let Ok(date) = DateTime::parse_from_rfc2822(date) {
            *self.0.lock() = Some(Reading { date: date.to_utc(), sent, received: Instant::now() });
        }
    }

    pub fn now(&self) -> Time {
        self.correct(Utc::now())
    }

    fn correct(&self, local: Time) -> Time {
        let Some(reading) = *self.0.lock() else { return local };
        let earliest = reading.date + reading.received.elapsed();
        local.min(reading.date + TimeDelta::seconds(1) + reading.sent.elapsed()).max(earliest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_local_clock_counts_only_within_a_second_of_the_servers() {
        let at = |text: &str| text.parse::<Time>().unwrap();
        let clock = Clock::default();
        clock.observe("Sat, 02 Jan 2027 10:00:00 GMT", Instant::now());
        tokio::time::advance(std::time::Duration::from_secs(60)).await;
        assert_eq!(clock.correct(at("2027-01-02T10:01:00.400Z")), at("2027-01-02T10:01:00.400Z"));
        assert_eq!(clock.correct(at("2028-01-01T00:00:00Z")), at("2027-01-02T10:01:01Z"));
        assert_eq!(clock.correct(at("2026-01-01T00:00:00Z")), at("2027-01-02T10:01:00Z"));
    }
}
