//! A worker's side of its session: what stops a command, where output goes, and who answers while the target runs.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, TryRecvError},
    },
    time::{Duration, Instant},
};

use serde_json::Value;
use wdbg_debugger::{Action, Errand, Line, Session};
use wdbg_protocol::tools::{
    self, Brake, Failure, Stop, ToolResult, gdb,
    live::{self, Monitor, NoArguments, Run, TargetState, Wait},
    read_arguments,
    secure::live as sk_live,
};

use super::worker::{Job, Note, explain_stop};
use crate::{host::Ui, subprocess::tell_parent};

/// That of the present call.
pub static CALL: LazyLock<Brake> = LazyLock::new(Brake::default);
/// That of a run that has outlived its call.
pub static UNATTENDED: LazyLock<Brake> = LazyLock::new(Brake::default);
/// Unlike an interrupt, it stops only a target that runs.
pub static WANTS_BREAK_IN: AtomicBool = AtomicBool::new(false);

pub struct Agent {
    pub jobs: Receiver<Job>,
    pub monitor: Monitor,
    /// What the supervisor was last told.
    state: Cell<Option<TargetState>>,
    unattended: RefCell<Option<Unattended>>,
    is_on_errand: Rc<Cell<bool>>,
}

/// The calls that wait on a run which goes on between calls. The supervisor sends one at a time.
enum Unattended {
    /// The one that began it, whose answer is due once the target runs.
    Starting(ToolResult),
    Alone,
    Awaited {
        until: Instant,
    },
}

impl Agent {
    pub fn new(jobs: Receiver<Job>) -> Self {
        let (monitor, state, unattended, is_on_errand) = Default::default();
        Agent { jobs, monitor, state, unattended, is_on_errand }
    }

    pub fn has_run(&self) -> bool {
        self.state.get() == Some(TargetState::Running)
    }

    pub fn announce(&self, state: Option<TargetState>) {
        if self.state.replace(state) != state {
            tell_parent(&Note::Target(state));
        }
    }

    /// Gives `answer` as soon as the target runs, and serves calls until it stops. Returns any answer that is then due.
    pub fn run_unattended(&self, session: &mut Session, run: &Run, answer: ToolResult) -> Option<ToolResult> {
        self.run_from(session, run, Unattended::Starting(answer))
    }

    /// The same, but its call is answered only when the target stops or the wait is over.
    pub fn run_awaited(&self, session: &mut Session, run: &Run, wait: Duration) -> Option<ToolResult> {
        self.run_from(session, run, Unattended::Awaited { until: Instant::now() + wait })
    }

    fn run_from(&self, session: &mut Session, run: &Run, first: Unattended) -> Option<ToolResult> {
        UNATTENDED.reset(None);
        self.unattended.replace(Some(first));
        run.make(session, &UNATTENDED, &self.monitor);
        let is_due = !matches!(self.unattended.take(), Some(Unattended::Alone));
        is_due.then(|| self.monitor.report(session, None))
    }

    fn brake(&self) -> &'static Brake {
        if self.unattended.borrow().is_some() && !self.is_on_errand.get() { &UNATTENDED } else { &CALL }
    }

    fn serve(&self, tool: String, arguments: Value) -> Result<Option<Errand>, Failure> {
        let wait = match tool.as_str() {
            live::WAIT_FOR_STOP | sk_live::WAIT => {
                live::wait_of(read_arguments::<Wait>(arguments)?.timeout_ms)
            }
            live::BREAK_IN | sk_live::BREAK => {
                read_arguments::<NoArguments>(arguments)?;
                UNATTENDED.request(Stop::Interrupted);
                live::wait_of(None)
            }
            _ if live::ERRANDS.iter().chain(sk_live::ERRANDS).any(|it| it.name == tool) => {
                return Ok(Some(self.errand(move |session| tools::call(session, &tool, arguments))));
            }
            _ => return Err(live::still_running()),
        };
        self.unattended.replace(Some(Unattended::Awaited { until: Instant::now() + wait }));
        Ok(None)
    }

    fn errand(&self, call: impl FnOnce(&mut Session) -> ToolResult + 'static) -> Errand {
        let is_on_errand = self.is_on_errand.clone();
        Box::new(move |session| {
            is_on_errand.set(true);
            let result = explain_stop(call(session), false);
            is_on_errand.set(false);
            answer(result);
        })
    }
}

impl Ui for Agent {
    fn is_cancelled(&self) -> bool {
        self.brake().check().is_some()
    }

    fn show(&self, line: Line) {
        self.monitor.show(&line);
    }

    fn act(&self, action: Action) {
        if action == Action::Quit {
            tell_parent(&Note::Quit);
        }
    }

    fn running(&self, is_running: bool) {
        if is_running {
            self.brake().press_again();
            self.announce(Some(TargetState::Running));
        }
    }

    fn while_running(&self) -> Option<Errand> {
        if WANTS_BREAK_IN.swap(false, Ordering::Relaxed) {
            self.brake().request(Stop::Interrupted);
        }
        let due = match self.unattended.take()? {
            Unattended::Starting(result) => Some(result),
            Unattended::Alone => None,
            Unattended::Awaited { until } if Instant::now() < until && CALL.check().is_none() => {
                self.unattended.replace(Some(Unattended::Awaited { until }));
                return None;
            }
            Unattended::Awaited { .. } => Some(self.monitor.running().into()),
        };
        self.unattended.replace(Some(Unattended::Alone));
        due.into_iter().for_each(answer);
        let served = match self.jobs.try_recv() {
            Ok(Job::Call { tool, arguments }) => self.serve(tool, arguments),
            Ok(Job::GdbCall { tool, arguments, .. }) if tool == gdb::SET_BREAKPOINT => {
                Ok(Some(self.errand(move |session| gdb::call(session, &tool, arguments))))
            }
            Ok(_) => Err(live::still_running()),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => {
                UNATTENDED.request(Stop::Abandoned);
                Ok(None)
            }
        };
        served.map_err(|failure| answer(failure.into())).ok()?
    }

    fn withdraw_cancel(&self) {
        self.brake().ease();
    }
}

pub fn answer(result: ToolResult) {
    tell_parent(&Note::Answer(result));
}
