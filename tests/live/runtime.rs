//! The runtime in a cluster that misbehaves: broken watches, hanging writes, rival controllers, a full etcd.

mod caps;
mod evictions;
mod fights;
mod full_etcd;
mod lazy_lookups;
mod log_pipe;
mod secrets;
mod shared_watch;
mod stalls;
mod watch_gaps;

use testbed::{Fault, Gate, Proxy, Replica, Request, eventually};

const TARGETS: &str = "sexton_target_objects";

/// How many objects are held for this reason.
async fn held(replica: &Replica, reason: &str) -> f64 {
    replica.metric("sexton_held_objects", &[("reason", reason)]).await.unwrap_or_default()
}

/// Requests that get no answer until the test lets them go.
struct Hang<'a> {
    proxy: &'a Proxy,
    gate: Gate,
    matches: fn(&Request) -> bool,
    earlier: usize,
}

impl<'a> Hang<'a> {
    /// `fault` is [`Fault::Hold`] or [`Fault::HoldAnswer`].
    fn start(proxy: &'a Proxy, fault: fn(Gate) -> Fault, matches: fn(&Request) -> bool) -> Self {
        let gate = Gate::default();
        proxy.inject(fault(gate.clone()), matches);
        Self { proxy, gate, matches, earlier: proxy.requests(matches).len() }
    }

    /// Waits for something that must not depend on the hanging requests. It fails if Sexton gives
    /// one of them up first, since then it was the timeout that let the work go on.
    async fn meanwhile(&self, what: &str, mut condition: impl AsyncFnMut() -> bool) {
        self.gate.wait_for(1).await;
        let mut most_waiting = 0;
        eventually(what, async || {
            let holds = condition().await;
            assert!(self.gate.waiting() >= most_waiting, "a hanging request timed out before {what}");
            most_waiting = self.gate.waiting();
            holds
        })
        .await;
        assert_eq!(self.count(), self.gate.waiting(), "a hanging request timed out before {what}");
    }

    fn count(&self) -> usize {
        self.proxy.requests(self.matches).len() - self.earlier
    }

    fn end(self) {
        self.gate.open();
    }
}
