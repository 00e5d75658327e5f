//! The job document: its syntax, its validation, and the immutable [`Job`] that it compiles to.

mod action;
pub mod builtin;
mod cascade;
pub mod cases;
mod compile;
mod error;
pub mod load;
mod model;
mod params;
pub mod permissions;
mod scalar;
pub mod schedule;
pub mod schema;
pub mod selector;
mod size;
pub mod spec;
pub mod types;
pub mod yaml;

pub use action::{Action, ActionState, Message, Metadata, Post, Url};
pub use cascade::Cascade;
pub use compile::url;
pub use error::Error;
pub use model::{After, Hold, Job, Keep, Lookup, Narrowing, Purpose, Related, Rule, Selection, digest, hash};
pub use params::Setting;

#[cfg(test)]
pub(crate) mod tests;
