//! Entries that are loose, empty or contradict each other.

use serde_json::{Value, json};
use testbed::{ControlPlane, Process, Tool, free_port, scratch_file, script};

use super::comparison::{Case, assert_both_agree};
use super::{Kubeconfig, credential};

#[tokio::test]
async fn loose_and_empty_entries() {
    let cluster = ControlPlane::shared().await;
    let user = cluster.user();
    let (config, token) = (Kubeconfig::of(&user), &user.token);
    let login = |login: Value| config.clone().with_login(login);
    let also = |list: &str, entry: Value| {
        let mut config = config.clone();
        config.0[list].as_array_mut().unwrap().insert(0, entry);
        config
    };
    let empty_fields = ["tls-server-name", "proxy-url", "certificate-authority-data"];
    let empty_cluster = empty_fields.iter().fold(config.clone(), |config, field| config.with_cluster(field, ""));
    let empty_user = json!({"token": token, "username": "", "password": "", "as": "", "as-groups": [], "tokenFile": "",
        "client-certificate": "", "client-key-data": "", "exec": null});
    let plugin =
        script("login", &format!("[ \"${{EMPTY-unset}}\" = '' ] && echo '{}'", credential(json!({"token": token}))));
    let loose_plugin = json!({"token": "", "exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": plugin,
        "args": null, "env": [{"name": "EMPTY", "value": ""}], "interactiveMode": "", "provideClusterInfo": null}});
    let mut no_current = config.clone().without("users").without("clusters");
    no_current.0["current-context"] = json!("");
    let with_number = |pointer: &str| {
        let mut config = config.clone();
        config.0["contexts"][0]["context"]["namespace"] = json!("default");
        *config.0.pointer_mut(pointer).unwrap() = json!(2024);
        config
    };
    let nobody = cluster.user_with(&[]).await;
    let acting = json!({"token": token, "as": "someone", "as-groups": ["testbed:privileged"],
        "as-user-extra": {"example.test/reason": ["a test"]}});

    assert_both_agree([
        Case::connects("a context with no cluster", also("contexts", json!({"name": "a", "context": {"user": "a"}}))),
        Case::connects("a context with no name", also("contexts", json!({"context": null}))),
        Case::connects(
            "an unused bad user",
            also("users", json!({"name": "a", "user": {"auth-provider": {"config": null}}})),
        ),
        Case::connects("empty fields of a cluster", empty_cluster),
        Case::connects("empty fields of a user", login(empty_user)),
        Case::connects("empty fields of a plugin", login(loose_plugin)),
        Case::connects(
            "a file wins over a token",
            login(json!({"token": "old", "tokenFile": scratch_file("t", token)})),
        ),
        Case::connects("impersonation", login(acting)),
        Case::file_connects("an empty current-context", format!("{}:{}", no_current.save(), config.save())),
        Case::file_connects("a key twice", scratch_file("config", format!("current-context: old\n{}", config.yaml()))),
        Case::refused("impersonating nobody", login(json!({"token": token, "as": nobody.name})), "permission"),
        Case::refused("a number as the namespace", with_number("/contexts/0/context/namespace"), "namespace in quotes"),
        Case::refused("a number as the context", with_number("/current-context"), "current-context in quotes"),
        Case::refused("two logins", login(json!({"token": token, "username": "a", "password": "b"})), "only one"),
        Case::refused("two authorities", config.clone().with_cluster("certificate-authority-data", "YQ=="), "only one"),
    ])
    .await;
}

#[tokio::test]
async fn kubectl_proxy_is_reached_with_no_scheme_and_is_sent_no_credentials() {
    let (user, port) = (ControlPlane::shared().await.user(), free_port());
    let gateway = Process::spawn("kubectl proxy", user.tool(Tool::KUBECTL, &["proxy", &format!("--port={port}")]));
    gateway.wait_for_log("Starting to serve").await;
    // The API server would refuse this token.
    let config = Kubeconfig::of(&user).with_login(json!({"token": "outdated"}));
    let servers = [format!("127.0.0.1:{port}"), format!("localhost:{port}"), format!("http://127.0.0.1:{port}")];
    assert_both_agree(servers.map(|server| Case::connects(&server, config.clone().with_cluster("server", &server))))
        .await;
}
