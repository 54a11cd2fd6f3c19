//! The messages. `extension/src/protocol.ts` is generated from these.

use serde::{Deserialize, Serialize};
use ts_rs::TS;
pub use wdbg_debugger::{
    Action, BugCheckArgument, BugCheckSummary, Checkpoint, ExceptionSummary, Line, LineKind, Link, Span,
    Summary,
    language::{Completion, CompletionKind, Completions, Diagnostic, Hover},
    panes::{
        Address, Cell, CellMark, Destination, Direction, FindMemoryParams, MemoryFormat, MemoryParams,
        ModuleList, ModuleRow, Origin, ResolveParams, Resolved, Row, Rows, SymbolStatus, Viewport,
    },
    parallel::{ParallelStacks, StackBox, StackRow, StackThread},
    report::{
        DUMP_EXTENSIONS, Evidence, NextStep, Report, ReportAnnotation, ReportException, ReportFrame,
        ReportSource,
    },
};
pub use wdbg_model::{Connection, KernelConnection, Launch};
pub use wdbg_symstore::{Settings as SymbolSettings, download::Task};

pub use crate::tools::ToolResult;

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
    Debug(DebugParams),
    /// A debug request that does not wait for a running target. Only a sidecar can hear it in time.
    Errand(DebugParams),
    Report(StudyParams),
    ParallelStacks(StudyParams),
    Tool(ToolParams),
    // These five neither download nor change the session.
    Resolve(ResolveParams),
    FindMemory(FindMemoryParams),
    Memory(MemoryParams),
    Code(Viewport),
    Modules,
}

#[derive(Debug, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct OpenParams {
    /// The dump. With a connection, only the file beside which symbols are sought.
    pub path: String,
    /// Only a sidecar can make one. The answer comes at the target's first stop.
    #[ts(optional)]
    pub connection: Option<Connection>,
    pub symbol_path: String,
    pub image_path: String,
    #[ts(optional)]
    pub source_path: Option<String>,
    pub symbols: SymbolSettings,
    /// Whether output shows source lines.
    pub lines: bool,
    /// Searched for source files, at any depth.
    #[ts(optional)]
    pub workspace_folders: Option<Vec<String>>,
    /// The last checkpoint of an engine that died. Its paths replace those above.
    pub restore: Option<Checkpoint>,
    /// The last revision of an engine that died, to count on from.
    #[ts(optional)]
    pub revision: Option<u32>,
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

/// Carries a request of the Debug Adapter Protocol. What it prints comes as `output` notifications.
#[derive(Debug, Deserialize, TS)]
pub struct DebugParams {
    #[ts(type = "{ seq: number, command: string, arguments?: unknown }")]
    pub request: crate::dap::Request,
    /// As for `execute`.
    #[ts(optional)]
    pub download: Option<bool>,
}

#[derive(Debug, Serialize, TS)]
pub struct Debugged {
    /// The response and then any events, each without its `seq`. If the request ran the target, those from before
    /// the run have come in a notification.
    #[ts(type = "Array<{ type: string, event?: string, body?: unknown }>")]
    pub messages: Vec<serde_json::Value>,
    /// Only after a request that may have changed the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub state: Option<State>,
}

/// For a request that may load symbols, but leaves the user's thread and frame alone.
#[derive(Debug, Deserialize, TS)]
pub struct StudyParams {
    /// As for `execute`.
    #[ts(optional)]
    pub download: Option<bool>,
}

/// Calls one of the seven bounded tools. It sends no output, and leaves the session as it was.
#[derive(Debug, Deserialize, TS)]
pub struct ToolParams {
    pub name: String,
    #[ts(type = "unknown")]
    pub arguments: serde_json::Value,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum Studied<T> {
    Found(T),
    /// Fit to show to the user.
    Problem(String),
}

#[derive(Debug, Serialize, TS)]
pub struct Reported {
    pub report: Report,
    /// For a bug report.
    pub markdown: String,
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
    Debug(Debugged),
    Report(Box<Studied<Reported>>),
    ParallelStacks(Studied<ParallelStacks>),
    Tool(ToolResult),
    Resolved(Resolved),
    Rows(Rows),
    Modules(ModuleList),
}

/// The result of each method.
#[derive(TS)]
#[ts(rename_all = "camelCase")]
pub struct Results {
    pub open: Opened,
    pub execute: Executed,
    pub complete: Completions,
    pub open_source: SourceOpened,
    pub debug: Debugged,
    pub errand: Debugged,
    pub report: Studied<Reported>,
    pub parallel_stacks: Studied<ParallelStacks>,
    pub tool: ToolResult,
    pub resolve: Resolved,
    pub find_memory: Resolved,
    pub memory: Rows,
    pub code: Rows,
    pub modules: ModuleList,
}

#[derive(Debug, Serialize, TS)]
pub struct SourceOpened {
    /// Why there was no file to open, fit to show to the user.
    pub problem: Option<String>,
    pub state: State,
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

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub prompt: String,
    /// Rises each time the target stops. What was read at an earlier stop is stale.
    pub stop: u32,
    /// Rises whenever memory, registers, symbols or the selected thread or frame may have changed.
    pub revision: u32,
    pub checkpoint: Checkpoint,
    pub can_run: bool,
    /// How the target has ended, if it has, fit to show to the user.
    pub ending: Option<String>,
    /// Only when the session has just taken up another process, as after `.restart`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub summary: Option<Box<Summary>>,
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
    pub const OTHER_PROTOCOL: i32 = 3;
    pub const NO_PROCESS_LIST: i32 = 4;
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
    /// In place of an `openSource` action, for a file that the editor cannot reach.
    Source {
        path: String,
        line: u32,
        text: String,
    },
    /// The target has been set running, or has stopped doing so.
    Running {
        #[serde(rename = "isRunning")]
        is_running: bool,
    },
    /// The debug adapter's messages that must not wait for the target to stop.
    Debug(Debugged),
    /// Precedes the answer to a request during which the target stopped or ended. A dump stops once, when it opens.
    Stopped(State),
}
