//! The least that a client can do: list and delete, with Sexton's preconditions and no decision.

use bytes::Bytes;
use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt, stream};
use http::Method;
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::ListMeta;
use serde::Deserialize;
use serde_json::{Value, json};
use testbed::User;

pub const PAGE_SIZE: usize = 500;

/// Not kube's client, which lacks `TCP_NODELAY` and would lower the ceiling.
pub struct Bare {
    http: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    collection: String,
    authorization: String,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: String,
    uid: String,
    resource_version: String,
}

impl Bare {
    /// A client of the collection at `path`.
    pub async fn new(user: &User, path: &str) -> Self {
        let kubeconfig = Kubeconfig::read_from(&user.kubeconfig).expect("read a kubeconfig");
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let config = config.expect("a valid kubeconfig");
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = config.rustls_https_connector_with_connector(tcp).expect("set up TLS");
        Self {
            http: Client::builder(TokioExecutor::new()).build(tls),
            collection: format!("{}{path}", config.cluster_url.to_string().trim_end_matches('/')),
            authorization: format!("Bearer {}", user.token),
        }
    }

    /// Reads a page, deletes its objects one by one, and reads the next.
    pub async fn drain_serially(&self) {
        self.items().for_each(|item| self.delete(item)).await;
    }

    /// Lists ahead, so that `in_flight` deletes are under way at all times.
    pub async fn drain(&self, in_flight: usize) {
        let (mut sender, listed) = mpsc::channel(PAGE_SIZE);
        let listing = async move {
            let mut items = std::pin::pin!(self.items().map(Ok));
            sender.send_all(&mut items).await.expect("deletes go on");
        };
        tokio::join!(listing, listed.for_each_concurrent(in_flight, |item| self.delete(item)));
    }

    pub async fn create(&self, object: &Value) {
        self.send(Method::POST, "", object.to_string()).await;
    }

    fn items(&self) -> impl Stream<Item = Item> {
        let pages = stream::unfold(Some(String::new()), move |token| async move {
            let token: String = form_urlencoded::byte_serialize(token?.as_bytes()).collect();
            let body = self.send(Method::GET, &format!("?limit={PAGE_SIZE}&continue={token}"), String::new()).await;
            let page: Page = serde_json::from_slice(&body).expect("a page");
            Some((stream::iter(page.items), page.metadata.continue_.filter(|token| !token.is_empty())))
        });
        pages.flatten()
    }

    async fn delete(&self, item: Item) {
        let Identity { name, uid, resource_version } = item.metadata;
        let preconditions = json!({"uid": uid, "resourceVersion": resource_version});
        let options = json!({"preconditions": preconditions, "propagationPolicy": "Background"});
        self.send(Method::DELETE, &format!("/{name}"), options.to_string()).await;
    }

    async fn send(&self, method: Method, suffix: &str, body: String) -> Bytes {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{suffix}", self.collection))
            .header("authorization", &self.authorization)
            .header("content-type", "application/json")
            .body(body.into());
        let (head, body) = self.http.request(request.expect("a request")).await.expect("an answer").into_parts();
        let body = body.collect().await.expect("a body").to_bytes();
        assert!(head.status.is_success(), "{}: {}", head.status, String::from_utf8_lossy(&body));
        body
    }
}
