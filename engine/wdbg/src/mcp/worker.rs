//! The process that holds one session. It runs a job at a time, and listens for a reason to stop meanwhile.

use std::{
    process,
    rc::Rc,
    sync::{atomic::Ordering, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wdbg_debugger::{Options, Session};
use wdbg_model::Connection;
use wdbg_protocol::tools::{
    self, Category, Failure, Stop, ToolResult, batch, bounded, gdb,
    live::{self, ContinueAsync, Move, NoArguments, Run, TargetState, Wait},
    read_arguments,
    secure::capture::OpenCapture,
    secure::live as sk_live,
    sessions::Overview,
};

use super::{
    agent::{Agent, CALL, UNATTENDED, WANTS_BREAK_IN, answer},
    secure::{self, Offer},
};
use crate::{
    host::{NativeHost, Search},
    subprocess::{from_parent, tell_parent},
};

/// The argument that makes `wdbg` a worker.
pub const WORD: &str = "mcp-for-parent";

/// How long work may take to notice that it should stop.
pub const GRACE: Duration = Duration::from_secs(3);
/// How much longer a live target may take to be let go. Haste could leave breakpoints in it.
pub const PARTING: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub enum Order {
    Run { job: Job, budget: Option<Duration> },
    Interrupt,
    BreakIn,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Open(Box<Opening>),
    /// An open of a program that is to be run, or of a process.
    Load(Box<Opening>),
    /// An open of a target that is then left running.
    OpenAndRun(Box<Opening>),
    /// Of a target to another debugger, for as long as the session lasts.
    Offer(Box<Offer>),
    Call {
        tool: String,
        arguments: Value,
    },
    BoundedCall {
        tool: String,
        arguments: Value,
    },
    /// A target that it moves is left running after the wait.
    GdbCall {
        tool: String,
        arguments: Value,
        wait: Duration,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    /// The dump, or with a connection the file beside which symbols are sought.
    pub path: String,
    pub connection: Option<Connection>,
    pub search: Search,
    /// The arguments of earlier calls of `set_symbol_path`.
    pub symbol_paths: Vec<Value>,
    pub capture: Option<OpenCapture>,
}

/// What a worker tells its supervisor. Each job gets one answer.
#[derive(Serialize, Deserialize)]
pub enum Note {
    Answer(ToolResult),
    Target(Option<TargetState>),
    TargetId(Option<u32>),
    /// Once the target has been left.
    StillArmed(Vec<String>),
    Quit,
}

impl Job {
    /// Whether the end of its session must wait for it.
    pub fn has_cleanup(&self) -> bool {
        matches!(self, Job::Call { tool, .. } if tool == batch::NAME)
    }

    /// How much more than [`GRACE`] the end of the session that it opens may take.
    pub fn parting(&self) -> Duration {
        match self {
            Job::Open(it) if it.connection.is_some() => PARTING,
            Job::Load(_) | Job::OpenAndRun(_) | Job::Offer(_) => PARTING,
            _ => Duration::ZERO,
        }
    }
}

pub fn serve() -> Result<()> {
    let (sender, jobs) = mpsc::channel();
    thread::spawn(move || listen(sender));
    let mut worker = Worker { host: NativeHost::new(Agent::new(jobs)), session: None };
    while let Ok(job) = worker.host.ui.jobs.recv() {
        let result = worker.run(job).unwrap_or_else(|failure| Some(failure.into()));
        worker.host.ui.announce(worker.session.as_ref().and_then(TargetState::of));
        tell_parent(&Note::TargetId(worker.session.as_ref().and_then(Session::process_id)));
        result.into_iter().for_each(answer);
    }
    if let Some(session) = &mut worker.session {
        session.leave_target(None);
    }
    tell_parent(&Note::StillArmed(worker.session.iter().flat_map(Session::still_armed).collect()));
    Ok(())
}

fn listen(jobs: mpsc::Sender<Job>) {
    let (mut cleanup_deadline, mut parting) = (None, Duration::ZERO);
    for order in from_parent() {
        match order {
            Order::Interrupt => CALL.request(Stop::Interrupted),
            Order::BreakIn => WANTS_BREAK_IN.store(true, Ordering::Relaxed),
            // The last job has been answered, so no stop that was meant for it can reach this one.
            Order::Run { job, budget } => {
                let deadline = budget.map(|it| Instant::now() + it);
                cleanup_deadline = deadline.filter(|_| job.has_cleanup());
                parting = parting.max(job.parting());
                WANTS_BREAK_IN.store(false, Ordering::Relaxed);
                CALL.reset(deadline);
                jobs.send(job).ok();
            }
        }
    }
    [&CALL, &UNATTENDED].iter().for_each(|brake| brake.request(Stop::Abandoned));
    drop(jobs);
    // The process ends with its job. If that hangs, there may be no parent left to see to it.
    thread::sleep(cleanup_deadline.map_or(Duration::ZERO, |it| it - Instant::now()) + parting + GRACE * 2);
    process::exit(1);
}

struct Worker {
    host: Rc<NativeHost<Agent>>,
    session: Option<Session>,
}

impl Worker {
    /// Gives nothing if the job has been answered already.
    fn run(&mut self, job: Job) -> Result<Option<ToolResult>, Failure> {
        match (job, &mut self.session) {
            (Job::Open(opening), _) => Ok(Some(self.open(*opening, "dump"))),
            (Job::Load(opening), _) => {
                let result = self.open(*opening, "program");
                self.session.iter_mut().filter(|it| !it.is_live()).for_each(Session::await_launch);
                Ok(Some(result))
            }
            (Job::OpenAndRun(opening), _) => {
                let result = self.open(*opening, "target");
                Ok(match self.session.as_mut().filter(|it| it.can_run()) {
                    Some(session) => run_on(&self.host.ui, session, Overview::as_running(result)),
                    None => Some(result),
                })
            }
            (Job::Offer(offer), _) => secure::offer(&self.host, *offer).map(|()| None),
            (_, None) => Err(Category::StaleSession.because("No target is open.")),
            (Job::BoundedCall { tool, arguments }, Some(session)) => {
                Ok(Some(explain_stop(bounded::call(session, &tool, arguments), false)))
            }
            (Job::Call { tool, arguments }, Some(session)) => call(&self.host.ui, session, &tool, arguments),
            (Job::GdbCall { tool, arguments, wait }, Some(session)) => {
                gdb_call(&self.host.ui, session, &tool, arguments, wait)
            }
        }
    }

    fn open(
        &mut self,
        Opening { path, connection, search, symbol_paths, capture }: Opening,
        noun: &str,
    ) -> ToolResult {
        let preface =
            if connection.is_none() { format!("The {noun} cannot be opened. ") } else { String::new() };
        let trust_level = capture.as_ref().map(OpenCapture::level);
        let options = Options { connection, trust_level, ..search.options_for(&path) };
        let session = match self.host.open_session(options) {
            Ok(session) => self.session.insert(session),
            Err(failure) => return ToolResult::failure(format!("{preface}{failure}")),
        };
        for arguments in symbol_paths {
            tools::call(session, "set_symbol_path", arguments);
        }
        let note = match capture.map(|it| it.prepare(session)).transpose() {
            Ok(note) => note,
            Err(failure) => return Failure::from(failure).into(),
        };
        session.without_downloads(|session| {
            session.show_banner();
            session.start();
        });
        if !session.is_live() {
            session.select_exception();
        }
        let stop = session.without_downloads(live::Stop::of);
        let (mut report, _) = self.host.ui.monitor.take_output();
        report.extend(note);
        report.extend(stop.iter().map(|stop| format!("{stop}\n")));
        let lifetime = session.lifetime().map(|it| [it.start(), it.end()].map(ToString::to_string));
        report
            .extend(lifetime.iter().map(|[first, last]| format!("The trace goes from {first} to {last}.\n")));
        let overview = Overview {
            lifetime,
            report,
            summary: session.summary().into(),
            target_state: TargetState::of(session),
            stop: stop.map(|it| serde_json::json!(it)),
        };
        ToolResult::with_data("", &overview)
    }
}

fn call(
    agent: &Agent,
    session: &mut Session,
    tool: &str,
    arguments: Value,
) -> Result<Option<ToolResult>, Failure> {
    let monitor = &agent.monitor;
    Ok(Some(match tool {
        batch::NAME => match batch::run(session, arguments, &CALL) {
            result if batch::leaves_running(&result) => return Ok(run_on(agent, session, result)),
            result => result,
        },
        live::CONTINUE_ASYNC => {
            let run = Run::unattended(read_arguments(arguments)?);
            live::ensure_can_run(session)?;
            return Ok(agent.run_unattended(session, &run, monitor.running().into()));
        }
        sk_live::ARM => {
            sk_live::present_epoch(session)?;
            return Err(Category::Debugger.because(
                "Nothing was armed: the target is stopped. Call sk_live_continue_to_breakpoints with its epoch.",
            ));
        }
        _ if sk_live::RESUMPTIONS.iter().any(|it| it.name == tool) => {
            match tools::call(session, tool, arguments) {
                result if result.is_error => result,
                result => return Ok(run_on(agent, session, result)),
            }
        }
        // Why a step could not be made is in the session's output.
        sk_live::STEP => {
            monitor.forget_error();
            match tools::call(session, tool, arguments) {
                _ if monitor.ends_in_error() && session.can_run() => monitor.report(session, None),
                result => result,
            }
        }
        live::WAIT_FOR_STOP | sk_live::WAIT => {
            read_arguments::<Wait>(arguments).map(|_| monitor.report(session, None))?
        }
        live::BREAK_IN | sk_live::BREAK => {
            read_arguments::<NoArguments>(arguments).map(|_| monitor.report(session, None))?
        }
        _ if let Some(movement) = Move::named(tool) => movement.call(session, arguments, &CALL, monitor),
        _ => {
            let result = tools::call(session, tool, arguments);
            explain_stop(result, agent.has_run() && live::was_broken_into(session))
        }
    }))
}

fn run_on(agent: &Agent, session: &mut Session, answer: ToolResult) -> Option<ToolResult> {
    agent.run_unattended(session, &Run::unattended(ContinueAsync { max_run_ms: None }), answer)
}

fn gdb_call(
    agent: &Agent,
    session: &mut Session,
    tool: &str,
    arguments: Value,
    wait: Duration,
) -> Result<Option<ToolResult>, Failure> {
    let Some(movement) = gdb::MOVES.iter().find(|it| it.tool.name == tool) else {
        return Ok(Some(explain_stop(gdb::call(session, tool, arguments), false)));
    };
    session.retry_searches();
    let run = (movement.plan)(session, arguments)?;
    tell_parent(&Note::TargetId(session.process_id()));
    Ok(agent.run_awaited(session, &run, wait))
}

/// A tool knows only that it was cancelled. A typed answer says for itself how far it got.
pub fn explain_stop(result: ToolResult, broke_in: bool) -> ToolResult {
    let (category, why) = match CALL.applied().filter(|_| result.is_error || result.structured.is_none()) {
        None => return result,
        Some(Stop::TimedOut) if broke_in => (
            Category::Timeout,
            "The target was still running when the time ran out, and was broken into. It is stopped, and the rest of \
             the line did not run. For a long run, use continue_async.",
        ),
        Some(Stop::TimedOut) => (
            Category::Timeout,
            "The call ran out of time and was stopped. Ask for less, or start the server with a longer --timeout.",
        ),
        Some(Stop::Interrupted) if broke_in => {
            (Category::Interrupted, "The target was broken into, and the rest of the line did not run.")
        }
        Some(Stop::Interrupted) => (Category::Interrupted, "The call was interrupted."),
        Some(Stop::Abandoned) => {
            (Category::Interrupted, "The call was stopped, because its session was ended.")
        }
    };
    category.because(format!("{why}\n{}", result.text)).into()
}
