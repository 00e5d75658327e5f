//! An HTTP service on loopback, for lookups to ask and CloudEvents to reach.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use crate::jiff::Timestamp;
use crate::{Gate, Request, eventually};

/// What a [`Service`] answers, and when.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
    delay: Duration,
    gate: Option<Gate>,
}

impl Reply {
    /// A 200 with this JSON.
    pub fn json(body: Value) -> Self {
        Self::status(200).header("content-type", "application/json").body(&body.to_string())
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::status(200).held(&Gate::default())
    }

    pub fn body(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Answers when the gate opens.
    pub fn held(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }
}

/// Serves until it is dropped. It runs in the caller's runtime, so a test that uses it must not block.
pub struct Service {
    host: String,
    state: Arc<Mutex<State>>,
    server: JoinHandle<()>,
}

struct State {
    answer: Box<dyn FnMut(&Request) -> Reply + Send>,
    requests: Vec<Request>,
}

impl Service {
    pub async fn start(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen on loopback");
        let host = listener.local_addr().expect("a bound address").to_string();
        let state = Arc::new(Mutex::new(State { answer: Box::new(answer), requests: Vec::new() }));
        let shared = state.clone();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let state = shared.clone();
                let handler = service_fn(move |request| handle(state.clone(), request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), handler));
            }
        });
        Self { host, state, server }
    }

    /// Replaces how it answers from now on.
    pub fn answer(&self, answer: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state.lock().unwrap().answer = Box::new(answer);
    }

    /// `HOST:PORT`, for `--allow-host`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The URL, with no slash at its end.
    pub fn url(&self) -> String {
        format!("http://{}", self.host)
    }

    /// Every request so far, in order of arrival, answered or not.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Waits until at least `count` requests have arrived.
    pub async fn wait_for(&self, count: usize) {
        eventually(&format!("the service has {count} requests"), async || self.requests().len() >= count).await;
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(state: Arc<Mutex<State>>, request: http::Request<Incoming>) -> anyhow::Result<Response<Full<Bytes>>> {
    let (http::request::Parts { method, uri, headers, .. }, body) = request.into_parts();
    let (path, query) = (uri.path().to_owned(), uri.query().unwrap_or_default().to_owned());
    let body = body.collect().await?.to_bytes();
    let request = Request { method, path, query, headers, body, arrived: Instant::now(), time: Timestamp::now() };
    let reply = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        (state.answer)(&request)
    };
    tokio::time::sleep(reply.delay).await;
    if let Some(gate) = &reply.gate {
        gate.pass().await;
    }
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(reply.body.into())?)
}
