//! One HTTP/2 connection, and the streams that requests take on it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use h2::{Ping, PingPong, Reason, RecvStream};
use http::{Request, Response, header};
use http_body_util::BodyExt;
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::Body;
use super::dial::Socket;

/// A server may allow more, but all streams of a connection wait for each lost packet, and end together.
const MAX_STREAMS: usize = 100;
/// Together, these are how long a dead connection can go unnoticed.
const PING_EVERY: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// It closes once it is dropped and its last stream has ended.
pub struct Connection {
    sender: SendRequest<Bytes>,
    usage: Mutex<Usage>,
    stream_ended: Arc<Notify>,
}

struct Usage {
    streams: usize,
    last_used: Instant,
    /// It takes no new requests.
    is_retired: bool,
}

pub enum Failure {
    /// The server is known not to have acted on the request.
    Unseen(io::Error),
    MaybeSeen(io::Error),
}

impl Connection {
    /// `window` is the most that a stream holds of an answer that nobody reads.
    pub async fn start(socket: Socket, window: u32, stream_ended: Arc<Notify>) -> io::Result<Arc<Self>> {
        let mut settings = h2::client::Builder::new();
        // There is room for every stream's window, so that a slow reader stalls only its own stream.
        settings.initial_window_size(window).initial_connection_window_size(window * (MAX_STREAMS as u32 + 1));
        let (sender, mut connection) = settings.enable_push(false).handshake(socket).await.map_err(io::Error::other)?;
        let mut pings = connection.ping_pong().ok_or(io::ErrorKind::Unsupported)?;
        // The server states its limit of streams before it answers a ping.
        tokio::select! {
            end = &mut connection => return Err(end.map_or_else(io::Error::other, |()| io::ErrorKind::ConnectionAborted.into())),
            pong = pings.ping(Ping::opaque()) => pong.map_err(io::Error::other)?,
        };
        tokio::spawn(async move {
            // After a stall of this process, an answer that has arrived must be read before it counts as late.
            tokio::select! { biased; _ = connection => {}, () = until_silent(pings) => {} }
        });
        let usage = Mutex::new(Usage { streams: 0, last_used: Instant::now(), is_retired: false });
        Ok(Arc::new(Self { sender, usage, stream_ended }))
    }

    /// False once it is retired or has ended, or the server has sent GOAWAY.
    pub fn takes_requests(&self) -> bool {
        let state = self.sender.clone().poll_ready(&mut Context::from_waker(Waker::noop()));
        !self.usage.lock().is_retired && !matches!(state, Poll::Ready(Err(_)))
    }

    pub fn idle_time(&self) -> Duration {
        let usage = self.usage.lock();
        if usage.streams == 0 { usage.last_used.elapsed() } else { Duration::ZERO }
    }

    pub fn free_stream(self: &Arc<Self>) -> Option<Stream> {
        let limit = self.sender.current_max_send_streams().min(MAX_STREAMS);
        let mut usage = self.usage.lock();
        (usage.streams < limit).then(|| {
            usage.streams += 1;
            Stream { connection: self.clone(), is_answered: false }
        })
    }
}

async fn until_silent(mut pings: PingPong) {
    loop {
        sleep(PING_EVERY).await;
        if timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await.is_err() {
            return tracing::debug!("closing a connection that does not answer pings");
        }
    }
}

/// A place on a connection for one request, held until its answer is dropped.
pub struct Stream {
    connection: Arc<Connection>,
    is_answered: bool,
}

impl Stream {
    pub async fn send(mut self, request: Request<Bytes>) -> Result<Response<Body>, Failure> {
        let (mut head, body) = request.into_parts();
        if !body.is_empty() {
            head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let sent = self.connection.sender.clone().send_request(Request::from_parts(head, ()), body.is_empty());
        let (response, mut upload) = sent.map_err(|error| Failure::Unseen(io::Error::other(error)))?;
        if !body.is_empty() {
            // If this fails, the response says why.
            let _ = upload.send_data(body, true);
        }
        let response = response.await.map_err(|error| {
            // A GOAWAY fails only the streams that come after the last one that the server took.
            let is_unseen = error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM));
            if is_unseen {
                Failure::Unseen(io::Error::other(error))
            } else {
                Failure::MaybeSeen(io::Error::other(error))
            }
        })?;
        self.is_answered = true;
        Ok(response.map(|data| Answer { data, _stream: self }.boxed_unsync()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let mut usage = self.connection.usage.lock();
        usage.streams -= 1;
        usage.last_used = Instant::now();
        // The connection may be why there was no answer, and a Lease cannot wait for the pings to tell.
        usage.is_retired |= !self.is_answered;
        self.connection.stream_ended.notify_one();
    }
}

struct Answer {
    data: RecvStream,
    _stream: Stream,
}

impl hyper::body::Body for Answer {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let chunk = ready!(self.data.poll_data(cx));
        if let Some(Ok(chunk)) = &chunk {
            // The server may send more only as fast as this is read.
            let _ = self.data.flow_control().release_capacity(chunk.len());
        }
        Poll::Ready(chunk.map(|chunk| chunk.map(Frame::data).map_err(io::Error::other)))
    }
}
