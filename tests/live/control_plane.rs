//! The testbed does what the other tests rely on.

use serde_json::json;
use testbed::cns::{Record, Records};
use testbed::{ControlPlane, Fault, Gate, Options, Output, Process, Proxy, Tool, User, eventually, rule};

async fn kubectl(user: &User, args: &[&str]) -> Output {
    Output::of(user.tool(Tool::KUBECTL, args)).await
}

#[tokio::test]
async fn the_audit_log_shows_what_a_limited_user_did_and_was_refused() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let records = Records::isolated(&cluster).await;
    records.add(&namespace, "empty", Record::NoTask.status()).await;
    let names = records.seed(&namespace, Record::ReservedQuota, 1).await;
    let user = cluster.user_with(&[rule(records.resource.group(), &["*"], &["delete"])]).await;
    let path = records.within(&namespace).path();

    kubectl(&user, &["get", "--raw", &path]).await.exits(1);
    kubectl(&user, &["delete", "--raw", &format!("{path}/{}", names[0])]).await.exits(0);

    let audit = cluster.audit(&user);
    assert_eq!(audit.verb("list").code(403).len(), 1);
    assert_eq!(audit.writes().code(200).names(), names);
    assert_eq!(records.names().await, ["empty"]);
}

#[tokio::test]
async fn the_proxy_forwards_only_what_its_fault_lets_through() {
    let cluster = ControlPlane::shared().await;
    let maps = cluster.objects("v1", "configmaps").within(&cluster.namespace().await);
    let proxy = Proxy::start(&cluster, &cluster.user()).await;
    let path = format!("{}/map", maps.path());
    let delete = ["delete", "--raw", &path];

    for (fault, code, survives) in [
        (Fault::Pass, 0, false),
        (Fault::ResetAfter, 1, false),
        (Fault::CutBody(10), 1, false),
        (Fault::ResetBefore, 1, true),
        (Fault::status(500), 1, true),
    ] {
        if maps.get("map").await.is_none() {
            maps.create(json!({"metadata": {"name": "map"}})).await;
        }
        proxy.inject(fault.clone(), |request| request.is_delete());
        kubectl(proxy.user(), &delete).await.exits(code);
        assert_eq!(maps.get("map").await.is_some(), survives, "{fault:?}");
    }

    let gate = Gate::default();
    proxy.inject(Fault::Hold(gate.clone()), |request| request.is_delete());
    let held = Process::spawn("kubectl", proxy.user().tool(Tool::KUBECTL, &delete));
    gate.wait_for(1).await;
    assert!(maps.get("map").await.is_some());
    gate.open();
    assert!(held.exit().await.success());
}

#[tokio::test]
async fn the_proxy_streams_a_watch_until_it_is_silenced() {
    let cluster = ControlPlane::shared().await;
    let maps = cluster.objects("v1", "configmaps").within(&cluster.namespace().await);
    let proxy = Proxy::start(&cluster, &cluster.user()).await;
    let path = format!("{}?watch=true", maps.path());
    let watch = Process::spawn("kubectl", proxy.user().tool(Tool::KUBECTL, &["get", "--raw", &path]));

    maps.create(json!({"metadata": {"name": "before-silence"}})).await;
    watch.wait_for_log("before-silence").await;
    assert_eq!(proxy.silence_watches("configmaps"), 1);
    maps.create(json!({"metadata": {"name": "after-silence"}})).await;
    assert_eq!(proxy.break_watches("configmaps"), 1);

    assert!(!watch.exit().await.success());
    assert!(!watch.logs().contains("after-silence"));
}

#[tokio::test]
async fn a_short_history_expires_tokens_and_a_restart_keeps_the_data() {
    let options = Options { short_history: true, ..Options::default() };
    let cluster = ControlPlane::private(options).await;
    let namespaces = cluster.objects("v1", "namespaces");
    let page = async |query: &str| {
        let path = format!("{}?limit=1{query}", namespaces.path());
        cluster.request(http::Method::GET, &path, None).await
    };
    let first = page("").await.unwrap();
    let next = format!("&continue={}", first["metadata"]["continue"].as_str().unwrap());
    let namespace = cluster.namespace().await;

    eventually(
        "the token expires",
        async || matches!(page(&next).await, Err(kube::Error::Api(status)) if status.code == 410),
    )
    .await;

    cluster.restart_api_server().await;
    assert!(namespaces.get(&namespace).await.is_some());
}
