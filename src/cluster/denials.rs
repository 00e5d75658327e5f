//! Notices the errors that say that a job lacks a permission or a resource.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use super::Error;

#[derive(Default)]
pub struct Denials {
    noticed: Notify,
    lacked_a_permission: AtomicBool,
}

impl Denials {
    pub fn note(&self, error: &Error) {
        if error.refusal().is_some_and(|refusal| refusal.lacks_permission) {
            self.lacked_a_permission.store(true, Ordering::Relaxed);
        }
        if error.is(403) || error.is(404) || matches!(error, Error::Resource(_)) {
            self.noticed.notify_one();
        }
    }

    pub async fn next(&self) {
        self.noticed.notified().await;
    }

    /// Whether RBAC has refused a request since this was last asked.
    pub fn take_lacked_a_permission(&self) -> bool {
        self.lacked_a_permission.swap(false, Ordering::Relaxed)
    }
}
