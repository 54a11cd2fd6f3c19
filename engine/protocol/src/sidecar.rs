//! What a sidecar and its editor say besides [`crate::Call`] and [`crate::Event`], since they share no memory.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Rises with each change that the other side cannot ignore.
pub const PROTOCOL_VERSION: u32 = 1;

/// The parameters of `initialize`, the first request. Every version has `protocol`, and may ignore the rest.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Hello {
    pub protocol: u32,
    /// Whether the editor's paths may mean nothing to the sidecar, which then asks it for the workspace's files.
    #[serde(default)]
    pub is_remote: bool,
    /// Such as `https_proxy`. Unlike the environment's, these do not reach a launched program.
    #[serde(default)]
    pub proxy_variables: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, TS)]
pub struct Welcome {
    pub protocol: u32,
    /// The program's.
    pub version: String,
}

/// A row of the answer to `processes`.
#[derive(Debug, Serialize, TS)]
pub struct Process {
    pub id: u32,
    pub name: String,
    /// Unknown for one that this user may not look at.
    pub path: Option<String>,
}

/// The editor's notifications, which are heard while the engine works.
#[derive(Debug, Deserialize, TS)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Aside {
    /// Stops a request, or breaks into the target that it runs. The request is still answered.
    Cancel { id: u32 },
    /// So many more lines of output have been shown. The engine waits when it is too far ahead.
    Shown { lines: usize },
}

/// The sidecar's requests.
#[derive(Debug, Serialize, TS)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Question {
    Confirm {
        question: String,
    },
    /// The personal access token that is stored for a symbol server.
    Token {
        endpoint: String,
    },
    /// The paths of the files in the workspace's folders, with forward slashes.
    ListFiles {},
    /// One of those, in Base64.
    ReadFile {
        path: String,
    },
}

/// The result of each question. An error's message says what the user can do.
#[derive(TS)]
#[ts(rename_all = "camelCase")]
pub struct Answers {
    pub confirm: bool,
    pub token: String,
    pub list_files: Vec<String>,
    pub read_file: String,
}

impl Hello {
    /// The error says which side to update.
    pub fn welcome(&self) -> Result<Welcome, String> {
        let version = env!("CARGO_PKG_VERSION");
        let older = match self.protocol.cmp(&PROTOCOL_VERSION) {
            Ordering::Equal => return Ok(Welcome { protocol: PROTOCOL_VERSION, version: version.into() }),
            Ordering::Less => "the extension",
            Ordering::Greater => "wdbg on the sidecar's machine",
        };
        Err(format!(
            "The extension speaks protocol {}, and the sidecar (wdbg {version}) protocol {PROTOCOL_VERSION}. Update {older}.",
            self.protocol
        ))
    }
}
