//! Related objects and lookups, which `decide` reads through one interface: listed, watched, or from a dump.

mod allowance;
mod decider;
mod dump;
mod indexer;
mod listed;
mod lookups;
mod shared_watches;
mod sources;
mod view;
mod watched;

pub use decider::Decider;
pub use dump::{Assumptions, Dump};
pub use listed::Listed;
pub use lookups::Lookups;
pub use shared_watches::{SharedWatch, SharedWatches, Subscriber};
pub use sources::{Resolved, Sources};
pub use view::View;
pub use watched::{Condition, Indexes, WatchedFacts};
