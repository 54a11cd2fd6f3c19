//! The tools for time-travel traces.

mod searches;

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, control::Movement, inspect};
use wdbg_model::Destination;

use super::{
    Access::*,
    Category, Failure, Tool,
    inspect::query::{Query, refuse, row},
    live::{
        Move, Run,
        moves::{self, Go, Step},
    },
    read_arguments, schema,
    sessions::Opened,
};

const NOT_A_TRACE: &str = "This session's target is not a time-travel trace. Open one with open_trace.";
const OUTPUT_LIMIT: usize = 1 << 20;

/// They need no session, and their host answers them.
pub static OPENERS: &[Tool] = &[
    Tool {
        name: "open_trace",
        title: "Open Trace",
        description: "Opens a time-travel (TTD) trace, a .run file, in a new session, stopped at its start. The server \
                      must run on Windows, with WinDbg installed. Breakpoints, go and the steps work as on a live \
                      process, and so do reverse_go and the steps back. To find a crash, call ttd_events.",
        access: Additive,
        input: schema::<OpenTrace>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: "record_trace",
        title: "Record Trace",
        description: "Runs a program under Microsoft's TTD.exe, or attaches that to a process, and records a trace for \
                      open_trace. The server must run elevated, on Windows. The program runs many times slower, and \
                      is recorded until it ends, even if this call returns first. A trace holds the program's memory.",
        access: Destructive,
        input: schema::<RecordTrace>,
        output: Some(schema::<Recorded>),
        run: None,
    },
];

pub static TOOLS: &[Tool] = &[
    row::<searches::Calls>(
        "ttd_calls",
        "Find Calls",
        "Lists the calls of a function in the whole trace, with their threads, parameters, results and positions. \
         Pass a position to goto_position. To filter or group them, call dx with @$cursession.TTD.Calls(\"name\").",
        ReadOnly,
    ),
    row::<searches::Accesses>(
        "ttd_memory",
        "Find Memory Accesses",
        "Lists the reads, writes or executions of a range of memory in the whole trace, with their instructions, \
         values and positions.",
        ReadOnly,
    ),
    row::<searches::Events>(
        "ttd_events",
        "Trace Events",
        "Lists a trace's exceptions, and the starts and ends of its threads and modules, with their positions.",
        ReadOnly,
    ),
    row::<Index>(
        "index_trace",
        "Index Trace",
        "Builds a trace's index, unless it has one. Searches are then quicker, and more memory can be read. The \
         index is a file beside the trace, and often larger than it.",
        Additive,
    ),
];

pub static MOVES: &[Move] = &[
    moves::row(
        "step_back",
        "Step Back",
        "In a trace, undoes the current thread's last instruction, or with `by: \"line\"` its last source line, and \
         goes into a call that has just returned.",
        schema::<Step>,
        |session, arguments| in_trace(session).and(Step::plan(arguments, Movement::BackInto)),
    ),
    moves::row(
        "step_over_back",
        "Step Back Over",
        "In a trace, undoes the current thread's last instruction, or with `by: \"line\"` its last source line, with \
         all that it called.",
        schema::<Step>,
        |session, arguments| in_trace(session).and(Step::plan(arguments, Movement::Back)),
    ),
    moves::row(
        "reverse_go",
        "Go Back",
        "Runs a trace backwards until a breakpoint, an exception or its start. To find what last wrote a value, first \
         call set_breakpoint with `watch`.",
        schema::<Go>,
        |session, arguments| {
            in_trace(session)?;
            Ok(Run::of(Movement::ContinueBackwards, read_arguments::<Go>(arguments)?.timeout_ms))
        },
    ),
    moves::row(
        "goto_position",
        "Go to Position",
        "Jumps to a position in a trace, past any breakpoint, and says where that is.",
        schema::<GoTo>,
        |session, arguments| {
            in_trace(session)?;
            let GoTo { position, timeout_ms } = read_arguments(arguments)?;
            position.parse::<Destination>().map_err(|why| Category::InvalidArgument.because(why))?;
            Ok(Run::command(format!("!tt {}", position.trim()), timeout_ms))
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenTrace {
    /// The trace's path on the server's machine.
    pub path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordTrace {
    /// The folder for the trace. It is created if need be, and nothing in it is overwritten.
    pub out_dir: String,
    /// The program's path and its arguments, quoted as Windows does. No shell reads it. Give this, or `pid`.
    pub target: Option<String>,
    /// A running process to record.
    pub pid: Option<u32>,
    /// The default is the server's.
    pub working_directory: Option<String>,
    /// Variables to add to the server's. A null removes one.
    pub environment: Option<BTreeMap<String, Option<String>>>,
    /// How long to wait for the program to end: 30000 by default, and at most the server's timeout.
    pub timeout_ms: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Recorded {
    pub trace: String,
    /// The file that holds what the recorder and the program print.
    pub log: String,
    /// If not, the program still runs, and the trace cannot be opened until it has ended.
    pub complete: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GoTo {
    /// Two hex numbers such as 1A0:12F, or a percentage: 0 is the start and 100 the end.
    position: String,
    /// When to break in: 30000 by default, and at most the server's timeout.
    timeout_ms: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Index {
    /// Build it even over an index file that cannot be loaded.
    force: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Indexed {
    /// The last line of the indexer's report.
    output: String,
}

fn in_trace(session: &Session) -> Result<(), Failure> {
    session.can_run_backwards().then_some(()).ok_or_else(|| Category::Debugger.because(NOT_A_TRACE))
}

fn ensure_trace(session: &Session) -> inspect::Result<()> {
    if session.can_run_backwards() { Ok(()) } else { refuse(NOT_A_TRACE) }
}

impl Query for Index {
    type Answer = Indexed;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> inspect::Result<Indexed> {
        ensure_trace(session)?;
        let report = session
            .transcript(if self.force == Some(true) { "!index -force" } else { "!index" }, OUTPUT_LIMIT);
        match (report.was_cancelled, report.failed) {
            (true, _) => Err(inspect::Failure::Cancelled),
            (_, true) => refuse(report.text),
            _ => {
                Ok(Indexed { output: report.text.trim_end().lines().next_back().unwrap_or_default().into() })
            }
        }
    }
}

impl fmt::Display for Indexed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.output)
    }
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.complete {
            true => write!(f, "The trace is {}. Open it with open_trace.", self.trace),
            false => write!(
                f,
                "The program is still being recorded into {}. Open that once it has ended.",
                self.trace
            ),
        }?;
        write!(f, "\nWhat it prints is in {}.", self.log)
    }
}
