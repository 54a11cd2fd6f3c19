//! The messages. `extension/src/protocol.ts` is generated from these.

use serde::{Deserialize, Serialize};
use ts_rs::TS;
pub use wdbg_debugger::{
    Action, Checkpoint, ExceptionSummary, Line, LineKind, Link, Span, Summary,
    language::{Completion, CompletionKind, Completions, Diagnostic, Hover},
};
pub use wdbg_symstore::{Settings as SymbolSettings, download::Task};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, TS)]
pub enum JsonRpc {
    #[default]
    #[serde(rename = "2.0")]
    Version,
}

#[derive(Debug, Deserialize, TS)]
pub struct Request {
    pub jsonrpc: JsonRpc,
    pub id: u32,
    #[serde(flatten)]
    pub call: Call,
}

#[derive(Debug, Deserialize, TS)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Call {
    Open(Box<OpenParams>),
    Execute(ExecuteParams),
    Complete(CompleteParams),
    OpenSource(OpenSourceParams),
}

#[derive(Debug, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct OpenParams {
    pub path: String,
    pub symbol_path: String,
    pub image_path: String,
    pub symbols: SymbolSettings,
    /// Whether output shows source lines.
    pub lines: bool,
    /// Searched for source files, at any depth.
    #[ts(optional)]
    pub workspace_folders: Option<Vec<String>>,
    /// The last checkpoint of an engine that died. Its paths replace those above.
    pub restore: Option<Checkpoint>,
    /// Symbol and image files that must not be opened.
    pub set_aside: Vec<String>,
}

#[derive(Debug, Deserialize, TS)]
pub struct ExecuteParams {
    /// An empty line repeats the one before.
    pub line: String,
    /// With `false`, the command uses only the symbols that are already on this machine.
    #[ts(optional)]
    pub download: Option<bool>,
}

/// Follows a source link. If its file is found, an action says where.
#[derive(Debug, Deserialize, TS)]
pub struct OpenSourceParams {
    pub path: String,
    pub line: u32,
    /// As for `execute`.
    #[ts(optional)]
    pub download: Option<bool>,
}

/// Neither downloads nor changes the session. Offsets, here and in the answer, count UTF-16 code units.
#[derive(Debug, Deserialize, TS)]
pub struct CompleteParams {
    pub line: String,
    pub cursor: usize,
}

#[derive(Debug, Serialize, TS)]
pub struct Response {
    pub jsonrpc: JsonRpc,
    pub id: u32,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Result(Answer),
    Error(Failure),
}

#[derive(Debug, Serialize, TS)]
#[serde(untagged)]
pub enum Answer {
    Open(Box<Opened>),
    Execute(Executed),
    Complete(Completions),
    OpenSource(SourceOpened),
}

/// The result of each method.
#[derive(TS)]
#[ts(rename_all = "camelCase")]
pub struct Results {
    pub open: Opened,
    pub execute: Executed,
    pub complete: Completions,
    pub open_source: SourceOpened,
}

#[derive(Debug, Serialize, TS)]
pub struct SourceOpened {
    /// Why there was no file to open, fit to show to the user.
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, TS)]
pub struct Opened {
    pub summary: Summary,
    pub state: State,
}

/// A command's own errors are lines of its output, not a failure.
#[derive(Debug, Serialize, TS)]
pub struct Executed {
    pub state: State,
    pub cancelled: bool,
}

#[derive(Debug, Serialize, TS)]
pub struct State {
    pub prompt: String,
    /// Rises each time the target stops. What was read at an earlier stop is stale.
    pub stop: u32,
    pub checkpoint: Checkpoint,
}

#[derive(Debug, Serialize, TS)]
pub struct Failure {
    pub code: i32,
    /// The cause and a next step, fit to show to the user.
    pub message: String,
}

impl Failure {
    pub const CANNOT_OPEN: i32 = 1;
    pub const NOTHING_OPEN: i32 = 2;
}

#[derive(Debug, Serialize, TS)]
pub struct Notification {
    pub jsonrpc: JsonRpc,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Serialize, TS)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Event {
    Output {
        lines: Vec<Line>,
    },
    Progress {
        message: String,
    },
    Action(Action),
    /// A dump stops once, when it opens.
    Stopped(State),
}
