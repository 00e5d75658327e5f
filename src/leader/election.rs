//! Follow, take, renew, release. Expiry is judged by when this process saw the Lease change,
//! never by the times written in it.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{BoxStream, FuturesUnordered};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{info, warn};

use super::{Leadership, Lock, Timings};
use crate::cluster::Error;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// What this replica knows of the election, for metrics and the status page.
#[derive(Clone, Default)]
pub struct Standing {
    pub holder: Option<String>,
    /// Ours, maybe over.
    pub leadership: Option<Leadership>,
    /// Whether the Lease has been read at least once.
    pub connected: bool,
    pub times_led: u64,
    /// The Lease's own count of changes of holder.
    pub transitions: u64,
    pub renewals: u64,
    pub failed_renewals: u64,
}

impl Standing {
    pub fn is_leading(&self) -> bool {
        self.leadership.as_ref().is_some_and(Leadership::is_live)
    }
}

pub struct Election<L> {
    lock: L,
    identity: String,
    timings: Timings,
    standing: Arc<Mutex<Standing>>,
    /// The `acquireTime` of our latest attempt. It tells us from a replica with the same identity.
    acquired: Option<MicroTime>,
    /// The Lease as last seen, and when its holder will have expired. `None` before the first sight.
    seen: Option<(Option<Lease>, Instant)>,
}

type Changes = BoxStream<'static, Result<Option<Lease>, Error>>;

fn spec(lease: &Option<Lease>) -> LeaseSpec {
    lease.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default()
}

fn holder(lease: &Option<Lease>) -> Option<String> {
    spec(lease).holder_identity.filter(|holder| !holder.is_empty())
}

impl<L: Lock> Election<L> {
    pub fn new(lock: L, identity: String, timings: Timings, standing: Arc<Mutex<Standing>>) -> Self {
        Self { lock, identity, timings, standing, acquired: None, seen: None }
    }

    /// Campaigns until `stop`, then releases the Lease if it is still ours. Whoever resolves `stop`
    /// has ended all work first.
    pub async fn run(mut self, on_lead: impl Fn(Leadership), stop: impl Future<Output = ()>) {
        let campaign = async {
            let mut changes = self.lock.changes();
            loop {
                let leadership = self.follow(&mut changes).await;
                info!(identity = self.identity, "leading");
                on_lead(leadership.clone());
                self.lead(&leadership, &mut changes).await;
                leadership.end();
            }
        };
        tokio::select! { () = stop => {}, () = campaign => {} }
        self.standing.lock().leadership.iter().for_each(Leadership::end);
        if self.acquired.is_some() {
            match timeout(RELEASE_TIMEOUT, self.release()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => warn!(%error, "could not release the Lease; it will expire"),
                Err(_) => warn!("could not release the Lease in time; it will expire"),
            }
        }
    }

    fn stamp(&self) -> Option<MicroTime> {
        Timestamp::from_microsecond(self.lock.now().timestamp_micros()).ok().map(MicroTime)
    }

    fn is_ours(&self, lease: &Option<Lease>) -> bool {
        self.acquired.is_some()
            && spec(lease).acquire_time == self.acquired
            && holder(lease).as_ref() == Some(&self.identity)
    }

    fn see(&mut self, lease: Option<Lease>) {
        let now = Instant::now();
        let expires = match &self.seen {
            // The holder of a deleted Lease may not have noticed yet.
            Some((last, expires)) if lease.is_none() || spec(last) == spec(&lease) => *expires,
            _ if holder(&lease).is_none() || self.is_ours(&lease) => now,
            _ => {
                now + spec(&lease)
                    .lease_duration_seconds
                    .map_or(self.timings.lease, |seconds| Duration::from_secs(seconds.max(0) as u64))
            }
        };
        let mut standing = self.standing.lock();
        if standing.holder != holder(&lease)
            && !self.is_ours(&lease)
            && let Some(leader) = holder(&lease)
        {
            info!(leader, "following");
        }
        (standing.holder, standing.connected) = (holder(&lease), true);
        standing.transitions = spec(&lease).lease_transitions.unwrap_or_default().max(0) as u64;
        self.seen = Some((lease, expires));
    }

    /// The pause after a failed attempt.
    fn soon(&self) -> Duration {
        (self.timings.retry / 5).min(Duration::from_secs(1))
    }

    async fn follow(&mut self, changes: &mut Changes) -> Leadership {
        let mut not_before = Instant::now();
        loop {
            let expires = self.seen.as_ref().map(|(_, expires)| not_before.max(*expires));
            tokio::select! {
                biased;
                Some(change) = changes.next() => match change {
                    Ok(lease) => self.see(lease),
                    Err(error) => warn!(%error, "cannot watch the Lease"),
                },
                () = sleep_until(expires.unwrap_or(not_before)), if expires.is_some() => {
                    match timeout(self.timings.deadline / 2, self.take()).await {
                        Ok(Ok(Some(leadership))) => return leadership,
                        Ok(Ok(None)) => continue,
                        Ok(Err(error)) => warn!(%error, "cannot take the Lease"),
                        Err(_) => warn!("cannot take the Lease: no answer in time"),
                    }
                    not_before = Instant::now() + self.soon();
                }
            }
        }
    }

