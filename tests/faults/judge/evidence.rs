//! All that the judge goes by, and the slack that it allows.

use std::time::Duration;

use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::{AuditEvent, Request};

use crate::fleet::{Fleet, Member};
use crate::inject::SLOWEST;
use crate::plan::Plan;
use crate::receiver::Warning;
use crate::stage::Stage;
use crate::widget::{edition, text};
use crate::writer::Writer;

/// Sexton's clock is held to within this of the API server's.
pub const CLOCK: Duration = Duration::from_secs(1);
/// From Sexton's last check to the proxy's time stamp, on a busy machine.
pub const TRANSIT: Duration = Duration::from_millis(500);
/// From a change until a healthy watch has brought it, and Sexton has dealt with it.
pub const WATCH_NOTICE: Duration = Duration::from_secs(1);
/// A live read, which may be slow, serves the writes of the next two seconds.
pub const READ_NOTICE: Duration = Duration::from_secs(2).saturating_add(SLOWEST).saturating_add(TRANSIT);

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub stage: &'a Stage<'a>,
    pub fleet: &'a Fleet<'a>,
    /// The writer's changes that were applied.
    pub history: Vec<AuditEvent>,
    /// The requests of both replicas that reached the API server.
    pub requests: Vec<AuditEvent>,
    /// Those of them that succeeded.
    pub applied: Vec<AuditEvent>,
    /// The objects that can be read from the archive.
    pub archived: Vec<Value>,
    pub warnings: Vec<Warning>,
    /// How many of the removed job's records the state still has.
    pub old_records: usize,
}

fn succeeded(event: &AuditEvent) -> bool {
    (200..300).contains(&event.code)
}

impl<'a> Evidence<'a> {
    pub async fn gather(plan: &'a Plan, stage: &'a Stage<'a>, fleet: &'a Fleet<'a>, writer: &Writer<'_>) -> Self {
        let _up = stage.servers.up.read().await;
        let old_records = stage.state.job("removed").await.sent();
        let cluster = &stage.servers.cluster;
        let audits: Vec<_> = fleet.members.iter().map(|member| cluster.audit(member.proxy.user())).collect();
        let mut requests = audits.iter().flat_map(|audit| audit.to_vec()).collect::<Vec<_>>();
        requests.sort_by_key(|request| request.received);
        let applied = requests.iter().filter(|request| succeeded(request)).cloned().collect();
        let history = cluster.audit(&writer.user).writes().matching(succeeded).to_vec();
        let (archived, warnings) = (stage.archive.objects(), stage.receiver.warnings());
        Self { plan, stage, fleet, history, requests, applied, archived, warnings, old_records }
    }

    pub fn sender(&self, event: &AuditEvent) -> &Member {
        self.fleet.members.iter().find(|member| member.proxy.user().name == event.user).expect("a replica sent it")
    }

    /// Whether a frozen process may have begun the request before it was stopped.
    pub fn follows_a_thaw(&self, event: &AuditEvent) -> bool {
        self.sender(event).thaws.borrow().iter().any(|thaw| (*thaw..*thaw + TRANSIT).contains(&event.sent))
    }

    /// How much shorter a period may seem. A false clock may be held back at the start, and ahead at the end.
    pub fn clock_slack(&self) -> Duration {
        if self.fleet.clock.is_some() { 2 * CLOCK } else { Duration::ZERO }
    }

    /// How often a widget had come to have this edition by `time`. Each time allows one more action.
    pub fn times_taken(&self, uid: &str, wanted: &str, time: Timestamp) -> usize {
        let versions = self.versions(uid).into_iter().filter(|write| write.received < time);
        let mut editions: Vec<_> = versions.map(|write| edition(&write.answer)).collect();
        editions.dedup();
        editions.into_iter().filter(|edition| *edition == wanted).count()
    }

    /// The writes that made each version of a widget, oldest first. Only the writer makes any.
    pub fn versions(&self, uid: &str) -> Vec<&AuditEvent> {
        self.history.iter().filter(|write| write.answer["metadata"]["uid"] == uid).collect()
    }

    /// The version that a delete took, which is the last that the writer gave that uid.
    pub fn deleted(&self, delete: &AuditEvent) -> Option<&Value> {
        Some(&self.versions(delete.answer["details"]["uid"].as_str()?).last()?.answer)
    }

    /// The last request of this kind that either proxy saw before `time`, whatever became of it.
    pub fn last_attempt(&self, time: Timestamp, is_wanted: impl Fn(&Request) -> bool) -> Option<Request> {
        let seen_by = |member: &Member| member.proxy.requests(|request| request.time < time && is_wanted(request));
        self.fleet.members.iter().flat_map(seen_by).max_by_key(|request| request.time)
    }
}

pub fn is_write(event: &AuditEvent) -> bool {
    !["get", "list", "watch"].contains(&event.verb.as_str()) && !event.resource.ends_with("reviews")
}

/// A write of a job, as opposed to one of the Lease or the state.
pub fn is_action(event: &AuditEvent) -> bool {
    is_write(event) && ["widgets", "jobs"].contains(&event.resource.as_str())
}

/// A write that takes or renews the Lease.
pub fn is_renewal(event: &AuditEvent) -> bool {
    event.resource == "leases" && !holder(event).is_empty()
}

pub fn holder(renewal: &AuditEvent) -> &str {
    text(&renewal.body, "/spec/holderIdentity")
}

pub fn breach(kind: &str, event: &AuditEvent, detail: &str) -> String {
    let AuditEvent { user, verb, resource, name, sent, .. } = event;
    format!("{kind}: {verb} {resource}/{name} by {user} at {sent}: {detail}")
}
