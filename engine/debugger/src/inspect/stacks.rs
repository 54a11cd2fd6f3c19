//! Threads and their frames, and which of them is selected.

use std::ops::Range;

use wdbg_symbols::SourceLine;

use super::Result;
use crate::{
    ExceptionSummary, Session, commands::Positions, control::Reason, error, output::printable, scope::Scope,
};

/// How far below the top of a stack the program's own code is sought.
const OWN_CODE_DEPTH: usize = 32;

pub struct Thread {
    /// Its number in `~`.
    pub index: usize,
    pub id: u32,
    pub name: Option<String>,
}

/// The numbers that `~` and `kn` show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId {
    pub thread: usize,
    pub number: usize,
}

pub struct Frame {
    pub id: FrameId,
    /// `module!function+0x12`, without the offset if it has a line.
    pub site: String,
    pub address: u64,
    pub module_base: Option<u64>,
    pub source: Option<Source>,
    pub is_inline: bool,
    pub is_guessed: bool,
}

pub struct Source {
    pub file: SourceFile,
    /// Where this machine has it.
    pub found: Option<String>,
    pub line: u32,
}

#[derive(Clone, PartialEq)]
pub struct SourceFile {
    /// As on the build machine.
    pub path: String,
    module_base: u64,
}

pub struct Stop {
    pub thread: usize,
    /// Unless the thread is shown at some other moment than that of its exception.
    pub exception: Option<ExceptionSummary>,
}

impl Session {
    pub fn threads(&self) -> Vec<Thread> {
        let threads = self.target.threads().map(|it| it.numbered()).unwrap_or_default();
        let name = |thread: &wdbg_model::Thread| thread.name.as_ref().map(printable);
        threads.into_iter().map(|(index, it)| Thread { index, id: it.id, name: name(&it) }).collect()
    }

    pub fn thread_id(&self, index: usize) -> Option<u32> {
        self.thread_at(index).ok().map(|it| it.id)
    }

    /// The thread that the dump is about.
    pub fn stop(&self) -> Stop {
        let Some(thread) = self.event_thread() else { return Stop { thread: 0, exception: None } };
        let shown = self.scope_of(thread).context.map(|it| it.registers);
        let shown = shown.or_else(|| self.thread_registers(thread).ok());
        let saved = self.exception().ok().and_then(|it| it.registers);
        let is_there = saved.is_none_or(|saved| shown.is_some_and(|shown| shown.sp() == saved.sp()));
        // Those with which a process starts or is broken into are nothing to report.
        let is_there =
            is_there && self.last_stop().is_none_or(|it| matches!(it.reason, Reason::Exception { .. }));
        Stop { thread, exception: self.summary().exception.filter(|_| is_there) }
    }

    /// Some of a thread's frames, counted from the top. Fewer than were asked for means that the stack ends.
    pub fn frames(&mut self, thread: usize, wanted: Range<usize>) -> Result<Vec<Frame>> {
        let hidden = if self.event_thread() == Some(thread) { self.control.unentered_inlines } else { 0 };
        let wanted = wanted.start.saturating_add(hidden)..wanted.end.saturating_add(hidden);
        let stack = self.within(self.scope_of(thread), |it| it.stack(it.registers()?, wanted.end));
        // Clients cancel freely, and ask again.
        if self.host.is_cancelled() {
            self.modules.forget_unfinished();
        }
        let frames = stack?.into_iter().skip(wanted.start).map(|frame| {
            let (address, call) = (frame.physical.ip, frame.physical.lookup_address());
            // `k` gives the line that a caller will resume at, but an editor marks the call.
            let line = if frame.inline.is_some() { frame.source } else { self.modules.line(call) };
            Ok(Frame {
                id: FrameId { thread, number: frame.number },
                site: printable(if line.is_some() { frame.site.name() } else { frame.site.to_string() }),
                address,
                module_base: self.modules.at(address).map(|module| module.info.base),
                source: line.map(|it| self.source_of(&it, call)).transpose()?,
                is_inline: frame.inline.is_some(),
                is_guessed: frame.is_guessed,
            })
        });
        frames.collect()
    }

    /// Unlike a listing of frames, this may ask the user whether to download the file.
    pub fn source_text(&mut self, file: &SourceFile) -> Result<String> {
        Ok(self.source_by_any_means(&file.path, file.module_base)?)
    }

    /// The frame that commands act on.
    pub fn selection(&self) -> FrameId {
        FrameId { thread: self.scope.thread, number: self.scope.frame }
    }

    pub fn select(&mut self, frame: FrameId) -> Result<()> {
        self.in_frame(frame, |it| it.current_frame())?.ok_or("The stack has no such frame.")?;
        if frame.thread != self.scope.thread {
            self.positions = Positions::default();
        }
        self.scope = Scope { frame: frame.number, ..self.scope_of(frame.thread) };
        Ok(())
    }

    /// As `.ecxr`, if the dump has an exception.
    pub fn select_exception(&mut self) {
        if let Some(scope) = self.exception_scope() {
            self.scope = scope;
        }
    }

    /// From the top of a stack, goes down to the first frame whose source is at hand.
    pub fn select_own_code(&mut self) -> Result<()> {
        if self.scope.frame == 0 {
            let frames = self.frames(self.scope.thread, 0..OWN_CODE_DEPTH)?;
            let own = frames.iter().find(|it| it.source.as_ref().is_some_and(|it| it.found.is_some()));
            self.scope.frame = own.map_or(0, |frame| frame.id.number);
        }
        Ok(())
    }

    pub(super) fn in_frame<T>(&mut self, frame: FrameId, run: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Scope { frame: frame.number, ..self.scope_of(frame.thread) }, run)
    }

    pub(super) fn source_of(&self, line: &SourceLine, address: u64) -> error::Result<Source> {
        let module_base = self.modules.at(address).map_or(0, |module| module.info.base);
        let found = self.source_at_hand(&line.path, address)?;
        Ok(Source { file: SourceFile { path: line.path.to_string(), module_base }, found, line: line.line })
    }

    /// The current thread is shown as commands see it, so that frames have the same numbers for both.
    fn scope_of(&self, thread: usize) -> Scope {
        if thread == self.scope.thread {
            return self.scope.clone();
        }
        self.exception_scope().filter(|it| it.thread == thread).unwrap_or(Scope::of_thread(thread))
    }

    fn exception_scope(&self) -> Option<Scope> {
        let mut scope = Scope::of_thread(self.event_thread().unwrap_or(0));
        scope.set_context(self.exception().ok()?.registers?, true);
        Some(scope)
    }
}
