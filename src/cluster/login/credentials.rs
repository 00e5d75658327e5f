//! Which of a user's credentials are sent. The order among them is kubectl's.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use http::HeaderValue;
use kube::config::{AuthInfo, Config};
use secrecy::ExposeSecret;

use super::oidc::{Oidc, Origin};
use super::plugin;
use crate::cluster::transport::{Identity, basic_authorization};

/// The kubelet replaces a Pod's token long before it expires.
const TOKEN_FILE_LIFETIME: TimeDelta = TimeDelta::minutes(1);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expiry: Option<DateTime<Utc>>,
    oidc: Option<Oidc>,
}

impl Credentials {
    pub async fn obtain(config: &Config, origin: Option<&Origin>, previous: Option<&Self>) -> Result<Self, String> {
        let user = &config.auth_info;
        let mut found = Self { identity: identity(user)?, ..Self::default() };
        let token = user.token.as_ref().map(|token| bearer(token.expose_secret())).transpose()?;
        if let Some(file) = &user.token_file {
            found.expiry = Some(Utc::now() + TOKEN_FILE_LIFETIME);
            // The last token outlives its file, which may have been removed to keep it secret.
            let last = previous.and_then(|previous| previous.authorization.clone()).or(token);
            found.authorization = Some(token_in(file).or_else(|error| last.ok_or(error))?);
        } else if token.is_some() {
            found.authorization = token;
        } else if user.username.is_some() || user.password.is_some() {
            let password = user.password.as_ref().map_or("", |password| password.expose_secret());
            let name = user.username.as_deref().unwrap_or_default();
            found.authorization = Some(sensitive(basic_authorization(name, password))?);
        } else if let Some((provider, origin)) = user.auth_provider.as_ref().zip(origin) {
            if provider.name != "oidc" {
                return Err(format!(
                    "the auth-provider {} was removed from kubectl; use an exec plugin",
                    provider.name
                ));
            }
            let last = previous.and_then(|previous| previous.oidc.clone());
            let (token, expiry) = found.oidc.insert(last.unwrap_or(Oidc::new(&provider.config))).token(origin).await?;
            found.authorization = Some(bearer(&token)?);
            found.expiry = Some(expiry);
        } else if let Some(exec) = user.exec.as_ref().filter(|_| found.identity.is_none()) {
            let issued = plugin::run(exec).await?;
            found.authorization = issued.token.as_deref().map(bearer).transpose()?;
            found.identity = issued.identity;
            found.expiry = issued.expiry;
        }
        Ok(found)
    }
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, String> {
    let data = user.client_certificate_data.as_deref();
    let Some(certificates) = data_or_file("client-certificate", data, user.client_certificate.as_deref())? else {
        return Ok(None);
    };
    let data = user.client_key_data.as_ref().map(|key| key.expose_secret());
    let key = data_or_file("client-key", data, user.client_key.as_deref())?;
    Ok(Some(Identity { certificates, key: key.ok_or("the client certificate has no client-key")? }))
}

/// What a kubeconfig gives either as `FIELD-data` or as the file `FIELD`.
pub fn data_or_file(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (data, file) {
        (Some(_), Some(_)) => Err(format!("give only one of {field} and {field}-data")),
        (Some(data), None) => {
            let decoded = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
            decoded.map(Some).map_err(|_| format!("{field}-data is not base64"))
        }
        // The path is not shown, since a key is sometimes pasted in its place.
        (None, Some(file)) => {
            std::fs::read(file).map(Some).map_err(|error| format!("cannot read the file in {field}: {error}"))
        }
        (None, None) => Ok(None),
    }
}

fn token_in(file: &str) -> Result<HeaderValue, String> {
    let bytes = data_or_file("tokenFile", None, Some(file))?.unwrap_or_default();
    match String::from_utf8_lossy(&bytes).trim() {
        "" => Err("the file in tokenFile is empty".into()),
        token => bearer(token),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    sensitive(format!("Bearer {token}"))
}

fn sensitive(text: String) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text).map_err(|_| "the token is not one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}
