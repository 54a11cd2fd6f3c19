//! Where a program crashed.

use wdbg_model::{Exception, Registers};
use wdbg_symbols::SourceLine;

use crate::{Session, error::Result, modules::Location, scope::Scope, stack::StackFrame};

pub struct CrashReport {
    pub exception: Option<Exception>,
    /// Whether there was one, but its record did not survive.
    pub is_exception_lost: bool,
    /// The index of the thread that raised it, if that is in the dump.
    pub thread: Option<usize>,
    /// At the exception if they were saved, and otherwise the thread's own when the dump was taken.
    pub registers: Option<Registers>,
    pub frames: Vec<StackFrame>,
    /// The places that led to the fault, innermost first.
    pub sites: Vec<Site>,
}

pub struct Site {
    pub location: Location,
    pub source: Option<SourceLine>,
    pub is_guessed: bool,
}

impl CrashReport {
    pub fn has_saved_registers(&self) -> bool {
        self.exception.as_ref().is_some_and(|exception| exception.registers.is_some())
    }

    /// The innermost site that is in a module.
    pub fn faulting_site(&self) -> Option<&Site> {
        self.sites.iter().find(|site| site.location.module.is_some())
    }

    /// The innermost site with a source line.
    pub fn source_site(&self) -> Option<(&Site, &SourceLine)> {
        self.sites.iter().find_map(|site| Some((site, site.source.as_ref()?)))
    }
}

impl Session {
    /// Does not depend on the user's thread and frame, nor change them.
    pub(crate) fn analyze(&mut self) -> Result<CrashReport> {
        let exception = self.exception().ok();
        let thread = if exception.is_some() { self.event_thread() } else { self.thread().ok().map(|_| 0) };
        let saved = exception.as_ref().and_then(|exception| exception.registers.clone());
        let registers = saved.or_else(|| self.thread_registers(thread?).ok());
        let registers = registers.filter(|registers| registers.ip().and(registers.sp()).is_some());
        let frames = self.within(Scope::of_thread(thread.unwrap_or(0)), |session| {
            registers
                .clone()
                .map(|registers| session.stack(registers, session.settings.frame_count))
                .transpose()
        })?;
        let frames = frames.unwrap_or_default();
        let is_exception_lost = exception.is_none() && self.target.events().is_ok();
        let sites = match &exception {
            None if is_exception_lost => Vec::new(),
            // By now the thread is in whatever wrote the dump. Only the record knows where it had been.
            Some(Exception { registers: None, record, .. }) => self.sites_at(record.address),
            _ => frames
                .iter()
                .map(|it| Site {
                    location: it.site.clone(),
                    source: it.source.clone(),
                    is_guessed: it.is_guessed,
                })
                .collect(),
        };
        Ok(CrashReport { exception, is_exception_lost, thread, registers, frames, sites })
    }

    fn sites_at(&self, address: u64) -> Vec<Site> {
        let inlines =
            self.modules.inlines(address).into_iter().map(|(location, inline)| (location, inline.line));
        let all = inlines.chain([(self.modules.locate(address), self.modules.line(address))]);
        all.map(|(location, source)| Site { location, source, is_guessed: false }).collect()
    }
}
