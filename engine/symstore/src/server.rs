use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::path::MICROSOFT_SERVER;

/// The address of an HTTP symbol server. Any part after the host may hold a token, so it is never shown.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Server(Url);

impl Server {
    /// The scheme and the host lose their letter case and the path its last slash; nothing else changes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        url.path_segments_mut().ok()?.pop_if_empty();
        url.set_fragment(None);
        Some(Server(url))
    }

    /// What a profile must name, exactly, for its credential to be sent here.
    pub fn endpoint(&self) -> String {
        format!("{}{}", self.origin(), self.0.path().trim_end_matches('/'))
    }

    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    pub fn redacted(&self) -> String {
        match self.endpoint() {
            endpoint if self.is_microsofts() || endpoint == self.origin() => endpoint,
            _ => format!("{}/...", self.origin()),
        }
    }

    pub fn is_microsofts(&self) -> bool {
        self.endpoint() == MICROSOFT_SERVER
    }

    /// Whether what is sent here cannot be read on the way.
    pub fn is_private(&self) -> bool {
        self.0.scheme() == "https"
            || match self.0.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                None => false,
            }
    }

    /// The `user:password` in the address, still percent-encoded.
    pub fn login(&self) -> Option<String> {
        let login = format!("{}:{}", self.0.username(), self.0.password().unwrap_or_default());
        Some(login).filter(|login| login != ":")
    }

    /// The address of a file. Each part is escaped, so none can be more than a name.
    pub fn url(&self, parts: &[String]) -> Url {
        let mut url = without_login(self.0.clone());
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(parts);
        }
        url
    }
}

pub fn without_login(mut url: Url) -> Url {
    url.set_username("").and(url.set_password(None)).ok();
    url
}
