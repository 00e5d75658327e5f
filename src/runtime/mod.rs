//! Starts and stops jobs.

pub mod alarm;
pub mod engine;
pub mod job;
pub mod readiness;
pub mod scheduler;
pub mod supervisor;
