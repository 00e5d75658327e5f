//! Credentials that change in mid-sweep.

use std::fs;

use http::Method;
use serde_json::json;
use testbed::{Process, User, eventually, scratch_file, script};

use super::{Kubeconfig, credential, sexton};
use crate::scheduler::site::Site;
use crate::watching::in_seconds;

async fn account(site: &Site, name: &str) -> User {
    let (cluster, namespace) = (&site.cluster, &site.namespace);
    let accounts = cluster.objects("v1", "serviceaccounts").within(namespace);
    accounts.create(json!({"metadata": {"name": name}})).await;
    let path = format!("{}/{name}/token", accounts.path());
    let issued = cluster.request(Method::POST, &path, Some(&json!({"spec": {}}))).await.unwrap();
    let user = format!("system:serviceaccount:{namespace}:{name}");
    let user = cluster.user_from_token(&user, issued["status"]["token"].as_str().unwrap());
    cluster.grant(&user, &[testbed::rule("*", &["*"], &["*"])]).await;
    user
}

/// `content` is what a file holds for a token, and `login` makes a kubeconfig read that file.
async fn assert_survives_rotation(content: impl Fn(&str) -> String, login: impl Fn(Kubeconfig, &str) -> Kubeconfig) {
    let site = Site::new().await;
    let (old, new) = (account(&site, "old").await, account(&site, "new").await);
    let file = scratch_file("credential", content(&old.token));
    // Longer than the ten seconds for which the API server remembers a good token.
    site.seed_stale("w", 40).await;
    let job = site.job("job", json!({"limits": {"rate": 2}}));
    let sweep = Process::spawn("sexton once", sexton(&login(Kubeconfig::of(&old), &file).save(), &["once", &job]));
    eventually("the sweep has begun", async || !site.cluster.audit(&old).verb("delete").is_empty()).await;

    fs::rename(scratch_file("next", content(&new.token)), &file).unwrap();
    site.cluster.objects("v1", "serviceaccounts").within(&site.namespace).delete("old").await;

    assert!(sweep.exit().await.success());
    assert!(site.widgets.names().await.is_empty());
    assert!(!site.cluster.audit(&new).verb("delete").is_empty());
    assert!(!sweep.logs().contains(&old.token) && !sweep.logs().contains(&new.token));
}

fn printing(config: Kubeconfig, file: &str) -> Kubeconfig {
    config.with_plugin(&script("login", &format!("cat '{file}'")))
}

#[tokio::test]
async fn a_token_file_is_read_again_when_its_token_is_revoked() {
    assert_survives_rotation(
        |token| format!("{token}\n"),
        |config, file| config.with_login(json!({"tokenFile": file})),
    )
    .await;
}

#[tokio::test]
async fn a_plugin_is_run_again_when_its_token_is_revoked() {
    assert_survives_rotation(|token| credential(json!({"token": token})), printing).await;
}

#[tokio::test]
async fn a_plugin_is_run_again_when_its_token_expires() {
    let expiring = |token: &str| credential(json!({"token": token, "expirationTimestamp": in_seconds(5).to_string()}));
    assert_survives_rotation(expiring, printing).await;
}
