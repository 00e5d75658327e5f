//! Keeps a costly expression from delaying other jobs.

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::decide::Unfinished;
use crate::decide::index::Entry;
use crate::expr::{Allowance, Question};
use crate::job::{Job, Related};
use crate::model::Object;

pub fn index_entry(job: &Job, source: &Related, object: &Object) -> Option<Entry> {
    with_allowance(|allowance| Entry::of(job, source, object, allowance)).unwrap_or_default()
}

/// Runs cheap expressions in place. A costly one is run again after this thread has handed its
/// other tasks over, so that it delays no other job; a command with one thread runs one job at a time.
pub fn with_allowance<T>(mut evaluate: impl FnMut(Allowance) -> Result<T, Unfinished>) -> Result<T, Question> {
    let result = match evaluate(Allowance::Quick) {
        Err(Unfinished::Costly) if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread => {
            evaluate(Allowance::Full)
        }
        Err(Unfinished::Costly) => tokio::task::block_in_place(|| evaluate(Allowance::Full)),
        result => result,
    };
    result.map_err(|unfinished| match unfinished {
        Unfinished::Needs(question) => question,
        Unfinished::Costly => unreachable!("the full allowance gives a verdict"),
    })
}
