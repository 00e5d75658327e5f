//! What jobs share, and how little they ask of the API server, with no change to what each of them sees.

mod handover;
mod lists;
mod pages;
mod permissions;
mod rereads;
mod scene;
mod unread_fields;
mod watches;
