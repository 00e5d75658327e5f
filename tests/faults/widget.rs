//! What the jobs' rules say about a widget, worked out apart from Sexton.

use serde_json::Value;
use testbed::jiff::Timestamp;

use crate::stage::NEWEST;

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn uid(widget: &Value) -> &str {
    text(widget, "/metadata/uid")
}

/// The uid of the widget that a batch Job is for.
pub fn subject(job: &Value) -> &str {
    text(job, "/metadata/labels/sexton.dev~1uid")
}

/// The value of `again`.
pub fn edition(widget: &Value) -> &str {
    text(widget, "/spec/edition")
}

pub fn role(name: &str) -> &str {
    name.split('-').next().unwrap_or_default()
}

pub fn is_done(widget: &Value) -> bool {
    widget["spec"]["done"] == true
}

pub fn is_due(widget: &Value, now: Timestamp) -> bool {
    is_done(widget) && text(widget, "/spec/at").parse::<Timestamp>().expect("a time") <= now
}

/// Whether `keep` spares a ranked widget, given the widgets that exist with it.
pub fn is_among_newest<'a>(widget: &Value, all: impl IntoIterator<Item = &'a Value>) -> bool {
    fn name(widget: &Value) -> &str {
        text(widget, "/metadata/name")
    }
    fn group(widget: &Value) -> Option<&str> {
        Some(name(widget).rsplit_once('-')?.0)
    }
    fn rank(widget: &Value) -> (Option<u64>, &str) {
        (widget["spec"]["order"].as_u64(), name(widget))
    }
    // A later version of the widget itself does not push it out.
    let rivals = all.into_iter().filter(|other| group(other) == group(widget) && name(other) != name(widget));
    rivals.filter(|other| is_done(other) && rank(other) > rank(widget)).count() < NEWEST
}
