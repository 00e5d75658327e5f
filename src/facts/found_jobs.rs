//! The Jobs that were there when a job started. Their records may not have been saved, or may have been lost.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::decide::batch_job::BatchJob;
use crate::decide::{ActionResult, Mark};

/// The latest of each rule, object and namespace. One counts only in the namespace where its rule would have
/// created it, which is known once its object is decided.
#[derive(Default)]
pub struct FoundJobs(Mutex<HashMap<(Mark, String), BatchJob>>);

fn key(job: &BatchJob) -> (Mark, String) {
    (job.result.occasion.mark, job.object.namespace.clone())
}

impl FoundJobs {
    pub fn add(&self, job: &BatchJob) {
        let mut found = self.0.lock();
        if found.get(&key(job)).is_none_or(|other| other.order() < job.order()) {
            found.insert(key(job), job.clone());
        }
    }

    /// For a newer version of a Job that may be among them.
    pub fn update(&self, job: &BatchJob) {
        if let Some(found) = self.0.lock().get_mut(&key(job)).filter(|found| found.result.job == job.result.job) {
            found.result = job.result;
        }
    }

    /// Gives the result to `adopt`, and lets no update come between.
    pub fn take(&self, mark: Mark, namespace: &str, adopt: impl FnOnce(ActionResult)) {
        let mut found = self.0.lock();
        if let Some(job) = found.remove(&(mark, namespace.to_owned())) {
            adopt(job.result);
        }
    }
}
