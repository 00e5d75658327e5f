//! Which queries the jobs want watched, and so which watch can serve each of them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::sync::watch;

use super::shared_watch::SharedWatch;
use crate::cluster::Query;

/// What is wanted of one resource, in one namespace or in all.
#[derive(Clone, Default)]
pub struct Demand(watch::Sender<HashMap<Query, Wanted>>);

#[derive(Default)]
struct Wanted {
    claims: usize,
    /// It is forbidden or cannot be listed, and so can serve no other query.
    is_refused: bool,
    has_listed: bool,
    watch: Weak<SharedWatch>,
}

impl Demand {
    /// `edit` returns whether the change could move a job to another watch.
    fn edit(&self, query: &Query, edit: impl FnOnce(&mut Wanted) -> bool) {
        self.0.send_if_modified(|all| all.get_mut(query).is_some_and(edit));
    }
}

/// While it lives, its query is wanted.
pub struct Claim {
    pub query: Query,
    /// Of the query's own namespace, and of all namespaces. No other query can cover it.
    demands: [Demand; 2],
    changes: [watch::Receiver<HashMap<Query, Wanted>>; 2],
}

impl Claim {
    pub fn new(query: &Query, here: Demand, everywhere: Demand) -> Self {
        here.0.send_if_modified(|all| {
            let wanted = all.entry(query.clone()).or_default();
            wanted.claims += 1;
            wanted.claims == 1
        });
        Self {
            query: query.clone(),
            changes: [here.0.subscribe(), everywhere.0.subscribe()],
            demands: [here, everywhere],
        }
    }

    /// Keeps to the `current` source unless another is wider, since a move costs a list. A job that is already
    /// being served does not wait for the first list of a wider one.
    pub fn best_source(&mut self, current: Option<&Query>) -> Query {
        let (mut start, mut others) = (self.query.clone(), Vec::new());
        for changes in &mut self.changes {
            let all = changes.borrow_and_update();
            for (other, wanted) in all.iter().filter(|(other, wanted)| !wanted.is_refused && other.covers(&self.query))
            {
                if current == Some(other) {
                    start = other.clone();
                } else if current.is_none() || wanted.has_listed {
                    others.push(other.clone());
                }
            }
        }
        let is_wider = |other: &Query, than: &Query| other.covers(than) && !than.covers(other);
        others.into_iter().fold(start, |widest, other| if is_wider(&other, &widest) { other } else { widest })
    }

    /// Waits until the best source is another than `current`.
    pub async fn other_source(&mut self, current: &Query) -> Query {
        loop {
            let [here, everywhere] = &mut self.changes;
            tokio::select! { _ = here.changed() => {}, _ = everywhere.changed() => {} }
            let best = self.best_source(Some(current));
            if best != *current {
                return best;
            }
        }
    }

    /// The running watch of `source`, or else a new one.
    pub fn watch_of(&self, source: &Query, start: impl Fn() -> SharedWatch) -> Arc<SharedWatch> {
        let mut found = None;
        self.demand_for(source).edit(source, |wanted| {
            wanted.watch = Arc::downgrade(found.insert(wanted.watch.upgrade().unwrap_or_else(|| start().into())));
            false
        });
        // The last job that wanted it has just ended, and this one is about to be moved.
        found.unwrap_or_else(|| start().into())
    }

    pub fn note_refused(&self, source: &Query) {
        self.demand_for(source).edit(source, |wanted| !std::mem::replace(&mut wanted.is_refused, true));
    }

    /// The query itself has been listed, and is being watched.
    pub fn note_watched(&self) {
        self.demands[0].edit(&self.query, |wanted| {
            let could_serve = wanted.has_listed && !wanted.is_refused;
            (wanted.has_listed, wanted.is_refused) = (true, false);
            !could_serve
        });
    }

    fn demand_for(&self, source: &Query) -> &Demand {
        &self.demands[usize::from(source.collection.namespace.is_empty())]
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.demands[0].0.send_if_modified(|all| {
            let wanted = all.get_mut(&self.query).expect("a query is wanted while it has a claim");
            wanted.claims -= 1;
            wanted.claims == 0 && all.remove(&self.query).is_some()
        });
    }
}
