//! When a replica may write, and how fast.

use serde_json::Value;
use testbed::Request;

use super::evidence::{Evidence, TRANSIT, breach, is_renewal, is_write};
use crate::containers::creator;
use crate::fleet::{Member, RENEW_DEADLINE};
use crate::stage::{CONCURRENCY, JOBS, RATE};
use crate::widget::role;

pub fn past_the_deadline(evidence: &Evidence) -> Vec<String> {
    // What each job and the saver of the state can have in flight.
    let thaws: usize = evidence.fleet.members.iter().map(|member| member.thaws.borrow().len()).sum();
    let mut begun = thaws * (JOBS.len() * CONCURRENCY + 1);
    let mut found = Vec::new();
    for write in evidence.requests.iter().filter(|event| is_write(event) && event.resource != "leases") {
        let renewals = evidence.applied.iter().filter(|event| event.user == write.user && is_renewal(event));
        let renewed = renewals.map(|renewal| renewal.sent).filter(|sent| *sent < write.sent).max();
        if renewed.is_some_and(|renewed| write.sent <= renewed + RENEW_DEADLINE + TRANSIT) {
            continue;
        }
        if begun > 0 && evidence.follows_a_thaw(write) {
            begun -= 1;
        } else {
            found.push(breach("past the deadline", write, &format!("last renewed at {renewed:?}")));
        }
    }
    found
}

/// From the proxy's log, since an attempt that it refused never reached the audit log.
pub fn over_the_rate(evidence: &Evidence) -> Vec<String> {
    let bursts_of = |member| JOBS.into_iter().filter_map(move |job| burst(member, job));
    evidence.fleet.members.iter().flat_map(bursts_of).collect()
}

fn is_write_of(job: &str, request: &Request) -> bool {
    match role(request.name()) {
        "jobs" if request.method == "POST" => {
            serde_json::from_slice::<Value>(&request.body).is_ok_and(|body| creator(&body) == job)
        }
        "capped" => request.is_delete() && job == "watched",
        role => request.is_delete() && job == role,
    }
}

fn burst(member: &Member, job: &str) -> Option<String> {
    let attempts = member.proxy.requests(|request| is_write_of(job, request));
    attempts.iter().enumerate().find_map(|(index, first)| {
        attempts[index..].iter().zip(1u32..).find_map(|(last, count)| {
            let span = last.arrived.saturating_duration_since(first.arrived);
            // One at each end of the span.
            let allowed = (span + TRANSIT).as_secs_f64() * f64::from(RATE) + 1.0;
            (f64::from(count) > allowed)
                .then(|| format!("over the rate: job {job}: {count} attempts in {span:?} from {}", first.time))
        })
    })
}
