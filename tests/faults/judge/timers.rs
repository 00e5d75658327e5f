//! Whether a widget had matched for the whole of its `for` when it was deleted.
//!
//! Timers run on through a short gap in watching, so an interruption that falls into one may go
//! unnoticed. Any other interruption starts the period again, as does the widget's creation.

use std::ops::Range;
use std::time::Duration;

use testbed::jiff::Timestamp;
use testbed::{AuditEvent, Request};

use super::evidence::{Evidence, TRANSIT, WATCH_NOTICE, breach};
use super::state;
use crate::fleet::LEASE;
use crate::stage::{PERIOD, STATE_LOG};
use crate::widget::{is_done, text};

/// Two leases and five seconds, since a hundredth of this `for` is less.
const TOLERATED_GAP: Duration = LEASE.saturating_mul(2).saturating_add(Duration::from_secs(5));
/// etcd is compacted every two seconds, so a version that is younger than this has not expired.
const SURELY_KEPT: Duration = Duration::from_millis(1500);
/// Between two attempts to watch, with a `Retry-After`.
const LONGEST_PAUSE: Duration = Duration::from_secs(7);

pub fn too_early(evidence: &Evidence, delete: &AuditEvent, uid: &str) -> Option<String> {
    let (mut since, mut interruption) = (None, None);
    for version in evidence.versions(uid) {
        if !is_done(&version.answer) {
            interruption = interruption.or(Some(version.answered));
            continue;
        }
        let must_restart = interruption.take().is_some_and(|began| {
            began + TOLERATED_GAP + WATCH_NOTICE < version.received || was_noticed(evidence, began, delete)
        });
        if since.is_none() || must_restart {
            since = Some(version.received);
        }
    }
    let since = since?;
    (delete.sent + evidence.clock_slack() < since + PERIOD)
        .then(|| breach("too early", delete, &format!("has matched since {since}")))
}

/// Whether the leader that sent the delete must have known of a change at that time.
fn was_noticed(evidence: &Evidence, changed: Timestamp, delete: &AuditEvent) -> bool {
    let noticed = changed + WATCH_NOTICE;
    let Some(request) = evidence.last_attempt(noticed, is_feed).filter(Request::is_watch) else { return false };
    let opened = evidence.applied.iter().find(|event| event.sent == request.time && event.answered < changed);
    let Some(watch) = opened.filter(|_| noticed < delete.sent) else { return false };

    let overlaps = |time: &Range<Timestamp>| time.start < noticed && watch.sent < time.end;
    let disruptions = evidence.fleet.disruptions.borrow();
    let met: Vec<_> = disruptions.iter().filter(|it| it.plural == "widgets" && overlaps(&it.during)).collect();
    if met.iter().any(|disruption| disruption.is_silent) {
        return false;
    }
    // A watch that has ended is soon replaced, so this one lasted until the delete.
    let latest = evidence.sender(delete).proxy.requests(|it| is_feed(it) && it.time < delete.sent + LONGEST_PAUSE);
    if latest.last().is_some_and(|latest| latest.time == watch.sent) {
        return true;
    }
    // Jobs need not watch while they may not write.
    let is_stopped = state::main_is_missing(evidence).as_ref().is_some_and(overlaps);
    met.is_empty()
        && !is_stopped
        && !may_have_expired(evidence, &request, watch)
        && is_handed_on(evidence, watch, noticed, delete)
}

/// A list or watch of all the job's targets.
fn is_feed(request: &Request) -> bool {
    request.param("labelSelector").is_some_and(|labels| labels.contains("timed"))
        && request.param("fieldSelector").is_none()
}

/// A watch from an expired version is answered with a 200 too.
fn may_have_expired(evidence: &Evidence, request: &Request, watch: &AuditEvent) -> bool {
    let start = request.param("resourceVersion").and_then(|version| version.parse::<u64>().ok());
    let mut recent = evidence.history.iter().filter(|write| watch.received < write.received + SURELY_KEPT);
    !recent.any(|write| {
        text(&write.answer, "/metadata/resourceVersion").parse().is_ok_and(|version| Some(version) <= start)
    })
}

/// A new leader begins by reading the log, and knows only what the one before it had saved by then.
fn is_handed_on(evidence: &Evidence, watch: &AuditEvent, noticed: Timestamp, delete: &AuditEvent) -> bool {
    let is_handover = |event: &&AuditEvent| {
        event.verb == "get" && event.name == STATE_LOG && (watch.sent..delete.sent).contains(&event.sent)
    };
    evidence.requests.iter().find(is_handover).is_none_or(|handover| {
        let mut saves = evidence.applied.iter().filter(|event| event.verb == "update" && event.name == STATE_LOG);
        saves.any(|save| save.sent > noticed + TRANSIT && save.answered < handover.received)
    })
}
