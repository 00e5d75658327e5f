//! A write is sent again only if the server says that it has not seen it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use h2::Reason;
use serde_json::json;
use testbed::{Output, Tool, scratch_dir, scratch_file, tls_acceptor};
use tokio::net::TcpListener;

use super::{config_map, config_maps};

/// How often a server that resets every stream with `reason` gets one create.
async fn times_sent(reason: Reason) -> usize {
    let (folder, mut openssl) = (scratch_dir(), Tool::OPENSSL.command());
    openssl.current_dir(&folder).args(["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=server"]);
    openssl.args(["-keyout", "server.key", "-out", "server.crt"]);
    Output::of(openssl).await.exits(0);
    let tls = tls_acceptor(&folder.join("server.crt"), &["h2"]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let seen = Arc::new(AtomicUsize::new(0));
    let count = seen.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let mut connection = h2::server::handshake(tls.accept(socket).await.unwrap()).await.unwrap();
            let count = count.clone();
            tokio::spawn(async move {
                while let Some(Ok((_request, mut response))) = connection.accept().await {
                    count.fetch_add(1, Ordering::Relaxed);
                    response.send_reset(reason);
                }
            });
        }
    });
    let config = json!({
        "clusters": [{"name": "mock", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
        "current-context": "mock",
    });
    let kubeconfig = scratch_file("config", config.to_string());
    let client = super::connect(&testbed::User { name: String::new(), token: String::new(), kubeconfig }).await;
    assert!(client.create(&config_maps(), &config_map("any", "one")).await.is_err());
    seen.load(Ordering::Relaxed)
}

#[tokio::test]
async fn a_write_whose_stream_is_refused_is_sent_again() {
    assert!(times_sent(Reason::REFUSED_STREAM).await > 1);
}

#[tokio::test]
async fn a_write_whose_stream_breaks_is_not_sent_again() {
    assert_eq!(times_sent(Reason::INTERNAL_ERROR).await, 1);
}
