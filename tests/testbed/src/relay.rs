//! A TCP relay in front of the API server. It leaves TLS and HTTP/2 as they are, and counts connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

use crate::User;

/// It runs in the caller's runtime, so a test that uses it must not block.
pub struct Relay {
    user: User,
    opened: Arc<AtomicUsize>,
    silence: Arc<Notify>,
    server: JoinHandle<()>,
}

impl Relay {
    pub async fn start(user: &User) -> Self {
        let config = std::fs::read(&user.kubeconfig).expect("read the kubeconfig");
        let config: Value = serde_json::from_slice(&config).expect("a kubeconfig in JSON");
        let mut cluster = config["clusters"][0]["cluster"].clone();
        let upstream = cluster["server"].as_str().expect("a server").trim_start_matches("https://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen on loopback");
        cluster["server"] = json!(format!("https://{}", listener.local_addr().expect("a bound address")));
        let (opened, silence) = (Arc::<AtomicUsize>::default(), Arc::<Notify>::default());
        let (count, signal) = (opened.clone(), silence.clone());
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                connections.spawn(carry(client, upstream.clone(), signal.clone()));
            }
        });
        Self { user: User::new(&user.name, &user.token, &cluster), opened, silence, server }
    }

    /// The same user, with a kubeconfig that points at the relay.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// How many connections were opened so far.
    pub fn opened(&self) -> usize {
        self.opened.load(Ordering::Relaxed)
    }

    /// Keeps the present connections open but carries nothing more on them, like a firewall that forgot them.
    pub fn silence_connections(&self) {
        self.silence.notify_waiters();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn carry(mut client: TcpStream, upstream: String, silence: Arc<Notify>) -> std::io::Result<()> {
    let silenced = silence.notified();
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        end = copy_bidirectional(&mut client, &mut server) => end.map(drop),
        () = silenced => std::future::pending().await,
    }
}
