//! What has passed, and what still waits, under the next leader.

use serde_json::json;

use super::scene::{COUNT, Scene, stop};
use crate::scheduler::site::RARELY;

#[tokio::test]
async fn the_next_leader_does_not_look_again_at_what_has_passed_and_holds_what_has_not() {
    let scene = Scene::new().await;
    let on_request = json!({"triggers": {"schedule": RARELY}});
    scene.add("approved", on_request.clone()).await;
    scene.write("small", on_request);
    scene.add("waiting", json!({})).await;
    let leader = scene.replica(&[]).await;
    for job in ["approved", "waiting"] {
        scene.expect_wait(&leader, job, 3).await;
    }
    scene.approve("approved").await;
    scene.wait_for_status("approved", &["Active"]).await;
    scene.sexton(&["trigger", "small", "--wait"]).await.exits(0);
    // This job passed when it had no objects. A later surge is not an edit.
    scene.seed_stale("small", 3).await;
    let heir = scene.replica(&[]).await;
    assert_eq!(heir.metric(COUNT, &[]).await, None, "a follower cannot know the count");
    let listed = ["approved", "small"].map(|job| (job, scene.listed(job)));

    stop(leader).await;

    scene.expect_wait(&heir, "waiting", 3).await;
    for (job, listed) in listed {
        scene.sexton(&["trigger", job, "--wait"]).await.exits(0).says("3  act");
        assert_eq!(scene.listed(job), listed + 1, "only the sweep of {job} lists");
    }
    assert_eq!(scene.left("waiting").await, 3);

    // An approval that is given while nobody leads is left for the next leader.
    stop(heir).await;
    scene.approve("waiting").await;
    let _next = scene.replica(&[]).await;
    scene.wait_until_gone("waiting").await;
}
