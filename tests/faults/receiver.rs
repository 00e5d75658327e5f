//! The service that the job `warned` posts its warnings to. It refuses some, and is slow with others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use testbed::jiff::Timestamp;
use testbed::{Reply, Request, Service};

use crate::inventory::TIMEOUT;
use crate::widget::text;

/// This one is due, and no warning about it is ever accepted.
pub const NEVER_WARNED: &str = "warned-never";

/// One attempt to warn.
#[derive(Clone)]
pub struct Warning {
    pub uid: String,
    pub edition: String,
    pub id: String,
    pub arrived: Timestamp,
    /// When its 2xx left, if it got one.
    pub accepted: Option<Timestamp>,
}

pub struct Receiver {
    pub service: Service,
    inbox: Arc<Mutex<Inbox>>,
}

struct Inbox {
    rng: Rng,
    is_calm: bool,
    warnings: Vec<Warning>,
}

impl Inbox {
    fn answer(&mut self, request: &Request) -> Reply {
        let body: Value = serde_json::from_slice(&request.body).expect("a warning in JSON");
        let delay = if self.is_calm { Duration::ZERO } else { TIMEOUT.mul_f32(self.rng.f32() / 2.0) };
        let refusal = match (text(&body, "/name"), self.is_calm, self.rng.u8(..10)) {
            (NEVER_WARNED, ..) => Some(Reply::status(400)),
            (_, false, 0) => Some(Reply::status(503)),
            (_, false, 1) => Some(Reply::status(429).header("retry-after", "1")),
            (_, false, 2) => Some(Reply::hang()),
            _ => None,
        };
        let id = request.headers.get("idempotency-key").and_then(|id| id.to_str().ok());
        self.warnings.push(Warning {
            uid: text(&body, "/uid").to_owned(),
            edition: text(&body, "/edition").to_owned(),
            id: id.expect("a warning has an id").to_owned(),
            arrived: request.time,
            accepted: refusal.is_none().then(|| request.time + delay),
        });
        refusal.unwrap_or_else(|| Reply::status(200).after(delay))
    }
}

impl Receiver {
    pub async fn start(rng: Rng) -> Self {
        let inbox = Arc::new(Mutex::new(Inbox { rng, is_calm: false, warnings: Vec::new() }));
        let shared = inbox.clone();
        Self { service: Service::start(move |request| shared.lock().unwrap().answer(request)).await, inbox }
    }

    /// From now on all warnings are accepted at once, but for those that never are.
    pub fn calm_down(&self) {
        self.inbox.lock().unwrap().is_calm = true;
    }

    pub fn has_accepted(&self, edition: &str) -> bool {
        self.inbox
            .lock()
            .unwrap()
            .warnings
            .iter()
            .any(|warning| warning.edition == edition && warning.accepted.is_some())
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.inbox.lock().unwrap().warnings.clone()
    }
}
