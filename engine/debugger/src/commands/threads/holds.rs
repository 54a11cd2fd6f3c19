//! `~f`, `~u`, `~n` and `~m`: which threads stay still when the target runs.

use std::collections::HashMap;

use wdbg_model::Thread;

use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, breakpoints::explain_if_inert, run},
    error::Result,
    output::Output,
};

/// A thread runs only when both counts are zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hold {
    /// The debugger's own count.
    pub freeze_count: u32,
    /// The system's count, which the program sees too.
    pub suspend_count: u32,
}

/// By thread id, where they differ from what the target reports.
#[derive(Default)]
pub struct Holds(HashMap<u32, Hold>);

impl Hold {
    fn reported(thread: &Thread) -> Self {
        Hold { freeze_count: 0, suspend_count: thread.suspend_count }
    }
}

impl Holds {
    pub fn of(&self, thread: &Thread) -> Hold {
        self.0.get(&thread.id).copied().unwrap_or(Hold::reported(thread))
    }

    pub fn contains(&self, thread: &Thread) -> bool {
        self.0.contains_key(&thread.id)
    }

    fn set(&mut self, thread: &Thread, hold: Hold) {
        if hold == Hold::reported(thread) {
            self.0.remove(&thread.id);
        } else {
            self.0.insert(thread.id, hold);
        }
    }
}

pub fn parse(name: &'static str, _: &mut Args) -> Result<Run> {
    run(move |session, out| {
        let threads = session.target.threads()?.threads();
        for index in session.take_selection_or_current().among(&threads) {
            let mut hold = session.set_up.holds.of(&threads[index]);
            match name {
                "~f" => hold.freeze_count = hold.freeze_count.saturating_add(1),
                "~u" if hold.freeze_count == 0 => {
                    out.aside(LineKind::Error, format_args!("Invalid thread {index} freeze count, ignoring"))
                }
                "~u" => hold.freeze_count -= 1,
                "~n" => hold.suspend_count = hold.suspend_count.saturating_add(1),
                _ => hold.suspend_count = hold.suspend_count.saturating_sub(1),
            }
            session.set_up.holds.set(&threads[index], hold);
        }
        explain(session, out);
        Ok(())
    })
}

pub fn explain(session: &Session, out: &mut Output) {
    explain_if_inert(session, out, "freezing and suspending threads changes only what this session shows");
}
