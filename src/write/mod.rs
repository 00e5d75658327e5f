//! The one way out for a write.

pub mod audit;
pub mod batch_job;
pub mod budget;
pub mod pace;
pub mod turn;
pub mod window;
pub mod writer;
