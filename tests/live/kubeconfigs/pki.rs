//! Keys and certificates, made to order.

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::x509::extension::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};
use testbed::jiff::Timestamp;
use testbed::{scratch_dir, tls_acceptor, unique};
use tokio::net::{TcpListener, TcpStream};

pub fn curve(curve: Nid) -> PKey<Private> {
    EcKey::generate(&EcGroup::from_curve_name(curve).unwrap()).unwrap().try_into().unwrap()
}

pub fn rsa(bits: u32) -> PKey<Private> {
    Rsa::generate(bits).unwrap().try_into().unwrap()
}

/// With no extension, it makes a certificate of X.509 version 1.
pub struct Order {
    pub common_name: String,
    pub key: PKey<Private>,
    /// A DNS name or an IP address.
    pub host: Option<String>,
    pub is_authority: bool,
    pub may_sign_certificates: bool,
    pub is_for_clients_only: bool,
    pub is_expired: bool,
    pub digest: MessageDigest,
}

pub struct Issued {
    certificate: X509,
    pub key: PKey<Private>,
    /// The certificate and all its issuers.
    pub chain: String,
    /// The path of the chain. The key is beside it, as `.key`.
    pub file: String,
}

impl Order {
    pub fn plain() -> Self {
        Self {
            common_name: unique("holder"),
            key: curve(Nid::X9_62_PRIME256V1),
            host: None,
            is_authority: false,
            may_sign_certificates: false,
            is_for_clients_only: false,
            is_expired: false,
            digest: MessageDigest::sha256(),
        }
    }

    pub fn authority() -> Self {
        Self { is_authority: true, ..Self::plain() }
    }

    pub fn server(host: &str) -> Self {
        Self { host: Some(host.into()), ..Self::plain() }
    }

    /// With no issuer, it signs itself. Its holder is in the privileged group.
    pub fn issue(self, issuer: Option<&Issued>) -> Issued {
        let mut name = X509Name::builder().unwrap();
        name.append_entry_by_text("CN", &self.common_name).unwrap();
        name.append_entry_by_text("O", "testbed:privileged").unwrap();
        let (name, mut builder) = (name.build(), X509::builder().unwrap());
        let in_days = |days: i64| Asn1Time::from_unix(Timestamp::now().as_second() + days * 86_400).unwrap();
        builder.set_serial_number(&BigNum::from_u32(1).unwrap().to_asn1_integer().unwrap()).unwrap();
        builder.set_subject_name(&name).unwrap();
        builder.set_issuer_name(issuer.map_or(&name, |issuer| issuer.certificate.subject_name())).unwrap();
        builder.set_pubkey(&self.key).unwrap();
        builder.set_not_before(&in_days(-2)).unwrap();
        builder.set_not_after(&in_days(if self.is_expired { -1 } else { 1 })).unwrap();

        let mut extensions = Vec::new();
        extensions.extend(self.is_authority.then(|| BasicConstraints::new().critical().ca().build()));
        extensions.extend(self.may_sign_certificates.then(|| KeyUsage::new().key_cert_sign().build()));
        extensions.extend(self.is_for_clients_only.then(|| ExtendedKeyUsage::new().client_auth().build()));
        if let Some(host) = &self.host {
            let mut names = SubjectAlternativeName::new();
            let names = if host.parse::<std::net::IpAddr>().is_ok() { names.ip(host) } else { names.dns(host) };
            extensions.push(names.build(&builder.x509v3_context(None, None)));
        }
        for extension in extensions {
            builder.set_version(2).unwrap();
            builder.append_extension(extension.unwrap()).unwrap();
        }
        builder.sign(issuer.map_or(&self.key, |issuer| &issuer.key), self.digest).unwrap();

        let (certificate, file) = (builder.build(), scratch_dir().join("holder.crt"));
        let chain =
            String::from_utf8(certificate.to_pem().unwrap()).unwrap() + issuer.map_or("", |issuer| &issuer.chain);
        std::fs::write(&file, &chain).unwrap();
        std::fs::write(file.with_extension("key"), self.key.private_key_to_pem_pkcs8().unwrap()).unwrap();
        Issued { certificate, key: self.key, chain, file: file.display().to_string() }
    }
}

impl Issued {
    pub fn key_file(&self) -> String {
        self.file.replace("holder.crt", "holder.key")
    }

    /// Ends TLS with this certificate at `listener`, and passes the bytes on to `upstream`.
    pub fn serve(&self, listener: TcpListener, upstream: String) {
        let tls = tls_acceptor(self.file.as_ref(), &[]);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, upstream) = (tls.accept(socket), TcpStream::connect(upstream.clone()));
                tokio::spawn(async {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut upstream.await?).await
                });
            }
        });
    }

    /// A file with this certificate and none of its issuers.
    pub fn alone(&self) -> String {
        testbed::scratch_file("alone.crt", self.certificate.to_pem().unwrap())
    }
}
