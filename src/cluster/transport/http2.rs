//! One HTTP/2 connection, and the streams that requests take on it.

use std::io;
use std::pin::{Pin, pin};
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
/// Together, these are how long an idle connection can be dead unnoticed.
const PING_EVERY: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// It closes once it is dropped and its last stream has ended.
pub struct Connection {
    sender: SendRequest<Bytes>,
    usage: Arc<Mutex<Usage>>,
    stream_ended: Arc<Notify>,
}

struct Usage {
    streams: usize,
    last_used: Instant,
    /// When a part of an answer was last read.
    last_heard: Instant,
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
        let usage = Arc::new(Mutex::new(Usage { streams: 0, last_used: Instant::now(), last_heard: Instant::now() }));
        let silence = until_silent(pings, usage.clone());
        tokio::spawn(async move {
            // After a stall of this process, an answer that has arrived must be read before it counts as late.
            tokio::select! { biased; _ = connection => {}, () = silence => {} }
        });
        Ok(Arc::new(Self { sender, usage, stream_ended }))
    }

    /// False once it has ended, or the server has sent GOAWAY.
    pub fn takes_requests(&self) -> bool {
        let state = self.sender.clone().poll_ready(&mut Context::from_waker(Waker::noop()));
        !matches!(state, Poll::Ready(Err(_)))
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
            Stream { connection: self.clone() }
        })
    }
}

async fn until_silent(mut pings: PingPong, usage: Arc<Mutex<Usage>>) {
    loop {
        sleep(PING_EVERY).await;
        let mut pong = pin!(pings.ping(Ping::opaque()));
        // On a slow link, the pong waits behind the answers that were sent before it.
        while timeout(PING_TIMEOUT, &mut pong).await.is_err() {
            if usage.lock().last_heard.elapsed() >= PING_TIMEOUT {
                return tracing::debug!("closing a connection that does not answer pings");
            }
        }
    }
}

/// A place on a connection for one request, held until its answer is dropped.
pub struct Stream {
    connection: Arc<Connection>,
}

impl Stream {
    pub async fn send(self, request: Request<Bytes>) -> Result<Response<Body>, Failure> {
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
        Ok(response.map(|data| Answer { data, stream: self }.boxed_unsync()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let mut usage = self.connection.usage.lock();
        usage.streams -= 1;
        usage.last_used = Instant::now();
        self.connection.stream_ended.notify_one();
    }
}

struct Answer {
    data: RecvStream,
    stream: Stream,
}

impl hyper::body::Body for Answer {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let chunk = ready!(self.data.poll_data(cx));
        if let Some(Ok(chunk)) = &chunk {
            self.stream.connection.usage.lock().last_heard = Instant::now();
            // The server may send more only as fast as this is read.
            let _ = self.data.flow_control().release_capacity(chunk.len());
        }
        Poll::Ready(chunk.map(|chunk| chunk.map(Frame::data).map_err(io::Error::other)))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex, split};

    use super::*;

    /// The answer to a ping waits behind all that the server has sent before it.
    #[tokio::test(start_paused = true)]
    async fn a_long_answer_on_a_slow_link_is_not_taken_for_silence() {
        const BYTES: usize = 1 << 20;
        let ((client, near), (far, server)) = (duplex(BYTES), duplex(2 * BYTES));
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (split(near), split(far));
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        tokio::spawn(async move {
            let mut buffer = [0; 2000];
            while let Ok(count @ 1..) = from_server.read(&mut buffer).await {
                let _ = to_client.write_all(&buffer[..count]).await;
                sleep(Duration::from_millis(100)).await;
            }
        });
        tokio::spawn(async move {
            let mut connection = h2::server::handshake(server).await.unwrap();
            while let Some(Ok((_, mut respond))) = connection.accept().await {
                let mut body = respond.send_response(Response::new(()), false).unwrap();
                body.send_data(Bytes::from(vec![0; BYTES]), true).unwrap();
            }
        });

        let connection = Connection::start(Box::new(client), BYTES as u32, Arc::default()).await.unwrap();
        let request = Request::get("https://server.test/").body(Bytes::new()).unwrap();
        let Ok(answer) = connection.free_stream().unwrap().send(request).await else { panic!("no answer") };
        assert_eq!(answer.into_body().collect().await.unwrap().to_bytes().len(), BYTES);
    }
}
