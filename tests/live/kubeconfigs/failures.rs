//! A cluster that cannot be reached or logged in to: one clear line, with no credential in it.

use futures::future::join_all;
use serde_json::json;
use testbed::{ControlPlane, Output, Tool, User, free_port, scratch_dir, scratch_file, script};
use tokio::net::TcpListener;

use super::{Kubeconfig, credential, harmless_job, sexton};
use crate::SEXTON;

const SECRET: &str = "marker-of-a-credential";

async fn config() -> Kubeconfig {
    Kubeconfig::of(&ControlPlane::shared().await.user()).with_login(json!({"token": SECRET}))
}

async fn assert_one_line(file: &str, args: &[&str], words: &[&str]) {
    let output = Output::of(sexton(file, args)).await.exits(1);
    assert_eq!(output.stderr.lines().count(), 1, "{args:?}\n{output}");
    assert!(words.iter().all(|word| output.stderr.contains(word)), "{args:?} should say {words:?}\n{output}");
    assert!(!output.to_string().contains(SECRET), "{args:?}\n{output}");
}

async fn assert_commands_fail(file: &str, words: &[&str]) {
    let job = harmless_job();
    let commands: [&[&str]; 3] = [&["once", &job], &["plan", &job], &["status"]];
    join_all(commands.map(|args| assert_one_line(file, args, words))).await;
}

/// What waiting cannot mend ends `run` too.
async fn assert_all_fail(file: &str, words: &[&str]) {
    let run = ["run", "--listen=127.0.0.1:0", &harmless_job()];
    tokio::join!(assert_commands_fail(file, words), assert_one_line(file, &run, words));
}

/// What may pass leaves `run` alive, not ready, and saying why.
async fn assert_only_run_waits(file: String, words: &[&str]) {
    let user = User { name: "stranger".into(), token: SECRET.into(), kubeconfig: file.clone() };
    let replica = SEXTON.replica(&user, &[&harmless_job()]).await;
    assert_commands_fail(&file, words).await;
    replica.wait_for_log(words[0]).await;
    assert_eq!((replica.get("/healthz").await.0, replica.get("/readyz").await.0), (200, 503));
    assert!(!replica.logs().contains(SECRET));
}

#[tokio::test]
async fn a_server_that_refuses_connections_is_named() {
    let server = format!("https://127.0.0.1:{}", free_port());
    assert_only_run_waits(config().await.with_cluster("server", &server).save(), &["refused", &server]).await;
}

#[tokio::test]
async fn a_server_that_never_answers_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    join_all(["https", "http"].map(async |scheme| {
        let server = format!("{scheme}://{}", listener.local_addr().unwrap());
        assert_only_run_waits(config().await.with_cluster("server", &server).save(), &["no answer", &server]).await;
    }))
    .await;
}

#[tokio::test]
async fn a_proxy_that_is_down_is_named_without_its_password() {
    let address = format!("127.0.0.1:{}", free_port());
    let file = config().await.with_cluster("proxy-url", &format!("http://me:{SECRET}@{address}")).save();
    assert_only_run_waits(file, &[&format!("through the proxy http://{address}")]).await;
}

#[tokio::test]
async fn a_credential_that_breaks_its_url_or_stands_in_place_of_a_path_is_not_shown() {
    let port = free_port();
    for separator in ["/", "?", "#"] {
        for (field, start) in
            [("proxy-url", format!("http://localhost:{port}")), ("server", "https://localhost:a".into())]
        {
            let url = format!("{start}{separator}{SECRET}@127.0.0.1:{port}");
            assert_all_fail(&config().await.with_cluster(field, &url).save(), &[field, "percent-encoded"]).await;
        }
    }
    assert_all_fail(&config().await.with_login(json!({"tokenFile": SECRET})).save(), &["tokenFile"]).await;
}

#[tokio::test]
async fn a_wrong_authority_is_a_certificate_error() {
    let authority = scratch_dir().join("ca.crt").display().to_string();
    let mut openssl = Tool::OPENSSL.command();
    openssl.args(["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=other", "-out", &authority]);
    openssl.args(["-keyout", &format!("{authority}.key")]);
    Output::of(openssl).await.exits(0);
    let file = config().await.with_cluster("certificate-authority", &authority).save();
    assert_only_run_waits(file, &["invalid peer certificate"]).await;
}

#[tokio::test]
async fn a_refused_login_says_so() {
    assert_only_run_waits(config().await.save(), &["the login was refused"]).await;
}

#[tokio::test]
async fn no_current_context_asks_for_one() {
    assert_all_fail(&config().await.without("current-context").save(), &["--context"]).await;
}

#[tokio::test]
async fn a_broken_file_is_named_and_not_quoted() {
    let misplaced = config().await.with_login(json!(SECRET)).save();
    for file in [misplaced, scratch_file("config", format!("users:\n- user:\n    token: \"{SECRET}\n  name: [\n"))] {
        assert_all_fail(&file, &[&file]).await;
    }
}

#[tokio::test]
async fn a_plugin_that_is_missing_or_fails_or_prints_something_else_is_named() {
    let printed = credential(json!({"token": SECRET}));
    for (plugin, words) in [
        (scratch_dir().join("absent").display().to_string(), "cannot start"),
        (
            script("login", &format!("echo '{printed}'; printf '\\nsession expired\\nmore\\n' >&2; exit 3")),
            "session expired",
        ),
        (script("login", &format!("echo {SECRET}")), "did not print an ExecCredential"),
    ] {
        assert_all_fail(&config().await.with_plugin(&plugin).save(), &[&plugin, words]).await;
    }
}

#[tokio::test]
async fn a_plugin_that_hangs_is_given_up() {
    let plugin = script("login", "exec sleep 900");
    assert_all_fail(&config().await.with_plugin(&plugin).save(), &[&plugin, "did not finish"]).await;
}
