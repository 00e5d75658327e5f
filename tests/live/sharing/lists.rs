//! Lists are compressed, and their pages are sized by bytes.

use std::fs;

use serde_json::{Value, json};
use testbed::{Request, User, scratch_file};

use super::scene::{Scene, reports};
use crate::SEXTON;
use crate::watching::lists;

const MAX_PAGE_BYTES: usize = 8 << 20;

/// Checks that `plan` names every widget once.
async fn plan(scene: &Scene, user: &User) {
    let job = scene.add("job", reports(json!({})));
    let lines = SEXTON.output(user, &["plan", &job, "-o", "json"]).await.exits(0).json_lines();
    let names: Vec<_> = lines.iter().map(|line| line["name"].as_str().unwrap()).collect();
    assert_eq!(names, scene.widgets.names().await);
}

fn asks_for_gzip(request: &Request) -> bool {
    request.headers.get_all("accept-encoding").iter().any(|value| value.to_str().unwrap().contains("gzip"))
}

#[tokio::test]
async fn lists_ask_for_gzip_unless_the_kubeconfig_disables_compression() {
    let scene = Scene::empty().await;
    // The server compresses only answers of over 128 KiB.
    scene.seed("w", 0..4, json!({"text": "word ".repeat(20_000)})).await;
    plan(&scene, scene.proxy.user()).await;

    let mut config: Value = fs::read_to_string(&scene.proxy.user().kubeconfig).unwrap().parse().unwrap();
    config["clusters"][0]["cluster"]["disable-compression"] = json!(true);
    plan(&scene, &User { kubeconfig: scratch_file("kubeconfig", config.to_string()), ..scene.proxy.user().clone() })
        .await;

    assert_eq!(Vec::from_iter(lists(&scene.proxy, "widgets").iter().map(asks_for_gzip)), [true, false]);
}

#[tokio::test]
async fn a_page_that_is_too_large_is_asked_for_again_and_later_pages_follow_the_size_of_the_objects() {
    const LARGE: usize = 700_000;
    let scene = Scene::empty().await;
    // They compress to almost nothing, so it is the size after unpacking that must count.
    scene.seed("large", 0..14, json!({"text": "x".repeat(LARGE)})).await;
    scene.seed("small", 0..100, json!({})).await;
    plan(&scene, scene.proxy.user()).await;

    let limit = |page: &Request| page.param("limit").unwrap().parse::<usize>().unwrap();
    let (first, later): (Vec<_>, Vec<_>) =
        lists(&scene.proxy, "widgets").into_iter().partition(|page| page.param("continue").is_none());
    let [first, later] = [first, later].map(|pages| Vec::from_iter(pages.iter().map(limit)));
    assert!(first.len() > 1 && first.is_sorted_by(|before, after| before > after), "{first:?}");
    assert!(first[first.len() - 1] * LARGE <= MAX_PAGE_BYTES, "{first:?}");
    assert!(later[0] * LARGE <= MAX_PAGE_BYTES, "{later:?}");
    assert!(later[later.len() - 1] * LARGE > MAX_PAGE_BYTES, "the pages of small objects did not grow: {later:?}");
}
