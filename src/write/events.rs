//! Records the Events of actions, at a bounded rate since each one is stored in etcd.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Writer;
use crate::decide::event_of_action;
use crate::facts::Sources;
use crate::model::Object;
use crate::model::resource::built_in;
use crate::status::EventOutcome;

/// The action stands whatever becomes of its Event.
pub async fn record(writer: &Writer, rule: usize, object: &Object) {
    let Sources { job, cluster, denials, .. } = &*writer.sources;
    if !job.rules[rule].event || job.dry_run {
        return;
    }
    if !(writer.events.take() && writer.shared.events.take()) {
        return writer.status.add_event(EventOutcome::Dropped);
    }
    let event = event_of_action(job, &job.rules[rule], object, cluster.now());
    let answer = writer.when_it_may_write(cluster.create(&built_in("events"), &event)).await;
    writer.status.add_event(if answer.is_ok() { EventOutcome::Recorded } else { EventOutcome::Failed });
    if let Err(error) = answer {
        denials.note(&error);
        tracing::warn!(job = job.name, %object, %error, "cannot record the Event of an action");
    }
}

pub struct EventRate {
    burst: u32,
    interval: Duration,
    /// When the Events so far would have ended, had they come one for each interval.
    used_until: Mutex<Instant>,
}

impl EventRate {
    pub fn of_a_job() -> Self {
        Self { burst: 100, interval: Duration::from_secs(1), used_until: Instant::now().into() }
    }

    pub fn of_the_process() -> Self {
        Self { burst: 250, interval: Duration::from_millis(200), ..Self::of_a_job() }
    }

    /// Whether there is room for one more. If so, it is counted.
    pub fn take(&self) -> bool {
        let (now, mut used_until) = (Instant::now(), self.used_until.lock());
        let next = now.max(*used_until) + self.interval;
        let has_room = next <= now + self.interval * self.burst;
        if has_room {
            *used_until = next;
        }
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_a_steady_rate_and_a_rest_saves_up_only_one_burst() {
        let rate = EventRate::of_a_job();
        for (rest, expected) in [(0, 100), (7, 7), (3600, 100)] {
            tokio::time::advance(Duration::from_secs(rest)).await;
            assert_eq!((0..1000).filter(|_| rate.take()).count(), expected);
        }
    }
}
