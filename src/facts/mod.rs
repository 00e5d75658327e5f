//! Related objects and lookups: listed, watched, or from a dump.

pub mod dump;
pub mod listed;
pub mod lookups;
pub mod shared_watches;
pub mod view;
