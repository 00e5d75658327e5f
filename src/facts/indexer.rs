//! Builds the index of one related source from a list of its objects.

use std::sync::Arc;

use super::allowance::index_entry;
use crate::decide::Dependents;
use crate::decide::index::{Entry, Index};
use crate::job::{Job, Purpose, Related};
use crate::model::Object;

pub struct Indexer<'a> {
    job: &'a Job,
    related: &'a Related,
    index: Index,
    dependents: Option<Dependents>,
    /// Why the first object that could not be indexed could not.
    pub failure: Option<Arc<str>>,
}

impl<'a> Indexer<'a> {
    pub fn new(job: &'a Job, related: &'a Related) -> Self {
        let dependents = (related.purpose == Purpose::Dependents).then(Dependents::default);
        Self { job, related, index: Index::default(), dependents, failure: None }
    }

    pub fn add(&mut self, object: &Object) {
        if let Some(dependents) = &mut self.dependents {
            dependents.add(object);
        } else if let Some(entry) = index_entry(self.job, self.related, object) {
            if let Entry::Unknown { cause, .. } = &entry {
                self.failure.get_or_insert_with(|| cause.clone());
            }
            self.index.insert(&object.to_string().into(), &entry);
        }
    }

    pub fn finish(self) -> Index {
        self.dependents.map_or(self.index, Dependents::into_index)
    }
}
