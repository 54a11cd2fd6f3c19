//! A process of this machine, through the Win32 debug API.
//!
//! The system reports one event at a time. Other threads may already have met a trap, or ended a step, when it stops
//! them, and those events come later: after the trap has been removed, perhaps. `events` sorts them out.

mod api;
mod debuggee;
mod events;
mod memory;
mod output;
mod services;
mod start;
mod thread;
mod traps;

pub use api::processes;
pub use start::{attach, launch};
