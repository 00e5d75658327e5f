//! Carries requests to a server: TCP, proxies, TLS, and a pool of HTTP/2 or HTTP/1.1 connections.

mod dial;
mod environment;
mod http1;
mod http2;
mod pool;
mod proxy;
mod tls;

use std::io;

use bytes::Bytes;

pub use dial::{Dialer, Protocol};
pub use environment::proxy_from_environment;
pub use http1::Http1;
pub use pool::{Pool, Traffic};
pub use tls::{Identity, certificates};

pub type Body = http_body_util::combinators::UnsyncBoxBody<Bytes, io::Error>;

/// `name` says where the URL comes from. The URL itself is never quoted, since it may hold a password.
pub fn parse_url(name: &str, text: &str, may_have_a_path: bool) -> Result<http::Uri, String> {
    let url: http::Uri = text.parse().map_err(|_| format!("{name} is not a URL"))?;
    let authority = url.authority().map_or("", |authority| authority.as_str());
    // Such a password ends the host early, and would later be shown as a path.
    let has_a_late_at = authority.contains(':') && authority.matches('@').count() < text.matches('@').count();
    if has_a_late_at && !(may_have_a_path && url.port().is_some() && url.path().contains('@')) {
        return Err(format!("in {name}, a `/`, `?` or `#` in the password must be percent-encoded"));
    }
    Ok(url)
}

/// The URL without the user name and password that it may hold.
pub fn without_password(url: &http::Uri) -> String {
    let password = url.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    password.map_or(url.to_string(), |(password, _)| url.to_string().replacen(&format!("{password}@"), "", 1))
}

/// The value of a header for HTTP's basic authentication.
pub fn basic_authorization(user: &str, password: &str) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The host of a URL, without the brackets of an IPv6 address.
pub fn host(url: &http::Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn is_secure(url: &http::Uri) -> bool {
    url.scheme_str() == Some("https")
}
