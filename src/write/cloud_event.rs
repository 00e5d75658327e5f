//! What posting a CloudEvent needs beyond an ordinary write.

use k8s_openapi::api::core::v1::Secret;

use super::shared::Allowed;
use crate::cluster::{Address, Cluster, Error};
use crate::job::spec::Credential;
use crate::model::resource::built_in;

/// Read for each attempt, since tokens rotate.
pub async fn token(cluster: &Cluster, allowed: &Allowed, credential: &Credential) -> Result<String, Error> {
    let token = match credential {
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
    Ok(token.trim().to_owned())
}
