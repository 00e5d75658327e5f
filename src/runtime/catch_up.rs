//! Puts the runs that were missed in the order of their slots, so that a job which undoes another's work comes after it.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

use crate::model::resource::Resource;
use crate::model::time::Time;

/// By name, the jobs that owed a run when they were started.
#[derive(Clone, Default)]
pub struct CatchUp(watch::Sender<HashMap<String, Missed>>);

struct Missed {
    slot: Time,
    /// `None` until they are known.
    targets: Option<Vec<Arc<Resource>>>,
}

/// While it lives, later slots of jobs with the same targets wait.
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

    /// Jobs with no target could touch anything, so they count as sharing one with each other.
    pub async fn until_earlier_slots_have_run(&self, slot: Time, targets: &[Arc<Resource>]) {
        let is_shared = |others: &Vec<Arc<Resource>>| {
            (others.is_empty() && targets.is_empty())
                || others.iter().any(|other| targets.iter().any(|own| own.is(other)))
        };
        let comes_first = |missed: &Missed| missed.slot < slot && missed.targets.as_ref().is_none_or(is_shared);
        let _ = self.0.subscribe().wait_for(|missed| !missed.values().any(comes_first)).await;
    }
}

impl Ticket {
    pub fn set_targets(&self, targets: &[Arc<Resource>]) {
        self.catch_up.0.send_modify(|missed| {
            missed.entry(self.job.clone()).and_modify(|own| own.targets = Some(targets.to_vec()));
        });
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.catch_up.0.send_modify(|missed| _ = missed.remove(&self.job));
    }
}
