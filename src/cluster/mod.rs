//! Connect, resolve, page, watch and write. The only place where requests are built.

pub mod backoff;
mod client;
mod clock;
mod denials;
mod error;
mod list;
mod login;
pub mod outbound;
mod request;
mod watch;
mod write;

pub use client::{Cluster, Stats};
pub use denials::Denials;
pub use error::Error;
pub use list::{Page, Pager, Query};
pub use login::Connection;
pub use request::Address;
pub use watch::{Event, revision};
pub use write::Written;
