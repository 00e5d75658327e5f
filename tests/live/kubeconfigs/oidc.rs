//! An expired OIDC token is refreshed at its issuer.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use testbed::{ControlPlane, Fault, Proxy, Reply, Service, scratch_dir, scratch_file};
use tokio::net::TcpListener;

use super::Kubeconfig;
use super::comparison::{Case, assert_both_agree};
use super::pki::{Issued, Order};

fn id_token(expiry: u64) -> String {
    format!("e30.{}.c2lnbmVk", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
}

/// An issuer behind HTTPS, and an API server that takes only the token that it issues.
struct Scene {
    issuer: Service,
    url: String,
    certificate: Issued,
    gateway: Proxy,
}

impl Scene {
    async fn new() -> Self {
        let (cluster, fresh) = (ControlPlane::shared().await, id_token(9_999_999_999));
        let gateway = Proxy::start_with_tls(&cluster, &cluster.user()).await;
        let wanted = format!("Bearer {fresh}");
        gateway.inject(Fault::status(401), move |request| {
            request.headers.get("authorization").is_none_or(|given| *given != wanted)
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let endpoint = format!("{url}/token");
        // It wants the client's name in the form, which is the second way that is tried.
        let issuer = Service::start(move |request| {
            let form = String::from_utf8_lossy(&request.body);
            match request.path.as_str() {
                "/.well-known/openid-configuration" => Reply::json(json!({"token_endpoint": endpoint})),
                "/token" if form.contains("client_id=sexton") && form.contains("refresh_token=first") => {
                    Reply::json(json!({"access_token": "unused", "id_token": fresh, "refresh_token": "second"}))
                }
                "/token" if form.contains("refresh_token=for-access") => Reply::json(json!({"access_token": "unused"})),
                _ => Reply::status(400).body(&form),
            }
        })
        .await;
        let certificate = Order::server("127.0.0.1").issue(None);
        certificate.serve(listener, issuer.host().to_owned());
        Self { issuer, url, certificate, gateway }
    }

    fn config(&self, refresh_token: &str, authority: &str) -> Kubeconfig {
        let settings = json!({"idp-issuer-url": self.url, "client-id": "sexton", "id-token": id_token(1),
            "refresh-token": refresh_token, "idp-certificate-authority": authority});
        Kubeconfig::of(self.gateway.user()).with_login(json!({"auth-provider": {"name": "oidc", "config": settings}}))
    }
}

#[tokio::test]
async fn the_refreshed_tokens_are_saved_and_serve_both_programs() {
    let scene = Scene::new().await;
    let config = scene.config("first", &scene.certificate.file);
    assert_eq!(Case::connects("kubectl refreshes", config.clone()).kubectl_fault().await, None);

    let file = scratch_file("config", format!("# A comment\n{}", config.yaml()));
    let case = || Case::file_connects("Sexton refreshes", file.clone());
    assert_eq!(case().sexton_fault().await, None);
    let saved = fs::read_to_string(&file).unwrap();
    assert!(saved.starts_with("# A comment\n") && saved.contains(r#"refresh-token: "second""#), "{saved}");

    let asked = scene.issuer.requests().len();
    assert_both_agree([case()]).await;
    assert_eq!(scene.issuer.requests().len(), asked);
}

#[tokio::test]
async fn a_linked_kubeconfig_is_not_saved_while_kubectl_holds_its_lock() {
    let scene = Scene::new().await;
    let (before, folder) = (scene.config("first", &scene.certificate.file).yaml(), scratch_dir());
    std::os::unix::fs::symlink(scratch_file("config", &before), folder.join("link")).unwrap();
    fs::write(folder.join("link.lock"), "").unwrap();
    let case = Case::file_connects("locked", folder.join("link").display().to_string());
    assert_eq!(case.sexton_fault().await, None);
    assert_eq!(fs::read_to_string(folder.join("link")).unwrap(), before);
}

#[tokio::test]
async fn a_refused_refresh_or_an_unknown_issuer_ends_the_login() {
    let scene = Scene::new().await;
    assert_both_agree([
        Case::refused("revoked", scene.config("revoked", &scene.certificate.file), "400 Bad Request; log in again\n"),
        Case::refused("no ID token", scene.config("for-access", &scene.certificate.file), "gave no new ID token"),
        Case::refused("unknown", scene.config("first", ""), "invalid peer certificate"),
    ])
    .await;
}
