//! Leadership on a `coordination.k8s.io` Lease, interoperable with client-go. Hands out a [`Term`].

mod election;
mod lock;
mod term;
mod timings;

pub use election::{Election, Standing};
pub use lock::{ClusterLock, Lock};
pub use term::Term;
pub use timings::Timings;

#[cfg(test)]
mod tests;
