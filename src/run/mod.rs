//! The pipeline and what feeds it: pacing, sweeps, watches, the scheduler and related indexes.

mod alarm;
pub mod archive;
mod audit;
mod backlog;
pub mod board;
mod budget;
mod drive;
mod engine;
mod hub;
mod knowledge;
mod lookups;
pub mod offline;
mod pace;
mod pipeline;
mod readiness;
mod reconcile;
mod scheduler;
mod serverless;
pub mod service;
mod snapshots;
pub mod state;
pub mod sweep;
mod turn;
mod window;

pub use engine::{Engine, Permissions, Runner};
pub use knowledge::View;
pub use pipeline::Decided;
