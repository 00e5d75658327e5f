//! Servers behind a proxy or a path prefix.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{Process, Tool, free_port};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::{Kubeconfig, assert_sweeps, assert_sweeps_with};
use crate::scheduler::site::Site;

/// A CONNECT proxy that leads to one server only.
struct Tunnel {
    url: String,
    opened: Arc<AtomicUsize>,
}

impl Tunnel {
    async fn to(config: &Kubeconfig) -> Self {
        let server = config.cluster("server").trim_start_matches("https://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tunnel = Self { url: format!("http://{}", listener.local_addr().unwrap()), opened: Arc::default() };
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
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    assert!(head.starts_with(&format!("CONNECT {server} ")), "{head}");
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await.map(drop)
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
async fn https_proxy_is_used_unless_no_proxy_exempts_the_server() {
    let site = Site::new().await;
    let user = site.cluster.user();
    let tunnel = Tunnel::to(&Kubeconfig::of(&user)).await;
    for (exempt, is_used) in
        [(".example.test", true), ("localhost, 127.0.0.1", false), ("127.0.0.0/8", false), ("*", false)]
    {
        let variables = [("HTTPS_PROXY", tunnel.url.as_str()), ("NO_PROXY", exempt)];
        assert_sweeps_with(&site, &user.kubeconfig, |command| command.envs(variables)).await;
        assert_eq!(tunnel.was_used(), is_used, "NO_PROXY={exempt}");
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
