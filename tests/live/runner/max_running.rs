//! `maxRunning` holds for a large backlog.

use futures::future::join_all;
use serde_json::json;
use testbed::jiff::Timestamp;
use testbed::{Request, eventually_some};

use super::scene::{CONTAINERS, SUCCEEDED, Scene, body_of};
use crate::serverless::name_of;

const OBJECTS: usize = 1000;
const LIMIT: usize = 20;

#[tokio::test]
async fn a_thousand_objects_never_have_more_than_twenty_jobs_running() {
    let scene = Scene::with(&[]).await;
    scene.maps().create_all((0..OBJECTS).map(|n| json!({"metadata": {"name": format!("map-{n}")}}))).await;
    let rules = [scene.container_rule("run", json!({"maxRunning": LIMIT}))];
    let replica =
        scene.start(&[&scene.on_maps(json!({"rules": rules, "limits": {"approveAbove": "unlimited"}}))]).await;

    // Each time is taken before the Job is ended, so Sexton cannot have known of that end earlier.
    let mut ends = Vec::new();
    let mut unfinished = Vec::new();
    let mut seen = 0;
    while ends.len() < OBJECTS {
        let full = (ends.len() + LIMIT).min(OBJECTS);
        let posts = eventually_some("the limit is used", async || {
            let posts = scene.proxy.requests(|request| request.method == "POST" && request.is_for("jobs"));
            (posts.len() >= full).then_some(posts)
        })
        .await;
        unfinished.extend(posts[seen..].iter().map(body_of));
        seen = posts.len();
        // Some stay running, so that room is made while others still hold theirs.
        let batch = Vec::from_iter(unfinished.drain(..unfinished.len().min(LIMIT - 3)));
        ends.extend(batch.iter().map(|_| Timestamp::now()));
        join_all(batch.iter().map(async |sent| {
            let name = name_of(sent);
            let job = eventually_some("the Job exists", async || scene.batch_jobs().get(name).await).await;
            scene.finish(&job, true).await;
            // As `ttlSecondsAfterFinished: 0` would.
            scene.batch_jobs().delete(name).await;
        }))
        .await;
    }
    replica.wait_for_metric(CONTAINERS, SUCCEEDED, OBJECTS as f64).await;

    let creations = scene.writes("jobs").verb("create");
    assert_eq!((creations.len(), creations.code(201).len()), (OBJECTS, OBJECTS));
    let running = (1..)
        .zip(creations.iter())
        .map(|(count, event)| count - ends.partition_point(|end| *end < event.sent).min(count));
    assert_eq!(running.max(), Some(LIMIT));
}

#[tokio::test]
async fn finished_jobs_are_not_listed_again_while_there_is_room() {
    let scene = Scene::with(&[]).await;
    let rules = [scene.container_rule("run", json!({"maxRunning": 2}))];
    let replica = scene.start(&[&scene.on_maps(json!({"rules": rules}))]).await;
    let is_count = |request: &Request| request.is_for("jobs") && request.query.contains("%2Frule%3D");
    for n in 1..=8 {
        scene.maps().create(json!({"metadata": {"name": format!("map-{n}")}})).await;
        let sent = eventually_some("the Job is sent", async || {
            scene.proxy.requests(|request| request.method == "POST" && request.is_for("jobs")).get(n - 1).map(body_of)
        })
        .await;
        let job = eventually_some("the Job exists", async || scene.batch_jobs().get(name_of(&sent)).await).await;
        scene.finish(&job, true).await;
        replica.wait_for_metric(CONTAINERS, SUCCEEDED, n as f64).await;
    }
    assert_eq!(scene.proxy.requests(is_count).len(), 1);
}
