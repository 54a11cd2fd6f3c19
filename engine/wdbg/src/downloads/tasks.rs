//! The downloader's tasks, each run to its end on the calling thread.

use std::{
    env,
    io::Read,
    process::{Command, Stdio},
    time::Duration,
};

use ureq::{
    Agent,
    tls::{RootCerts, TlsConfig},
};
use wdbg_symstore::download::{Event, Task};

use super::{Access, proxy};

const PIECE_SIZE: usize = 256 << 10;
/// The downloader gives up on silence itself. This only ends the thread that it left waiting.
const ABANDONED_AFTER: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub struct Tasks(Agent, Access);

impl Tasks {
    /// Uses the system's certificates.
    pub fn new(access: Access) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        Tasks(
            Agent::config_builder()
                .tls_config(tls)
                .max_redirects(0)
                .timeout_per_read(Some(ABANDONED_AFTER))
                .http_status_as_error(false)
                .build()
                .into(),
            access,
        )
    }

    /// `send` returns whether anyone still listens. An error is a cause that is fit to show.
    pub fn run(&self, task: Task, send: &dyn Fn(Event) -> bool) -> Result<(), String> {
        let output = match task {
            Task::Get { url, headers } => return self.get(&url, headers, send),
            Task::Token { variable: Some(name), .. } => {
                env::var(&name).map_err(|_| "the variable that its profile names is not set")?.into_bytes()
            }
            Task::Token { variable: None, endpoint } => {
                let advice = "in the console, its profile must name a \"variable\" that holds the token";
                self.1.stored_token.as_ref().ok_or(advice)?(endpoint)?.into_bytes()
            }
            Task::AzureCli { arguments } => {
                let mut az = Command::new(if cfg!(windows) { "az.cmd" } else { "az" });
                let output = az
                    .args(arguments)
                    .stdin(Stdio::null())
                    .output()
                    .map_err(|_| "the Azure CLI is not installed")?;
                output
                    .status
                    .success()
                    .then_some(output.stdout)
                    .ok_or("the Azure CLI gave no token; run 'az login'")?
            }
        };
        send(Event::Data(output));
        Ok(())
    }

    fn get(
        &self,
        url: &str,
        headers: Vec<(String, String)>,
        send: &dyn Fn(Event) -> bool,
    ) -> Result<(), String> {
        // A proxy could read a credential that goes over plain HTTP, which it does only to this machine.
        let is_exposed = url.starts_with("http:") && headers.iter().any(|(name, _)| name == "Authorization");
        let proxy = if is_exposed { None } else { proxy::for_url(url, &self.1.proxy_variables)? };
        let through = if proxy.is_some() { ", through the proxy" } else { "" };
        let request = self.0.get(url).config().proxy(proxy).build();
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let (head, body) = request.call().map_err(|error| cause(error) + through)?.into_parts();
        let text = |(name, value): (&ureq::http::HeaderName, &ureq::http::HeaderValue)| {
            Some((name.to_string(), value.to_str().ok()?.to_owned()))
        };
        let mut is_heard = send(Event::Head {
            status: head.status.as_u16(),
            headers: head.headers.iter().filter_map(text).collect(),
        });
        let (mut body, mut piece) = (body.into_reader(), vec![0; PIECE_SIZE]);
        while is_heard && let count @ 1.. = body.read(&mut piece).map_err(|error| error.kind().to_string())? {
            is_heard = send(Event::Data(piece[..count].to_vec()));
        }
        Ok(())
    }
}

/// Some of ureq's messages quote the address, which may hold a token.
fn cause(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::Rustls(_) => {
            error.to_string()
        }
        ureq::Error::ConnectProxyFailed(answer) => answer,
        _ => "its answer is not HTTP".into(),
    }
}
