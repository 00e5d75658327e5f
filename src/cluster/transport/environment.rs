//! The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose, by the rules of Go and so of kubectl.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::{host, is_secure, parse_url};

pub fn proxy_from_environment(server: &Uri) -> Result<Option<Uri>, String> {
    let name = if is_secure(server) { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let proxy = variable(name).filter(|_| !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()));
    let url = proxy.map(|proxy| if proxy.contains("://") { proxy } else { format!("http://{proxy}") });
    url.map(|url| parse_url(name, &url, false)).transpose()
}

fn variable(name: &str) -> Option<String> {
    [name, &name.to_lowercase()].iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let name = host(server).to_lowercase();
    let address = name.parse::<IpAddr>().ok().map(|address| address.to_canonical());
    let port = format!(":{}", server.port_u16().unwrap_or(if is_secure(server) { 443 } else { 80 }));
    let matches = |entry: &str| {
        // An entry with another port keeps it, and so matches nothing.
        let bare = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let domain = bare.strip_prefix("*.").or(bare.strip_prefix('.'));
        match address {
            _ if entry == "*" => true,
            Some(address) => {
                bare.parse() == Ok(address) || entry.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
            }
            None => name == bare || name.ends_with(&format!(".{}", domain.unwrap_or(bare))),
        }
    };
    let is_local = name == "localhost" || address.is_some_and(|address| address.is_loopback());
    is_local || no_proxy.to_lowercase().split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(matches)
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn no_proxy_takes_names_domains_addresses_networks_and_ports() {
        for (server, exempting, others) in [
            ("api.example.test", "example.test .example.test *.example.test API.example.test:443 a,,*", "ample.test"),
            ("example.test:6443", "example.test example.test:6443", ".example.test *.example.test example.test:443 ,"),
            ("10.1.2.3:6443", "10.1.2.3 10.1.2.3:6443 10.0.0.0/8", "10.1.2.3:443 2.3 10.2.0.0/16"),
            ("[fd00::1]:6443", "fd00::1 [fd00::1]:6443 fd00::/8", "fd00::2 10.0.0.0/8"),
            ("localhost", "other", ""),
            ("[::1]", "other", ""),
        ] {
            let url = format!("https://{server}").parse().unwrap();
            for (lists, expected) in [(exempting, true), (others, false)] {
                for list in lists.split_whitespace() {
                    assert_eq!(is_exempt(&url, list), expected, "{server} with NO_PROXY={list}");
                }
            }
        }
    }
}
