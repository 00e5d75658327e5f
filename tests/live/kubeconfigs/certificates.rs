//! Sexton takes the keys and certificates that kubectl takes, and refuses those that it refuses.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use serde_json::json;
use testbed::{ControlPlane, Options, scratch_file, script};

use super::comparison::{Case, assert_both_agree};
use super::pki::{Issued, Order, curve, rsa};
use super::{Kubeconfig, credential};

const INVALID: &str = "invalid peer certificate";

#[tokio::test]
async fn client_certificates() {
    let root = Order::authority().issue(None);
    let flags = vec![format!("--client-ca-file={}", root.file)];
    let cluster = ControlPlane::private(Options { flags, ..Options::default() }).await;
    let config = Kubeconfig::of(&cluster.user());
    let files = |certificate: &str, key: &str| {
        config.clone().with_login(json!({"client-certificate": certificate, "client-key": key}))
    };
    let holding = |issued: &Issued| files(&issued.file, &issued.key_file());
    let with_key = |key| Order { key, is_for_clients_only: true, ..Order::plain() }.issue(Some(&root));

    let (old, large) = (with_key(rsa(1024)), with_key(curve(Nid::SECP521R1)));
    let pkcs1 = scratch_file("key", old.key.rsa().unwrap().private_key_to_pem().unwrap());
    let parameters = b"-----BEGIN EC PARAMETERS-----\nBgUrgQQAIw==\n-----END EC PARAMETERS-----\n".as_slice();
    let sec1 = scratch_file("key", [parameters, &large.key.ec_key().unwrap().private_key_to_pem().unwrap()].concat());
    let first_version = Order::plain().issue(Some(&root));
    let key = std::fs::read_to_string(first_version.key_file()).unwrap();
    let both = scratch_file("both.pem", format!("Made by hand\n{key}{}", first_version.chain));
    let folded = |text: &str| format!("{}\n", BASE64_STANDARD.encode(text));
    let inline = json!({"client-certificate-data": folded(&first_version.chain), "client-key-data": folded(&key)});
    let issued = credential(json!({"clientCertificateData": first_version.chain, "clientKeyData": key}));
    let plugin = script("login", &format!("cat '{}'", scratch_file("credential", issued)));
    let intermediate = Order::authority().issue(Some(&root));

    assert_both_agree([
        Case::connects("X.509 version 1", holding(&first_version)),
        Case::connects("RSA of 1,024 bits, in PKCS #1", files(&old.file, &pkcs1)),
        Case::connects("P-521, in SEC 1", files(&large.file, &sec1)),
        Case::connects("Ed25519", holding(&with_key(PKey::generate_ed25519().unwrap()))),
        Case::connects("an intermediate issuer", holding(&Order::plain().issue(Some(&intermediate)))),
        Case::connects("one file for both", files(&both, &both)),
        Case::connects("base64 with line ends", config.clone().with_login(inline)),
        Case::connects("from an exec plugin", config.clone().with_plugin(&plugin)),
        Case::refused("another's key", files(&large.file, &first_version.key_file()), "client certificate"),
    ])
    .await;
}

