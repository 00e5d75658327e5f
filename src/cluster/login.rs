//! From a kubeconfig to a client, and what to say when that fails. No message holds a credential.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use kube::client::AuthError;
use kube::config::{Config, ExecInteractiveMode, KubeConfigOptions, Kubeconfig};

use super::error::{Error, root_cause};

/// Where to find the cluster: as kubectl does, or from inside a Pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<std::path::PathBuf>,
    pub context: Option<String>,
}

/// How long an exec plugin may take. A person may have a login to finish in a browser.
pub(super) fn time_limit() -> Duration {
    Duration::from_secs(if is_attended() { 300 } else { 20 })
}

fn is_attended() -> bool {
    std::io::stderr().is_terminal()
}

pub(super) async fn configure(connection: &Connection) -> Result<Config, String> {
    let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let files: Vec<PathBuf> = match (&connection.kubeconfig, std::env::var_os("KUBECONFIG")) {
        (Some(path), _) => vec![path.clone()],
        // kubectl passes over the files of this list that do not exist.
        (_, Some(list)) if !list.is_empty() => std::env::split_paths(&list).filter(|path| path.is_file()).collect(),
        _ => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .filter(|path| path.is_file())
            .collect(),
    };
    if files.is_empty() {
        // A cluster that was asked for and not found must not be replaced by the one we run in.
        if is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG") && connection.context.is_none() {
            return Config::incluster().map_err(|error| error.to_string());
        }
        return Err("there is none; give --kubeconfig, or set KUBECONFIG to a file that exists".into());
    }
    let mut merged = Kubeconfig::default();
    for file in files {
        // A parser's message could quote the lines around a token.
        let read = Kubeconfig::read_from(&file).and_then(|next| merged.merge(next));
        merged = read
            .map_err(|error| format!("{}: {}", file.display(), error.to_string().lines().next().unwrap_or_default()))?;
    }
    let context = connection.context.as_ref().or(merged.current_context.as_ref()).filter(|name| !name.is_empty());
    let context = context.ok_or("it has no current-context; choose one with --context")?;
    let own_proxy = proxy_url(&merged, context).and_then(|url| url.parse().ok());
    let mut config = Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| error.to_string())?;
    // As in kubectl, NO_PROXY does not apply to a proxy that the kubeconfig names.
    config.proxy_url = own_proxy.or(config.proxy_url);
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|_| !is_attended()) {
        exec.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    Ok(config)
}

fn proxy_url<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a str> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref()
}

/// Blocks while the exec plugin runs. kube cannot stop one that hangs, so its thread is left behind.
pub(super) fn client(config: &Config) -> Result<kube::Client, Error> {
    let (runtime, own_config) = (tokio::runtime::Handle::current(), with_trimmed_token(config.clone()));
    let (done, outcome) = mpsc::channel();
    std::thread::spawn(move || {
        let _context = runtime.enter();
        drop(done.send(kube::Client::try_from(own_config)));
    });
    let cause = match outcome.recv_timeout(time_limit()) {
        Ok(Ok(client)) => return Ok(client),
        Ok(Err(error)) => explain(config, &error),
        Err(_) => format!("{} did not finish in {:?}", plugin(config), time_limit()),
    };
    Err(Error::Config(format!("cannot log in to {}: {cause}", server(config))))
}

/// kubectl trims a token file, and kube would send its final newline. Such a file is read here, at each login.
fn with_trimmed_token(mut config: Config) -> Config {
    let login = &mut config.auth_info;
    if let Some(text) = login.token_file.as_ref().and_then(|file| std::fs::read_to_string(file).ok())
        && text.trim() != text
    {
        (login.token, login.token_file) = (Some(text.trim().into()), None);
    }
    config
}

/// The server and any proxy, without the passwords that their URLs may hold.
pub(super) fn server(config: &Config) -> String {
    let shown = |url: &http::Uri| {
        let password = url.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        password.map_or(url.to_string(), |(password, _)| url.to_string().replacen(&format!("{password}@"), "", 1))
    };
    let proxy = config.proxy_url.as_ref().map(|proxy| format!(" through the proxy {}", shown(proxy)));
    shown(&config.cluster_url) + &proxy.unwrap_or_default()
}

fn plugin(config: &Config) -> String {
    let command = config.auth_info.exec.as_ref().and_then(|exec| exec.command.as_deref());
    format!("the exec plugin {}", command.unwrap_or_default())
}

pub(super) fn explain(config: &Config, error: &kube::Error) -> String {
    // A refresh fails inside kube's stack of layers, which wraps the cause.
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match causes().find_map(|cause| cause.downcast_ref::<AuthError>()) {
        // Their own messages print the plugin's output, which may hold a token.
        Some(AuthError::AuthExecRun { out, .. }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            let reason = said.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
            format!("{} failed ({}) {reason}", plugin(config), out.status)
        }
        Some(AuthError::AuthExecParse(_)) => format!("{} did not print an ExecCredential", plugin(config)),
        Some(AuthError::AuthExecStart(cause)) => format!("cannot start {}: {cause}", plugin(config)),
        Some(error) => error.to_string(),
        None if causes().any(is_timeout) => "no answer in time".into(),
        None => root_cause(error),
    }
}

fn is_timeout(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::TimedOut)
}
