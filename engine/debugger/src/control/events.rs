//! What is done at each event, as the filters of `sx` say.

use std::rc::Rc;

use wdbg_formats::unix::signals::Signal;
use wdbg_model::{EventKind, Events, Exception, ExceptionRecord, Module, Numbering, file_name, file_stem};

use super::{
    Reason, Reply,
    machine::{Interruption, Machine, Moved},
};
use crate::{
    LineKind, Session,
    commands::{
        breakpoints::filter::{Cause, Event, NAMED, Response, Subject},
        greet_kernel, show_system,
    },
    error::{Error, Jump},
    exception::BREAKPOINT,
    script::Block,
    wildcard::Pattern,
};

const ASSERTION: u32 = 0xc000_0420;

struct LastException(Option<Exception>);

impl Events for LastException {
    fn exception(&self) -> Option<Exception> {
        self.0.clone()
    }
}

/// What a filter may be narrowed to.
enum About<'a> {
    Nothing,
    Module(&'a Module),
    Text(&'a str),
}

impl Machine<'_> {
    /// Succeeds if the target is to carry on as before.
    pub fn respond(&mut self, thread_id: u32, kind: EventKind) -> Moved {
        let (arch, thread) = (self.session.arch(), format!("{}:{thread_id:x}", self.session.scope.thread));
        let has_kernel = self.session.has_kernel();
        let at = |Module { path, base, .. }: &Module| {
            format!("{} at {}", if has_kernel { file_name(path) } else { path }, arch.format(*base))
        };
        let process = format!("0:{:x}", self.session.process_id().unwrap_or(0));
        match kind {
            EventKind::Stepped | EventKind::Halted => Ok(()),
            EventKind::Trapped(traps) => self.meet(thread_id, &traps),
            EventKind::Exception { record, is_first_chance } => self.exception(record, is_first_chance),
            EventKind::EndOfRecording => {
                let end = if self.is_backwards { "Start" } else { "End" };
                self.out.aside(LineKind::Text, format_args!("TTD: {end} of trace reached."));
                Err(Interruption::Stop(Reason::EndOfRecording))
            }
            EventKind::Rebooted => {
                self.session.control.traps.clear();
                self.session.control.resting.clear();
                // It may be only the connection that was lost.
                if !self.session.has_same_modules() {
                    self.session.unresolve_breakpoints();
                }
                self.session.follow_modules()?;
                greet_kernel(self.session, self.out)?;
                show_system(self.session, self.out)?;
                self.filter(Event::InitialModuleLoad, About::Nothing, None)?;
                self.filter(Event::InitialBreakpoint, About::Nothing, None)
            }
            EventKind::Ready(record) => {
                self.session.follow_modules()?;
                let line = record.map(|record| self.session.note_exception(record, true));
                let result = self.filter(Event::InitialBreakpoint, About::Nothing, line);
                // An attach breaks in, but as in WinDbg a reboot does so only after `sxe ibp`.
                if has_kernel {
                    self.session.set_initial_break(false);
                }
                result
            }
            EventKind::ProcessStarted(program) => {
                self.session.follow_modules()?;
                self.filter(
                    Event::LoadModule,
                    About::Module(&program),
                    Some(self.session.load_line(&program)),
                )?;
                self.session.note_event(format!("Create process {process}"));
                self.filter(Event::CreateProcess, About::Module(&program), None)
            }
            EventKind::ProcessExited { code } => self.exit(&process, code),
            EventKind::ProcessKilled(record) => {
                let name = Signal::numbered(record.numbering, record.code).map(|it| it.name.into());
                self.session.control.fatal_signal = name.or(Some(format!("signal {}", record.code)));
                // As a shell reports it.
                self.exit(&process, 128 + record.code)
            }
            EventKind::ThreadStarted => self.plain(Event::CreateThread, format!("Create thread {thread}")),
            EventKind::ThreadExited { code } => {
                self.session.set_up.holds.forget(thread_id);
                self.plain(Event::ExitThread, format!("Exit thread {thread}, code {code:X}"))
            }
            EventKind::ModuleLoaded(module) => {
                self.session.follow_modules()?;
                self.session.note_event(format!("Load module {}", at(&module)));
                self.filter(Event::LoadModule, About::Module(&module), Some(self.session.load_line(&module)))
            }
            EventKind::ModuleUnloaded(module) => {
                self.session.leave_module(&module);
                self.session.follow_modules()?;
                let text = format!("Unload module {}", at(&module));
                self.session.note_event(text.clone());
                self.filter(Event::UnloadModule, About::Module(&module), Some(text))
            }
            EventKind::DebugOutput(text) => {
                self.filter(Event::Output, About::Text(&text), Some(text.clone()))
            }
        }
    }

    /// Says whether they set the target going as before.
    pub fn run_commands(&mut self, commands: Option<Block>) -> Moved<bool> {
        let Some(commands) = commands else { return Ok(false) };
        let outer = self.session.control.reply.replace(Reply::Stay);
        let result = self.session.catching(&[Jump::Resume], |session| commands.run(session, self.out));
        match (std::mem::replace(&mut self.session.control.reply, outer), result) {
            (_, Err(error)) if error != Error::Reported => Err(error.into()),
            (Some(Reply::Order(order)), _) => Err(Interruption::Order(order)),
            (reply, _) => Ok(matches!(reply, Some(Reply::CarryOn))),
        }
    }

    fn exit(&mut self, process: &str, code: u32) -> Moved {
        self.session.note_event(format!("Exit process {process}, code {code:X}"));
        self.session.note_reason(Reason::Exited(code));
        let filter = self.session.set_up.filters.get(Cause::Event(Event::ExitProcess));
        // Whatever they do, it has exited.
        self.run_commands(filter.commands.clone()).ok();
        Err(Interruption::Stop(Reason::Exited(code)))
    }

    fn plain(&mut self, event: Event, text: String) -> Moved {
        self.session.note_event(text.clone());
        let is_shown = self.session.set_up.filters.get(Cause::Event(event)).response == Response::Report;
        self.filter(event, About::Nothing, is_shown.then_some(text))
    }

    fn filter(&mut self, event: Event, about: About, text: Option<String>) -> Moved {
        let filter = self.session.set_up.filters.get(Cause::Event(event)).clone();
        let applies = filter.only_for.as_ref().is_none_or(|subject| about.is(subject));
        let is_shown = filter.response != Response::Ignore && (applies || event != Event::UnloadModule);
        for line in text.iter().filter(|_| is_shown).flat_map(|text| text.lines()) {
            self.out.aside(LineKind::Text, line);
        }
        if !applies {
            return Ok(());
        }
        let reason = match NAMED.iter().find(|it| it.cause == Cause::Event(event)) {
            Some(named) if event != Event::InitialBreakpoint => Reason::Event(named.description),
            _ => Reason::Started,
        };
        self.conclude(reason, filter.response == Response::Break, filter.commands)
    }

    fn exception(&mut self, record: ExceptionRecord, is_first_chance: bool) -> Moved {
        let (code, set_up) = (record.code, &self.session.set_up);
        let cause = Cause::of_record(&record);
        let mut filter = set_up.filters.get(cause).clone();
        // A signal has one chance only, which is the second if the program has no handler.
        let is_last_chance_only = record.numbering != Numbering::Windows && !is_first_chance;
        if let Some(own) =
            set_up.assertions.iter().find(|it| code == ASSERTION && it.address == record.address)
        {
            filter.response = if own.is_ignored { Response::Ignore } else { Response::Break };
            filter.is_handled |= own.is_ignored;
        }
        let breaks = match filter.response {
            Response::Break => true,
            Response::SecondChance => !is_first_chance,
            Response::Report | Response::Ignore => false,
        };
        // As in WinDbg, only gn gives a second chance away, since that ends the process.
        self.session.control.passes_exception =
            if is_first_chance || is_last_chance_only { !filter.is_handled } else { !breaks };
        let text = self.session.note_exception(record, is_first_chance);
        if filter.response != Response::Ignore {
            self.out.aside(LineKind::Text, text);
        }
        if breaks && is_first_chance && cause != Cause::Exception(BREAKPOINT) {
            self.out
                .aside(LineKind::Text, "First chance exceptions are reported before any exception handling.");
            self.out.aside(LineKind::Text, "This exception may be expected and handled.");
        }
        let commands = match is_first_chance {
            true => filter.commands,
            false => filter.second_chance_commands.or(filter.commands.filter(|_| is_last_chance_only)),
        };
        self.conclude(Reason::Exception { code, is_first_chance }, breaks, commands)
    }

    fn conclude(&mut self, reason: Reason, breaks: bool, commands: Option<Block>) -> Moved {
        self.session.note_reason(reason.clone());
        if self.run_commands(commands)? || !breaks { Ok(()) } else { Err(Interruption::Stop(reason)) }
    }
}

