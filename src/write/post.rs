//! What posting a CloudEvent or a webhook needs beyond an ordinary write.

use k8s_openapi::api::core::v1::Secret;

use super::shared::Allowed;
use crate::cluster::outbound::Receiver;
use crate::cluster::{Address, Cluster, Error};
use crate::job::spec::Credential;
use crate::job::{self, Post, Url};
use crate::model::resource::built_in;

/// Read for each attempt, since tokens and secret URLs rotate.
pub async fn receiver(cluster: &Cluster, allowed: &Allowed, post: &Post) -> Result<Receiver, Error> {
    let url = match &post.url {
        Url::Plain(url) => url.clone(),
        Url::Secret(credential) => job::url(&read(cluster, allowed, credential).await?, "").map_err(|error| {
            Error::Config(format!("cannot use the URL in {}: {}", describe(credential), error.message))
        })?,
    };
    let token = match &post.bearer_token {
        Some(credential) => Some(read(cluster, allowed, credential).await?),
        None => None,
    };
    Ok(Receiver { url, token, is_secret: matches!(post.url, Url::Secret(_)) })
}

fn describe(credential: &Credential) -> String {
    match credential {
        Credential::File(name) => format!("the file {name}"),
        Credential::Secret(key) => format!("the Secret {}/{}", key.namespace, key.name),
    }
}

async fn read(cluster: &Cluster, allowed: &Allowed, credential: &Credential) -> Result<String, Error> {
    let text = match credential {
        Credential::File(name) => {
            let path = allowed.credentials_dir.clone().unwrap_or_default().join(name);
            tokio::fs::read_to_string(&path)
                .await
                .map_err(|error| Error::Config(format!("cannot read {}: {error}", path.display())))?
        }
        Credential::Secret(key) => {
            let secret = cluster.get(&Address::new(&built_in("secrets"), &key.namespace, &key.name), false).await?;
            let value =
                secret.and_then(|secret| serde_json::from_slice::<Secret>(&secret.json).ok()?.data?.remove(&key.key));
            let text = value.and_then(|value| String::from_utf8(value.0).ok());
            text.ok_or_else(|| {
                Error::Config(format!(
                    "there is no Secret {}/{} with text under the key {}",
                    key.namespace, key.name, key.key
                ))
            })?
        }
    };
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
