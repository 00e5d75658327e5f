//! What a leader stores for the next one: its cost, its limits, and what happens when it is lost or damaged.

mod cost;
mod failing_requests;
mod gaps;
mod migration;
mod room;
mod sample;
mod scene;
mod sweeps;
mod unavailable;
mod unreadable;
