//! The service that the job `asked` looks its widgets up in. It fails, hangs and changes its mind.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::{Reply, Request, Service};

/// The settings of the lookup.
pub const TIMEOUT: Duration = Duration::from_secs(1);
pub const REFRESH: Duration = Duration::from_secs(1);
pub const LARGEST: usize = 256;

/// These two are due, and never said to be free.
pub const ALWAYS_IN_USE: &str = "asked-in-use";
pub const ALWAYS_UNKNOWN: &str = "asked-unknown";

pub struct Inventory {
    pub service: Service,
    answers: Arc<Mutex<Answers>>,
}

struct Answers {
    rng: Rng,
    is_calm: bool,
    /// Each valid answer that a widget is free: its uid, and when the answer left.
    free: Vec<(String, Timestamp)>,
}

impl Answers {
    fn next(&mut self, request: &Request) -> Reply {
        let in_use = Reply::json(json!({"inUse": true}));
        match (request.param("name").as_deref(), self.is_calm, self.rng.u8(..4)) {
            (Some(ALWAYS_IN_USE), ..) => in_use,
            (Some(ALWAYS_UNKNOWN), ..) | (_, false, 0 | 1) => self.failure(),
            (_, false, 2) => in_use,
            _ => {
                let delay = if self.is_calm { Duration::ZERO } else { TIMEOUT.mul_f32(self.rng.f32() / 2.0) };
                self.free.push((request.param("uid").unwrap_or_default(), request.time + delay));
                Reply::json(json!({"inUse": false})).after(delay)
            }
        }
    }

    /// Most of these look like the answer that would let the widget go.
    fn failure(&mut self) -> Reply {
        let free = json!({"inUse": false});
        // The slow ones come last, so that the calm can leave them out.
        match self.rng.u8(..if self.is_calm { 5 } else { 7 }) {
            0 => Reply::status(503).body(&free.to_string()),
            1 => Reply::status(404).body(&free.to_string()),
            2 => Reply::status(200).body(r#"{"inUse": false"#),
            3 => Reply::json(json!({"inUse": false, "padding": "x".repeat(LARGEST)})),
            4 => Reply::json(json!({})),
            5 => Reply::json(free).after(3 * TIMEOUT),
            _ => Reply::hang(),
        }
    }
}

impl Inventory {
    pub async fn start(rng: Rng) -> Self {
        let answers = Arc::new(Mutex::new(Answers { rng, is_calm: false, free: Vec::new() }));
        let shared = answers.clone();
        Self { service: Service::start(move |request| shared.lock().unwrap().next(request)).await, answers }
    }

    /// From now on all widgets are free, but for the two that never are.
    pub fn calm_down(&self) {
        self.answers.lock().unwrap().is_calm = true;
    }

    /// When the widget was last said to be free, before `time`.
    pub fn last_free(&self, uid: &str, time: Timestamp) -> Option<Timestamp> {
        let answers = self.answers.lock().unwrap();
        answers.free.iter().filter(|(about, at)| about == uid && *at < time).map(|(_, at)| *at).max()
    }
}
