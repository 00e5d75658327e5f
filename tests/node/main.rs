//! The examples that run containers, with real Pods on a real node. `cargo test --test node` needs root.

mod archive;
mod create_job;
mod deployments;
mod install;
mod nightly;
mod platform;

use testbed::Sexton;

pub const SEXTON: Sexton = Sexton::at(env!("CARGO_BIN_EXE_sexton"));
