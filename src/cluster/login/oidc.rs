//! The `oidc` auth-provider: an ID token, refreshed at its issuer and saved to the kubeconfig, as kubectl does.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::{Request, StatusCode, header};
use kube::config::Config;
use regex::{Captures, Regex};
use serde_json::Value;

use super::RENEW_AHEAD;
use super::kubeconfig::{authorities, read_user};
use crate::cluster::client::{USER_AGENT, read};
use crate::cluster::error::root_cause;
use crate::cluster::transport::{Dialer, Http1, basic_authorization, proxy_from_environment};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1 << 20;
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";

type Settings = HashMap<String, String>;

/// Where a user is defined.
pub struct Origin {
    pub file: PathBuf,
    pub user: String,
}

#[derive(Clone)]
pub struct Oidc {
    settings: Settings,
    /// What the kubeconfig was last seen to hold. It differs from `settings` if that could not be saved.
    saved: Settings,
}

impl Oidc {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), saved: settings.clone() }
    }

    /// A valid ID token, and when it expires.
    pub async fn token(&mut self, origin: &Origin) -> Result<(String, DateTime<Utc>), String> {
        // kubectl may have refreshed meanwhile, and many issuers take a refresh token only once.
        let in_file = || read_user(origin).and_then(|user| user.auth_provider).map(|provider| provider.config);
        if let Some(settings) = in_file().filter(|settings| *settings != self.saved) {
            *self = Self::new(&settings);
        }
        if let Some(valid) = self.id_token().filter(|(_, expiry)| *expiry > Utc::now() + RENEW_AHEAD) {
            return Ok(valid);
        }
        let answer = tokio::time::timeout(TIMEOUT, self.refresh()).await.unwrap_or(Err("no answer in time".into()));
        let answer = answer.map_err(|cause| format!("cannot refresh the OIDC token: {cause}"))?;
        for (setting, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
            if let Some(token) = answer[field].as_str().filter(|token| !token.is_empty()) {
                self.settings.insert(setting.into(), token.into());
            }
        }
        match self.save(&origin.file) {
            Ok(()) => self.saved = in_file().unwrap_or_default(),
            Err(error) => tracing::warn!(%error, "cannot save the refreshed OIDC tokens in the kubeconfig"),
        }
        let valid = self.id_token().filter(|(_, expiry)| *expiry > Utc::now());
        valid.ok_or_else(|| "the OIDC issuer gave no new ID token; log in again".into())
    }

    fn get(&self, setting: &str) -> Option<&str> {
        self.settings.get(setting).map(String::as_str)
    }

    fn id_token(&self) -> Option<(String, DateTime<Utc>)> {
        let token = self.get(ID_TOKEN)?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
        Some((token.to_owned(), DateTime::from_timestamp(claims["exp"].as_f64()? as i64, 0)?))
    }

    async fn refresh(&self) -> Result<Value, String> {
        let needed = |setting| self.get(setting).ok_or_else(|| format!("the kubeconfig has no {setting}"));
        let (issuer, id, token) = (needed("idp-issuer-url")?, needed("client-id")?, needed(REFRESH_TOKEN)?);
        let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let (_, metadata) = self.ask(Request::get(discovery), String::new()).await?;
        let endpoint = metadata["token_endpoint"].as_str().ok_or("the issuer names no token_endpoint")?;
        let post = || Request::post(endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form =
            |fields: &[(&str, &str)]| form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let encode = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));

        // Some issuers want the client's name and secret in a header, and others in the form.
        let secret = self.get("client-secret");
        let client = basic_authorization(&encode(id), &encode(secret.unwrap_or_default()));
        let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
        let mut reply = self.ask(post().header(header::AUTHORIZATION, client), form(&fields)).await?;
        if !reply.0.is_success() {
            fields.push(("client_id", id));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
            reply = self.ask(post(), form(&fields)).await?;
        }
        let (status, answer) = reply;
        if status.is_success() { Ok(answer) } else { Err(format!("the issuer answered {status}; log in again")) }
    }

    async fn ask(&self, request: http::request::Builder, body: String) -> Result<(StatusCode, Value), String> {
        let request = request.header(header::USER_AGENT, USER_AGENT).body(Bytes::from(body));
        let request = request.map_err(|_| "the issuer's URL is not valid")?;
        let mut config = Config::new(request.uri().clone());
        config.proxy_url = proxy_from_environment(request.uri())?;
        let data = self.get("idp-certificate-authority-data");
        let file = self.get("idp-certificate-authority").filter(|_| data.is_none());
        config.root_cert = authorities("idp-certificate-authority", data, file)?;
        let client = Http1::new(Arc::new(Dialer::new(&config, None)?));
        let (head, body) = client.send(request).await.map_err(|error| root_cause(&error))?.into_parts();
        let body = read(body, MAX_REPLY_BYTES, "ask the issuer").await.map_err(|error| error.to_string())?;
        Ok((head.status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    /// Replaces only the tokens, so that the file keeps its comments and layout.
    fn save(&self, file: &Path) -> io::Result<()> {
        let (folder, name) = file.parent().zip(file.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        // This is kubectl's lock too. It is removed when it is dropped.
        let _lock = tempfile::Builder::new().prefix(name).suffix(".lock").rand_bytes(0).tempfile_in(folder)?;
        let mut text = fs::read_to_string(file)?;
        for setting in [ID_TOKEN, REFRESH_TOKEN] {
            if let Some((old, new)) = self.saved.get(setting).zip(self.get(setting)).filter(|(old, new)| old != new) {
                text =
                    replace_value(&text, setting, old, new).ok_or_else(|| io::Error::other("the old one is gone"))?;
            }
        }
        // A file that is mounted by itself, or is another user's, can only be written in place.
        replace_file(&file.canonicalize()?, &text).or_else(|error| match error.kind() {
            io::ErrorKind::ResourceBusy | io::ErrorKind::PermissionDenied => fs::write(file, text),
            _ => Err(error),
        })
    }
}

/// The file is either the old one or the new one, even on a full disk, and keeps its owner and mode.
fn replace_file(file: &Path, text: &str) -> io::Result<()> {
    let mut next = tempfile::NamedTempFile::new_in(file.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    let before = fs::metadata(file)?;
    next.write_all(text.as_bytes())?;
    fchown(next.as_file(), Some(before.uid()), Some(before.gid()))?;
    next.as_file().set_permissions(before.permissions())?;
    next.as_file().sync_all()?;
    next.persist(file).map(drop).map_err(|error| error.error)
}

/// The new value is quoted in a way that suits both YAML and JSON.
fn replace_value(text: &str, key: &str, old: &str, new: &str) -> Option<String> {
    let field = Regex::new(&format!(r#"({key}["']?\s*:\s*)["']?{}["']?([\s,}}]|$)"#, regex::escape(old))).ok()?;
    let replacement = |found: &Captures| format!("{}{}{}", &found[1], Value::from(new), &found[2]);
    field.is_match(text).then(|| field.replace_all(text, replacement).into_owned())
}
