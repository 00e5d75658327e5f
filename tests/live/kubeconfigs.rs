//! Kubeconfigs as people have them.

mod certificates;
mod comparison;
mod entries;
mod failures;
mod oidc;
mod pki;
mod rotation;
mod routes;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{ControlPlane, Options, Output, Tool, User, scratch_dir, scratch_file, script};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{job_file, with_rule};

/// A user's kubeconfig, to be edited.
#[derive(Clone)]
struct Kubeconfig(Value);

impl Kubeconfig {
    fn of(user: &User) -> Self {
        Self(serde_json::from_slice(&fs::read(&user.kubeconfig).unwrap()).unwrap())
    }

    fn cluster(&self, key: &str) -> &str {
        self.0["clusters"][0]["cluster"][key].as_str().unwrap()
    }

    fn with_cluster(mut self, key: &str, value: &str) -> Self {
        self.0["clusters"][0]["cluster"][key] = json!(value);
        self
    }

    fn with_login(mut self, login: Value) -> Self {
        self.0["users"][0]["user"] = login;
        self
    }

    fn with_plugin(self, command: &str) -> Self {
        self.with_login(json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": command}}))
    }

    fn without(mut self, key: &str) -> Self {
        self.0.as_object_mut().unwrap().remove(key);
        self
    }

    fn yaml(&self) -> String {
        serde_saphyr::to_string(&self.0).unwrap()
    }

    fn save(&self) -> String {
        scratch_file("config", self.yaml())
    }
}

/// What an exec plugin prints.
fn credential(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": status})
        .to_string()
}

fn sexton(kubeconfig: &str, args: &[&str]) -> Command {
    let mut command = SEXTON.command(args);
    command.env("KUBECONFIG", kubeconfig).env_remove("NO_PROXY").env_remove("no_proxy");
    command
}

/// Runs `once`, after `adjust`, and asserts that it deletes a stale widget.
async fn assert_sweeps_with(site: &Site, kubeconfig: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) {
    site.seed_stale("w", 1).await;
    let mut command = sexton(kubeconfig, &["once", &site.job("job", json!({}))]);
    adjust(&mut command);
    Output::of(command).await.exits(0);
    assert!(site.widgets.names().await.is_empty());
}

async fn assert_sweeps(site: &Site, kubeconfig: &str) {
    assert_sweeps_with(site, kubeconfig, |command| command).await;
}

/// A job that any cluster can run, and that changes nothing.
fn harmless_job() -> String {
    let mut spec = with_rule(json!({"action": {"report": {}}}));
    spec["target"] = json!({"resources": ["namespaces"]});
    spec["triggers"] = json!({"onStart": true});
    job_file(spec)
}

#[tokio::test]
async fn several_files_are_merged_and_the_first_to_say_a_thing_wins() {
    let site = Site::new().await;
    let whole = Kubeconfig::of(&site.cluster.user());
    let files = [
        scratch_dir().join("missing").display().to_string(),
        scratch_file("empty", ""),
        String::new(),
        whole.clone().without("users").save(),
        whole.clone().without("clusters").without("current-context").save(),
        whole.with_login(json!({"token": "outdated"})).save(),
    ];
    assert_sweeps(&site, &files.join(":")).await;
}

#[tokio::test]
async fn a_file_saved_on_windows_works() {
    let site = Site::new().await;
    let text = Kubeconfig::of(&site.cluster.user()).yaml().replace('\n', "\r\n");
    assert_sweeps(&site, &scratch_file("config", format!("\u{feff}{text}"))).await;
}

#[tokio::test]
async fn a_context_can_be_named_where_none_is_current() {
    let site = Site::new().await;
    let file = Kubeconfig::of(&site.cluster.user()).without("current-context").save();
    assert_sweeps_with(&site, &file, |command| command.arg("--context=testbed")).await;
}

#[tokio::test]
async fn an_exec_plugin_logs_in() {
    let site = Site::new().await;
    let user = site.cluster.user();
    let plugin = script("login", &format!("echo '{}'", credential(json!({"token": user.token}))));
    assert_sweeps(&site, &Kubeconfig::of(&user).with_plugin(&plugin).save()).await;
}

#[tokio::test]
async fn a_client_certificate_logs_in_with_paths_relative_to_the_kubeconfig() {
    let folder = scratch_dir();
    let mut openssl = Tool::OPENSSL.command();
    openssl.current_dir(&folder).args(["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-keyout", "user.key"]);
    openssl.args(["-out", "user.crt", "-subj", "/CN=holder/O=testbed:privileged"]);
    Output::of(openssl).await.exits(0);
    let flags = vec![format!("--client-ca-file={}", folder.join("user.crt").display())];
    let cluster = ControlPlane::private(Options { flags, ..Options::default() }).await;

    let config = Kubeconfig::of(&cluster.user());
    fs::copy(Path::new(config.cluster("certificate-authority")), folder.join("ca.crt")).unwrap();
    let login = json!({"client-certificate": "user.crt", "client-key": "./user.key"});
    let file = folder.join("config").display().to_string();
    fs::write(&file, config.with_cluster("certificate-authority", "ca.crt").with_login(login).yaml()).unwrap();

    Output::of(sexton(&file, &["plan", &harmless_job()])).await.exits(0);
    assert!(!cluster.audit(&cluster.user_from_token("holder", "")).resource("namespaces").code(200).is_empty());
}
