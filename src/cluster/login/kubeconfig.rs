//! Finds and reads the kubeconfig.

use std::path::PathBuf;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};

/// Where to find the cluster: as kubectl does, or from inside a Pod.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<std::path::PathBuf>,
    pub context: Option<String>,
}

pub async fn configure(connection: &Connection) -> Result<Config, String> {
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
    Ok(config)
}

fn proxy_url<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a str> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref()
}
