//! How many objects to ask for, so that a page of large ones does not fill the memory.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Page, Query};
use crate::model::resource::Resource;

/// A larger page is asked for again with fewer objects.
pub const MAX_PAGE_BYTES: usize = 8 << 20;
/// Many lists may be under way at once, and each holds a page or two.
pub const USUAL_PAGE_BYTES: usize = 2 << 20;
/// For a read that a write is waiting for.
pub const LARGE_PAGE_BYTES: usize = 7 << 20;
/// Pods, ConfigMaps and Secrets are often large. They are taken to have this size until a page shows theirs.
const GUESSED_BYTES: usize = 20 << 10;

/// The bytes of an object, by resource and by whether only metadata is listed.
#[derive(Default)]
pub struct PageSizes(Mutex<HashMap<(Arc<Resource>, bool), usize>>);

impl PageSizes {
    /// How many objects fill a page of `bytes`.
    pub fn count_for(&self, query: &Query, bytes: usize) -> u32 {
        let is_often_large = ["pods", "configmaps", "secrets"].iter().any(|own| query.collection.resource.is_core(own));
        let guess = if is_often_large { GUESSED_BYTES } else { 1 };
        (bytes / self.0.lock().get(&key(query)).unwrap_or(&guess)).max(1) as u32
    }

    pub fn note_too_large(&self, query: &Query, limit: u32) {
        self.0.lock().insert(key(query), 2 * MAX_PAGE_BYTES / limit as usize);
    }

    /// A short list says little about the others. A page that is over its limit comes from a server that ignores it.
    pub fn note(&self, query: &Query, page: &Page, limit: u32) {
        let count = page.objects.len();
        if count == limit as usize || ((1..limit as usize).contains(&count) && page.bytes > USUAL_PAGE_BYTES / 2) {
            self.0.lock().insert(key(query), page.bytes / count);
        }
    }
}

fn key(query: &Query) -> (Arc<Resource>, bool) {
    (query.collection.resource.clone(), query.metadata_only)
}
