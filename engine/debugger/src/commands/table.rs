//! The one table of commands. Dispatch, help, completion and the reference page all read it. Each group keeps
//! its rows beside its code.

use wdbg_model::Service;

use super::*;
use crate::{args::Args, error::Result};

/// Given the name that was typed.
type Parser = fn(&'static str, &mut Args) -> Result<Run>;

pub struct Command {
    pub names: &'static [&'static str],
    /// Completion offers the switches that it names.
    pub syntax: &'static str,
    pub help: &'static str,
    pub example: &'static str,
    pub needs: &'static [Service],
    /// All that any form of it may do. An expression among its arguments may also load symbols and reveal
    /// memory, or in C++ write it.
    pub effects: &'static [Effect],
    /// Those of its effects that it does without in a discreet session, in the forms for which its parser notes
    /// none. Without this, it does not run there at all.
    spared: Option<&'static [Effect]>,
    /// Whether options may touch its name, as in `knL`.
    pub(crate) letters_may_follow: bool,
    /// Whether a thread selector may precede it, as in `~*k`.
    pub(crate) takes_threads: bool,
    pub(super) parser: Parser,
}

/// A refusal names the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Only the session's copy of it, on a dump.
    WritesMemory,
    /// Reads or writes a file that the user names.
    UsesFiles,
    RevealsMemory,
    /// Runs other commands, now or later, and so may do anything.
    RunsCommands,
    ChangesState,
    RevealsPaths,
    /// Has an expression that is more than a number.
    Evaluates,
    /// Its row does not say what it does without in a discreet session.
    Unreviewed,
    LoadsSymbols,
}

pub struct Group {
    pub name: &'static str,
    pub rows: &'static [Command],
}

pub static GROUPS: &[Group] = &[
    Group { name: "Crash", rows: crash::ROWS },
    Group { name: "Stack", rows: stack::ROWS },
    Group { name: "Variables", rows: variables::ROWS },
    Group { name: "Types", rows: types::ROWS },
    Group { name: "Objects", rows: objects::ROWS },
    Group { name: "Threads", rows: threads::ROWS },
    Group { name: "Locks", rows: locks::ROWS },
    Group { name: "Registers", rows: registers::ROWS },
    Group { name: "Memory", rows: memory::ROWS },
    Group { name: "Heap", rows: heap::ROWS },
    Group { name: "Code", rows: code::ROWS },
    Group { name: "Expressions", rows: expressions::ROWS },
    Group { name: "Symbols", rows: symbols::ROWS },
    Group { name: "Source", rows: source::ROWS },
    Group { name: "Target", rows: target::ROWS },
    Group { name: "Windows", rows: windows::ROWS },
    Group { name: "Kernel", rows: kernel::ROWS },
    Group { name: "Kernel objects", rows: kernel_objects::ROWS },
    Group { name: "Pool", rows: pool::ROWS },
    Group { name: "Control codes", rows: ioctl::ROWS },
    Group { name: "Hardware", rows: hardware::ROWS },
    Group { name: "Breakpoints", rows: breakpoints::ROWS },
    Group { name: "Execution", rows: execution::ROWS },
    Group { name: "Time travel", rows: time_travel::ROWS },
    Group { name: "Scripts", rows: scripts::ROWS },
    Group { name: "Session", rows: session::ROWS },
    Group { name: "Help", rows: help::ROWS },
];

pub fn commands() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|group| group.rows)
}

pub(super) const fn row(
    names: &'static [&'static str],
    syntax: &'static str,
    help: &'static str,
    example: &'static str,
    parser: Parser,
) -> Command {
    Command {
        names,
        syntax,
        help,
        example,
        needs: &[],
        effects: &[],
        spared: None,
        letters_may_follow: false,
        takes_threads: false,
        parser,
    }
}

impl Command {
    pub(super) const fn needs(self, needs: &'static [Service]) -> Self {
        Command { needs, ..self }
    }

    pub(super) const fn effects(self, effects: &'static [Effect]) -> Self {
        Command { effects, ..self }
    }

    pub(super) const fn spares(self, effects: &'static [Effect]) -> Self {
        Command { spared: Some(effects), ..self }
    }

    /// What every form of it does in a discreet session.
    pub(crate) fn discreet_effects(&self) -> impl Iterator<Item = Effect> {
        let kept = self.effects.iter().filter(|it| !self.spared.unwrap_or_default().contains(it));
        kept.copied().chain(self.spared.is_none().then_some(Effect::Unreviewed))
    }

    pub(super) const fn letters_may_follow(self) -> Self {
        Command { letters_may_follow: true, ..self }
    }

    pub(super) const fn takes_threads(self) -> Self {
        Command { takes_threads: true, ..self }
    }
}
