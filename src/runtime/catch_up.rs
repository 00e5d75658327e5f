//! Puts the runs that were missed in the order of their slots, so that a job which undoes another's work comes after it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::model::resource::Resource;
use crate::model::time::Time;

/// A sweep can take hours, and must not stop another job for that long.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// By name, the jobs that owed a run when they were started.
#[derive(Clone, Default)]
pub struct CatchUp(watch::Sender<HashMap<String, Missed>>);

struct Missed {
    slot: Time,
    /// `None` until they are known.
    targets: Option<Vec<Arc<Resource>>>,
}

/// While it lives, jobs with the same targets that missed a later slot wait.
pub struct Ticket {
    catch_up: CatchUp,
    job: String,
}

impl CatchUp {
    /// To be called for all the jobs that start together, before any of them runs.
    pub fn ticket(&self, job: &str, slot: Time) -> Ticket {
        self.0.send_modify(|missed| _ = missed.insert(job.to_owned(), Missed { slot, targets: None }));
        Ticket { catch_up: self.clone(), job: job.to_owned() }
    }
}

impl Ticket {
    pub fn set_targets(&self, targets: &[Arc<Resource>]) {
        self.catch_up.0.send_modify(|missed| {
            missed.entry(self.job.clone()).and_modify(|own| own.targets = Some(targets.to_vec()));
        });
    }

    pub async fn until_earlier_slots_have_run(&self) {
        let is_first = |all: &HashMap<String, Missed>| !all.values().any(|other| other.comes_before(&all[&self.job]));
        let _ = timeout(LONGEST_WAIT, self.catch_up.0.subscribe().wait_for(is_first)).await;
    }
}

impl Missed {
    /// Jobs with no target could touch anything, so they count as sharing one with each other.
    fn comes_before(&self, later: &Self) -> bool {
        let are_shared = |(own, others): (&Vec<Arc<Resource>>, &Vec<Arc<Resource>>)| {
            (own.is_empty() && others.is_empty()) || own.iter().any(|own| others.iter().any(|other| other.is(own)))
        };
        self.slot < later.slot && self.targets.as_ref().zip(later.targets.as_ref()).is_none_or(are_shared)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.catch_up.0.send_modify(|missed| _ = missed.remove(&self.job));
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use tokio::time::Instant;

    use super::*;
    use crate::model::resource::built_in;

    #[tokio::test(start_paused = true)]
    async fn only_an_earlier_slot_on_the_same_target_is_waited_for_and_not_for_ever() {
        let catch_up = CatchUp::default();
        let tickets = [("down", 0, "pods"), ("up", 1, "pods"), ("other", 2, "nodes")].map(|(job, hour, target)| {
            let ticket = catch_up.ticket(job, Time::UNIX_EPOCH + TimeDelta::hours(hour));
            ticket.set_targets(&[built_in(target)]);
            ticket
        });
        for (ticket, expected) in tickets.iter().zip([Duration::ZERO, LONGEST_WAIT, Duration::ZERO]) {
            let began = Instant::now();
            ticket.until_earlier_slots_have_run().await;
            assert_eq!(began.elapsed(), expected);
        }
    }
}
