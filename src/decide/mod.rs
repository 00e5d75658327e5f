//! `(job, object, facts, now) → Decision`, with the protections. Only this module makes an [`Intent`].

mod circumstances;
mod dependents;
mod effect;
mod impact;
pub mod index;
mod input;
mod memory;
mod outlook;
mod protection;
pub mod reason;
mod rules;
mod tally;
mod verdict;

pub use circumstances::{Circumstances, RECHECK};
pub use dependents::Dependents;
pub use impact::Impact;
pub use input::{Input, KnownFacts};
pub use memory::{Mark, Memory, Once, Timer};
pub use outlook::{Effects, Outlook, foresee};
pub use protection::{KEEP, RESTORED};
pub use rules::decide;
pub use tally::Tally;
pub use verdict::{Change, Decision, Intent, Step, Unfinished, Verdict};

#[cfg(test)]
mod tests;
