//! TLS for one connection.

use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::ConfigExt;
use kube::config::{AuthInfo, Config};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::dial::{Protocol, Socket};
use crate::cluster::error::root_cause;

/// A client certificate with its chain, and its key, as PEM.
#[derive(PartialEq)]
pub struct Identity {
    pub certificates: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Tls {
    settings: ClientConfig,
    server_name: Option<String>,
}

impl Tls {
    pub fn new(config: &Config, identity: Option<&Identity>) -> Result<Self, String> {
        let mut config = config.clone();
        config.auth_info = AuthInfo {
            client_certificate_data: identity.map(|identity| BASE64_STANDARD.encode(&identity.certificates)),
            client_key_data: identity.map(|identity| BASE64_STANDARD.encode(&identity.key).into()),
            ..AuthInfo::default()
        };
        if config.root_cert.is_none() {
            let (mut usable, roots) = (RootCertStore::empty(), rustls_native_certs::load_native_certs().certs);
            let roots = roots.into_iter().filter(|root| usable.add(root.clone()).is_ok());
            config.root_cert = Some(roots.map(|root| root.to_vec()).collect());
        }
        let settings = config.rustls_client_config().map_err(|error| root_cause(&error))?;
        Ok(Self { settings, server_name: config.tls_server_name })
    }

    pub async fn connect(&self, socket: Socket, host: &str, newest: Protocol) -> io::Result<(Socket, Protocol)> {
        let name = ServerName::try_from(self.server_name.as_deref().unwrap_or(host).to_owned());
        let mut settings = self.settings.clone();
        if newest == Protocol::Http2 {
            settings.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        }
        let stream = TlsConnector::from(Arc::new(settings)).connect(name.map_err(io::Error::other)?, socket).await?;
        let protocol =
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") { Protocol::Http2 } else { Protocol::Http1 };
        Ok((Box::new(stream), protocol))
    }
}
