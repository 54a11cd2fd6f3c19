//! A session for a language model. It shares the user's target and symbols and nothing else, runs only the commands
//! that have no effects, and leaves memory and paths out of what those print.

use std::{mem, rc::Rc};

use wdbg_model::{ReadExt, Registers, file_name};

use crate::{Command, Effect, Session, args::Args, commands, exception::NULL_REGION, output::Output};

/// Why a command may not run in a discreet session, as the end of a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal(pub &'static str);

impl Refusal {
    /// Of the commands that have been parsed so far.
    pub(crate) fn of(args: &Args) -> Option<Self> {
        args.effects.iter().min().and_then(|effect| {
            Some(Refusal(match effect {
                Effect::RevealsMemory => "would show what the process's memory holds",
                Effect::WritesMemory => "would change memory",
                Effect::UsesFiles => "would use files",
                Effect::RunsCommands => "would run other commands",
                Effect::ChangesState => "would change the user's session, or download",
                Effect::RevealsPaths => "would show paths",
                Effect::Evaluates => "takes an expression, which could read memory",
                Effect::Unreviewed => "is not among the commands for analysis",
                Effect::LoadsSymbols => return None,
            }))
        })
    }

    /// Of any part of a line that would run. A line with a mistake ends there, and says so when it runs.
    pub fn of_line(line: &str) -> Option<Self> {
        let mut args = Args::new(line);
        while let Some((command, name)) = Command::take(args.skip_separators()) {
            if command.parse(name, &mut args).and_then(|_| args.expect_end()).is_err() {
                break;
            }
        }
        Refusal::of(&args)
    }
}

/// The names of the commands of which some form may run in a discreet session.
pub fn discreet_commands() -> impl Iterator<Item = &'static str> {
    commands().filter(|it| it.discreet_effects().all(|it| it == Effect::LoadsSymbols)).map(|it| it.names[0])
}

impl Session {
    /// Runs something in a discreet session, which starts in the exception's context and never downloads.
    pub fn discreetly<T>(&mut self, run: impl FnOnce(&mut Session) -> T) -> T {
        let stand_in = self.modules.with_list(&mut self.target.clone(), Rc::new([]));
        let modules = mem::replace(&mut self.modules, stand_in);
        let deferred = Vec::from_iter(modules.loaded.iter().map(|it| it.state_if_sought().is_none()));
        let notices = modules.finder().notices.clone();
        let unseen = notices.take();

        let mut visitor = self.on_side(self.first_arch, |user| {
            let mut visitor =
                Session::new(user.host.clone(), user.file.clone(), user.target.clone(), modules);
            visitor.other_side = user.other_side.as_ref().map(|it| it.unedited());
            visitor.control = user.control.for_visitor();
            visitor.scope.thread = visitor.event_thread().unwrap_or(0);
            visitor
        });
        visitor.problems = self.problems.iter().filter(|it| has_no_path(it)).cloned().collect();
        (visitor.is_discreet, visitor.settings.lines) = (true, true);
        visitor.select_exception();
        let result = visitor.without_downloads(run);

        // The user's own commands seek these again, with downloads, and say what they lack.
        self.modules = visitor.modules;
        self.modules.defer_again(&deferred);
        notices.replace(unseen);
        result
    }

    /// Whether a number that was read from memory may be shown. One that points nowhere may be data.
    pub(crate) fn may_show(&self, pointer: u64) -> bool {
        !self.is_discreet
            || pointer < NULL_REGION
            || self.modules.at(pointer).is_some()
            || self.modules.unloaded.iter().any(|it| it.range().contains(&pointer))
            || self.readable().u8(pointer).is_some()
    }

    /// Whether a value from a register may be shown. Registers hold what was last copied, and that may be text.
    pub(crate) fn may_show_value(&self, value: u64) -> bool {
        // An offset may have been added to it.
        let bytes = (value >> 8).to_le_bytes().into_iter().filter(|&it| it != 0);
        let is_text = bytes.clone().all(|it| it == b' ' || it.is_ascii_graphic()) && bytes.count() >= 3;
        !is_text || self.may_show(value)
    }

    /// `digits`, or stars if they would show text.
    pub(crate) fn shown_value(&self, value: u64, digits: String) -> String {
        if self.may_show_value(value) { digits } else { "*".repeat(digits.len()) }
    }

    /// Those that may not be shown become unknown.
    pub(crate) fn shown_registers(&self, registers: &Registers) -> Registers {
        if self.is_discreet { registers.words_where(|it| self.may_show_value(it)) } else { registers.clone() }
    }

    /// As WinDbg prints an address, unless it may not be shown.
    pub(crate) fn shown_pointer(&self, pointer: u64) -> String {
        let arch = self.arch();
        if self.may_show(pointer) { arch.format(pointer) } else { arch.format(0).replace('0', "*") }
    }
}

impl Output {
    pub fn shown_path<'a>(&self, path: &'a str) -> &'a str {
        if self.is_discreet { file_name(path) } else { path }
    }
}

/// A warning never quotes memory, but may name a folder or a server.
pub(crate) fn has_no_path(warning: &str) -> bool {
    !warning.contains(['/', '\\'])
}
