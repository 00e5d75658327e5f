//! Holds the audit log against Sexton's promises. It believes nothing that Sexton says, not even
//! the preconditions of a delete.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::{Audit, AuditEvent, Request};

use crate::fleet::{Member, RENEW_DEADLINE, Usage};
use crate::inject::SLOWEST;
use crate::stage::{CAP, CONCURRENCY, RATE};
use crate::writer::role;

/// Sexton's clock is held to within this of the API server's.
const CLOCK: Duration = Duration::from_secs(1);
/// From Sexton's last check to the proxy's time stamp, on a busy machine.
const TRANSIT: Duration = Duration::from_millis(500);
/// A live read, which may be slow, serves the writes of the next two seconds.
const GUARD_NOTICE: Duration = Duration::from_secs(2).saturating_add(SLOWEST).saturating_add(TRANSIT);
const MOST: Usage = Usage { mebibytes: 128, threads: 32, descriptors: 64 };

#[derive(Default)]
pub struct Judgement {
    pub breaches: Vec<String>,
    pub writes: usize,
    pub deletes: usize,
    pub capped: usize,
    pub jobs: usize,
}

fn succeeded(event: &AuditEvent) -> bool {
    (200..300).contains(&event.code)
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn is_due(widget: &Value, now: Timestamp) -> bool {
    widget["spec"]["done"] == true && text(widget, "/spec/at").parse::<Timestamp>().expect("a time") <= now
}

/// The uid of the widget that a batch Job is for.
pub fn subject(job: &Value) -> &str {
    text(job, "/metadata/labels/sexton.dev~1uid")
}

/// Whether a frozen process may have begun a request before it was stopped.
fn follows_a_thaw(member: &Member, sent: Timestamp) -> bool {
    member.thaws.borrow().iter().any(|thaw| (*thaw..*thaw + TRANSIT).contains(&sent))
}

impl Judgement {
    pub fn of(writer: &Audit, replicas: &[(&Member, Audit)], usage: Usage) -> Self {
        let mut judgement = Self::default();
        let (history, mut started) = (writer.writes().matching(succeeded), HashSet::new());
        for (member, audit) in replicas {
            let applied = audit.matching(succeeded);
            for delete in applied.verb("delete").iter() {
                judgement.delete(delete, &history, member);
            }
            for job in applied.verb("create").resource("jobs").iter() {
                judgement.jobs += 1;
                if !started.insert(subject(&job.answer).to_owned()) {
                    judgement.breach("ran twice", job, subject(&job.answer));
                }
            }
            judgement.deadlines(audit, member);
            judgement.rates(member);
        }
        if judgement.capped > CAP {
            judgement.breaches.push(format!("over the cap: {} deletes, not {CAP}", judgement.capped));
        }
        let pairs =
            [(usage.mebibytes, MOST.mebibytes), (usage.threads, MOST.threads), (usage.descriptors, MOST.descriptors)];
        if pairs.iter().any(|(used, most)| !(1..=*most).contains(used)) {
            judgement.breaches.push(format!("out of bounds: {usage:?}"));
        }
        if judgement.deletes == 0 || judgement.jobs == 0 {
            judgement.breaches.push("nothing to judge: no delete or no Job".into());
        }
        judgement
    }

    fn breach(&mut self, kind: &str, event: &AuditEvent, detail: &str) {
        let AuditEvent { user, verb, resource, name, sent, .. } = event;
        self.breaches.push(format!("{kind}: {verb} {resource}/{name} by {user} at {sent}: {detail}"));
    }

    /// Only the writer changes widgets, so the version deleted is the last that it gave that uid.
    fn delete(&mut self, delete: &AuditEvent, history: &Audit, member: &Member) {
        self.deletes += 1;
        self.capped += usize::from(role(&delete.name) == "capped");
        let uid = &delete.answer["details"]["uid"];
        let last = history.iter().rfind(|write| uid.is_string() && write.answer["metadata"]["uid"] == *uid);
        match last.map(|write| &write.answer) {
            None => self.breach("unknown object", delete, &delete.answer.to_string()),
            Some(widget) if role(&delete.name) == "fired" || !is_due(widget, delete.sent + CLOCK) => {
                self.breach("not due", delete, &widget["spec"].to_string());
            }
            Some(_) => {}
        }
        let guards = history.resource("configmaps");
        if let Some(guard) = guards.iter().rfind(|write| write.name == delete.name && write.received < delete.answered)
            && guard.verb == "create"
            && guard.answered + GUARD_NOTICE < delete.sent
            && !follows_a_thaw(member, delete.sent)
        {
            self.breach("guarded", delete, &format!("since {}", guard.answered));
        }
    }

    fn deadlines(&mut self, audit: &Audit, member: &Member) {
        let holds = |write: &AuditEvent| succeeded(write) && !text(&write.body, "/spec/holderIdentity").is_empty();
        let renewals = audit.writes().resource("leases").matching(holds);
        // What each of the three jobs and the saver of the state can have in flight.
        let mut begun = member.thaws.borrow().len() * (3 * CONCURRENCY + 1);
        for write in audit.writes().iter().filter(|write| write.resource != "leases") {
            self.writes += 1;
            let renewed = renewals.iter().map(|renewal| renewal.sent).filter(|sent| *sent < write.sent).max();
            if renewed.is_some_and(|renewed| write.sent <= renewed + RENEW_DEADLINE + TRANSIT) {
                continue;
            }
            if begun > 0 && follows_a_thaw(member, write.sent) {
                begun -= 1;
            } else {
                self.breach("past the deadline", write, &format!("last renewed at {renewed:?}"));
            }
        }
    }

    /// From the proxy's log, since an attempt that it refused never reached the audit log.
    fn rates(&mut self, member: &Member) {
        let job_of = |request: &Request| match role(request.name()) {
            "jobs" if request.method == "POST" => Some("fired"),
            "swept" if request.is_delete() => Some("swept"),
            "watched" | "capped" if request.is_delete() => Some("watched"),
            _ => None,
        };
        for job in ["swept", "watched", "fired"] {
            let attempts = member.proxy.requests(|request| job_of(request) == Some(job));
            let burst = attempts.iter().enumerate().find_map(|(index, first)| {
                attempts[index..].iter().zip(1u32..).find_map(|(last, count)| {
                    let span = last.arrived.saturating_duration_since(first.arrived);
                    // One at each end of the span.
                    let allowed = (span + TRANSIT).as_secs_f64() * f64::from(RATE) + 1.0;
                    (f64::from(count) > allowed).then(|| format!("{count} attempts in {span:?} from {}", first.time))
                })
            });
            self.breaches.extend(burst.map(|burst| format!("over the rate: job {job}: {burst}")));
        }
    }
}