#[tokio::test]
async fn server_certificates() {
    let root = Order::authority().issue(None);
    let intermediate = Order::authority().issue(Some(&root));
    let by_root = |order: Order| (order.issue(Some(&root)), root.file.clone());
    let under = |issuer: &Issued, order: Order| (order.issue(Some(issuer)), issuer.alone());
    let pinned = |issued: Issued| {
        let file = issued.alone();
        (issued, file)
    };
    let ordinary = || Order::server("*.cluster.test");
    let (no_authority, unmarked) = (by_root(ordinary()).0, Order { may_sign_certificates: true, ..Order::plain() });
    // As while a cluster's authority is rotated.
    let namesakes = [(); 3].map(|()| Order { common_name: "kubernetes".into(), ..Order::authority() }.issue(None));
    let rotating = scratch_file("both.crt", namesakes[0].chain.clone() + &namesakes[1].chain);
    let by_namesake = |number: usize| (ordinary().issue(Some(&namesakes[number])), rotating.clone());
    let served = [
        ("old-authority", by_namesake(0), None),
        ("new-authority", by_namesake(1), None),
        ("third-authority", by_namesake(2), Some(INVALID)),
        ("ordinary", by_root(ordinary()), None),
        ("self-signed", pinned(ordinary().issue(None)), None),
        ("own-authority", pinned(Order { is_authority: true, ..ordinary() }.issue(None)), None),
        ("pinned", pinned(ordinary().issue(Some(&root))), None),
        ("intermediate-as-authority", under(&intermediate, ordinary()), None),
        ("version-1-authority", under(&Order::plain().issue(None), ordinary()), None),
        ("p521", by_root(Order { key: curve(Nid::SECP521R1), ..ordinary() }), None),
        ("wrong-name", by_root(Order::server("other.cluster.test")), Some(INVALID)),
        ("partial-wildcard", by_root(Order::server("partial*.cluster.test")), Some(INVALID)),
        ("pinned-wrong-name", pinned(Order::server("other.cluster.test").issue(None)), Some(INVALID)),
        ("cn", by_root(Order { common_name: "cn.cluster.test".into(), ..Order::server("127.0.0.1") }), Some(INVALID)),
        ("expired", by_root(Order { is_expired: true, ..ordinary() }), Some(INVALID)),
        ("pinned-expired", pinned(Order { is_expired: true, ..ordinary() }.issue(Some(&root))), Some(INVALID)),
        (
            "expired-authority",
            under(&Order { is_expired: true, ..Order::authority() }.issue(None), ordinary()),
            Some(INVALID),
        ),
        ("sha1", by_root(Order { digest: MessageDigest::sha1(), ..ordinary() }), Some(INVALID)),
        ("for-clients", by_root(Order { is_for_clients_only: true, ..ordinary() }), Some(INVALID)),
        ("issued-by-a-server", (ordinary().issue(Some(&no_authority)), root.file.clone()), Some(INVALID)),
        ("unmarked-authority", under(&unmarked.issue(None), ordinary()), Some(INVALID)),
    ];
    // The API server picks the certificate by the name that the client asks for.
    let flags = served.iter().map(|(name, (issued, _), _)| {
        format!("--tls-sni-cert-key={},{}:{name}.cluster.test", issued.file, issued.key_file())
    });
    let cluster = ControlPlane::private(Options { flags: flags.collect(), ..Options::default() }).await;
    let usual = Kubeconfig::of(&cluster.user());
    let config = |name: &str, authority: &str| {
        let named = usual.clone().with_cluster("tls-server-name", &format!("{name}.cluster.test"));
        named.with_cluster("certificate-authority", authority)
    };
    let cases = served.iter().map(|(name, (_, authority), refusal)| match refusal {
        Some(words) => Case::refused(name, config(name, authority), words),
        None => Case::connects(name, config(name, authority)),
    });

    let unchecked = |mut config: Kubeconfig| {
        config.0["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = json!(true);
        config
    };
    let junk = "-----BEGIN CERTIFICATE-----\nanVuaw==\n-----END CERTIFICATE-----\n";
    let bundle = scratch_file("bundle.crt", format!("# Ours\n{junk}{}", root.chain));
    let unrelated = Order::authority().issue(None).file;
    let others = [
        Case::connects("a bundle with junk", config("ordinary", &bundle)),
        Case::connects("the system's roots", config("ordinary", "")).with("SSL_CERT_FILE", &root.file),
        Case::connects("no check", unchecked(config("expired", ""))),
        Case::refused("no authority", config("ordinary", ""), INVALID),
        Case::refused("an unrelated one", config("ordinary", &unrelated), INVALID).with("SSL_CERT_FILE", &root.file),
        Case::refused("a wrong address", usual.clone().with_cluster("tls-server-name", "127.0.0.2"), INVALID),
        Case::refused("only junk", config("ordinary", &scratch_file("junk.crt", junk)), "holds no certificate"),
        Case::refused("no check and an authority", unchecked(config("expired", &root.file)), "only one"),
    ];
    assert_both_agree(cases.chain(others)).await;
}
