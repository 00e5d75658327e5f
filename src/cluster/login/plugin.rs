//! Runs a kubeconfig's exec plugin. Its output is never shown, since it may hold a token.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use chrono::{DateTime, Utc};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use crate::cluster::transport::Identity;

pub struct Issued {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expiry: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<DateTime<Utc>>,
}

pub async fn run(exec: &ExecConfig) -> Result<Issued, String> {
    let program = exec.command.as_deref().ok_or("the exec plugin has no command")?;
    let plugin = format!("the exec plugin {program}");
    let is_attended = std::io::stderr().is_terminal();
    let child = command(program, exec, is_attended).spawn().map_err(|error| {
        let hint = exec.install_hint.iter().flat_map(|hint| hint.split_whitespace());
        hint.fold(format!("cannot start {plugin}: {error}"), |message, word| message + " " + word)
    })?;
    // A person may have a login to finish in a browser.
    let limit = Duration::from_secs(if is_attended { 300 } else { 20 });
    let output = tokio::time::timeout(limit, child.wait_with_output())
        .await
        .map_err(|_| format!("{plugin} did not finish in {limit:?}"))?
        .map_err(|error| format!("cannot read from {plugin}: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = said.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        return Err(format!("{plugin} failed ({}) {reason}", output.status));
    }
    parse(&output.stdout).ok_or_else(|| format!("{plugin} did not print an ExecCredential"))
}

fn command(program: &str, exec: &ExecConfig, is_attended: bool) -> Command {
    let is_interactive =
        is_attended && std::io::stdin().is_terminal() && exec.interactive_mode != Some(ExecInteractiveMode::Never);
    let mut request =
        json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(exec.args.iter().flatten())
        .envs(variables.filter_map(|entry| Some((entry.get("name")?, entry.get("value").map_or("", String::as_str)))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(if is_attended { Stdio::inherit() } else { Stdio::piped() })
        .kill_on_drop(true);
    command
}

fn parse(output: &[u8]) -> Option<Issued> {
    let ExecCredential { status } = serde_saphyr::from_slice(output).ok()?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let identity = given(status.client_certificate_data)
        .zip(given(status.client_key_data))
        .map(|(certificates, key)| Identity { certificates: certificates.into(), key: key.into() });
    let issued = Issued { token: given(status.token), identity, expiry: status.expiration_timestamp };
    (issued.token.is_some() || issued.identity.is_some()).then_some(issued)
}
