//! Opens one connection: TCP, then any proxy, then TLS.

use std::io;
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use kube::config::Config;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::ServiceExt;

use super::proxy::Proxy;
use super::tls::{Identity, Tls};
use super::{host, is_secure};

const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub type Socket = Box<dyn Io>;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
}

pub struct Dialer {
    tls: Tls,
    proxy: Option<Proxy>,
    pub(super) timeout: Duration,
}

impl Dialer {
    /// Takes the settings for TLS, the proxy and the timeout from `config`.
    pub fn new(config: &Config, identity: Option<&Identity>) -> Result<Self, String> {
        Ok(Self {
            tls: Tls::new(config, identity)?,
            proxy: config.proxy_url.as_ref().map(Proxy::new).transpose()?,
            timeout: config.connect_timeout.unwrap_or(Duration::MAX),
        })
    }

    /// The proxy that takes the requests for `server` as they are, with no tunnel.
    pub(super) fn forwarding_proxy(&self, server: &Uri) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| !proxy.is_socks() && !is_secure(server))
    }

    /// Returns the protocol that the server chose, which is at most `newest`.
    pub(super) async fn dial(&self, server: &Uri, newest: Protocol) -> io::Result<(Socket, Protocol)> {
        let socket = match &self.proxy {
            None => tcp(server).await?,
            Some(proxy) => {
                let (socket, _) = self.secure(tcp(&proxy.url).await?, &proxy.url, Protocol::Http1).await?;
                if self.forwarding_proxy(server).is_some() { socket } else { proxy.tunnel(socket, server).await? }
            }
        };
        self.secure(socket, server, newest).await
    }

    async fn secure(&self, socket: Socket, url: &Uri, newest: Protocol) -> io::Result<(Socket, Protocol)> {
        if is_secure(url) { self.tls.connect(socket, host(url), newest).await } else { Ok((socket, Protocol::Http1)) }
    }
}

async fn tcp(url: &Uri) -> io::Result<Socket> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(TCP_KEEPALIVE));
    Ok(Box::new(connector.oneshot(url.clone()).await.map_err(io::Error::other)?.into_inner()))
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "no answer in time"));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
