//! How requests share connections, and what happens when one fails.

mod refusals;

use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::BoxStream;
use serde_json::{Value, json};
use sexton::cluster::{Cluster, Connection, Event, Query};
use sexton::model::resource::Resource;
use testbed::{ControlPlane, Options, PATIENCE, Process, Proxy, Relay, User, eventually};
use tokio::time::timeout;

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, job_file, watch, with_rule};

async fn connect(user: &User) -> Cluster {
    Cluster::connect(&Connection { kubeconfig: Some(user.kubeconfig.clone().into()), context: None }).await.unwrap()
}

fn config_maps() -> Arc<Resource> {
    Arc::new(Resource::new("v1", "ConfigMap", "configmaps", true))
}

fn config_map(namespace: &str, name: &str) -> Value {
    json!({"metadata": {"namespace": namespace, "name": name}})
}

async fn wait_for(events: &mut BoxStream<'static, Event>, is_wanted: fn(&Event) -> bool) {
    let wanted = async { while !is_wanted(&events.next().await.unwrap()) {} };
    timeout(PATIENCE, wanted).await.expect("the event comes");
}

async fn open_watch(client: &Cluster, namespace: &str) -> BoxStream<'static, Event> {
    let mut events = client.watch(&Query::all(&config_maps(), namespace), 500);
    wait_for(&mut events, |event| matches!(event, Event::Watching)).await;
    events
}

#[tokio::test]
async fn watches_share_connections_within_the_servers_limit_of_streams() {
    const NAMESPACES: usize = 60;
    let flags = vec!["--http2-max-streams-per-connection=20".into()];
    let cluster = ControlPlane::private(Options { flags, ..Options::default() }).await;
    let (relay, resource) = (Relay::start(&cluster.user()).await, cluster.widgets().await);
    let namespaces = join_all((0..NAMESPACES).map(|_| cluster.namespace())).await;
    let mut spec = watch(with_rule(json!({})));
    spec["target"] = json!({"resources": [resource.name()], "namespaces": namespaces});
    let _replica = SEXTON.replica(relay.user(), &[ALONE, &job_file(spec)]).await;

    // The first round may be found by the lists. Only the watches can find the second.
    let widgets = resource.objects(&cluster);
    for name in ["first", "second"] {
        for namespace in &namespaces {
            widgets.within(namespace).create(resource.object(name, json!({}))).await;
        }
        eventually("the widgets go", async || widgets.names().await.is_empty()).await;
    }
    assert!((NAMESPACES / 20..NAMESPACES / 2).contains(&relay.opened()), "{} connections", relay.opened());
}

#[tokio::test]
async fn lists_watches_writes_and_the_lease_have_connections_of_their_own() {
    let site = Site::new().await;
    let relay = Relay::start(&site.cluster.user()).await;
    let client = connect(relay.user()).await;
    let _watch = open_watch(&client, &site.namespace).await;
    assert_eq!(relay.opened(), 2);
    let resource = config_maps();
    let bodies = Vec::from_iter((0..20).map(|n| config_map(&site.namespace, &format!("map-{n}"))));
    assert!(join_all(bodies.iter().map(|body| client.create(&resource, body))).await.iter().all(Result::is_ok));
    assert_eq!(relay.opened(), 3);
    client.separate().create(&resource, &config_map(&site.namespace, "lease")).await.unwrap();
    assert_eq!(relay.opened(), 4);
}

#[tokio::test]
async fn a_watch_that_nobody_reads_does_not_stall_another() {
    let site = Site::new().await;
    let client = connect(&site.cluster.user()).await;
    let _unread = open_watch(&client, &site.namespace).await;
    let mut read = open_watch(&client, &site.namespace).await;
    let maps = site.cluster.objects("v1", "configmaps").within(&site.namespace);
    for n in 0..4 {
        maps.create(json!({"metadata": {"name": format!("large-{n}")}, "data": {"a": "a".repeat(500_000)}})).await;
        wait_for(&mut read, |event| {
            assert!(!matches!(event, Event::Broken(_)));
            matches!(event, Event::Changed(_))
        })
        .await;
    }
}

#[tokio::test]
async fn a_connection_that_answers_no_pings_is_replaced() {
    let site = Site::new().await;
    let relay = Relay::start(&site.cluster.user()).await;
    let client = connect(relay.user()).await;
    let mut events = open_watch(&client, &site.namespace).await;
    relay.silence_connections();
    site.cluster.objects("v1", "configmaps").within(&site.namespace).create(config_map(&site.namespace, "new")).await;
    // The watch's own deadline would end it with a timeout, and only later.
    wait_for(&mut events, |event| matches!(event, Event::Broken(sexton::cluster::Error::Garbled(_)))).await;
    wait_for(&mut events, |event| matches!(event, Event::Changed(_))).await;
}

#[tokio::test]
async fn a_leader_whose_connections_go_silent_keeps_the_lease() {
    let site = Site::new().await;
    let relay = Relay::start(&site.cluster.user()).await;
    let replica = SEXTON.replica(relay.user(), &["-n", &site.namespace, &site.job("job", json!({}))]).await;
    replica.wait_until_leading().await;
    let leases = site.cluster.objects("coordination.k8s.io/v1", "leases").within(&site.namespace);
    let renewed_at = async || leases.get("sexton").await.unwrap()["spec"]["renewTime"].clone();

    relay.silence_connections();
    // The first may have been under way.
    for _ in 0..2 {
        let before = renewed_at().await;
        eventually("the Lease is renewed", async || renewed_at().await != before).await;
    }
    assert_eq!(replica.metric("sexton_leader_transitions_total", &[]).await, Some(1.0));
}

#[tokio::test]
async fn goaway_loses_no_write_and_repeats_none() {
    let flags = vec!["--goaway-chance=0.02".into()];
    let cluster = ControlPlane::private(Options { flags, ..Options::default() }).await;
    let (namespace, relay) = (cluster.namespace().await, Relay::start(&cluster.user()).await);
    let (client, resource) = (connect(relay.user()).await, config_maps());
    let create = async |n| client.create(&resource, &config_map(&namespace, &format!("map-{n}"))).await;
    // A create that was sent twice would be refused.
    let numbers = futures::stream::iter(0..).take_while(|_| std::future::ready(relay.opened() < 6));
    let mut answers = numbers.map(create).buffer_unordered(16);
    while let Some(answer) = answers.next().await {
        answer.unwrap();
    }
}

#[tokio::test]
async fn a_server_without_http2_is_spoken_to_in_http1() {
    let site = Site::new().await;
    let proxy = Proxy::start_with_tls(&site.cluster, &site.cluster.user()).await;
    site.seed_stale("w", 3).await;
    SEXTON.output(proxy.user(), &["once", &site.job("job", json!({}))]).await.exits(0);
    assert!(site.widgets.names().await.is_empty());
}

#[tokio::test]
async fn a_low_limit_of_open_files_is_raised() {
    let site = Site::new().await;
    let namespaces = Vec::from_iter((0..80).map(|n| format!("{}-{n}", site.namespace)));
    let job = site.job("job", watch(json!({"target": {"namespaces": namespaces}})));
    let mut shell = testbed::command("sh");
    shell.args(["-c", r#"ulimit -Sn 64 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_sexton")]);
    shell.args(["run", ALONE, "--listen=127.0.0.1:0", &job]).env("KUBECONFIG", &site.proxy.user().kubeconfig);
    let _replica = Process::spawn("sexton", shell);
    // The proxy speaks HTTP/1.1, so each watch takes a file.
    eventually("all namespaces are watched", async || site.proxy.open_watches("widgets") >= namespaces.len()).await;
}