impl About<'_> {
    fn is(&self, Subject { text, base }: &Subject) -> bool {
        match (self, base) {
            (About::Nothing, _) => true,
            (About::Module(module), Some(base)) => module.base == *base,
            (About::Module(Module { path, .. }), None) => {
                [file_stem(path), file_name(path), path].iter().any(|name| Pattern::new(text).matches(name))
            }
            (About::Text(output), _) => Pattern::new(text).matches(output.trim_end()),
        }
    }
}

impl Session {
    /// As `sxe` or `sxd` with the name of an exception.
    pub fn set_first_chance(&mut self, name: &str, breaks: bool) {
        let response = if breaks { Response::Break } else { Response::SecondChance };
        for named in NAMED.iter().filter(|it| it.name == name) {
            self.set_up.filters.change(named.cause, |it| it.response = response);
        }
    }

    fn has_same_modules(&self) -> bool {
        let listed = self.target.modules().map(|it| it.loaded()).unwrap_or_default();
        let is_known = |it: &Module| {
            self.modules
                .at(it.base)
                .is_some_and(|known| (known.info.base, known.info.image) == (it.base, it.image))
        };
        listed.len() == self.modules.loaded.len() && listed.iter().all(is_known)
    }

    pub(super) fn set_initial_break(&mut self, breaks: bool) {
        let response = if breaks { Response::Break } else { Response::Ignore };
        self.set_up.filters.change(Cause::Event(Event::InitialBreakpoint), |it| it.response = response);
    }

