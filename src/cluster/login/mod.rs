//! From a kubeconfig to requests that carry a current login. No message holds a credential.

mod credentials;
mod headers;
mod kubeconfig;
mod oidc;
mod plugin;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use http::{HeaderMap, Request, header};
use kube::config::Config;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::watch;
use tokio::time::Instant;

use super::backoff;
use super::error::Error;
use super::transport::{Dialer, without_password};
use credentials::Credentials;
pub use kubeconfig::Connection;
pub(super) use kubeconfig::configure;
use oidc::Origin;

/// Credentials are renewed this long before they expire, while requests go on with the old ones.
const RENEW_AHEAD: TimeDelta = TimeDelta::seconds(10);
const RENEWAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RENEWAL_PAUSE: Duration = Duration::from_secs(8);

pub(super) struct Login {
    config: Arc<Config>,
    origin: Option<Origin>,
    /// What each request's path is appended to.
    base_url: String,
    headers: HeaderMap,
    current: Mutex<Arc<Current>>,
    renewal: watch::Sender<Renewal>,
}

enum Renewal {
    Running,
    Resting { until: Instant, failures: u32 },
}

struct Current {
    credentials: Credentials,
    /// It presents the client certificate, and is replaced only together with that.
    dialer: Arc<Dialer>,
}

impl Login {
    pub async fn start(config: Arc<Config>, origin: Option<Origin>) -> Result<Arc<Self>, Error> {
        let failed = |cause| Error::Config(format!("cannot log in to {}: {cause}", server(&config)));
        Ok(Arc::new(Self {
            base_url: without_password(&config.cluster_url).trim_end_matches('/').to_owned(),
            headers: headers::for_every_request(&config).map_err(failed)?,
            current: Mutex::new(Current::obtain(&config, origin.as_ref(), None).await.map_err(failed)?),
            renewal: watch::Sender::new(Renewal::Resting { until: Instant::now(), failures: 0 }),
            config,
            origin,
        }))
    }

    /// Completes a request that has only a path.
    pub async fn sign(self: &Arc<Self>, request: &mut Request<Bytes>) -> Result<(), http::uri::InvalidUri> {
        if self.expires_by(Utc::now() + RENEW_AHEAD) {
            self.begin_renewal();
        }
        if self.expires_by(Utc::now()) {
            self.until_renewal_ends().await;
        }
        let current = self.current.lock().clone();
        *request.uri_mut() = format!("{}{}", self.base_url, request.uri()).parse()?;
        request.headers_mut().extend(self.headers.clone());
        if let Some(authorization) = &current.credentials.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        Ok(())
    }

    pub fn dialer(&self) -> Arc<Dialer> {
        self.current.lock().dialer.clone()
    }

    /// Reads the files, or runs the exec plugin, again: credentials rotate. A slow plugin holds up this caller alone.
    pub async fn renew(self: &Arc<Self>) {
        if self.begin_renewal() {
            self.until_renewal_ends().await;
        }
    }

    async fn until_renewal_ends(&self) {
        let _ = self.renewal.subscribe().wait_for(|renewal| !matches!(renewal, Renewal::Running)).await;
    }

    fn expires_by(&self, time: DateTime<Utc>) -> bool {
        self.current.lock().credentials.expiry.is_some_and(|expiry| expiry <= time)
    }

    /// A renewal has a thread of its own, so that it outlasts a request that times out, and no job that keeps
    /// the runtime busy can delay the Lease. Returns whether one was begun.
    fn begin_renewal(self: &Arc<Self>) -> bool {
        self.renewal.send_if_modified(|renewal| match *renewal {
            Renewal::Resting { until, failures } if until <= Instant::now() => {
                let login = self.clone();
                let has_begun = std::thread::Builder::new().spawn(move || login.run_renewal(failures)).is_ok();
                if has_begun {
                    *renewal = Renewal::Running;
                }
                has_begun
            }
            _ => false,
        })
    }

    fn run_renewal(&self, earlier_failures: u32) {
        let previous = self.current.lock().clone();
        let obtain = Current::obtain(&self.config, self.origin.as_ref(), Some(&previous));
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string());
        let obtained = catch_unwind(AssertUnwindSafe(|| runtime?.block_on(obtain)));
        let (pause, failures) = match obtained.unwrap_or_else(|_| Err("the renewal crashed".into())) {
            Ok(fresh) => {
                *self.current.lock() = fresh;
                (RENEWAL_PAUSE, 0)
            }
            Err(error) => {
                tracing::warn!(%error, "cannot renew the login");
                (backoff::pause(RENEWAL_PAUSE, LONGEST_RENEWAL_PAUSE, earlier_failures + 1), earlier_failures + 1)
            }
        };
        self.renewal.send_replace(Renewal::Resting { until: Instant::now() + pause, failures });
    }
}

impl Current {
    async fn obtain(config: &Config, origin: Option<&Origin>, previous: Option<&Self>) -> Result<Arc<Self>, String> {
        let credentials = Credentials::obtain(config, origin, previous.map(|previous| &previous.credentials)).await?;
        let dialer = match previous.filter(|previous| previous.credentials.identity == credentials.identity) {
            Some(previous) => previous.dialer.clone(),
            None => Arc::new(Dialer::new(config, credentials.identity.as_ref())?),
        };
        Ok(Arc::new(Self { credentials, dialer }))
    }
}

/// The server and any proxy, without the passwords that their URLs may hold.
pub(super) fn server(config: &Config) -> String {
    let proxy = config.proxy_url.as_ref().map(|proxy| format!(" through the proxy {}", without_password(proxy)));
    without_password(&config.cluster_url) + &proxy.unwrap_or_default()
}
