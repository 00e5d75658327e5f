//! `(job, object, facts, now) → Decision`, with the protections. Only this module makes an [`Intent`].

mod effect;
pub mod index;
mod protection;
pub mod reason;
mod rules;
mod verdict;

pub use protection::{KEEP, RESTORED};
pub use rules::{Input, Knowledge, Unfinished, decide};
pub use verdict::{Change, Decision, Intent, Memory, Step, Verdict};

#[cfg(test)]
mod tests;