    pub(super) fn load_line(&self, module: &Module) -> String {
        let [start, end] = [module.base, module.range().end].map(|it| self.arch().format(it));
        format!("ModLoad: {start} {end}   {}", module.path)
    }

    pub(super) fn set_exception(&mut self, exception: Option<Exception>) {
        self.target.events = Some(Rc::new(LastException(exception)));
    }

    pub(super) fn note_reason(&mut self, reason: Reason) {
        self.control.stopped.iter_mut().for_each(|it| it.reason = reason.clone());
    }

    pub(super) fn note_event(&mut self, text: String) {
        let ids = self.event_ids().map(|it| format!("{it}: ")).unwrap_or_default();
        self.control.last_event = Some((ids + &text, self.host.now()));
    }

    /// Returns WinDbg's line for it.
    pub(super) fn note_exception(&mut self, record: ExceptionRecord, is_first_chance: bool) -> String {
        let chance = if is_first_chance { "first chance" } else { "!!! second chance !!!" };
        let text = self.exception_line(&record, chance);
        let (thread_id, registers) = (self.last_stop().map_or(0, |it| it.thread_id), self.registers().ok());
        self.set_exception(Some(Exception { thread_id, record, registers, assertion: None }));
        self.note_event(text.clone());
        self.event_ids().map(|it| format!("({it}): ")).unwrap_or_default() + &text
    }

    /// A kernel's events go without.
    fn event_ids(&self) -> Option<String> {
        let (process, thread) =
            (self.process_id().unwrap_or(0), self.last_stop().map_or(0, |it| it.thread_id));
        (!self.has_kernel()).then(|| format!("{process:x}.{thread:x}"))
    }
}
