//! What the proxy sees of a request, and what it can do to one.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method};
use serde_json::json;
use tokio::sync::watch;

use crate::eventually;
use crate::jiff::Timestamp;

/// A request as it reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub arrived: Instant,
    /// The arrival by the wall clock, to compare with the audit log.
    pub time: Timestamp,
}

impl Request {
    /// The decoded value of a query parameter, unless it is missing or empty.
    pub fn param(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.into_owned())
    }

    /// Whether the request is about this resource, named by its plural.
    pub fn is_for(&self, plural: &str) -> bool {
        self.path.split('/').any(|segment| segment == plural)
    }

    /// The last segment of the path: an object's name, or the plural for a collection.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_delete(&self) -> bool {
        self.method == Method::DELETE
    }

    pub fn is_watch(&self) -> bool {
        self.param("watch").is_some_and(|value| value == "true" || value == "1")
    }

    pub fn is_list_of(&self, plural: &str) -> bool {
        self.method == Method::GET && self.name() == plural && !self.is_watch()
    }
}

/// What happens to a request.
#[derive(Clone, Debug)]
pub enum Fault {
    Pass,
    /// Forward it after this long.
    Delay(Duration),
    /// Forward it when the gate opens, unless the client has given up by then.
    Hold(Gate),
    /// Forward it now, and answer when the gate opens.
    HoldAnswer(Gate),
    /// Neither forward nor answer.
    Hang,
    /// Hang until the gate opens, then drop the connection.
    Stall(Gate),
    /// Forward it now, and answer after this long.
    DelayAnswer(Duration),
    /// Answer without forwarding.
    Answer {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
    /// Drop the connection without forwarding.
    ResetBefore,
    /// Let the API server act, then drop the connection without answering.
    ResetAfter,
    /// Drop the connection after this many bytes of the answer's body.
    CutBody(usize),
}

impl Fault {
    /// Answers with a `Status` object, as the API server does when it fails.
    pub fn status(code: u16) -> Self {
        let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "injected fault"});
        Self::Answer {
            status: code,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    /// Answers as flow control does: 429, `Retry-After` and a plain-text body.
    pub fn throttle(retry_after_seconds: u32) -> Self {
        Self::Answer {
            status: 429,
            headers: vec![("retry-after", retry_after_seconds.to_string())],
            body: "Too many requests, please try again later.\n".into(),
        }
    }
}

/// Holds requests until a test opens it. It starts closed, and its clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
}

impl Gate {
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// How many requests wait at the gate now.
    pub fn waiting(&self) -> usize {
        self.open.receiver_count()
    }

    /// Waits until at least `count` requests wait at the gate.
    pub async fn wait_for(&self, count: usize) {
        eventually(&format!("{count} requests are held"), async || self.waiting() >= count).await;
    }

    pub(crate) async fn pass(&self) {
        let _ = self.open.subscribe().wait_for(|open| *open).await;
    }
}
