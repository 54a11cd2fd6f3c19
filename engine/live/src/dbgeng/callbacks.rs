//! What the engine tells its client: text, requests for input, and events.

use std::{
    ffi::c_void,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use windows::{
    Win32::System::Diagnostics::Debug::{EXCEPTION_RECORD64, Extensions::*},
    core::{HRESULT, Interface, PCWSTR, Ref, Result, implement, w},
};

#[derive(Clone, Default)]
pub struct Inbox(Arc<Mutex<Mail>>);

#[derive(Default)]
pub struct Mail {
    pub listener: Option<Box<dyn Fn(String) + Send>>,
    /// The last of what has been printed.
    pub recent_text: String,
    pub events: Vec<Happening>,
    pub stops_at_modules: bool,
}

/// The part of the engine that any thread may use. Its reference is never released, so it cannot dangle.
#[derive(Clone, Copy)]
pub struct Interrupter(*mut c_void);

// SAFETY: It makes only calls that the engine takes from any thread.
unsafe impl Send for Interrupter {}
unsafe impl Sync for Interrupter {}

pub enum Happening {
    Breakpoint(u32),
    Exception(Box<EXCEPTION_RECORD64>, bool),
    ModuleLoaded(u64),
    ModuleUnloaded(u64),
    ProcessExited,
}

const RECENT_LIMIT: usize = 4096;
const EVENT_LIMIT: usize = 4096;

#[implement(IDebugOutputCallbacksWide, IDebugInputCallbacks, IDebugEventCallbacksWide)]
pub struct Callbacks {
    pub inbox: Inbox,
    pub interrupter: Interrupter,
}

impl Inbox {
    pub fn open(&self) -> MutexGuard<'_, Mail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Interrupter {
    pub fn new(control: &IDebugControl4) -> Self {
        Interrupter(control.clone().into_raw())
    }

    pub fn interrupt(self) {
        // SAFETY: The pointer is an `IDebugControl4`.
        unsafe {
            IDebugControl4::from_raw_borrowed(&self.0).map(|it| it.SetInterrupt(DEBUG_INTERRUPT_ACTIVE))
        };
    }

    fn end_input(self) {
        // SAFETY: As above.
        unsafe { IDebugControl4::from_raw_borrowed(&self.0).map(|it| it.ReturnInputWide(w!(""))) };
    }
}

impl Callbacks {
    /// A callback answers with the way that the target is to go on, in place of an `HRESULT`.
    fn stop_for(&self, happening: Happening) -> Result<()> {
        let mut mail = self.inbox.open();
        if matches!(happening, Happening::ModuleLoaded(_) | Happening::ModuleUnloaded(_))
            && !mail.stops_at_modules
        {
            return Ok(());
        }
        if mail.events.len() < EVENT_LIMIT {
            mail.events.push(happening);
        }
        Err(HRESULT(DEBUG_STATUS_BREAK as i32).into())
    }
}

impl IDebugOutputCallbacksWide_Impl for Callbacks_Impl {
    fn Output(&self, _mask: u32, text: &PCWSTR) -> Result<()> {
        // SAFETY: The engine passes a string that ends with a NUL.
        let text = String::from_utf16_lossy(unsafe { text.as_wide() });
        let Mail { recent_text: recent, listener, .. } = &mut *self.inbox.open();
        recent.push_str(&text);
        recent.drain(..recent.ceil_char_boundary(recent.len().saturating_sub(RECENT_LIMIT)));
        if let Some(listener) = listener {
            listener(text);
        }
        Ok(())
    }
}

impl IDebugInputCallbacks_Impl for Callbacks_Impl {
    /// Nobody can answer an extension's question, and it would wait for ever.
    fn StartInput(&self, _size: u32) -> Result<()> {
        self.interrupter.end_input();
        Ok(())
    }

    fn EndInput(&self) -> Result<()> {
        Ok(())
    }
}

impl IDebugEventCallbacksWide_Impl for Callbacks_Impl {
    fn GetInterestMask(&self) -> Result<u32> {
        Ok(DEBUG_EVENT_BREAKPOINT
            | DEBUG_EVENT_EXCEPTION
            | DEBUG_EVENT_EXIT_PROCESS
            | DEBUG_EVENT_LOAD_MODULE
            | DEBUG_EVENT_UNLOAD_MODULE)
    }

    fn Breakpoint(&self, breakpoint: Ref<IDebugBreakpoint2>) -> Result<()> {
        // SAFETY: It exists while its callback runs.
        self.stop_for(Happening::Breakpoint(unsafe { breakpoint.ok()?.GetId()? }))
    }

    /// Each one stops the engine, since the debugger has filters of its own.
    fn Exception(&self, record: *const EXCEPTION_RECORD64, first_chance: u32) -> Result<()> {
        // SAFETY: The engine passes a whole record.
        self.stop_for(Happening::Exception(Box::new(unsafe { record.read_unaligned() }), first_chance != 0))
    }

    fn ExitProcess(&self, _code: u32) -> Result<()> {
        self.stop_for(Happening::ProcessExited)
    }

    fn LoadModule(&self, _: u64, base: u64, _: u32, _: &PCWSTR, _: &PCWSTR, _: u32, _: u32) -> Result<()> {
        self.stop_for(Happening::ModuleLoaded(base))
    }

    fn UnloadModule(&self, _: &PCWSTR, base: u64) -> Result<()> {
        self.stop_for(Happening::ModuleUnloaded(base))
    }

    // The mask leaves the rest out.

    fn CreateThread(&self, _: u64, _: u64, _: u64) -> Result<()> {
        Ok(())
    }

    fn ExitThread(&self, _: u32) -> Result<()> {
        Ok(())
    }

    #[rustfmt::skip]
    fn CreateProcessA(
        &self, _: u64, _: u64, _: u64, _: u32, _: &PCWSTR, _: &PCWSTR, _: u32, _: u32, _: u64, _: u64, _: u64,
    ) -> Result<()> {
        Ok(())
    }

    fn SystemError(&self, _: u32, _: u32) -> Result<()> {
        Ok(())
    }

    fn SessionStatus(&self, _: u32) -> Result<()> {
        Ok(())
    }

    fn ChangeDebuggeeState(&self, _: u32, _: u64) -> Result<()> {
        Ok(())
    }

    fn ChangeEngineState(&self, _: u32, _: u64) -> Result<()> {
        Ok(())
    }

    fn ChangeSymbolState(&self, _: u32, _: u64) -> Result<()> {
        Ok(())
    }
}
