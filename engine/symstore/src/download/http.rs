//! Requests: credentials, redirects and silence.

use std::{rc::Rc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    job::{Context, Trouble},
    machine::{Event, Running, Shared, Task},
};
use crate::{
    credentials::{AzureArgument, Profile, Scheme},
    server::{Server, without_login},
};

const USER_AGENT: &str = concat!("Microsoft-Symbol-Server/10.0.0.0 wdbg/", env!("CARGO_PKG_VERSION"));
const REDIRECT_LIMIT: usize = 10;
const SECRET_LIMIT: u64 = 64 << 10;
/// The Azure CLI is slow to start, and the editor may have to unlock its keychain.
const SECRET_PATIENCE: Duration = Duration::from_secs(120);
/// The Azure CLI's tokens have at least five minutes left.
const TOKEN_LIFETIME: Duration = Duration::from_secs(240);

pub struct Remote<'a> {
    pub context: &'a Context,
    pub server: &'a Server,
    pub profile: Option<&'a Profile>,
}

pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Body,
}

pub struct Body {
    task: Running,
    silence: Duration,
}

impl Remote<'_> {
    pub async fn get(&self, parts: &[String], headers: &[(&str, String)]) -> Result<Response, Trouble> {
        self.get_url(self.server.url(parts), headers).await
    }

    /// Only the first request carries the credential: a redirect may lead anywhere.
    pub async fn get_url(&self, mut url: Url, headers: &[(&str, String)]) -> Result<Response, Trouble> {
        let mut authorization = self.authorization().await?.map(|value| ("Authorization", value));
        for redirects in 0..=REDIRECT_LIMIT {
            let headers = headers.iter().cloned().chain([("User-Agent", USER_AGENT.into())]);
            let headers = headers.chain(authorization.take()).map(|(name, value)| (name.to_owned(), value));
            let headers: Vec<_> = headers.collect();
            let response = match self.send(&url, &headers).await {
                // A connection that was kept open may have been closed just then.
                Err(Trouble::Unreachable(_)) => self.send(&url, &headers).await,
                response => response,
            };
            let response = response.map_err(|trouble| match redirects {
                0 => trouble,
                _ => Trouble::Beyond(url.origin().ascii_serialization(), Box::new(trouble)),
            })?;
            self.context.shared.memory.borrow_mut().answering_servers.insert(self.server.clone());
            match response.header("location").filter(|_| matches!(response.status, 301..=303 | 307 | 308)) {
                Some(location) => url = redirected(&url, location)?,
                None => return Ok(response),
            }
        }
        Err(Trouble::Denied(format!("it redirected more than {REDIRECT_LIMIT} times")))
    }

    async fn send(&self, url: &Url, headers: &[(String, String)]) -> Result<Response, Trouble> {
        let task = self.context.shared.start(Task::Get { url: url.to_string(), headers: headers.into() });
        let silence = self.context.silence;
        match task.next(silence).await {
            Some(Event::Head { status, headers }) => {
                Ok(Response { status, headers, body: Body { task, silence } })
            }
            Some(Event::Failed(cause)) => Err(Trouble::Unreachable(cause)),
            _ => Err(Trouble::Silent(silence)),
        }
    }

    async fn authorization(&self) -> Result<Option<String>, Trouble> {
        let Some(profile @ Profile { endpoint, .. }) = self.profile else {
            return Ok(self.server.login().map(|login| basic(&Vec::from_iter(percent_decode_str(&login)))));
        };
        let shared = &self.context.shared;
        let _turn = shared.turn(format!("credential for {endpoint}")).await;
        let known = shared.memory.borrow().credentials.get(endpoint).cloned();
        let (credential, expiry) = match known.filter(|(_, expiry)| shared.machine.now() < *expiry) {
            Some(known) => known,
            None => (obtain(shared, profile).await, shared.machine.now() + TOKEN_LIFETIME),
        };
        shared.memory.borrow_mut().credentials.insert(endpoint.clone(), (credential.clone(), expiry));
        credential
            .map(Some)
            .map_err(|cause| Trouble::Denied(format!("there is no credential for it: {cause}")))
    }
}

/// The value of the header, or why there is none.
async fn obtain(shared: &Rc<Shared>, Profile { endpoint, scheme }: &Profile) -> Result<String, String> {
    let task = match scheme {
        Scheme::PersonalAccessToken { variable } => {
            Task::Token { endpoint: endpoint.clone(), variable: variable.clone() }
        }
        Scheme::AzureCli { argument, audience } => {
            let flag = if matches!(argument, AzureArgument::Scope) { "--scope" } else { "--resource" };
            let arguments =
                ["account", "get-access-token", flag, audience, "--query", "accessToken", "--output", "tsv"];
            Task::AzureCli { arguments: arguments.map(String::from).into() }
        }
    };
    let output = Body { task: shared.start(task), silence: SECRET_PATIENCE }.text(SECRET_LIMIT).await;
    let output = output.map_err(|trouble| match trouble {
        Trouble::Cut(cause) => cause,
        _ => "asking for it took too long".into(),
    })?;
    let secret = Some(output.trim()).filter(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_graphic()));
    let secret = secret.ok_or("the token is empty or has spaces in it")?;
    Ok(match scheme {
        Scheme::PersonalAccessToken { .. } => basic(format!(":{secret}").as_bytes()),
        Scheme::AzureCli { .. } => format!("Bearer {secret}"),
    })
}

fn basic(login: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

fn redirected(from: &Url, location: &str) -> Result<Url, Trouble> {
    let is_allowed = |to: &Url| to.scheme() == "https" || to.scheme() == "http" && from.scheme() == "http";
    let to = from.join(location).ok().filter(is_allowed).map(without_login);
    to.ok_or_else(|| Trouble::Denied("it redirected to an address that is not https".into()))
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

impl Body {
    /// `None` at its end.
    pub async fn next(&self) -> Result<Option<Vec<u8>>, Trouble> {
        match self.task.next(self.silence).await {
            Some(Event::Data(bytes)) => Ok(Some(bytes)),
            Some(Event::End | Event::Head { .. }) => Ok(None),
            Some(Event::Failed(cause)) => Err(Trouble::Cut(cause)),
            None => Err(Trouble::Stalled(self.silence)),
        }
    }

    /// About its first `limit` bytes.
    pub async fn text(&self, limit: u64) -> Result<String, Trouble> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < limit
            && let Some(more) = self.next().await?
        {
            bytes.extend(more);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