    async fn take(&mut self) -> Result<Option<Leadership>, Error> {
        let last = self.seen.as_ref().and_then(|(lease, _)| lease.clone());
        let transitions = spec(&last).lease_transitions.unwrap_or_default();
        let changes_hands = last.is_some() && holder(&last).as_ref() != Some(&self.identity);
        // Kept until it is known to have failed: an attempt whose answer is lost may have won.
        self.acquired = self.acquired.take().or_else(|| self.stamp());
        let mut wanted = last.clone().unwrap_or_default();
        wanted.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.timings.lease_seconds()),
            acquire_time: self.acquired.clone(),
            renew_time: self.stamp(),
            lease_transitions: Some(transitions.saturating_add(changes_hands.into())),
            ..spec(&last)
        });
        let sent = Instant::now();
        let Some(lease) = self.lock.write(wanted).await? else {
            let current = self.lock.read().await?;
            self.see_rival(current);
            return Ok(None);
        };
        self.see(Some(lease));
        let leadership = Leadership::until(sent + self.timings.deadline);
        let mut standing = self.standing.lock();
        standing.times_led += 1;
        Ok(Some(standing.leadership.insert(leadership).clone()))
    }

    fn see_rival(&mut self, lease: Option<Lease>) {
        if !self.is_ours(&lease) {
            self.acquired = None;
        }
        self.see(lease);
    }

    async fn lead(&mut self, leadership: &Leadership, changes: &mut Changes) {
        let mut lease = self.seen.as_ref().and_then(|(lease, _)| lease.clone());
        // The time as leader counts from when the take was sent, and so does its first renewal.
        let mut next = leadership
            .deadline()
            .map_or_else(Instant::now, |deadline| deadline - (self.timings.deadline - self.timings.retry));
        // A hung renewal is not waited for: another is sent beside it.
        let mut attempts = FuturesUnordered::new();
        let rival = loop {
            tokio::select! {
                biased;
                () = leadership.over() => break None,
                Some(attempt) = attempts.next() => match attempt {
                    Ok((sent, renewed)) if self.is_ours(&renewed) => {
                        leadership.extend(sent + self.timings.deadline);
                        (lease, next) = (renewed, sent + self.timings.retry);
                        attempts.clear();
                        self.standing.lock().renewals += 1;
                    }
                    Ok((_, other)) => break Some(other),
                    Err(error) => {
                        warn!(%error, "cannot renew the Lease");
                        self.standing.lock().failed_renewals += 1;
                    }
                },
                Some(change) = changes.next() => match change {
                    Ok(seen) if self.is_ours(&seen) => {}
                    Ok(seen) if seen.is_some() && spec(&seen).lease_transitions >= spec(&lease).lease_transitions => break Some(seen),
                    // Deleted, made anew, or news from before we led: a renewal finds out which.
                    Ok(_) => next = Instant::now(),
                    Err(error) => warn!(%error, "cannot watch the Lease"),
                },
                () = sleep_until(next) => {
                    attempts.push(self.renew(lease.clone().unwrap_or_default()));
                    next = Instant::now() + self.soon();
                }
            }
        };
        leadership.end();
        drop(attempts);
        match rival {
            Some(other) => {
                warn!("no longer leading: the Lease has another holder");
                self.see_rival(other);
            }
            None => warn!("no longer leading: the renew deadline has passed"),
        }
    }

    /// When the renewal was sent, and the Lease afterwards, whoever holds it.
    async fn renew(&self, mut lease: Lease) -> Result<(Instant, Option<Lease>), Error> {
        loop {
            let sent = Instant::now();
            lease.spec.get_or_insert_default().renew_time = self.stamp();
            if let Some(renewed) = self.lock.write(lease.clone()).await? {
                return Ok((sent, Some(renewed)));
            }
            match self.lock.read().await? {
                None => lease.metadata = Default::default(),
                current if self.is_ours(&current) => lease = current.unwrap_or_default(),
                other => return Ok((sent, other)),
            }
        }
    }

    async fn release(&self) -> Result<(), Error> {
        loop {
            let current = self.lock.read().await?;
            if !self.is_ours(&current) {
                return Ok(());
            }
            let free = LeaseSpec {
                holder_identity: Some(String::new()),
                lease_duration_seconds: Some(1),
                renew_time: self.stamp(),
                ..spec(&current)
            };
            if self.lock.write(Lease { spec: Some(free), ..current.unwrap_or_default() }).await?.is_some() {
                info!("released the Lease");
                return Ok(());
            }
        }
    }
}
