//! An HTTP proxy in front of the real API server, which injects faults.

mod body;
mod fault;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::Response;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use self::body::{Body, Chunks, Flow};
pub use self::fault::{Fault, Gate, Request};
use crate::jiff::Timestamp;
use crate::{ControlPlane, User, control_plane, tls_acceptor};

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

/// Forwards one user's requests until told otherwise. It runs in the caller's runtime, so a test
/// that uses it must not block.
pub struct Proxy {
    user: User,
    state: Arc<State>,
    server: JoinHandle<()>,
}

struct State {
    // Keeps a private control plane up.
    _cluster: ControlPlane,
    upstream: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    upstream_url: String,
    token: String,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Request>>,
    watches: Mutex<Vec<(Request, watch::Sender<Flow>)>>,
}

impl Proxy {
    pub async fn start(cluster: &ControlPlane, user: &User) -> Self {
        Self::listen(cluster, user, None).await
    }

    /// As [`Self::start`], but over HTTPS, so that clients send their tokens. It speaks only HTTP/1.1.
    /// Its kubeconfig does not check the certificate, so it works on a false clock too.
    pub async fn start_with_tls(cluster: &ControlPlane, user: &User) -> Self {
        Self::listen(cluster, user, Some(tls_acceptor(&cluster.servers.certificate, &[]))).await
    }

    async fn listen(cluster: &ControlPlane, user: &User, acceptor: Option<TlsAcceptor>) -> Self {
        let config = control_plane::config(user).await.expect("read the kubeconfig");
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = config.rustls_https_connector_with_connector(tcp).expect("set up TLS");
        let state = Arc::new(State {
            _cluster: cluster.clone(),
            upstream: Client::builder(TokioExecutor::new()).build(tls),
            upstream_url: config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            token: user.token.clone(),
            rule: Mutex::new(Box::new(|_| Fault::Pass)),
            requests: Mutex::default(),
            watches: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen on loopback");
        let address = listener.local_addr().expect("a bound address");
        let entry = match acceptor {
            Some(_) => json!({"server": format!("https://{address}"), "insecure-skip-tls-verify": true}),
            None => json!({"server": format!("http://{address}")}),
        };
        Self {
            user: User::new(&user.name, &user.token, &entry),
            server: tokio::spawn(serve(listener, acceptor, state.clone())),
            state,
        }
    }

    /// The same user, with a kubeconfig that points at the proxy.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// Lets `rule` choose the fate of each request from now on.
    pub fn steer(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    /// Gives `fault` to the requests that match from now on, and passes the others.
    pub fn inject(&self, fault: Fault, mut matches: impl FnMut(&Request) -> bool + Send + 'static) {
        self.steer(move |request| if matches(request) { fault.clone() } else { Fault::Pass });
    }

    /// Passes every new request.
    pub fn heal(&self) {
        self.steer(|_| Fault::Pass);
    }

    /// The requests that match, in order of arrival, whatever became of them.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        let requests = self.state.requests.lock().unwrap();
        requests.iter().filter(|request| matches(request)).cloned().collect()
    }

    /// How many watches of a resource are running.
    pub fn open_watches(&self, plural: &str) -> usize {
        let watches = self.state.watches.lock().unwrap();
        watches.iter().filter(|(request, sender)| request.is_for(plural) && !sender.is_closed()).count()
    }

    /// Keeps the running watches of a resource open, but sends nothing more. Returns their number.
    pub fn silence_watches(&self, plural: &str) -> usize {
        self.set_flow(plural, Flow::Silent)
    }

    /// Drops the connections of the running watches of a resource. Returns their number.
    pub fn break_watches(&self, plural: &str) -> usize {
        self.set_flow(plural, Flow::Broken)
    }

    fn set_flow(&self, plural: &str, flow: Flow) -> usize {
        let watches = self.state.watches.lock().unwrap();
        watches.iter().filter(|(request, sender)| request.is_for(plural) && sender.send(flow).is_ok()).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, acceptor: Option<TlsAcceptor>, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let _ = socket.set_nodelay(true);
        let state = state.clone();
        // An error from the handler makes hyper drop the connection.
        let service = service_fn(move |request| state.clone().handle(request));
        let (acceptor, http) = (acceptor.clone(), http1::Builder::new());
        connections.spawn(async move {
            match acceptor {
                Some(tls) => http.serve_connection(TokioIo::new(tls.accept(socket).await?), service).await?,
                None => http.serve_connection(TokioIo::new(socket), service).await?,
            }
            anyhow::Ok(())
        });
        while connections.try_join_next().is_some() {}
    }
}

impl State {
    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Response<Body>> {
        let (arrived, time) = (Instant::now(), Timestamp::now());
        let (head, body) = request.into_parts();
        let request = Request {
            method: head.method,
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
            arrived,
            time,
        };
        self.requests.lock().unwrap().push(request.clone());
        let fault = (self.rule.lock().unwrap())(&request);
        Ok(self.suffer(fault, request).await?.map(body::framed))
    }

    async fn suffer(&self, fault: Fault, request: Request) -> Result<Response<Chunks>> {
        match &fault {
            Fault::Delay(delay) => tokio::time::sleep(*delay).await,
            Fault::Hold(gate) => gate.pass().await,
            Fault::Hang => std::future::pending().await,
            Fault::Stall(gate) => {
                gate.pass().await;
                bail!("reset")
            }
            Fault::ResetBefore => bail!("reset"),
            Fault::Answer { status, headers, body } => {
                let mut response = Response::builder().status(*status);
                for (name, value) in headers {
                    response = response.header(*name, value);
                }
                return Ok(response.body(body::whole(body.clone()))?);
            }
            _ => {}
        }
        let mut response = self.forward(request).await?;
        match fault {
            Fault::HoldAnswer(gate) => gate.pass().await,
            Fault::DelayAnswer(delay) => tokio::time::sleep(delay).await,
            Fault::ResetAfter => bail!("reset"),
            Fault::CutBody(limit) => {
                response.headers_mut().remove(CONTENT_LENGTH);
                response = response.map(|chunks| body::cut(chunks, limit));
            }
            _ => {}
        }
        Ok(response)
    }

    async fn forward(&self, request: Request) -> Result<Response<Chunks>> {
        let url = format!("{}{}?{}", self.upstream_url, request.path, request.query);
        let mut outgoing = http::Request::new(Full::new(request.body.clone()));
        *outgoing.method_mut() = request.method.clone();
        *outgoing.uri_mut() = url.trim_end_matches('?').parse()?;
        let headers = outgoing.headers_mut();
        headers.clone_from(&request.headers);
        headers.remove(HOST);
        // The API server copies this into its audit log.
        headers.insert("audit-id", request.time.to_string().parse()?);
        // client-go sends no token over plain HTTP.
        headers.insert(AUTHORIZATION, format!("Bearer {}", self.token).parse()?);

        let (sender, flow) = watch::channel(Flow::Open);
        let is_watch = request.is_watch();
        if is_watch {
            self.watches.lock().unwrap().push((request, sender));
        }
        let response = self.upstream.request(outgoing).await?.map(body::streamed);
        Ok(if is_watch { response.map(|chunks| body::steered(chunks, flow)) } else { response })
    }
}
