//! The connection to the API server. It sends each request once: retries belong above the pacer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::{AuthError, Body};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::clock::Clock;
use super::discovery::Discovered;
use super::error::{Error, root_cause};
use super::request::Request;
use crate::expr::time::Time;

pub const USER_AGENT: &str = concat!("sexton/", env!("CARGO_PKG_VERSION"));
const MAX_REPLY_BYTES: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);
/// A little over the API server's own limit.
const LIST_TIMEOUT: Duration = Duration::from_secs(65);
pub(super) const READ_ATTEMPTS: u32 = 8;

/// Where to find the cluster: as kubectl does, or from inside a Pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// Requests by verb and status code; code 0 is "no answer".
#[derive(Default)]
pub struct Stats(pub Mutex<BTreeMap<(&'static str, u16), Spent>>);

/// How many, and the time that they took.
type Spent = (u64, Duration);

#[derive(Clone)]
pub struct Cluster {
    config: Arc<Config>,
    client: Arc<Mutex<(kube::Client, Instant)>>,
    clock: Arc<Clock>,
    pub(super) discovered: Arc<tokio::sync::Mutex<Discovered>>,
    pub stats: Arc<Stats>,
}

impl Cluster {
    pub async fn connect(connection: &Connection) -> Result<Self, Error> {
        let mut config = configure(connection)
            .await
            .map_err(|cause| Error::Config(format!("cannot load the kubeconfig: {cause}")))?;
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        Ok(Self {
            client: Arc::new(Mutex::new(client(&config)?)),
            config: Arc::new(config),
            clock: Arc::default(),
            discovered: Arc::default(),
            stats: Arc::default(),
        })
    }

    /// The same cluster over connections of its own, driven by the current runtime.
    pub fn separate(&self) -> Result<Self, Error> {
        Ok(Self { client: Arc::new(Mutex::new(client(&self.config)?)), ..self.clone() })
    }

    /// The namespace of the kubeconfig's context, or of the Pod.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Tries a request that changes nothing until it gives a lasting answer.
    pub(super) async fn patiently<T, F: Future<Output = Result<T, Error>>>(
        attempts: u32,
        attempt: impl Fn() -> F,
    ) -> Result<T, Error> {
        let mut failures = 0;
        loop {
            failures += 1;
            match attempt().await {
                Err(error) if error.is_transient() && failures < attempts => {
                    tokio::time::sleep(error.pause(failures)).await
                }
                result => return result,
            }
        }
    }

    pub(super) async fn send(&self, request: &Request) -> Result<http::Response<Bytes>, Error> {
        let limit = if request.verb == "list" { LIST_TIMEOUT } else { REQUEST_TIMEOUT };
        let started = Instant::now();
        let exchange = async {
            let (head, body) = self.open(request).await?.into_parts();
            Ok(http::Response::from_parts(head, read(body, MAX_REPLY_BYTES, &request.what).await?))
        };
        let result = timeout(limit, exchange).await.unwrap_or_else(|_| Err(Error::Timeout(request.what.clone())));
        self.count(request, started, &result);
        result
    }

    pub(super) fn count<B>(&self, request: &Request, started: Instant, result: &Result<http::Response<B>, Error>) {
        let code = result.as_ref().map_or_else(
            |error| error.refusal().map_or(0, |refusal| refusal.code),
            |response| response.status().as_u16(),
        );
        let mut stats = self.stats.0.lock();
        let (count, spent) = stats.entry((request.verb, code)).or_default();
        *count += 1;
        *spent += started.elapsed();
    }

    /// The answer's head, with its body still to be read.
    pub(super) async fn open(&self, request: &Request) -> Result<http::Response<Body>, Error> {
        let client = self.client.lock().0.clone();
        let sent = Instant::now();
        let response = client.send(request.to_http()).await.map_err(|error| {
            if client.valid_until().is_some_and(|expiry| expiry.as_second() <= chrono::Utc::now().timestamp()) {
                self.log_in_again();
            }
            Error::Unreachable { server: self.config.cluster_url.to_string(), cause: explain(&error) }
        })?;
        let code = response.status().as_u16();
        if response.status().is_success() || code == 304 {
            if let Some(date) = text(response.headers(), header::DATE) {
                self.clock.observe(date, sent);
            }
            return Ok(response);
        }
        if code == 401 {
            self.log_in_again();
        }
        let retry_after = retry_after(response.headers());
        let body = read(response.into_body(), 1 << 20, &request.what).await.unwrap_or_default();
        Err(Error::refused(&request.what, code, retry_after, &body))
    }

    /// Reads the token file, or runs the exec plugin, again: credentials rotate.
    fn log_in_again(&self) {
        let mut current = self.client.lock();
        if current.1.elapsed() > Duration::from_secs(1) {
            current.1 = Instant::now();
            drop(current);
            if let Ok(fresh) = client(&self.config) {
                *self.client.lock() = fresh;
            }
        }
    }
}

async fn configure(connection: &Connection) -> Result<Config, String> {
    let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let files: Vec<PathBuf> = match (&connection.kubeconfig, std::env::var_os("KUBECONFIG")) {
        (Some(path), _) => vec![path.clone()],
        // kubectl passes over the files of this list that do not exist.
        (_, Some(list)) if !list.is_empty() => std::env::split_paths(&list).filter(|path| path.is_file()).collect(),
        _ => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .filter(|path| path.is_file())
            .collect(),
    };
    if files.is_empty() {
        // A cluster that was asked for and not found must not be replaced by the one we run in.
        if is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG") && connection.context.is_none() {
            return Config::incluster().map_err(|error| error.to_string());
        }
        return Err("there is none; give --kubeconfig, or set KUBECONFIG to a file that exists".into());
    }
    let mut merged = Kubeconfig::default();
    for file in files {
        // A parser's message could quote the lines around a token.
        let read = Kubeconfig::read_from(&file).and_then(|next| merged.merge(next));
        merged = read
            .map_err(|error| format!("{}: {}", file.display(), error.to_string().lines().next().unwrap_or_default()))?;
    }
    Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| error.to_string())
}

fn client(config: &Config) -> Result<(kube::Client, Instant), Error> {
    let client = kube::Client::try_from(config.clone())
        .map_err(|error| Error::Config(format!("cannot log in to {}: {}", config.cluster_url, explain(&error))))?;
    Ok((client, Instant::now()))
}

fn explain(error: &kube::Error) -> String {
    match error {
        // Their own messages print the plugin's output, which may hold a token.
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            format!(
                "the exec plugin {cmd} failed ({}) {}",
                out.status,
                String::from_utf8_lossy(&out.stderr).lines().next().unwrap_or_default()
            )
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => "the exec plugin did not print an ExecCredential".into(),
        kube::Error::Auth(error) => error.to_string(),
        error => root_cause(error),
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    text(headers, header::RETRY_AFTER)?.parse().ok().map(Duration::from_secs)
}

pub(super) async fn read<B>(body: B, limit: usize, what: &str) -> Result<Bytes, Error>
where
    B: hyper::body::Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
{
    match Limited::new(body, limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge { what: what.to_owned(), limit }),
        Err(_) => Err(Error::Garbled(what.to_owned())),
    }
}
