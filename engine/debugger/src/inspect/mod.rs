//! Threads, frames and variables as data, for a debug adapter and for tools.
//!
//! Looking changes neither the user's thread and frame nor anything that a command prints. Warnings that come
//! up on the way go to the session's front end.

mod allocators;
mod code;
mod context;
mod drivers;
mod evaluation;
mod inventory;
mod recording;
mod requests;
mod stacks;
mod trace;
mod variables;

pub use allocators::HeapRow;
pub use code::CodeLine;
pub use context::{Context, RegisterValue};
pub use drivers::{Device, DeviceStack, Driver, Irp, major_function_name};
pub use evaluation::Purpose;
pub use inventory::Image;
pub(crate) use requests::expect_nothing_more;
pub use stacks::{Frame, FrameId, Source, SourceFile, Stop, Thread};
pub use trace::{Place, Thrown, TraceFrame, Triage};
pub use variables::{Counts, Group, GroupKind, Handle, Handles, Page, Variable};

use crate::{Session, args::Args, error::Error};
pub use crate::{
    heap::{Backend, Block, Problem, Reach, State},
    pool::{Allocation, PoolChunk, PoolKind, PoolTrace, PoolTraceStart, Tag, Vicinity},
};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    Cancelled,
    /// Fit to show to the user.
    Message(String),
}

impl Failure {
    fn within(error: Error, args: &Args) -> Self {
        error.message(args).map_or(Failure::Cancelled, Failure::Message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::within(error, &Args::new(""))
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Failure::Message(message.into())
    }
}

impl Session {
    /// Shows the warnings that looking has brought up.
    pub fn show_warnings(&self) {
        self.warn_if_changed();
        self.output().flush();
    }
}
