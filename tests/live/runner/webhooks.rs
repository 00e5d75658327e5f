//! A POST of a JSON body, retried under one id.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Reply, scratch_dir};

use super::scene::{Scene, body_of, id_of};

fn posting(scene: &Scene, webhook: Value) -> String {
    scene.on_maps(json!({"rules": [{"name": "tell", "action": {"webhook": webhook}}]}))
}

#[tokio::test]
async fn the_body_is_sent_as_json_under_an_id_for_each_object() {
    let scene = Scene::with(&["a", "b"]).await;
    let text = "\"}, \n<!channel> é";
    for name in ["a", "b"] {
        scene.maps().patch(name, json!({"data": {"text": text}})).await;
    }
    let body = "{'text': object.data.text, 'blocks': [1, true]}";
    let job = scene.on_maps(json!({"rules": [scene.webhook_rule("tell", body)]}));
    scene.once(&job, &[]).await.exits(2).says("--allow-host");
    let flags = ["--allow-host", scene.service.host()];
    assert_eq!(scene.plan(&job, &flags).await, "a:act b:act");
    scene.once(&job, &flags).await.exits(0);

    let [first, second] = &scene.service.requests()[..] else { panic!("not two requests") };
    assert_eq!((first.method.as_str(), first.path.as_str()), ("POST", "/tell"));
    assert_eq!(first.headers["content-type"], "application/json");
    assert_eq!(body_of(first), json!({"text": text, "blocks": [1, true]}));
    assert_ne!(id_of(first), id_of(second));
}

#[tokio::test]
async fn retries_keep_the_id_and_obey_retry_after() {
    let scene = Scene::with(&["a"]).await;
    let mut failures = vec![Reply::hang(), Reply::status(503), Reply::status(429).header("retry-after", "2")];
    scene.service.answer(move |_| failures.pop().unwrap_or(Reply::status(204)));
    let job = posting(&scene, json!({"url": scene.service.url(), "body": "{}", "timeout": "1s"}));
    let replica = scene.start(&[&job]).await;
    replica.wait_for_metric("sexton_actions_total", &[("action", "webhook"), ("outcome", "success")], 1.0).await;

    let requests = scene.service.requests();
    assert_eq!(Vec::from_iter(requests.iter().map(id_of)), vec![id_of(&requests[0]); 4]);
    assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(2));
}

#[tokio::test]
async fn a_url_in_a_file_is_read_for_each_attempt() {
    let (scene, folder) = (Scene::with(&["a"]).await, scratch_dir());
    let (file, url) = (folder.join("url"), scene.service.url());
    fs::write(&file, format!(" {url}/old\n")).unwrap();
    fs::write(folder.join("token"), "sesame\n").unwrap();
    scene.service.answer(move |request| {
        fs::write(&file, format!("{url}/new?key=1\r\n")).unwrap();
        Reply::status(if request.path == "/old" { 503 } else { 200 })
    });
    let job = posting(&scene, json!({"urlFrom": {"file": "url"}, "bearerToken": {"file": "token"}, "body": "{}"}));
    let host = format!("--allow-host={}", scene.service.host());
    scene.once(&job, &[&host]).await.exits(2).says("--credentials-dir");
    scene.once(&job, &[&host, "--credentials-dir", folder.to_str().unwrap()]).await.exits(0);

    assert_eq!(scene.calls(), ["/old", "/new"]);
    let last = &scene.service.requests()[1];
    assert_eq!((last.query.as_str(), last.headers["authorization"].to_str().unwrap()), ("key=1", "Bearer sesame"));
}

#[tokio::test]
async fn a_missing_secret_or_key_is_named() {
    let scene = Scene::with(&["a"]).await;
    let secret = json!({"namespace": scene.namespace, "name": "slack", "key": "address"});
    let job = posting(&scene, json!({"urlFrom": {"secret": secret}, "body": "{}"}));
    let flags = ["--allow-host", scene.service.host()];
    scene.once(&job, &flags).await.exits(1).says("no Secret").says("slack");
    scene.core("secrets").create(json!({"metadata": {"name": "slack"}, "stringData": {"other": "x"}})).await;
    scene.once(&job, &flags).await.exits(1).says("address");
    let address = format!("{}/hook\n", scene.service.url());
    scene.core("secrets").patch("slack", json!({"stringData": {"address": address}})).await;
    scene.once(&job, &flags).await.exits(0);
    assert_eq!(scene.calls(), ["/hook"]);
}
