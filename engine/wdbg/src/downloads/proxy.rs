//! The proxy variables, as curl reads them. ureq's own reading takes no notice of a request's scheme.

use std::{collections::BTreeMap, env};

use ureq::{Proxy, ProxyProtocol, http::Uri};

pub fn for_url(url: &str, given: &BTreeMap<String, String>) -> Result<Option<Proxy>, &'static str> {
    let variable = |name: &str| given.get(name).cloned().or_else(|| variable(name));
    let uri: Uri = url.parse().or(Err("its address is not valid"))?;
    let host = uri.host().unwrap_or_default();
    let covers_host = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']).to_lowercase();
        entry.trim() == "*" || !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}")))
    };
    if variable("no_proxy").is_some_and(|list| list.split(',').any(covers_host)) {
        return Ok(None);
    }
    let named = variable(&format!("{}_proxy", uri.scheme_str().unwrap_or_default()))
        .or_else(|| variable("all_proxy"));
    let is_http = |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let usable = |text: String| {
        Proxy::new(&text).ok().filter(is_http).ok_or("the proxy is not an http or https address")
    };
    named.map(usable).transpose()
}

fn variable(name: &str) -> Option<String> {
    [name, &name.to_uppercase()].into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()))
}
