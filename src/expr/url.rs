//! A URL as a CEL value, read as Go reads it. URL crates would change the host's case, drop a default port and
//! resolve `..`, or refuse a space in the path.

use std::net::Ipv6Addr;

use cel::common::types::{Kind, Type};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::opaque::opaque;

pub(super) const URL_TYPE: Type = Type::simple_type(Kind::Opaque, "url");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Url {
    pub scheme: String,
    user: Option<String>,
    /// With the port.
    pub host: String,
    pub escaped_path: String,
    /// What follows the scheme where there is no path, as in `mailto:`.
    rootless: String,
    query: Option<String>,
    fragment: String,
}

opaque!(Url, URL_TYPE);

impl Url {
    /// Whether it could be the target of an HTTP request, where `#` is not special.
    pub fn is_valid(text: &str) -> bool {
        Self::read(text, false).is_some()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        let valid = Self::is_valid(text) && has_valid_escapes(fragment);
        Some(Self { fragment: fragment.to_owned(), ..Self::read(rest, true).filter(|_| valid)? })
    }

    fn read(text: &str, host_without_scheme: bool) -> Option<Self> {
        let is_scheme = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic()) && made_of(name, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').map_or((rest, None), |(path, query)| (path, Some(query.into())));
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query, ..Self::default() };
        if text.contains(|c: char| c.is_ascii_control()) {
            return None;
        } else if text == "*" {
            return Some(Self { escaped_path: text.to_owned(), ..url });
        } else if !path.starts_with('/') {
            return (!scheme.is_empty()).then(|| Self { rootless: path.to_owned(), ..url });
        }
        if let Some(rest) = path.strip_prefix("//")
            && (!scheme.is_empty() || host_without_scheme && !rest.starts_with('/'))
        {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
            if user.is_some_and(|user| !made_of(user, "-._:~!$&'()*+,;=%@") || !has_valid_escapes(user)) {
                return None;
            }
            url.user = user.map(str::to_owned);
            url.host = read_host(host)?;
        }
        has_valid_escapes(path).then(|| Self { escaped_path: escape_path(path), ..url })
    }

    pub fn hostname_and_port(&self) -> (&str, &str) {
        let (name, port) = split_port(&self.host);
        (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
    }

    /// Go leaves out a pair that has a semicolon or a broken escape.
    pub fn query_pairs(&self) -> impl Iterator<Item = (String, String)> {
        let pairs = self.query.iter().flat_map(|query| query.split('&'));
        let pairs = pairs.filter(|pair| !pair.contains(';') && has_valid_escapes(pair));
        pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes()).into_owned())
    }

    pub fn size(&self) -> usize {
        let parts = [&self.scheme, &self.host, &self.escaped_path, &self.rootless, &self.fragment];
        parts.into_iter().chain(&self.user).chain(&self.query).map(String::len).sum()
    }
}

fn read_host(host: &str) -> Option<String> {
    let (name, _) = split_port(host);
    let well_formed = match name.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']')?.split("%25").next()?.parse::<Ipv6Addr>().is_ok(),
        None => !host.contains('[') && (name.len() < host.len() || !host.contains(':')),
    };
    // Only `%` itself and what is not ASCII may be escaped.
    let escapes = has_valid_escapes(host) && host.split('%').skip(1).all(|rest| rest.starts_with("25") || rest >= "8");
    let characters = host.split(|c: char| !c.is_ascii()).all(|part| made_of(part, "-._~!$&'()*+,;=:[]<>\"%"));
    (well_formed && escapes && characters).then(|| percent_decode_str(host).decode_utf8_lossy().into_owned())
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|c| c.is_ascii_digit())).unwrap_or((host, ""))
}

/// A path that needs no more escapes stays as it is written. Any other is escaped anew.
fn escape_path(path: &str) -> String {
    if made_of(path, "-._~!$&'()*+,;=:@[]%/") {
        return path.to_owned();
    }
    let mut escaped = String::new();
    for byte in percent_decode_str(path) {
        match byte.is_ascii_alphanumeric() || b"-._~$&+,/:;=@".contains(&byte) {
            true => escaped.push(byte.into()),
            false => escaped += percent_encode_byte(byte),
        }
    }
    escaped
}

/// Whether it has only ASCII letters, digits and these marks.
fn made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn has_valid_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}
