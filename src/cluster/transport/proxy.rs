//! HTTP and SOCKS5 proxies.

use std::io;

use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tower::{Service, service_fn};

use super::basic_authorization;
use super::dial::Socket;

pub struct Proxy {
    /// It has a port, and no password.
    pub url: Uri,
    login: Option<(String, String)>,
}

impl Proxy {
    pub fn new(url: &Uri) -> Result<Self, String> {
        let scheme = url.scheme_str().unwrap_or_default();
        let usual_port = match scheme {
            "http" => 80,
            "https" => 443,
            "socks5" | "socks5h" => 1080,
            _ => return Err("a proxy's URL must begin with http://, https:// or socks5://".into()),
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = url.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(|(login, _)| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (decode(user), decode(password))
        });
        let address = format!("{scheme}://{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(usual_port));
        Ok(Self { url: address.parse().map_err(|_| "the proxy's URL has no host")?, login })
    }

    pub fn is_socks(&self) -> bool {
        matches!(self.url.scheme_str(), Some("socks5" | "socks5h"))
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<HeaderValue> {
        self.login.as_ref().and_then(|(user, password)| basic_authorization(user, password).try_into().ok())
    }

    /// Asks the proxy at the other end of `socket` to lead it on to `server`.
    pub async fn tunnel(&self, socket: Socket, server: &Uri) -> io::Result<Socket> {
        let mut socket = Some(TokioIo::new(socket));
        let connected = service_fn(move |_: Uri| {
            std::future::ready(socket.take().ok_or_else(|| io::Error::from(io::ErrorKind::NotConnected)))
        });
        let tunnel = if self.is_socks() {
            let mut socks = SocksV5::new(self.url.clone(), connected);
            if let Some((user, password)) = self.login.clone() {
                socks = socks.with_auth(user, password);
            }
            socks.call(server.clone()).await.map_err(io::Error::other)?
        } else {
            let mut http = Tunnel::new(self.url.clone(), connected);
            if let Some(authorization) = self.authorization() {
                http = http.with_auth(authorization);
            }
            http.call(server.clone()).await.map_err(io::Error::other)?
        };
        Ok(tunnel.into_inner())
    }
}
