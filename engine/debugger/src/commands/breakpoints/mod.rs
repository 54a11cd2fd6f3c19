//! Breakpoints and event filters.

use wdbg_model::Service::Execution;

use super::{
    table::Command,
    threads::{holds::Holds, selector::Selection},
};
use crate::{LineKind, Session, output::Output};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];

/// What the user has set up for when the target runs.
#[derive(Default)]
pub struct SetUp {
    pub(super) holds: Holds,
    /// Hands a thread selector's choice to the command after it.
    pub(super) selection: Option<Selection>,
}

/// Says what follows from the target being unable to run, if it is.
pub fn explain_if_inert(session: &Session, out: &mut Output, consequence: &str) {
    if session.target.require(Execution).is_err() {
        out.aside(LineKind::Notice, format_args!("*** A dump cannot run, so {consequence}."));
    }
}
