//! The jobs that the leader is asked to run.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::job::Job;
use crate::status::{Origin, Problem};

/// The jobs by name; `None` until they have been read.
pub type Jobs = Option<BTreeMap<String, Loaded>>;

#[derive(Clone, PartialEq)]
pub struct Loaded {
    pub job: Result<Arc<Job>, (Problem, String)>,
    pub origin: Option<Origin>,
}
