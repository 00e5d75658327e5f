//! The connections to one server: as few as its limit of streams allows.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Uri};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::dial::{Dialer, Protocol, within};
use super::http2::{Connection, Failure, Stream};
use super::{Body, Http1, is_secure};
use crate::cluster::error::root_cause;

/// How often a request is sent while the server turns it away unseen.
const ATTEMPTS: u32 = 5;
const MAX_IDLE: Duration = Duration::from_secs(30);
/// Lists end soon, so they wait for each other's streams. They get another connection when none has ended for so long.
const LIST_PATIENCE: Duration = Duration::from_secs(1);
/// A stream carries at most one window for each round trip. A watch's is smaller, as its reader may fall behind.
const WINDOW_BYTES: u32 = 1 << 20;
const WATCH_WINDOW_BYTES: u32 = 256 << 10;

/// Each kind has connections of its own, so that none waits for a stream, or behind the bytes, of another.
#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    /// Writes, and reads of one object.
    Short,
    List,
    Watch,
}

pub struct Pool {
    pub dialer: Arc<Dialer>,
    groups: [Group; 3],
    http1: Http1,
    lacks_http2: AtomicBool,
}

/// The HTTP/2 connections for one kind of traffic.
#[derive(Default)]
struct Group {
    connections: Mutex<Vec<Arc<Connection>>>,
    stream_ended: Arc<Notify>,
    /// Locked by the one request that may open a connection. It holds when and why that last failed.
    opening: tokio::sync::Mutex<Option<(Instant, String)>>,
}

impl Pool {
    pub fn new(dialer: Arc<Dialer>, newest: Protocol) -> Self {
        let lacks_http2 = (newest == Protocol::Http1).into();
        Self { http1: Http1::new(dialer.clone()), dialer, groups: Default::default(), lacks_http2 }
    }

    /// Sends the request again only if the server is known not to have acted on it.
    pub async fn send(&self, request: Request<Bytes>, traffic: Traffic) -> io::Result<Response<Body>> {
        let mut attempts = 0;
        while let Some(stream) = self.stream(request.uri(), traffic).await? {
            attempts += 1;
            match stream.send(request.clone()).await {
                Ok(response) => return Ok(response),
                Err(Failure::Unseen(_)) if attempts < ATTEMPTS => {}
                Err(Failure::Unseen(error) | Failure::MaybeSeen(error)) => return Err(error),
            }
        }
        self.http1.send(request).await
    }

    /// `None` if the server speaks only HTTP/1.1.
    async fn stream(&self, server: &Uri, traffic: Traffic) -> io::Result<Option<Stream>> {
        let (group, asked) = (&self.groups[traffic as usize], Instant::now());
        if !is_secure(server) || self.lacks_http2.load(Ordering::Relaxed) {
            return Ok(None);
        }
        // A list must not pass those that wait, or long lists would keep their streams from page to page.
        let may_pass = traffic != Traffic::List || group.opening.try_lock().is_ok();
        if may_pass && let Some(stream) = group.free_stream() {
            return Ok(Some(stream));
        }
        let mut last_failure = group.opening.lock().await;
        while !self.lacks_http2.load(Ordering::Relaxed) {
            if let Some(stream) = group.free_stream() {
                return Ok(Some(stream));
            }
            // All who waited for an attempt share its failure.
            if let Some((_, cause)) = last_failure.as_ref().filter(|(time, _)| *time > asked) {
                return Err(io::Error::other(cause.clone()));
            }
            let may_wait = traffic == Traffic::List && !group.connections.lock().is_empty();
            if may_wait && timeout(LIST_PATIENCE, group.stream_ended.notified()).await.is_ok() {
                continue;
            }
            match within(self.dialer.timeout, self.open(server, traffic)).await {
                Ok(Some(stream)) => return Ok(Some(stream)),
                Ok(None) => self.lacks_http2.store(true, Ordering::Relaxed),
                Err(error) => {
                    *last_failure = Some((Instant::now(), root_cause(&error)));
                    return Err(error);
                }
            }
        }
        Ok(None)
    }

    /// The first stream of a new connection, or `None` if the server chose HTTP/1.1.
    async fn open(&self, server: &Uri, traffic: Traffic) -> io::Result<Option<Stream>> {
        let (socket, Protocol::Http2) = self.dialer.dial(server, Protocol::Http2).await? else { return Ok(None) };
        let group = &self.groups[traffic as usize];
        let window = if traffic == Traffic::Watch { WATCH_WINDOW_BYTES } else { WINDOW_BYTES };
        let connection = Connection::start(socket, window, group.stream_ended.clone()).await?;
        let stream = connection.free_stream().ok_or_else(|| io::Error::other("the server allows no requests"))?;
        group.connections.lock().push(connection);
        Ok(Some(stream))
    }
}

impl Group {
    /// The oldest connections are filled first, so that those of a burst fall idle and are closed.
    fn free_stream(&self) -> Option<Stream> {
        let mut connections = self.connections.lock();
        connections.retain(|connection| connection.takes_requests());
        // One stays, so that a write after a quiet time needs no handshake.
        while connections.len() > 1 && connections.last().is_some_and(|last| last.idle_time() > MAX_IDLE) {
            connections.pop();
        }
        connections.iter().find_map(Connection::free_stream)
    }
}
