//! What one user asked of the API server in a stretch of time.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use testbed::jiff::Timestamp;
use testbed::{Audit, ControlPlane, User};

use crate::relay::Relay;

/// Counts from its start, or from the last [`Meter::take`].
pub struct Meter {
    cluster: ControlPlane,
    relay: Relay,
    since: Timestamp,
    earlier_bytes: usize,
}

impl Meter {
    pub async fn start(cluster: &ControlPlane, user: &User) -> Self {
        let relay = Relay::start(user, Duration::ZERO).await;
        Self { cluster: cluster.clone(), relay, since: Timestamp::now(), earlier_bytes: 0 }
    }

    /// The user whose bytes are counted.
    pub fn user(&self) -> &User {
        &self.relay.user
    }

    pub fn read(&self) -> Traffic {
        let bytes = self.relay.received() - self.earlier_bytes;
        Traffic { requests: self.cluster.audit(self.user()).since(self.since), bytes }
    }

    pub fn take(&mut self) -> Traffic {
        let (now, traffic) = (Timestamp::now(), self.read());
        self.since = now;
        self.earlier_bytes += traffic.bytes;
        traffic
    }
}

pub struct Traffic {
    pub requests: Audit,
    pub bytes: usize,
}

impl Traffic {
    /// Each page counts.
    pub fn lists(&self) -> usize {
        self.requests.verb("list").len()
    }

    pub fn reviews(&self) -> usize {
        self.requests.matching(|request| request.resource.ends_with("reviews")).len()
    }

    /// How often a list was begun, by resource and namespace. The Lease and the state are read by name, and left out.
    pub fn passes(&self) -> BTreeMap<(String, String), usize> {
        let mut passes = BTreeMap::new();
        for list in
            self.requests.verb("list").iter().filter(|list| !list.uri.contains("continue=") && list.name.is_empty())
        {
            *passes.entry((list.resource.clone(), list.namespace.clone())).or_default() += 1;
        }
        passes
    }

    /// The resources that were listed more than once, in whatever namespace.
    pub fn repeats(&self) -> String {
        let mut totals = BTreeMap::<_, usize>::new();
        for ((resource, _), passes) in self.passes() {
            *totals.entry(resource).or_default() += passes;
        }
        totals.retain(|_, passes| *passes > 1);
        let repeats: Vec<_> = totals.iter().map(|(resource, passes)| format!("{resource} {passes}x")).collect();
        if repeats.is_empty() { "none".to_owned() } else { repeats.join(", ") }
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} lists, {:.1} MB", self.lists(), self.bytes as f64 / 1e6)
    }
}
