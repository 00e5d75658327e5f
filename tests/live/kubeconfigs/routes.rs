//! Servers behind a proxy or a path prefix.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{ControlPlane, Process, Tool, free_port, scratch_file};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::comparison::Case;
use super::pki::Order;
use super::{Kubeconfig, assert_sweeps, assert_sweeps_with};
use crate::scheduler::site::Site;

/// The login of the proxies, as it is written in a URL.
const LOGIN: &str = "me:p%40ss";

/// An HTTP and SOCKS5 proxy that needs a login and leads to one server only.
struct Tunnel {
    url: String,
    opened: Arc<AtomicUsize>,
}

impl Tunnel {
    async fn to(config: &Kubeconfig) -> Self {
        let server = config.cluster("server").split_once("://").unwrap().1.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tunnel = Self { url: format!("http://{LOGIN}@{}", listener.local_addr().unwrap()), opened: Arc::default() };
        let opened = tunnel.opened.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                opened.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(relay(client, server.clone()));
            }
        });
        tunnel
    }

    fn was_used(&self) -> bool {
        self.opened.swap(0, Ordering::Relaxed) > 0
    }
}

async fn relay(client: TcpStream, server: String) -> std::io::Result<()> {
    let (mut client, mut upstream) = (BufReader::new(client), TcpStream::connect(&server).await?);
    let port = upstream.peer_addr()?.port();
    if client.fill_buf().await?.first() == Some(&5) {
        accept_socks(&mut client, port).await?;
    } else {
        let mut head = String::new();
        while client.read_line(&mut head).await? > "\r\n".len() {}
        assert!(head.contains("Basic bWU6cEBzcw=="), "{head}");
        if head.starts_with("CONNECT ") {
            assert!(head.contains(&format!(":{port} HTTP/1.1")), "{head}");
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            assert!(head.contains(&format!(" http://{server}/")), "{head}");
            upstream.write_all(head.as_bytes()).await?;
        }
    }
    copy_bidirectional(&mut client, &mut upstream).await.map(drop)
}

async fn accept_socks(client: &mut BufReader<TcpStream>, port: u16) -> std::io::Result<()> {
    let [_version, methods] = client.read_u16().await?.to_be_bytes();
    client.read_exact(&mut vec![0; methods.into()]).await?;
    let (mut login, mut target) = ([0; 9], [0; 10]);
    client.write_all(&[5, 2]).await?;
    client.read_exact(&mut login).await?;
    assert_eq!(&login, b"\x01\x02me\x04p@ss");
    client.write_all(&[1, 0]).await?;
    client.read_exact(&mut target).await?;
    assert_eq!(target[8..], port.to_be_bytes());
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await
}

/// Both programs connect, and both go through the tunnel, or neither does.
async fn assert_route(case: Case, tunnel: &Tunnel, is_used: bool) {
    assert_eq!((case.kubectl_fault().await, tunnel.was_used()), (None, is_used));
    assert_eq!((case.sexton_fault().await, tunnel.was_used()), (None, is_used));
}

#[tokio::test]
async fn the_proxy_of_the_kubeconfig_is_used_whatever_no_proxy_says() {
    let site = Site::new().await;
    let config = Kubeconfig::of(&site.cluster.user());
    let tunnel = Tunnel::to(&config).await;
    let file = config.with_cluster("proxy-url", &tunnel.url).save();
    for exempt in ["", "127.0.0.1"] {
        assert_sweeps_with(&site, &file, |command| command.env("NO_PROXY", exempt)).await;
        assert!(tunnel.was_used(), "NO_PROXY={exempt}");
    }
}

#[tokio::test]
async fn a_socks_proxy_is_given_its_password() {
    let config = Kubeconfig::of(&ControlPlane::shared().await.user());
    let tunnel = Tunnel::to(&config).await;
    let config = config.with_cluster("proxy-url", &tunnel.url.replace("http", "socks5"));
    assert_route(Case::connects("SOCKS", config), &tunnel, true).await;
}

#[tokio::test]
async fn a_proxy_behind_tls_is_checked_against_the_clusters_authorities() {
    let config = Kubeconfig::of(&ControlPlane::shared().await.user());
    let (tunnel, listener) = (Tunnel::to(&config).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let config = config.with_cluster("proxy-url", &format!("https://{LOGIN}@{}", listener.local_addr().unwrap()));
    let certificate = Order::server("127.0.0.1").issue(None);
    certificate.serve(listener, tunnel.url.split_once('@').unwrap().1.to_owned());
    assert_route(Case::refused("unknown", config.clone(), "invalid peer certificate"), &tunnel, false).await;

    let both = std::fs::read_to_string(config.cluster("certificate-authority")).unwrap() + &certificate.chain;
    let config = config.with_cluster("certificate-authority", &scratch_file("both.crt", both));
    assert_route(Case::connects("known", config), &tunnel, true).await;
}

#[tokio::test]
async fn a_proxy_forwards_plain_http_with_no_tunnel() {
    let site = Site::new().await;
    let config = Kubeconfig::of(site.proxy.user());
    let tunnel = Tunnel::to(&config).await;
    assert_route(Case::connects("plain", config.with_cluster("proxy-url", &tunnel.url)), &tunnel, true).await;
}

#[tokio::test]
async fn https_proxy_is_used_unless_the_server_is_on_loopback_or_no_proxy_exempts_it() {
    let local = Kubeconfig::of(&ControlPlane::shared().await.user());
    let tunnel = Tunnel::to(&local).await;
    assert_route(Case::connects("loopback", local.clone()).with("HTTPS_PROXY", &tunnel.url), &tunnel, false).await;

    // This address leads to the same server, but does not count as loopback.
    let server = local.cluster("server").replace("127.0.0.1", "0.0.0.0");
    let remote = local.with_cluster("server", &server).with_cluster("tls-server-name", "127.0.0.1");
    let bare_proxy = tunnel.url.trim_start_matches("http://");
    for (exempt, is_used) in [
        (".example.test,", true),
        ("0.0.0.0:1", true),
        (server.trim_start_matches("https://"), false),
        ("localhost, 0.0.0.0/8", false),
        ("*", false),
    ] {
        let case = Case::connects(exempt, remote.clone()).with("https_proxy", bare_proxy).with("NO_PROXY", exempt);
        assert_route(case, &tunnel, is_used).await;
    }
}

#[tokio::test]
async fn a_server_url_may_have_a_path_prefix() {
    let site = Site::new().await;
    let (user, port) = (site.cluster.user(), free_port());
    let args = ["proxy", &format!("--port={port}"), "--api-prefix=/k8s/clusters/c-1/"];
    let gateway = Process::spawn("kubectl proxy", user.tool(Tool::KUBECTL, &args));
    gateway.wait_for_log("Starting to serve").await;
    for end in ["", "/"] {
        let server = format!("http://127.0.0.1:{port}/k8s/clusters/c-1{end}");
        assert_sweeps(&site, &Kubeconfig::of(&user).with_cluster("server", &server).save()).await;
    }
}
