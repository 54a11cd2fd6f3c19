//! The kinds of step. One that a tool already does needs only a variant here, named as that tool is.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wdbg_debugger::{Effect, Session, inspect::Failure};

use crate::tools::{
    self, Brake,
    inspect::query,
    live::{self, RunReport, Verdict},
};

/// How much of a command's output the checks may have to search.
const OUTPUT_LIMIT: usize = 1 << 20;
const BROKEN_INTO: &str = "the target was still running, and was broken into";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
// The schema is merged with that of a step's other fields.
#[schemars(!deny_unknown_fields)]
pub enum Action {
    /// Runs a line of debugger commands. It fails if one of them shows an error.
    Command { command: String },
    /// Runs commands that move the target, such as g, gu or p 3, and says where it stops. After timeout_ms it is broken
    /// into, which fails a step that has no `expect`.
    Resume { command: String, timeout_ms: Option<u32> },
    /// As the tool run_to_address. Without `expect`, it fails unless the verdict is hit.
    RunTo { address: String, timeout_ms: Option<u32> },
    /// Works out a MASM expression.
    Eval { expr: String },
    /// Shows bytes, as the tool of this name does.
    ReadMemory { address: String, size: u32 },
    /// Says which pool chunk holds an address, as the tool of this name does.
    PoolChunk { address: String, refresh: Option<bool> },
    /// Lists the pool chunks that have a tag, as the tool of this name does.
    PoolFindTag {
        tag: String,
        paged: Option<bool>,
        limit: Option<u32>,
        stop_after_matches: Option<u32>,
        refresh: Option<bool>,
    },
    /// Counts pool chunks by tag, as the tool of this name does.
    PoolCensus { limit: Option<u32>, refresh: Option<bool> },
}

#[derive(Default)]
pub struct Done {
    pub output: String,
    pub value: Option<u64>,
    pub error: Option<String>,
    /// Fails a step that has no checks to say what else would do.
    pub shortfall: Option<&'static str>,
    pub changed: Option<&'static str>,
}

impl Action {
    pub fn has_value(&self) -> bool {
        matches!(self, Action::Eval { .. })
    }

    pub fn run(&self, session: &mut Session, brake: &Brake) -> Done {
        session.retry_searches();
        match self {
            Action::Command { command } => run_command(session, command),
            Action::Resume { command, timeout_ms } => resume(session, brake, command, *timeout_ms, None),
            Action::RunTo { address, timeout_ms } => match query::address(session, address, 0) {
                Ok(goal) => resume(session, brake, &format!("g {goal:#x}"), *timeout_ms, Some(goal)),
                Err(failure) => Done { error: Some(message_of(failure)), ..Done::default() },
            },
            Action::Eval { expr } => match evaluate(session, expr) {
                Ok(value) => {
                    Done { output: format!("{value:#x} = {value}"), value: Some(value), ..Done::default() }
                }
                Err(error) => Done { error: Some(error), ..Done::default() },
            },
            _ => self.run_tool(session),
        }
    }

    fn as_call(&self) -> (String, Value) {
        let mut arguments = serde_json::to_value(self).expect("plain data");
        let name = arguments.as_object_mut().and_then(|fields| {
            fields.retain(|_, value| !value.is_null());
            fields.remove("op")
        });
        (name.as_ref().and_then(Value::as_str).expect("a tag").to_owned(), arguments)
    }

    fn run_tool(&self, session: &mut Session) -> Done {
        let (name, arguments) = self.as_call();
        match tools::call(session, &name, arguments) {
            result if result.is_error => Done { error: Some(result.text), ..Done::default() },
            result => Done { output: result.text, ..Done::default() },
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Action::Command { command } | Action::Resume { command, .. } => f.write_str(command),
            Action::RunTo { address, .. } => write!(f, "run to {address}"),
            Action::Eval { expr } => write!(f, "? {expr}"),
            _ => {
                let (name, arguments) = self.as_call();
                write!(f, "{name} {arguments}")
            }
        }
    }
}

pub fn evaluate(session: &Session, expression: &str) -> Result<u64, String> {
    session.masm_value(expression).map_err(message_of)
}

fn message_of(failure: Failure) -> String {
    match failure {
        Failure::Message(message) => message,
        Failure::Cancelled => "it was stopped".into(),
    }
}

fn resume(
    session: &mut Session,
    brake: &Brake,
    line: &str,
    timeout_ms: Option<u32>,
    goal: Option<u64>,
) -> Done {
    if let Err(failure) = live::ensure_can_run(session) {
        return Done { error: Some(failure.error.message), ..Done::default() };
    }
    let (stops, limit) = (session.stop_count(), timeout_ms.map(|it| Duration::from_millis(it.into())));
    let (done, ran_out) = brake.within(limit, || run_command(session, line));
    if session.stop_count() == stops {
        return Done { error: done.error.or(Some("the target did not run".into())), ..done };
    }
    let timed_out = ran_out && live::was_broken_into(session);
    let report = RunReport { output: done.output, ..RunReport::of(session, timed_out).with_verdict_on(goal) };
    let missed = report.verdict.filter(|&it| it != Verdict::Hit).map(|_| "the address was not reached");
    let is_own_limit = timed_out && brake.applied().is_none();
    Done {
        output: report.to_string(),
        error: done.error.filter(|_| !is_own_limit),
        shortfall: missed.or(is_own_limit.then_some(BROKEN_INTO)),
        ..done
    }
}

fn run_command(session: &mut Session, line: &str) -> Done {
    // `a` or `eb` may have been left waiting for input, and would take the line for that.
    session.end_input();
    let stops = session.stop_count();
    let transcript = session.transcript(line, OUTPUT_LIMIT);
    session.end_input();
    let error = match () {
        _ if transcript.is_cut => Some(format!("it was stopped after {} MiB of output", OUTPUT_LIMIT >> 20)),
        _ if session.stop_count() != stops && transcript.was_cancelled && live::was_broken_into(session) => {
            Some(BROKEN_INTO.into())
        }
        _ if transcript.was_cancelled => Some("it was stopped".into()),
        _ => transcript.failed.then(|| "the command showed an error".into()),
    };
    let changes =
        [(Effect::WritesMemory, "memory"), (Effect::UsesFiles, "files"), (Effect::ChangesState, "session")];
    let changed = changes.into_iter().find(|(effect, _)| transcript.effects.contains(effect)).map(|it| it.1);
    Done { output: transcript.text, error, changed, ..Done::default() }
}
