//! What a step did to a live target, found by looking before and after.

use wdbg_debugger::{Session, control::BreakpointRow};
use wdbg_model::Registers;

use super::report::Outcome;

/// Which process a session has, if any.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity {
    targets: u32,
    can_run: bool,
}

pub struct Observed {
    identity: Identity,
    stops: u32,
    registers: Vec<Registers>,
    breakpoints: Vec<BreakpointRow>,
}

impl Identity {
    pub fn of(session: &Session) -> Self {
        Identity { targets: session.target_count(), can_run: session.can_run() }
    }

    /// `None` while the session has the same process.
    pub fn loss(self, session: &Session) -> Option<Outcome> {
        let now = Identity::of(session);
        (now != self).then_some(if now.can_run { Outcome::TargetReplaced } else { Outcome::TargetUncertain })
    }
}

impl Observed {
    /// `None` for a dump.
    pub fn of(session: &mut Session) -> Option<Self> {
        session.is_live().then(|| Observed {
            identity: Identity::of(session),
            stops: session.stop_count(),
            registers: session.registers_of_threads(),
            breakpoints: session.without_downloads(|it| it.breakpoint_rows()),
        })
    }

    pub fn changes(&self, session: &mut Session) -> Vec<&'static str> {
        let Some(now) = Observed::of(session).filter(|it| it.identity == self.identity) else {
            return vec!["target"];
        };
        let has_run = now.stops != self.stops;
        // Symbols that were loaded meanwhile give the same breakpoint another name.
        let essence = |it: &BreakpointRow| BreakpointRow { site: None, line: None, ..it.clone() };
        let changes = [
            (has_run, "execution"),
            (!has_run && now.registers != self.registers, "registers"),
            (now.breakpoints.iter().map(essence).ne(self.breakpoints.iter().map(essence)), "breakpoints"),
        ];
        changes.into_iter().filter_map(|(has_changed, name)| has_changed.then_some(name)).collect()
    }
}
