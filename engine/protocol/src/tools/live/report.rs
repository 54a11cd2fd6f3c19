//! Whether a target runs, and if not, why it stopped and where.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use wdbg_debugger::{Session, control::Reason};

use super::TargetState;
use crate::tools::{
    ToolResult,
    inspect::{query::warnings, shapes::Place},
    name_of,
};

#[derive(Serialize, JsonSchema)]
pub struct RunReport {
    pub target_state: TargetState,
    /// Absent while the target runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// That of a live Secure Kernel's stop, for the sk_live tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
    /// Whether the target was broken into because its time ran out.
    pub timed_out: bool,
    /// Of run_to_address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What the program and the debugger have printed since the last such report.
    pub output: String,
    /// Whether only the last 16 KiB are given.
    pub output_truncated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Hit,
    StoppedElsewhere,
    Timeout,
}

#[derive(Serialize, JsonSchema)]
pub struct Stop {
    reason: Why,
    /// The ids of those that were hit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    breakpoints: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exception: Option<Exception>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<u32>,
    /// Which event it was, or how the target was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// Where in a trace it is, for goto_position.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<String>,
    /// Absent once the target is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Why {
    Started,
    Breakpoint,
    Step,
    Arrived,
    BreakIn,
    Exception,
    Event,
    EndOfRecording,
    Exited,
    Killed,
    Detached,
    Lost,
}

#[derive(Serialize, JsonSchema)]
struct Exception {
    code: String,
    /// In plain words.
    description: String,
    /// If so, the program's own handlers have not had it yet. If not, none of them handled it.
    first_chance: bool,
}

#[derive(Serialize, JsonSchema)]
struct Location {
    /// Its number in `~`.
    thread: usize,
    thread_id: u32,
    #[serde(flatten)]
    place: Place,
    /// As on the build machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
}

impl RunReport {
    /// Of a target that is not running, with no output.
    pub fn of(session: &mut Session, timed_out: bool) -> Self {
        RunReport {
            target_state: TargetState::of(session).unwrap_or(TargetState::Gone),
            stop: Stop::of(session),
            epoch: crate::tools::secure::live::epoch(session),
            timed_out,
            verdict: None,
            output: String::new(),
            output_truncated: false,
            notes: warnings(session),
        }
    }

    /// A breakpoint at the same address is an arrival too.
    pub fn with_verdict_on(self, goal: Option<u64>) -> Self {
        let has_arrived = |stop: &Stop| {
            let address = stop.location.as_ref().map(|it| it.place.address.0);
            stop.reason == Why::Arrived || stop.reason == Why::Breakpoint && address == goal
        };
        let verdict = goal.map(|_| match self.stop.as_ref().is_some_and(has_arrived) {
            true => Verdict::Hit,
            false if self.timed_out => Verdict::Timeout,
            false => Verdict::StoppedElsewhere,
        });
        RunReport { verdict, ..self }
    }
}

impl Stop {
    pub fn of(session: &mut Session) -> Option<Self> {
        session.retry_searches();
        let stopped = session.last_stop()?.clone();
        let location = session.stop_frame().filter(|_| session.can_run()).map(|(thread, frame)| {
            let (file, line) = frame.source.map(|it| (it.path, it.line)).unzip();
            Location { thread, thread_id: stopped.thread_id, place: frame.place.into(), file, line }
        });
        let because = |reason| Stop {
            reason,
            breakpoints: Vec::new(),
            exception: None,
            exit_code: None,
            detail: None,
            position: session.position().map(|it| it.to_string()),
            location,
        };
        Some(match stopped.reason {
            Reason::Started => because(Why::Started),
            Reason::Breakpoint(breakpoints) => Stop { breakpoints, ..because(Why::Breakpoint) },
            Reason::Step => because(Why::Step),
            Reason::Arrived => because(Why::Arrived),
            Reason::BreakIn => because(Why::BreakIn),
            Reason::Exception { code, is_first_chance } => {
                let description = session.summary().exception.map(|it| it.description).unwrap_or_default();
                let exception =
                    Exception { code: format!("{code:#010x}"), description, first_chance: is_first_chance };
                Stop { exception: Some(exception), ..because(Why::Exception) }
            }
            Reason::Event(event) => Stop { detail: Some(event.into()), ..because(Why::Event) },
            Reason::EndOfRecording => because(Why::EndOfRecording),
            Reason::Exited(code) => Stop { exit_code: Some(code), ..because(Why::Exited) },
            Reason::Killed => because(Why::Killed),
            Reason::Detached => because(Why::Detached),
            Reason::Lost(cause) => Stop { detail: Some(cause), ..because(Why::Lost) },
        })
    }

    pub(super) fn is_lost(&self) -> bool {
        self.reason == Why::Lost
    }
}

impl From<RunReport> for ToolResult {
    fn from(report: RunReport) -> Self {
        ToolResult::with_data(report.to_string().trim_end(), &report)
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(verdict) = &self.verdict {
            writeln!(f, "VERDICT: {}", name_of(verdict).to_uppercase().replace('_', " "))?;
        }
        if self.timed_out {
            writeln!(f, "The target was still running when its time ran out, and was broken into.")?;
        }
        match &self.stop {
            Some(stop) => writeln!(f, "{stop}")?,
            None => writeln!(f, "The target is running. Call wait_for_stop or break_in.")?,
        }
        self.epoch.iter().try_for_each(|epoch| writeln!(f, "epoch: {epoch}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        match (self.output.is_empty(), self.output_truncated) {
            (true, _) => Ok(()),
            (_, true) => write!(f, "\nThe end of the output:\n{}", self.output),
            (_, false) => write!(f, "\nOutput:\n{}", self.output),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let detail = self.detail.as_deref().unwrap_or_default();
        match self.reason {
            Why::Started => f.write_str("Stopped at the initial breakpoint."),
            Why::Breakpoint => {
                let ids = Vec::from_iter(self.breakpoints.iter().map(u32::to_string));
                write!(f, "Stopped at breakpoint {}.", ids.join(" and "))
            }
            Why::Step => f.write_str("Stopped after a step."),
            Why::Arrived => f.write_str("Stopped at the address that was asked for."),
            Why::BreakIn => f.write_str("Stopped by a break-in."),
            Why::Exception => self.exception.iter().try_for_each(|it| {
                let chance = if it.first_chance { "a first-chance" } else { "an unhandled" };
                write!(f, "Stopped at {chance} exception, {}. {}", it.code, it.description)
            }),
            Why::Event => write!(f, "Stopped at an event: {detail}."),
            Why::EndOfRecording => f.write_str("Stopped at an end of the recording."),
            Why::Exited => self
                .exit_code
                .iter()
                .try_for_each(|it| write!(f, "The process has exited with code {it} ({it:#x}).")),
            Why::Killed => f.write_str("The process was killed."),
            Why::Detached => f.write_str("The process was detached from, and runs on alone."),
            Why::Lost => write!(f, "The target is lost: {detail}"),
        }?;
        self.position.iter().try_for_each(|it| write!(f, "\nThe position is {it}."))?;
        let Some(Location { thread, place, file, line, .. }) = &self.location else { return Ok(()) };
        write!(f, "\nThread {thread} is at {} {}", place.address, place.name)?;
        file.iter().zip(line).try_for_each(|(file, line)| write!(f, " [{file} @ {line}]"))
    }
}
