//! Asking an HTTP service for a fact.

use std::time::Duration;

use serde_json::json;
use testbed::{Gate, Reply, Service, eventually};

use crate::SEXTON;
use crate::actions::Desk;

const BY_NAME: &str = "query: {name: object.metadata.name}";

/// Deletes the ConfigMaps that the service calls retired, and does not ask about `local`.
fn job(desk: &Desk, url: &str, fields: &str) -> String {
    let when = "object.metadata.name != 'local' && lookups.inventory.state == 'retired'";
    let rules = format!("rules: [{{name: retired, when: \"{when}\", action: {{delete: {{}}}}}}]");
    desk.job(
        "configmaps",
        &format!("triggers: {{watch: true}}, lookups: {{inventory: {{url: '{url}', {fields}}}}}, {rules}"),
    )
}

fn state(state: &str) -> Reply {
    Reply::json(json!({"state": state}))
}

#[tokio::test]
async fn only_a_200_with_json_decides_and_only_who_needs_it_asks() {
    let desk = Desk::with(&["404", "500", "created", "empty", "live", "local", "moved", "nonsense", "retired"]).await;
    let service = Service::start(|request| match request.param("name").unwrap().as_str() {
        "404" => Reply::status(404).body(r#"{"state": "retired"}"#),
        "500" => Reply::status(500).body(r#"{"state": "retired"}"#),
        "created" => Reply::status(201).body(r#"{"state": "retired"}"#),
        "empty" => Reply::status(200),
        "moved" => Reply::status(302).header("location", "/?name=retired"),
        "nonsense" => Reply::status(200).body("<html>"),
        name => state(name),
    })
    .await;
    let (job, flags) = (job(&desk, &service.url(), BY_NAME), ["--allow-host", service.host()]);
    let expected = "404:? 500:? created:? empty:? live:skip local:skip moved:? nonsense:? retired:act";
    assert_eq!(desk.plan(&job, &flags).await, expected.replace('?', "hold:lookup-unknown"));
    assert_eq!(service.requests().len(), 8, "none for `local`, and no redirect is followed");
    desk.once(&job, &flags).await.says("lookup-unknown");
    assert_eq!(desk.writes("configmaps").names(), ["retired"]);
}

#[tokio::test]
async fn a_host_that_is_not_allowed_is_refused_before_anything_is_sent() {
    let desk = Desk::with(&["a"]).await;
    let (service, other) = (Service::start(|_| state("retired")).await, Service::start(|_| state("retired")).await);
    let job = job(&desk, &service.url(), BY_NAME);
    for command in [&["plan"][..], &["once"], &["run", "--listen=127.0.0.1:0"]] {
        for flags in [&[][..], &["--allow-host", other.host()]] {
            let output = SEXTON.output(desk.proxy.user(), &[command, &[&job], flags].concat()).await;
            output.exits(2).says(&format!("--allow-host {}", service.host()));
        }
    }
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn an_empty_url_is_always_unknown() {
    let desk = Desk::with(&["a"]).await;
    assert_eq!(desk.plan(&job(&desk, "", BY_NAME), &[]).await, "a:hold:lookup-unknown");
}

#[tokio::test]
async fn values_are_encoded_and_one_question_is_asked_once() {
    let (desk, service) = (Desk::with(&["a", "b"]).await, Service::start(|_| state("live")).await);
    let text = "a b&fixed=no#?/../%41+é\r\n";
    for name in ["a", "b"] {
        desk.maps().patch(name, json!({"data": {"text": text}})).await;
    }
    let job = job(&desk, &format!("{}/hosts?fixed=yes", service.url()), "query: {text: object.data.text}");
    assert_eq!(desk.plan(&job, &["--allow-host", service.host()]).await, "a:skip b:skip");
    let [request] = &service.requests()[..] else { panic!("not one request") };
    assert_eq!(request.path, "/hosts");
    assert_eq!([request.param("fixed").unwrap(), request.param("text").unwrap()], ["yes", text]);
}

#[tokio::test]
async fn an_answer_that_is_too_large_or_too_slow_is_unknown() {
    let (desk, service) = (Desk::with(&["a"]).await, Service::start(|_| Reply::hang()).await);
    let (prompt, slow) = (state("retired"), state("retired").after(Duration::from_secs(1)));
    for (reply, fields, expected) in [
        (&prompt, "maxBytes: 19, timeout: 1m", "a:act"),
        (&prompt, "maxBytes: 18, timeout: 1m", "a:hold:lookup-unknown"),
        (&slow, "timeout: 1m", "a:act"),
        (&slow, "timeout: 200ms", "a:hold:lookup-unknown"),
    ] {
        let reply = reply.clone();
        service.answer(move |_| reply.clone());
        let job = job(&desk, &service.url(), fields);
        assert_eq!(desk.plan(&job, &["--allow-host", service.host()]).await, expected, "{fields}");
    }
}

#[tokio::test]
async fn concurrency_is_reached_and_not_passed() {
    let desk = Desk::with(&["a", "b", "c", "d", "e", "f", "g"]).await;
    let delay = Duration::from_millis(300);
    for (command, limit) in [("plan", 2), ("once", 6)] {
        let gate = Gate::default();
        let reply = state("live").after(delay).held(&gate);
        let service = Service::start(move |_| reply.clone()).await;
        let job = job(&desk, &service.url(), &format!("{BY_NAME}, timeout: 10m, concurrency: {limit}"));
        let args = [command, &job, "--allow-host", service.host()];
        let (output, ()) = tokio::join!(SEXTON.output(desk.proxy.user(), &args), async {
            gate.wait_for(limit).await;
            assert_eq!(service.requests().len(), limit);
            gate.open();
        });
        output.exits(0);
        assert_eq!(service.requests().len(), 7);
    }
}

#[tokio::test]
async fn a_watch_asks_again_after_refresh_and_acts_when_the_service_recovers() {
    let (desk, service) = (Desk::with(&["a"]).await, Service::start(|_| state("live")).await);
    let job = job(&desk, &service.url(), "refresh: 500ms");
    let _leader = desk.leader(&job, &["--allow-host", service.host()]).await;
    service.wait_for(2).await;
    service.answer(|_| Reply::status(500));
    service.wait_for(service.requests().len() + 2).await;
    assert_eq!(desk.maps().names().await, ["a"]);
    service.answer(|_| state("retired"));
    eventually("it goes", async || desk.maps().names().await.is_empty()).await;
    let requests = service.requests();
    assert!(requests.windows(2).all(|pair| pair[1].arrived - pair[0].arrived >= Duration::from_millis(500)));
}
