//! Where a program crashed.

use wdbg_model::{Exception, Registers};

use crate::{Session, error::Result, scope::Scope, stack::StackFrame};

pub struct CrashReport {
    pub exception: Option<Exception>,
    /// The index of the thread that raised it, if that is in the dump.
    pub thread: Option<usize>,
    /// At the exception if they were saved, and otherwise the thread's own.
    pub registers: Option<Registers>,
    pub frames: Vec<StackFrame>,
}

impl CrashReport {
    /// The innermost frame that is in a module.
    pub fn faulting_frame(&self) -> Option<&StackFrame> {
        self.frames.iter().find(|frame| frame.site.module.is_some())
    }

    /// The innermost frame with a source line.
    pub fn source_frame(&self) -> Option<&StackFrame> {
        self.frames.iter().find(|frame| frame.source.is_some())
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
        Ok(CrashReport { exception, thread, registers, frames: frames.unwrap_or_default() })
    }
}
