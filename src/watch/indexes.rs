//! A job's related indexes, kept current by its watches.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::decide::index::{Bucket, Entry, Index, Key};
use crate::expr::Answer;
use crate::facts::view::{Watched, index_entry};
use crate::job::Job;
use crate::model::Object;
use crate::runtime::readiness::Resolved;

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    /// Its first list has not ended.
    Unlisted,
    Current,
    /// Good enough to decide by, but any write reads it again first.
    Stale,
    Unknown,
}

/// A feed, and the epoch of its list.
type Origin = (usize, u16);

struct Source {
    is_installed: bool,
    condition: Condition,
    index: Index,
    members: HashMap<Arc<str>, (Origin, Entry)>,
}

pub struct Indexes(Vec<RwLock<Source>>);

impl Indexes {
    pub fn new(resolved: &Resolved) -> Self {
        let source = |is_installed| Source {
            is_installed,
            condition: Condition::Unlisted,
            index: Index::default(),
            members: HashMap::new(),
        };
        Self(resolved.related.iter().map(|resources| source(resources.is_ok()).into()).collect())
    }

    /// Returns the keys whose answer has changed: none if what the job keeps of the object is the same.
    pub fn update(&self, job: &Job, source: usize, origin: Origin, object: &Object, exists: bool) -> Vec<Key> {
        let entry = exists.then(|| index_entry(job, &job.related[source], object)).flatten();
        let name: Arc<str> = object.to_string().into();
        let Source { index, members, .. } = &mut *self.0[source].write();
        if let Some((marked, _)) = members.get_mut(&name).filter(|(_, old)| Some(old) == entry.as_ref()) {
            *marked = origin;
            return Vec::new();
        }
        let mut keys =
            members.remove_entry(&name).map(|(name, (_, old))| index.remove(&name, &old).to_vec()).unwrap_or_default();
        if let Some(entry) = entry {
            if let Entry::Doubt { cause, .. } = &entry {
                tracing::warn!(
                    job = job.name,
                    error = cause,
                    "a related object cannot be indexed; what could rest on it is held"
                );
            }
            keys.extend_from_slice(index.insert(&name, &entry));
            members.insert(name, (origin, entry));
        }
        keys
    }

    /// Drops what a finished list did not name.
    pub fn listed(&self, source: usize, (feed, epoch): Origin) -> Vec<Key> {
        let Source { index, members, .. } = &mut *self.0[source].write();
        let gone = members.extract_if(|_, (origin, _)| origin.0 == feed && origin.1 != epoch);
        gone.flat_map(|(name, (_, entry))| index.remove(&name, &entry).to_vec()).collect()
    }

    /// Returns whether every answer has changed with it.
    pub fn set_condition(&self, source: usize, condition: Condition) -> bool {
        let mut source = self.0[source].write();
        let condition = if source.is_installed { condition } else { Condition::Unknown };
        let answers = |condition| if condition == Condition::Stale { Condition::Current } else { condition };
        answers(std::mem::replace(&mut source.condition, condition)) != answers(condition)
    }
}

impl Watched for Indexes {
    fn get(&self, source: usize, key: &[String]) -> Answer<Arc<Bucket>> {
        let source = self.0[source].read();
        match source.condition {
            Condition::Unlisted => Answer::Pending,
            Condition::Unknown => Answer::Unknown,
            Condition::Current | Condition::Stale => source.index.get(key),
        }
    }

    fn is_current(&self, source: usize) -> bool {
        self.0[source].read().condition == Condition::Current
    }
}
