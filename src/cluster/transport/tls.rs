//! TLS for one connection. It is OpenSSL's, since rustls refuses keys and certificates that kubectl takes.

use std::cmp::Ordering;
use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::LazyLock;

use kube::config::Config;
use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslMethod, SslMode, SslVerifyMode, SslVersion};
use openssl::x509::store::{X509Store, X509StoreBuilder};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509, X509Ref, X509StoreContextRef, X509VerifyResult};
use tokio_openssl::SslStream;

use super::dial::{Protocol, Socket};

/// Those of TLS 1.2. They all have forward secrecy.
const CIPHERS: &str = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1";
/// As in kubectl, this allows RSA keys from 1,024 bits, and no certificate that is signed with SHA-1 or MD5.
const KUBECTL_SECURITY_LEVEL: u32 = 1;

/// Loaded on first use, since they take time and memory.
static SYSTEM_ROOTS: LazyLock<Vec<X509>> = LazyLock::new(|| {
    rustls_native_certs::load_native_certs().certs.iter().filter_map(|root| X509::from_der(root).ok()).collect()
});

/// A client certificate with its chain, and its key, as PEM.
#[derive(PartialEq)]
pub struct Identity {
    pub certificates: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Tls {
    context: SslContext,
    /// If there are any, the system's roots are not trusted.
    authorities: Option<Vec<X509>>,
    /// A Pod's authorities are read again for each connection, since they rotate.
    authority_file: Option<PathBuf>,
    server_name: Option<String>,
    verifies: bool,
}

/// The certificates in a PEM file, as DER. As in kubectl, what cannot be read is passed over.
pub fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    let text = String::from_utf8_lossy(pem);
    let blocks = text.split_inclusive("-----END CERTIFICATE-----");
    blocks.filter_map(|block| X509::from_pem(block.as_bytes()).ok()?.to_der().ok()).collect()
}

fn parse(certificates: &[Vec<u8>]) -> Vec<X509> {
    certificates.iter().filter_map(|der| X509::from_der(der).ok()).collect()
}

impl Tls {
    pub fn new(config: &Config, identity: Option<&Identity>) -> Result<Self, String> {
        let mut context = context().map_err(|error| format!("cannot set up TLS: {}", reason(&error)))?;
        if config.root_cert.is_some() || config.accept_invalid_certs || identity.is_some() {
            context.set_security_level(KUBECTL_SECURITY_LEVEL);
        }
        if let Some(identity) = identity {
            present(&mut context, identity)?;
        }
        Ok(Self {
            context: context.build(),
            authorities: config.root_cert.as_deref().map(parse),
            authority_file: config.root_cert_file.clone(),
            server_name: config.tls_server_name.clone(),
            verifies: !config.accept_invalid_certs,
        })
    }

