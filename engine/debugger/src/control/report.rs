//! What is done and shown when the target stops for the user.

use std::collections::BTreeSet;

use wdbg_model::{
    Arch, ExceptionRecord,
    registers::{arm64, x86},
};
use wdbg_symbols::types::Class;

use super::{Reason, Results};
use crate::{
    LineKind, Session,
    commands::{
        breakpoints::filter::{Cause, Event, Response},
        code::unassemble,
        registers::values,
        source,
    },
    error::{Error, Result},
    exception,
    output::Output,
    values::{Value, text},
};

/// WinDbg's code for a break-in that suspends the threads, and starts none.
const WAKE_DEBUGGER: u32 = 0x8000_0007;

impl Session {
    pub(crate) fn come_to_rest(&mut self, out: &mut Output, reason: Reason) {
        self.note_reason(reason.clone());
        self.control.stop_count += 1;
        // Should the debugger die now, it leaves nothing behind in the process.
        self.remove_traps_but(&BTreeSet::new());
        self.scope.frame = self.control.unentered_inlines;
        if let Ok(ip) = self.ip()
            && let Some(thread_id) = self.last_stop().map(|it| it.thread_id)
            && self.set_up.breakpoints.at(Some(ip)).all(|(_, it)| !it.is_enabled)
        {
            self.control.resting.insert(thread_id, ip);
        }
        match reason {
            Reason::BreakIn if self.exception().is_err() => {
                let address = self.ip().unwrap_or(0);
                let record = ExceptionRecord {
                    code: if self.has_kernel() { exception::BREAKPOINT } else { WAKE_DEBUGGER },
                    flags: 0,
                    address,
                    parameter_count: 0,
                    parameters: Vec::new(),
                    ..ExceptionRecord::default()
                };
                let text = self.note_exception(record, true);
                out.aside(LineKind::Text, text);
            }
            Reason::Exited(code) => {
                let name = exception::status_name(code).map(|it| format!(", {it}")).unwrap_or_default();
                let how = match self.fatal_signal() {
                    Some(signal) => format!("been ended by {signal}"),
                    None => format!("exited with code {} ({code:#x}{name})", code as i32),
                };
                out.aside(LineKind::Notice, format_args!("*** The process has {how}."));
                if self.set_up.filters.get(Cause::Event(Event::ExitProcess)).response != Response::Break {
                    self.release_target();
                }
            }
            Reason::Lost(cause) => {
                out.aside(LineKind::Error, format_args!("The target is lost: {cause}"));
                self.release_target();
            }
            _ => {}
        }
    }

    /// Shows where the target is, if it has stopped since there were `stops` and nothing but a break-in failed.
    pub(super) fn show_any_stop(&mut self, out: &mut Output, stops: u32, result: Result) -> Result {
        if self.stop_count() != stops && matches!(result, Ok(()) | Err(Error::BrokenInto)) {
            self.show_stop(out)?;
        }
        result
    }

    pub(crate) fn show_stop(&self, out: &mut Output) -> Result {
        self.show_position(out)?;
        let Some((ip, registers)) = self.registers().ok().and_then(|it| Some((it.ip()?, it))) else {
            return Ok(());
        };
        let inline = self.modules.inlines(ip).into_iter().nth(self.control.unentered_inlines).map(|it| it.0);
        if self.source.shows_only_source() && self.modules.line(ip).is_some() {
            return source::show_at_instruction(self, out, ip, inline.as_ref());
        }
        if self.shows_registers_at_stops() {
            values::show_values(self, out, &registers, self.settings.register_mask)?;
        }
        unassemble::show_within(self, out, &registers, inline)
    }

    /// WinDbg spares the user x64's many registers.
    pub(crate) fn shows_registers_at_stops(&self) -> bool {
        self.control.shows_registers.unwrap_or(self.arch() == Arch::X86)
    }

    /// What the function at an address has just returned, if it is a number or a pointer.
    pub(super) fn result_of(&self, function: u64) -> Option<Value> {
        let (ty, registers) = (self.modules.signature(function)?.result, self.registers().ok()?);
        let is_float = ty.class() == Some(Class::Float);
        let bits = match self.arch() {
            Arch::X64 if is_float && ty.size() <= 8 => registers.get(x86::xmm(0))?,
            Arch::Arm64 if is_float && ty.size() <= 8 => registers.get(arm64::v(0))?,
            _ if is_float || ty.record().is_some() || !(1..=8).contains(&ty.size()) => return None,
            _ => self.register("$retreg64").ok()??,
        };
        let bytes = bits.to_le_bytes().into_iter().take(ty.size() as usize).map(Some);
        Some(Value::held(ty, bytes))
    }

    pub(super) fn result_text(&self, function: u64, form: Results) -> Option<String> {
        if let (Results::Typed, Some(value)) = (form, self.result_of(function)) {
            return Some(format!(" = {} {}", value.ty, text::brief(self, &value)));
        }
        let name = match self.arch() {
            Arch::X86 => "eax",
            Arch::X64 => "rax",
            Arch::Arm64 => "x0",
        };
        let value = self.registers().ok()?.get(self.arch().result())?;
        Some(if self.settings.radix == 10 {
            format!(" {name} = {value}")
        } else {
            format!(" {name} = {value:x}")
        })
    }
}
