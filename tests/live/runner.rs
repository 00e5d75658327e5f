//! Sexton as a job runner: containers on a schedule, repeated actions, their results, and webhooks.

mod after;
mod again;
mod catch_up;
mod events;
mod fail_over;
mod force;
mod history;
mod long_runs;
mod max_running;
mod permissions;
mod results;
mod scene;
mod secret_urls;
mod slots;
mod stateless;
mod webhooks;