    /// With `only`, that authority alone is trusted. A certificate that is refused gives `InvalidData`.
    pub async fn connect(
        &self,
        socket: Socket,
        host: &str,
        newest: Protocol,
        only: Option<X509>,
    ) -> io::Result<(Socket, Protocol)> {
        let mut ssl = self.settings(self.server_name.as_deref().unwrap_or(host), newest)?;
        if self.verifies {
            let authorities = only.map(|authority| vec![authority]).or_else(|| self.authorities());
            ssl.set_verify_cert_store(store_of(authorities.as_deref().unwrap_or_else(|| &SYSTEM_ROOTS))?)?;
        } else {
            ssl.set_verify(SslVerifyMode::NONE);
        }
        let mut stream = SslStream::new(ssl, socket)?;
        if let Err(error) = Pin::new(&mut stream).connect().await {
            let verdict = stream.ssl().verify_result();
            return Err(if self.verifies && verdict != X509VerifyResult::OK {
                io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("invalid peer certificate: {}", verdict.error_string()),
                )
            } else {
                let cause = error.ssl_error().map_or_else(|| error.to_string(), reason);
                io::Error::other(format!("the TLS handshake failed: {cause}"))
            });
        }
        let is_http2 = stream.ssl().selected_alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), if is_http2 { Protocol::Http2 } else { Protocol::Http1 }))
    }

    fn settings(&self, name: &str, newest: Protocol) -> io::Result<Ssl> {
        let (mut ssl, name) = (Ssl::new(&self.context)?, name.trim_matches(['[', ']']).trim_end_matches('.'));
        // OpenSSL would check no name at all, or take any name in that domain.
        if name.is_empty() || name.starts_with('.') {
            return Err(io::Error::other("the server's name is not valid"));
        }
        ssl.set_alpn_protos(if newest == Protocol::Http2 { b"\x02h2\x08http/1.1" } else { b"\x08http/1.1" })?;
        if let Ok(address) = name.parse() {
            ssl.param_mut().set_ip(address)?;
        } else {
            ssl.set_hostname(name)?;
            ssl.param_mut().set_host(name)?;
        }
        // As in kubectl, a name in the CN does not count, and any certificate can be named as the authority.
        ssl.param_mut().set_hostflags(X509CheckFlags::NEVER_CHECK_SUBJECT | X509CheckFlags::NO_PARTIAL_WILDCARDS);
        ssl.param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        Ok(ssl)
    }

    fn authorities(&self) -> Option<Vec<X509>> {
        let file = self.authority_file.as_ref().and_then(|file| std::fs::read(file).ok());
        let fresh = file.map(|pem| parse(&certificates(&pem))).filter(|fresh| !fresh.is_empty());
        fresh.or_else(|| self.authorities.clone())
    }

    /// The authorities that have the same name as another.
    pub fn namesakes(&self) -> Vec<X509> {
        let all = self.authorities().unwrap_or_default();
        let have_one_name = |a: &X509, b: &X509| a.subject_name().try_cmp(b.subject_name()).is_ok_and(Ordering::is_eq);
        all.iter().filter(|own| all.iter().any(|other| other != *own && have_one_name(own, other))).cloned().collect()
    }
}

fn store_of(roots: &[X509]) -> Result<X509Store, ErrorStack> {
    let mut store = X509StoreBuilder::new()?;
    roots.iter().try_for_each(|root| store.add_cert(root.clone()))?;
    Ok(store.build())
}

/// Not an `SslConnector`, which would load the system's roots at once.
fn context() -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_verify_callback(SslVerifyMode::PEER, also_check_issuer);
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_cipher_list(CIPHERS)?;
    // A write that would block is tried again from another buffer, and an idle connection holds none.
    context.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE | SslMode::RELEASE_BUFFERS);
    context.set_read_ahead(true);
    Ok(context)
}

/// OpenSSL lets a root of version 3 issue certificates without basic constraints, and kubectl does not.
/// Where they are present, OpenSSL has checked them.
fn also_check_issuer(is_valid: bool, chain: &mut X509StoreContextRef) -> bool {
    const BASIC_CONSTRAINTS: &[u8] = b"\x06\x03\x55\x1d\x13";
    let may_issue = |issuer: &X509Ref| {
        issuer.version() == 0 || issuer.to_der().unwrap_or_default().windows(5).any(|part| part == BASIC_CONSTRAINTS)
    };
    if is_valid && chain.error_depth() > 0 && !chain.current_cert().is_some_and(may_issue) {
        chain.set_error(X509VerifyResult::APPLICATION_VERIFICATION);
        return false;
    }
    is_valid
}

fn present(context: &mut SslContextBuilder, identity: &Identity) -> Result<(), String> {
    let mut chain = parse(&certificates(&identity.certificates)).into_iter();
    let own = chain.next().ok_or("the client certificate is not a certificate in PEM")?;
    // The empty passphrase keeps OpenSSL from asking for one.
    let key = PKey::private_key_from_pem_passphrase(&identity.key, b"")
        .map_err(|_| "the client key is not a key in PEM, or has a passphrase")?;
    let mut apply = || {
        context.set_certificate(&own)?;
        chain.try_for_each(|issuer| context.add_extra_chain_cert(issuer))?;
        context.set_private_key(&key)?;
        context.check_private_key()
    };
    apply().map_err(|error| format!("cannot use the client certificate: {}", reason(&error)))
}

/// OpenSSL's own message also has codes and lines of its source.
fn reason(errors: &ErrorStack) -> String {
    errors.errors().iter().find_map(|error| error.reason()).unwrap_or("unknown error").to_owned()
}
