//! Opens one connection: TCP, then any proxy, then TLS.

use std::io;
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use kube::config::Config;
use openssl::x509::X509;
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
        let attempt = async |only| self.secure(self.reach(server).await?, server, newest, only).await;
        let first = attempt(None).await;
        if first.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
            // OpenSSL tries only one of the authorities that share a name, as they do during a rotation.
            for authority in self.tls.namesakes() {
                if let Ok(connected) = attempt(Some(authority)).await {
                    return Ok(connected);
                }
            }
        }
        first
    }

    /// A socket that leads to the server, or to the proxy that forwards its requests.
    async fn reach(&self, server: &Uri) -> io::Result<Socket> {
        let Some(proxy) = &self.proxy else { return self.tcp(server).await };
        let (socket, _) = self.secure(self.tcp(&proxy.url).await?, &proxy.url, Protocol::Http1, None).await?;
        if self.forwarding_proxy(server).is_some() { Ok(socket) } else { proxy.tunnel(socket, server).await }
    }

    async fn secure(
        &self,
        socket: Socket,
        url: &Uri,
        newest: Protocol,
        only: Option<X509>,
    ) -> io::Result<(Socket, Protocol)> {
        if is_secure(url) {
            self.tls.connect(socket, host(url), newest, only).await
        } else {
            Ok((socket, Protocol::Http1))
        }
    }

    async fn tcp(&self, url: &Uri) -> io::Result<Socket> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(TCP_KEEPALIVE));
        // It is divided among the host's addresses, so that a silent one leaves time for the others.
        connector.set_connect_timeout(Some(self.timeout));
        Ok(Box::new(connector.oneshot(url.clone()).await.map_err(io::Error::other)?.into_inner()))
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "no answer in time"));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
