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
pub struct Holds(HashMap<u32, Change>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Change {
    freeze_count: u32,
    /// A live target keeps its own.
    suspend_count: Option<u32>,
}

impl Holds {
    pub fn of(&self, thread: &Thread) -> Hold {
        let Change { freeze_count, suspend_count } = self.0.get(&thread.id).copied().unwrap_or_default();
        Hold { freeze_count, suspend_count: suspend_count.unwrap_or(thread.suspend_count) }
    }

    pub fn is_frozen(&self, thread_id: u32) -> bool {
        self.0.get(&thread_id).is_some_and(|it| it.freeze_count > 0)
    }

    pub fn contains(&self, thread: &Thread) -> bool {
        self.0.contains_key(&thread.id)
    }

    pub fn forget(&mut self, thread_id: u32) {
        self.0.remove(&thread_id);
    }

    fn set(&mut self, thread: &Thread, hold: Hold) {
        let suspend_count = Some(hold.suspend_count).filter(|&it| it != thread.suspend_count);
        let change = Change { freeze_count: hold.freeze_count, suspend_count };
        if change == Change::default() {
            self.0.remove(&thread.id);
        } else {
            self.0.insert(thread.id, change);
        }
    }
}

pub fn parse(name: &'static str, _: &mut Args) -> Result<Run> {
    run(move |session, out| {
        let threads = session.target.threads()?.threads();
        for index in session.take_selection_or_current().among(&threads) {
            let mut hold = session.set_up.holds.of(&threads[index]);
            match name {
                "~f" if session.target.execution().is_ok_and(|it| !it.can_freeze()) => {
                    return Err("This target's processors cannot be frozen: all of them run, or none.".into());
                }
                "~f" => hold.freeze_count = hold.freeze_count.saturating_add(1),
                "~u" if hold.freeze_count == 0 => {
                    out.aside(LineKind::Error, format_args!("Invalid thread {index} freeze count, ignoring"))
                }
                "~u" => hold.freeze_count -= 1,
                _ if let Some(execution) = &session.target.execution => {
                    let done = execution.suspend(threads[index].id, name == "~n");
                    done.map_err(|error| {
                        format!("The suspend count of thread {index} cannot be changed: {error}")
                    })?;
                    continue;
                }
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
