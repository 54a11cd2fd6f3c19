//! The tools that open, list and end sessions. Their host answers them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wdbg_debugger::Summary;

use super::{
    Access, Tool, ToolResult,
    live::{NoArguments, Stop, TargetState},
    schema,
};

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "open_dump",
        title: "Open Dump",
        description: "Opens a Windows crash dump in a new session, which becomes the current one. Returns a summary \
                      and the session_id to pass to later calls. Up to four sessions stay open; a fifth closes the \
                      oldest idle one that has no live process. If this times out, ask session_status instead of opening again.",
        access: Access::Additive,
        input: schema::<OpenDump>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "launch",
        title: "Launch",
        description: "Starts a Windows or Linux program under the debugger, in a new session, and stops it before its own \
                      code runs. Set breakpoints, and then call go. It has no input, its output comes with each \
                      stop, and it is ended with its session.",
        access: Access::Destructive,
        input: schema::<LaunchProgram>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "attach_process",
        title: "Attach to Process",
        description: "Attaches to a running Windows or Linux process, in a new session, and stops it until you call go or \
                      continue_async. When the session ends, its breakpoints are removed and it runs on.",
        access: Access::Destructive,
        input: schema::<AttachProcess>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "attach_kernel",
        title: "Attach to a Kernel",
        description: "Attaches to a live Windows kernel, in a new session, and stops the whole machine until you call \
                      go or continue_async. Name a `profile`, which keeps the KDNET key out of the conversation. \
                      With no argument it lists the profiles, and says how the user can add one: ask for that, never \
                      for a key. If it times out, it goes on waiting: ask session_status, or give up with end_session.",
        access: Access::Destructive,
        input: schema::<AttachKernel>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "attach_kernel_local",
        title: "Look at the Local Kernel",
        description: "Opens the running kernel of the server's own Windows machine, in a new session, through the engine \
                      of an installed WinDbg. It can be read, but has no registers and cannot be stopped. The server \
                      must run as administrator, on a Windows that was started with debugging on.",
        access: Access::Additive,
        input: schema::<NoArguments>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "end_session",
        title: "End Session",
        description: "Stops what a session is running, and closes it. A running debug_batch first runs its `always` \
                      steps. A launched process is ended, and an attached one runs on without its breakpoints. \
                      A session that hangs is ended by force. Other sessions are not affected.",
        access: Access::Destructive,
        input: schema::<Choice>,
        output: Some(schema::<Ended>),
        run: None,
    },
    Tool {
        name: "session_status",
        title: "Session Status",
        description: "Lists the sessions that are open or opening, which is current, and whether each live \
                      target is stopped, running or gone. With a session_id, says \
                      what became of that one, even if it failed or was closed. Answers while sessions are busy.",
        access: Access::ReadOnly,
        input: schema::<StatusQuery>,
        output: Some(schema::<Status>),
        run: None,
    },
    Tool {
        name: "interrupt",
        title: "Interrupt",
        description: "Asks the call that a session is running to stop, as Ctrl+Break does. The session stays open. \
                      The `always` steps of a debug_batch still run.",
        access: Access::Additive,
        input: schema::<Choice>,
        output: Some(schema::<Interruption>),
        run: None,
    },
    Tool {
        name: "server_log",
        title: "Server Log",
        description: "Lists what the server did lately: sessions opened and closed, calls with their times, and \
                      failures. Use it when a result leaves a failure unexplained. It holds no arguments or output.",
        access: Access::ReadOnly,
        input: schema::<LogQuery>,
        output: Some(schema::<LogPage>),
        run: None,
    },
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenDump {
    /// The dump's path on the server's machine. A relative one starts from the server's working folder.
    pub path: String,
    /// Read it with the engine of an installed WinDbg, on Windows. execute can then load extension DLLs such as SOS.
    pub dbgeng: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaunchProgram {
    /// The program's path on the server's machine, and its arguments, quoted as Windows does. No shell reads it.
    pub command_line: String,
    /// The default is the server's.
    pub working_directory: Option<String>,
    /// Variables to add to the server's. A null removes one.
    pub environment: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachProcess {
    pub pid: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachKernel {
    /// The name of a connection that the user has stored on the server's machine.
    pub profile: Option<String>,
    /// In place of a profile: what WinDbg takes after -k, such as com:pipe,port=PATH; or gdb:HOST:PORT for the
    /// stub of a QEMU that runs Windows. A key in it stays in the conversation.
    pub connection: Option<String>,
    /// Has no effect: an attach always breaks in.
    #[serde(rename = "experimental_break_on_connect")]
    _breaks: Option<bool>,
}

// A misspelt `session_id` must not end the current session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// The id that opening the session returned. The default is the newest session.
    pub session_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Opened {
    pub session_id: String,
    pub kind: String,
    pub target: String,
    #[serde(flatten)]
    pub overview: Overview,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// What the debugger prints on opening the target.
    pub report: String,
    pub summary: TargetSummary,
    /// Absent for a dump, as `stop` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_state: Option<TargetState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Stop>")]
    pub stop: Option<Value>,
    /// A trace's first and last positions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<[String; 2]>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TargetSummary {
    pub description: String,
    pub process: Option<String>,
    pub process_id: Option<u32>,
    pub architecture: String,
    pub system: String,
    pub captured_at: Option<String>,
    pub modules_loaded: u32,
    pub threads: u32,
    /// Its code and its name.
    pub exception: Option<String>,
    /// What is damaged or missing.
    pub problems: Vec<String>,
}

impl Overview {
    /// An opener's answer, for a target that is about to run on.
    pub fn as_running(answer: ToolResult) -> ToolResult {
        let Some(overview) = answer.structured.as_ref().and_then(|it| Overview::deserialize(it).ok()) else {
            return answer;
        };
        let report = overview.report + "It has been set running again.\n";
        ToolResult::with_data(
            "",
            &Overview { report, target_state: Some(TargetState::Running), stop: None, ..overview },
        )
    }
}

impl From<Summary> for TargetSummary {
    fn from(summary: Summary) -> Self {
        TargetSummary {
            description: summary.kind,
            process: summary.process,
            process_id: summary.process_id,
            architecture: summary.architecture,
            system: summary.system,
            captured_at: summary.captured_at,
            modules_loaded: summary.module_count,
            threads: summary.thread_count,
            exception: summary.exception.map(|it| format!("0x{} {}", it.code, it.name)),
            problems: summary.problems,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Ended {
    pub session_id: String,
    /// Whether the session's process let go of its target and left by itself.
    pub released: bool,
    pub worker_terminated: bool,
    /// What could not be taken out of the target. Its operator must see to these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub still_armed: Vec<String>,
    pub waited_ms: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Interruption {
    pub session_id: String,
    /// False if the session was idle.
    pub requested: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {
    /// Only this session.
    pub session_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    /// The oldest comes first.
    pub sessions: Vec<SessionStatus>,
    pub max_sessions: usize,
    /// Whether the id that was asked about was never given out, or is long forgotten.
    pub unknown_handle: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionStatus {
    pub session_id: String,
    pub kind: String,
    pub target: String,
    pub engine_pid: u32,
    pub state: State,
    pub in_state_for_ms: u64,
    pub age_ms: u64,
    /// Whether calls without a session_id go here.
    pub current: bool,
    /// Whether it takes calls.
    pub live: bool,
    /// The tool that it is busy with.
    pub running: Option<String>,
    /// Absent for a dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_state: Option<TargetState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Opening,
    Open,
    Failed { why: String },
    Closed { why: String },
}

impl State {
    pub fn is_live(&self) -> bool {
        matches!(self, State::Opening | State::Open)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// Only this session's records.
    pub session_id: Option<String>,
    /// The least severe level to list. The default is info.
    pub level: Option<Level>,
    /// How many records at most. The default is 50.
    pub limit: Option<usize>,
    /// An earlier answer's next_since, to read on from there. Without it, the newest records are listed.
    pub since: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Serialize, JsonSchema)]
pub struct LogPage {
    pub records: Vec<LogRecord>,
    /// How many there were before `limit`.
    pub matched: usize,
    pub held: usize,
    pub capacity: usize,
    pub oldest_seq: Option<u64>,
    pub next_since: u64,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct LogRecord {
    pub seq: u64,
    /// Milliseconds since 1970.
    pub at: u64,
    pub level: Level,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    pub message: String,
}
