//! The headers that are the same in every request: the client's name, and whom the kubeconfig acts as.

use http::{HeaderMap, HeaderName, HeaderValue};
use kube::config::Config;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub fn for_every_request(config: &Config) -> Result<HeaderMap, String> {
    let user = &config.auth_info;
    let mut wanted = Vec::new();
    wanted.extend(user.impersonate.iter().map(|name| ("user".to_owned(), name)));
    wanted.extend(user.impersonate_uid.iter().map(|uid| ("uid".to_owned(), uid)));
    wanted.extend(user.impersonate_groups.iter().flatten().map(|group| ("group".to_owned(), group)));
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let name = format!("extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        wanted.extend(values.iter().map(|value| (name.clone(), value)));
    }
    let mut headers = HeaderMap::from_iter(config.headers.clone());
    for (name, value) in wanted {
        let header = HeaderName::try_from(format!("impersonate-{name}")).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or("whom to impersonate must be one line of text")?;
        headers.append(name, value);
    }
    Ok(headers)
}
