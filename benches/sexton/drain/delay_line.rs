//! A TCP relay that makes the API server seem far away. TLS passes through it untouched.

use std::time::Duration;

use bytes::BytesMut;
use serde_json::{Value, json};
use testbed::{User, scratch_file};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

pub struct DelayLine {
    /// The same user, with a kubeconfig that points at the relay.
    pub user: User,
    _listener: AbortOnDropHandle<()>,
}

impl DelayLine {
    pub async fn start(user: &User, round_trip: Duration) -> Self {
        let kubeconfig = std::fs::read(&user.kubeconfig).expect("read a kubeconfig");
        let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).expect("a kubeconfig in JSON");
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        let upstream = server.as_str().and_then(|url| url.strip_prefix("https://")).expect("a server").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen on loopback");
        *server = json!(format!("https://{}", listener.local_addr().expect("a bound address")));
        let accepting = tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.expect("accept a connection");
                tokio::spawn(relay(client, upstream.clone(), round_trip / 2));
            }
        });
        let kubeconfig = scratch_file("kubeconfig", kubeconfig.to_string());
        Self { user: User { kubeconfig, ..user.clone() }, _listener: AbortOnDropHandle::new(accepting) }
    }
}

async fn relay(client: TcpStream, upstream: String, delay: Duration) -> io::Result<()> {
    let server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::try_join!(carry(from_client, to_server, delay), carry(from_server, to_client, delay)).map(drop)
}

/// Reads on while earlier bytes wait, so that the delay does not limit the bandwidth.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let (sender, mut in_transit) = mpsc::unbounded_channel();
    let reading = async move {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(16 << 10);
            if from.read_buf(&mut buffer).await? == 0 || sender.send((Instant::now() + delay, buffer.split())).is_err()
            {
                return io::Result::Ok(());
            }
        }
    };
    let writing = async move {
        while let Some((due, bytes)) = in_transit.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(reading, writing).map(drop)
}
