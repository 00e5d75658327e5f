//! How many objects to ask for, so that a page of large ones does not fill the memory.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Page, Query};
use crate::model::resource::Resource;

/// A larger page is asked for again with fewer objects, and later pages aim a little below it.
pub const PAGE_BYTES: usize = 8 << 20;

/// How many objects fit a page, by resource and by whether only metadata is listed.
#[derive(Default)]
pub struct PageSizes(Mutex<HashMap<(Arc<Resource>, bool), u32>>);

impl PageSizes {
    pub fn size(&self, query: &Query, most: u32) -> u32 {
        self.0.lock().get(&key(query)).map_or(most, |fits| most.min(*fits))
    }

    pub fn note_too_large(&self, query: &Query, size: u32) {
        self.0.lock().insert(key(query), size.div_ceil(8));
    }

    /// For a page of `size` objects, of a list whose reader would take `most`.
    pub fn note(&self, query: &Query, page: &Page, size: u32, most: u32) {
        let fits = match page.objects.len() {
            // The server ignores the limit.
            count if count > size as usize => return,
            count if page.bytes > PAGE_BYTES / 8 => (count * (PAGE_BYTES / 8 * 7) / page.bytes).max(1) as u32,
            count if count == size as usize && size < most => size.saturating_mul(4),
            _ => return,
        };
        self.0.lock().insert(key(query), fits);
    }
}

fn key(query: &Query) -> (Arc<Resource>, bool) {
    (query.collection.resource.clone(), query.metadata_only)
}
