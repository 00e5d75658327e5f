//! The server's side of TLS.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Presents the chain in `NAME.crt`, whose key is in `NAME.key`, and offers `protocols` by ALPN.
pub fn tls_acceptor(certificate: &Path, protocols: &[&str]) -> TlsAcceptor {
    let chain = CertificateDer::pem_file_iter(certificate).expect("read a certificate").flatten().collect();
    let key = PrivateKeyDer::from_pem_file(certificate.with_extension("key")).expect("read a key");
    #[allow(deprecated, reason = "kube is on ring, and a second provider in one process panics")]
    let mut config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).expect("set up TLS");
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    Arc::new(config).into()
}
