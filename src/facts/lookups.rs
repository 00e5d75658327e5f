//! A job's answers from HTTP services, each kept for its refresh period.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use crate::cluster::outbound::Outbound;
use crate::expr::{Answer, Data};
use crate::job::Job;

/// Shared by everyone who asks the same question at the same time.
type Slot = Arc<OnceCell<Reply>>;

struct Reply {
    data: Option<Data>,
    expires: Instant,
}

pub struct Lookups(Vec<Service>);

struct Service {
    replies: Mutex<HashMap<Vec<String>, Slot>>,
    permits: Semaphore,
}

impl Lookups {
    pub fn new(job: &Job) -> Self {
        Self(
            job.lookups
                .iter()
                .map(|lookup| Service { replies: Mutex::default(), permits: Semaphore::new(lookup.concurrency) })
                .collect(),
        )
    }

    /// The answer, if it was still good at `at`.
    pub fn get(&self, lookup: usize, query: &[String], at: Instant) -> Answer<Data> {
        match self.0[lookup].replies.lock().get(query).and_then(|slot| slot.get()).filter(|reply| reply.expires > at) {
            Some(reply) => reply.data.clone().map_or(Answer::Unknown(None), Answer::Known),
            None => Answer::Pending,
        }
    }

    pub fn expiry(&self, lookup: usize, query: &[String]) -> Option<Instant> {
        Some(self.0[lookup].replies.lock().get(query)?.get()?.expires)
    }

    pub async fn fetch(&self, job: &Job, outbound: &Outbound, index: usize, query: &[String]) {
        let (lookup, service) = (&job.lookups[index], &self.0[index]);
        let slot = {
            let mut replies = service.replies.lock();
            let is_current = |slot: &Slot| slot.get().is_none_or(|reply| reply.expires > Instant::now());
            if replies.len() == replies.capacity() {
                replies.retain(|_, slot| is_current(slot));
            }
            let slot = replies.entry(query.to_vec()).or_default();
            if !is_current(slot) {
                *slot = Slot::default();
            }
            slot.clone()
        };
        let ask = async {
            let _permit = service.permits.acquire().await;
            let body = outbound
                .get_json(lookup.url.as_ref()?, lookup.query.iter().zip(query), lookup.timeout, lookup.max_bytes)
                .await;
            body.inspect_err(
                |error| tracing::warn!(job = job.name, lookup = lookup.name, %error, "a lookup has no answer"),
            )
            .ok()
        };
        slot.get_or_init(|| async {
            Reply { data: ask.await.as_ref().map(Data::from_json), expires: Instant::now() + lookup.refresh }
        })
        .await;
    }
}
