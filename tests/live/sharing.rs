//! What jobs share, and how little they ask of the API server, with no change to what each of them sees.

mod first_start;
mod handover;
mod lists;
mod namespaces;
mod pages;
mod permissions;
mod rereads;
mod scene;
mod slow_job;
mod unread_fields;
mod watches;
