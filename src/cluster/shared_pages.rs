//! Lets the jobs of one `plan` or `once` share lists. Pages are kept as they came, so large ones are compressed.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::client::Encoded;
use super::{Address, Cluster, Query};

const MAX_BYTES: usize = 16 << 20;
/// A list of all namespaces is parsed again for each one that it serves.
const MAX_NAMESPACES_OF_A_LIST: usize = 4;
const MAX_AGE: Duration = Duration::from_secs(120);

/// A list that a job of the command reads.
#[derive(Clone)]
pub struct Planned {
    pub query: Query,
    /// It is a target, as opposed to a related source that no object may turn out to need.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct SharedPages {
    /// The lists of the job that is running and of those after it.
    planned: Vec<Planned>,
    /// By the token that asks for the page.
    lists: HashMap<Query, HashMap<String, (Encoded, Instant)>>,
    bytes: usize,
}

impl Cluster {
    /// Before each job of a command. Pages that none of these lists can use are dropped.
    pub fn plan_lists(&self, planned: Vec<Planned>) {
        let mut shared = self.shared_pages.lock();
        let is_wanted = |query: &Query| planned.iter().any(|own| query.covers(&own.query));
        let is_recent = |pages: &HashMap<_, (_, Instant)>| pages.values().all(|(_, at)| at.elapsed() < MAX_AGE);
        shared.retain(|query, pages| is_wanted(query) && is_recent(pages));
        shared.planned = planned;
    }
}

impl SharedPages {
    /// The list to read in place of `own`: one that is kept, or else the widest that is going to be read anyway.
    pub fn best_for(&self, own: &Query) -> Query {
        let is_of_one_namespace = |planned: &&Planned| {
            let Address { resource, namespace, .. } = &planned.query.collection;
            *resource == own.collection.resource && !namespace.is_empty()
        };
        let may_span = self.planned.iter().filter(is_of_one_namespace).nth(MAX_NAMESPACES_OF_A_LIST).is_none();
        let will_do = |query: &&Query| query.covers(own) && (may_span || query.collection == own.collection);
        // A list that may not be needed is read early only if it has the same objects, and they are not Secrets.
        let whole = Query { metadata_only: own.collection.resource.is_core("secrets"), ..own.clone() };
        let needed = self.planned.iter().filter(|planned| planned.is_certain || planned.query == whole);
        let needed = needed.map(|planned| &planned.query);
        let widest =
            || needed.filter(will_do).fold(own, |widest, other| if other.covers(widest) { other } else { widest });
        self.lists.keys().find(will_do).unwrap_or_else(widest).clone()
    }

    pub fn get(&self, query: &Query, token: &str) -> Option<(Encoded, Instant)> {
        self.lists.get(query)?.get(token).cloned()
    }

    /// Keeps a page if a second list can use it, and there is room.
    pub fn offer(&mut self, query: &Query, token: &str, page: Encoded, read_at: Instant) {
        let is_wanted_again = self.planned.iter().filter(|planned| query.covers(&planned.query)).nth(1).is_some();
        let has_its_start = token.is_empty() || self.lists.contains_key(query);
        if self.bytes + page.bytes.len() > MAX_BYTES {
            self.give_up(query);
        } else if is_wanted_again && has_its_start {
            self.bytes += page.bytes.len();
            self.lists.entry(query.clone()).or_default().insert(token.to_owned(), (page, read_at));
        }
    }

    pub fn forget(&mut self, query: &Query) {
        self.retain(|other, _| other != query);
    }

    /// For a list that fails or is too large to keep, and so can stand in for no other.
    pub fn give_up(&mut self, query: &Query) {
        self.forget(query);
        self.planned.retain(|planned| planned.query != *query);
    }

    /// After a write nothing that was read is current, and nothing more is kept until the next job.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    fn retain(&mut self, keeps: impl Fn(&Query, &HashMap<String, (Encoded, Instant)>) -> bool) {
        self.lists.retain(|query, pages| keeps(query, pages));
        self.bytes = self.lists.values().flat_map(HashMap::values).map(|(page, _)| page.bytes.len()).sum();
    }
}
