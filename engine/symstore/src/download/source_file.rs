//! One source file from the address that a PDB gives. It is small, so it is checked in memory and never resumed.

use serde::{Deserialize, Serialize};
use url::Url;
use wdbg_symbols::source::{Checksum, Fit};

use super::{
    Fetched,
    cache::Scratch,
    http::Remote,
    job::{Context, Trouble},
    progress::Stage,
};
use crate::{
    Outcome,
    folders::{join, join_all},
    server::Server,
    wanted::is_web_page,
};

pub const SOURCE_SIZE_LIMIT: u64 = 4 << 20;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceJob {
    pub url: Url,
    pub checksum: Option<Checksum>,
    pub cache: String,
    /// Below the cache.
    pub folder: [String; 2],
    pub name: String,
}

impl SourceJob {
    pub fn path(&self) -> String {
        join(&join_all(&self.cache, &self.folder), &self.name)
    }
}

pub async fn run(context: Context, job: SourceJob) -> Fetched {
    match download(&context, &job).await {
        Ok(()) => Fetched { path: Some(job.path()), ..Fetched::default() },
        Err(trouble) => Fetched {
            answers: vec![(String::new(), Outcome::Failed(trouble.to_string()))],
            ..Fetched::default()
        },
    }
}

async fn download(context: &Context, job: &SourceJob) -> Result<(), Trouble> {
    let denied = |reason: &str| Trouble::Denied(reason.into());
    // With neither a profile nor a login, no credential is sent.
    let server = Server::parse(&job.url.origin().ascii_serialization()).ok_or(denied("it is not HTTP"))?;
    let remote = Remote { context, server: &server, profile: None };
    let response = remote.get_url(job.url.clone(), &[("Accept-Encoding", "identity".into())]).await?;
    match response.status {
        200 => {}
        status @ (203 | 401 | 403) => {
            return Err(denied(&format!("HTTP {status}, and no credential is sent for source files")));
        }
        status => return Err(denied(&format!("HTTP {status}"))),
    }
    let total = response.header("content-length").and_then(|it| it.parse().ok());
    let mut bytes = Vec::new();
    while let Some(more) = response.body.next().await? {
        bytes.extend(more);
        let done = bytes.len() as u64;
        if done.max(total.unwrap_or(0)) > SOURCE_SIZE_LIMIT {
            return Err(denied("the file is larger than 4 MiB"));
        }
        context.stage.set(Stage::Downloading { done, total });
    }
    match Checksum::fit(job.checksum, &bytes) {
        Fit::Differs | Fit::Unchecked if is_web_page(&bytes) => {
            return Err(denied("it sent a web page, perhaps to sign in, and not the file"));
        }
        Fit::Differs => return Err(denied("what it sent does not match the PDB's checksum")),
        _ => {}
    }
    let machine = &context.shared.machine;
    let scratch = Scratch::with_prefix(&context.shared, &join_all(&job.cache, &job.folder), "source-");
    let mut writer = machine.create(&scratch.path)?;
    writer.write_at(0, &bytes)?;
    writer.sync()?;
    drop(writer);
    Ok(machine.rename(&scratch.path, &job.path())?)
}
