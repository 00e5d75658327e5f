//! Leader election between real processes.

mod client_go;
mod flags;
mod takeover;
mod work;

use serde_json::Value;
use testbed::cns::{Record, Records};
use testbed::{Audit, ControlPlane, Fault, Objects, Proxy, Replica, User, eventually};

use crate::{CNS_JOB, SEXTON};

/// Lease duration, renew deadline and retry period.
type Timings = [&'static str; 3];

/// OpenShift's timings. The Lease outlasts any wait in a test, so only a release passes it on.
const PATIENT: Timings = ["137s", "107s", "26s"];
const BRISK: Timings = ["6s", "3s", "300ms"];

/// A namespace with its own Lease and records, and the flagship job aimed at them.
struct Stage {
    cluster: ControlPlane,
    namespace: String,
    records: Records,
    job: String,
}

impl Stage {
    async fn with_stale_records(count: usize) -> Self {
        let cluster = ControlPlane::shared().await;
        let namespace = cluster.namespace().await;
        let records = Records::isolated(&cluster).await;
        records.seed(&namespace, Record::Succeeded, count).await;
        Self { job: records.job_file(CNS_JOB), cluster, namespace, records }
    }

    /// Starts a replica whose identity is its user's name.
    async fn replica_as(&self, user: &User, [lease, deadline, retry]: Timings, more: &[&str]) -> Replica {
        let args = [
            self.job.as_str(),
            &format!("--leader-election-namespace={}", self.namespace),
            &format!("--leader-election-identity={}", user.name),
            &format!("--leader-election-lease-duration={lease}"),
            &format!("--leader-election-renew-deadline={deadline}"),
            &format!("--leader-election-retry-period={retry}"),
        ];
        SEXTON.replica(user, &[&args, more].concat()).await
    }

    async fn leader(&self, timings: Timings, more: &[&str]) -> Replica {
        let replica = self.replica_as(&self.cluster.user(), timings, more).await;
        replica.wait_until_leading().await;
        replica
    }

    /// Starts a leader whose requests pass through a proxy.
    async fn proxied_leader(&self, timings: Timings, more: &[&str]) -> (Replica, Proxy) {
        let proxy = Proxy::start(&self.cluster, &self.cluster.user()).await;
        let replica = self.replica_as(proxy.user(), timings, more).await;
        replica.wait_until_leading().await;
        (replica, proxy)
    }

    /// Starts a replica, and waits until it watches the Lease.
    async fn standby(&self, timings: Timings) -> Replica {
        let replica = self.replica_as(&self.cluster.user(), timings, &[]).await;
        let watches = async || !self.lease_calls(&replica.user).verb("watch").is_empty();
        eventually("the standby watches the Lease", watches).await;
        replica
    }

    fn leases(&self) -> Objects {
        self.cluster.objects("coordination.k8s.io/v1", "leases").within(&self.namespace)
    }

    /// The spec of the Lease.
    async fn lease(&self) -> Value {
        self.leases().get("sexton").await.expect("the Lease exists")["spec"].take()
    }

    fn lease_calls(&self, user: &User) -> Audit {
        self.cluster.audit(user).resource("leases")
    }

    /// The user's accepted writes to the Lease.
    fn lease_writes(&self, user: &User) -> Audit {
        self.lease_calls(user).writes().matching(|event| event.code < 300)
    }

    fn deletes(&self, replica: &Replica) -> Audit {
        self.cluster.audit(&replica.user).verb("delete")
    }

    async fn wait_for_deletes(&self, replica: &Replica, count: usize) {
        eventually(&format!("{count} records are deleted"), async || self.deletes(replica).len() >= count).await;
    }

    async fn wait_until_swept(&self) {
        eventually("all records are gone", async || self.records.names().await.is_empty()).await;
    }

    /// Asserts that `next` first wrote the Lease at least `seconds` after `last` did for the last time.
    fn assert_waited(&self, last: &User, next: &User, seconds: i64) {
        let renewed = self.lease_writes(last).last().expect("a renewal").received;
        let waited = self.lease_writes(next)[0].received.duration_since(renewed);
        assert!(waited.as_secs() >= seconds, "the Lease was taken {waited:#} after its last renewal");
    }
}

fn block_lease_calls(proxy: &Proxy) {
    proxy.inject(Fault::Hang, |request| request.is_for("leases"));
    proxy.silence_watches("leases");
}

async fn wait_until_following(replica: &Replica) {
    replica.wait_for_metric("leader_election_master_status", &[], 0.0).await;
}
