//! Execution control, for any back end that has the execution service.
//!
//! `machine` moves a thread by one instruction or runs to a trap, and deals with all that happens on the way.
//! `orders` builds every kind of step from those two. A command that runs the target blocks until it stops again.

mod call;
mod courses;
mod events;
mod functions;
mod hits;
mod lifecycle;
mod lines;
mod machine;
mod orders;
mod places;
mod report;
mod traces;
mod travel;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

pub use courses::Course;
pub(crate) use orders::{Goal, Order, Place, Steps, Until};
pub use orders::{Movement, Pace};
pub use places::{BreakpointPlace, BreakpointRequest, BreakpointRow};
pub use traces::{Probe, Reading, Sequel, Trace, TraceRecord, TraceSite};
pub(crate) use watch::{Results, WatchOptions};
use wdbg_model::{Connection, Execution, Trap};

use crate::{
    Session,
    error::{Error, Result},
};

const NOT_RUNNABLE: Error = Error::Caret("No runnable debuggees error");

/// Where a target last came to rest.
#[derive(Clone, Debug)]
pub struct Stopped {
    pub thread_id: u32,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Started,
    Breakpoint(Vec<u32>),
    Step,
    /// At an address that it was told to run to.
    Arrived,
    BreakIn,
    Exception {
        code: u32,
        is_first_chance: bool,
    },
    /// One that a filter breaks on, as `sx` describes it.
    Event(&'static str),
    EndOfRecording,
    Exited(u32),
    Killed,
    Detached,
    /// The back end failed.
    Lost(String),
}

#[derive(Default)]
pub(crate) struct Control {
    pub connection: Option<Connection>,
    /// The latest, which while an event's commands run is that event.
    stopped: Option<Stopped>,
    stop_count: u32,
    target_count: u32,
    /// What `.lastevent` says, and when that was.
    pub last_event: Option<(String, Duration)>,
    /// The name of the one that has ended the process.
    fatal_signal: Option<String>,
    /// What `pr` and `tr` have chosen.
    pub shows_registers: Option<bool>,
    pub detaches_on_quit: bool,
    /// Those that the back end has.
    traps: BTreeSet<Trap>,
    /// The threads that have met the trap at an address, or stood there before it was set, and must get past it.
    resting: BTreeMap<u32, u64>,
    traces: traces::Traces,
    /// By thread.
    calls: BTreeMap<u32, call::Call>,
    /// Whether the program's handlers are to get the exception that it stopped at, unless the user says otherwise.
    passes_exception: bool,
    /// The inlined calls at the instruction pointer that stepping by lines has not yet gone into.
    pub unentered_inlines: usize,
    /// What the last target kept when it was left.
    left_armed: Vec<String>,
    /// Set while an event's commands run, which cannot wait for the target and so leave their order here.
    reply: Option<Reply>,
}

enum Reply {
    Stay,
    /// From `gc`.
    CarryOn,
    Order(Box<Order>),
}

impl Control {
    pub fn note_new_target(&mut self) {
        self.target_count += 1;
    }
}

impl Reason {
    pub fn is_second_chance(&self) -> bool {
        matches!(self, Reason::Exception { is_first_chance: false, .. })
    }

    pub fn is_final(&self) -> bool {
        matches!(self, Reason::Exited(_) | Reason::Killed | Reason::Detached | Reason::Lost(_))
    }
}

impl Control {
    /// What a session that only looks needs to know.
    pub fn for_visitor(&self) -> Self {
        let (stopped, last_event) = (self.stopped.clone(), self.last_event.clone());
        Control { stopped, last_event, stop_count: self.stop_count, ..Control::default() }
    }
}

impl Session {
    pub fn can_run(&self) -> bool {
        self.target.execution.is_some() && !self.last_stop().is_some_and(|it| it.reason.is_final())
    }

    pub fn can_run_backwards(&self) -> bool {
        self.target.time_travel.is_some()
    }

    /// Whether it runs, or once did.
    pub fn is_live(&self) -> bool {
        self.target.execution.is_some() || self.control.stopped.is_some()
    }

    /// Rises each time that the target stops for the user, or ends.
    pub fn stop_count(&self) -> u32 {
        self.control.stop_count
    }

    /// Rises each time that the session takes up another process, whose id may well be the same.
    pub fn target_count(&self) -> u32 {
        self.control.target_count
    }

    /// The name of the signal that has ended the process, if one has.
    pub fn fatal_signal(&self) -> Option<&str> {
        self.control.fatal_signal.as_deref()
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.control.connection.as_ref()
    }

    /// Once the target has been left or lost: what could not be taken out of it.
    pub fn still_armed(&self) -> Vec<String> {
        self.target.execution.as_ref().map_or_else(|| self.control.left_armed.clone(), |it| it.still_armed())
    }

    /// A dump has none.
    pub fn last_stop(&self) -> Option<&Stopped> {
        self.control.stopped.as_ref()
    }

    pub(crate) fn execution(&self) -> Result<Rc<dyn Execution>> {
        self.target.execution.clone().filter(|_| self.can_run()).ok_or(NOT_RUNNABLE)
    }

    pub(crate) fn thread_index(&self, id: u32) -> Option<usize> {
        self.target.threads().ok()?.ids().into_iter().find(|it| it.1 == id).map(|it| it.0)
    }
}
