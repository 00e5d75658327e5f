//! The API server's own account of who did what.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::Value;

use crate::jiff::Timestamp;

/// One request. Text fields that do not apply are empty.
#[derive(Clone, Debug)]
pub struct AuditEvent {
    pub user: String,
    pub user_agent: String,
    /// As RBAC names it: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    pub uri: String,
    /// The plural name. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    /// When it reached a [`crate::Proxy`], which may have held it up; else as `received`.
    pub sent: Timestamp,
    pub received: Timestamp,
    pub answered: Timestamp,
    /// The body of a write.
    pub body: Value,
    /// The body of the answer, under an audit policy that keeps it.
    pub answer: Value,
}

impl AuditEvent {
    /// `None` for the end of a watch, which was counted when it started.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut event: Value = serde_json::from_slice(line).expect("an audit event");
        if event["verb"] == "watch" && event["stage"] != "ResponseStarted" {
            return None;
        }
        let (body, answer) = (event["requestObject"].take(), event["responseObject"].take());
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let time = |pointer| text(pointer).parse().expect("a timestamp");
        Some(Self {
            user: text("/user/username"),
            user_agent: text("/userAgent"),
            verb: text("/verb"),
            uri: text("/requestURI"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
            sent: text("/auditID").parse().unwrap_or_else(|_| time("/requestReceivedTimestamp")),
            received: time("/requestReceivedTimestamp"),
            answered: time("/stageTimestamp"),
            body,
            answer,
        })
    }
}

/// Requests in order of arrival. Narrow it with the methods, then use it as a slice.
#[derive(Clone, Debug)]
pub struct Audit(Vec<AuditEvent>);

impl Audit {
    pub fn matching(&self, keep: impl Fn(&AuditEvent) -> bool) -> Self {
        Self(self.iter().filter(|event| keep(event)).cloned().collect())
    }

    pub fn verb(&self, verb: &str) -> Self {
        self.matching(|event| event.verb == verb)
    }

    pub fn resource(&self, plural: &str) -> Self {
        self.matching(|event| event.resource == plural)
    }

    pub fn code(&self, code: u16) -> Self {
        self.matching(|event| event.code == code)
    }

    pub fn since(&self, time: Timestamp) -> Self {
        self.matching(|event| event.received >= time)
    }

    /// Requests that change something. Access reviews do not.
    pub fn writes(&self) -> Self {
        self.matching(|event| {
            !["get", "list", "watch"].contains(&event.verb.as_str()) && !event.resource.ends_with("reviews")
        })
    }

    /// The names of the objects, sorted, with repeats.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.iter().map(|event| event.name.clone()).collect();
        names.sort();
        names
    }
}

impl Deref for Audit {
    type Target = [AuditEvent];

    fn deref(&self) -> &[AuditEvent] {
        &self.0
    }
}

/// Follows the log file, parsing each line once.
pub(crate) struct AuditLog {
    path: PathBuf,
    parsed: Mutex<Parsed>,
}

#[derive(Default)]
struct Parsed {
    bytes: u64,
    by_user: HashMap<String, Vec<AuditEvent>>,
}

impl AuditLog {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, parsed: Mutex::default() }
    }

    pub(crate) fn of(&self, user: &str) -> Audit {
        let mut file = BufReader::new(File::open(&self.path).expect("open the audit log"));
        let mut parsed = self.parsed.lock().unwrap();
        file.seek(SeekFrom::Start(parsed.bytes)).expect("seek in the audit log");
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            parsed.bytes += line.len() as u64;
            if let Some(event) = AuditEvent::parse(&line) {
                parsed.by_user.entry(event.user.clone()).or_default().push(event);
            }
            line.clear();
        }
        let mut events = parsed.by_user.get(user).cloned().unwrap_or_default();
        events.sort_by_key(|event| event.received);
        Audit(events)
    }
}
