//! HTTP/1.1, where each request under way has a connection to itself.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Request, Response, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Body;
use super::dial::{Dialer, Protocol, Socket, within};

/// It sends a request again only if none of it was written.
pub struct Http1 {
    client: Client<Connector, Full<Bytes>>,
    dialer: Arc<Dialer>,
}

impl Http1 {
    pub fn new(dialer: Arc<Dialer>) -> Self {
        let connector = Connector(dialer.clone());
        Self { client: Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector), dialer }
    }

    pub async fn send(&self, mut request: Request<Bytes>) -> io::Result<Response<Body>> {
        if let Some(login) = self.dialer.forwarding_proxy(request.uri()).and_then(|proxy| proxy.authorization()) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login);
        }
        let response = self.client.request(request.map(Full::new)).await.map_err(io::Error::other)?;
        Ok(response.map(|body| body.map_err(io::Error::other).boxed_unsync()))
    }
}

#[derive(Clone)]
struct Connector(Arc<Dialer>);

impl tower::Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let dialer = self.0.clone();
        Box::pin(async move {
            let (socket, _) = within(dialer.timeout, dialer.dial(&server, Protocol::Http1)).await?;
            Ok(TokioIo::new(Stream { socket, is_forwarded: dialer.forwarding_proxy(&server).is_some() }))
        })
    }
}

/// A socket that tells hyper whether to write whole URLs, as a forwarding proxy needs.
struct Stream {
    socket: Socket,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
