//! Turns the system's events into the model's, and deals with those that are of no interest.

use std::io;

use wdbg_formats::pe::{self, Headers};
use wdbg_model::registers::x86::FLAGS;
use wdbg_model::{Arch, EventKind, ExceptionRecord, ImageId, Module, ReadExt, Trap, Window, utf16};

use super::api::{self, DebugEvent, DebugEventKind, Groups, Image};
use super::debuggee::{Cause, Debuggee, State};
use super::thread::RESUME_FLAG;
use crate::slots::{INT3, TRAP_FLAG};

const BREAKPOINT: u32 = 0x8000_0003;
const SINGLE_STEP: u32 = 0x8000_0004;
const WOW64_SINGLE_STEP: u32 = 0x4000_001e;
const WOW64_BREAKPOINT: u32 = 0x4000_001f;
const NAME_THREAD: u32 = 0x406d_1388;
const TEXT_LIMIT: u64 = 1 << 20;
const UNLOADED_LIMIT: usize = 64;

impl Debuggee {
    /// `None` if the process should just carry on.
    pub fn interpret(&mut self, DebugEvent { thread_id, kind }: DebugEvent) -> Option<EventKind> {
        let mut stop_for = |cause| self.state = State::AtEvent { thread_id, cause };
        match kind {
            DebugEventKind::Exception { record, is_first_chance } => {
                // A thread whose registers are out of reach has been killed, and that event comes next.
                self.exception(thread_id, record, is_first_chance).ok()?
            }
            DebugEventKind::ProcessStarted { image, thread } => {
                self.add_thread(thread_id, thread);
                let (module, headers) = self.module_of(image);
                if let Some(headers) = headers.filter(|it| self.is_launched && it.entry_point != 0) {
                    self.traps.expect_entry_at(module.base + u64::from(headers.entry_point));
                }
                self.modules.push(module.clone());
                Some(EventKind::ProcessStarted(module))
            }
            DebugEventKind::ProcessExited { code } => {
                stop_for(Cause::ProcessExit);
                Some(EventKind::ProcessExited { code })
            }
            DebugEventKind::ThreadStarted(thread) => {
                self.add_thread(thread_id, thread);
                Some(EventKind::ThreadStarted)
            }
            DebugEventKind::ThreadExited { code } => {
                stop_for(Cause::ThreadExit);
                Some(EventKind::ThreadExited { code })
            }
            DebugEventKind::ImageMapped(image) => self.load(image).map(EventKind::ModuleLoaded),
            DebugEventKind::ImageUnmapped { base } => self.unload(base).map(EventKind::ModuleUnloaded),
            DebugEventKind::Text { address, is_unicode } => {
                Some(EventKind::DebugOutput(self.text_at(address, is_unicode)))
            }
            DebugEventKind::Other => None,
        }
    }

    fn exception(
        &mut self,
        thread_id: u32,
        mut record: ExceptionRecord,
        is_first_chance: bool,
    ) -> io::Result<Option<EventKind>> {
        let index = self.index_of(thread_id)?;
        if record.code == BREAKPOINT
            && self.hidden_modules.iter().any(|it| it.range().contains(&record.address))
        {
            // The 64-bit loader's comes before the 32-bit one's, but a thread that breaks in has only this one.
            let is_awaited = !self.is_launched && !self.is_ready;
            self.is_ready |= is_awaited;
            return Ok(is_awaited.then_some(EventKind::Ready(None)));
        }
        record.code = match record.code {
            WOW64_BREAKPOINT => BREAKPOINT,
            WOW64_SINGLE_STEP => SINGLE_STEP,
            code => code,
        };
        record.address = self.arch.truncate(record.address);
        record.parameters.iter_mut().for_each(|it| *it = self.arch.truncate(*it));

        let mut cause = Cause::Exception;
        match record.code {
            BREAKPOINT if is_first_chance && self.is_our_instruction(record.address) => {
                return self.software_trap(index, record.address);
            }
            BREAKPOINT if self.memory.u8(record.address) == Some(INT3) => {
                self.threads[index].move_to(record.address + 1)?;
                cause = Cause::BreakpointInstruction(record.address);
            }
            SINGLE_STEP if is_first_chance => {
                let met = self.threads[index].take_met()?;
                let is_stepping = self.step.is_some_and(|it| it.thread_id == thread_id);
                if is_stepping || self.threads[index].owes_step || !met.is_empty() {
                    return self.debug_trap(index, met);
                }
            }
            NAME_THREAD if self.name_thread(thread_id, &record.parameters) => return Ok(None),
            _ => {}
        }
        self.state = State::AtEvent { thread_id, cause };
        if record.code == BREAKPOINT && !self.is_ready {
            self.is_ready = true;
            return Ok(Some(EventKind::Ready(Some(record))));
        }
        Ok(Some(EventKind::Exception { record, is_first_chance }))
    }

    fn is_our_instruction(&self, address: u64) -> bool {
        self.memory.is_planted(address)
            || self.traps.was_planted(address) && self.memory.u8(address) != Some(INT3)
    }

    fn software_trap(&mut self, index: usize, address: u64) -> io::Result<Option<EventKind>> {
        let thread = &mut self.threads[index];
        // The user may have moved it while its event was waiting.
        if thread.registers(Groups::Control)?.ip() != Some(address + 1) {
            return Ok(None);
        }
        thread.move_to(address)?;
        if self.traps.take_entry_at(address, &mut self.memory)? {
            thread.write_slots(self.traps.slots)?;
        }
        Ok(self.trapped(index, vec![Trap::software(address)]))
    }

    /// A single-step exception that we caused: by a step, which may have been given up, or by hardware traps.
    fn debug_trap(&mut self, index: usize, mut met: Vec<Trap>) -> io::Result<Option<EventKind>> {
        let thread = &mut self.threads[index];
        let registers = thread.set_flags(RESUME_FLAG, false)?;
        thread.note_place(&registers);
        thread.owes_step = false;
        // If the flag is set, this exception is from before the step was asked for.
        let is_fresh = registers.get(FLAGS).is_some_and(|it| it & TRAP_FLAG == 0);
        let Some(step) = self.step.take_if(|it| it.thread_id == thread.id && is_fresh) else {
            met.retain(|it| !it.is_on_code() || Some(it.address) == registers.ip());
            return Ok(self.trapped(index, met));
        };
        self.hide_pushed_flag(step, &registers);
        met.retain(|it| !it.is_on_code() || Some(it.address) == step.from);
        Ok(Some(if met.is_empty() { EventKind::Stepped } else { EventKind::Trapped(met) }))
    }

    /// A thread that is frozen meets a trap on code again later. An access to data cannot be taken back.
    fn trapped(&self, index: usize, mut met: Vec<Trap>) -> Option<EventKind> {
        let is_frozen = self.frozen.contains(&self.threads[index].id);
        met.retain(|&it| !it.is_on_code() || self.traps.has(it) && !is_frozen);
        (!met.is_empty()).then_some(EventKind::Trapped(met))
    }

    /// The parameters are a `THREADNAME_INFO`.
    fn name_thread(&mut self, sender: u32, parameters: &[u64]) -> bool {
        let &[kind, name, id, ..] = parameters else { return false };
        let id = if id as u32 == u32::MAX { sender } else { id as u32 };
        let is_name = kind as u32 == 0x1000;
        if is_name {
            self.given_names.insert(id, self.text_at(name, false));
        }
        is_name
    }

    /// An event's own length has only 16 bits.
    fn text_at(&self, address: u64, is_unicode: bool) -> String {
        let unit = if is_unicode { 2 } else { 1 };
        let is_whole = |bytes: &Vec<u8>| bytes.chunks(unit).any(|it| it.iter().all(|&byte| byte == 0));
        let read = |limit| self.memory.bytes_up_to(address, limit);
        let bytes = Some(read(1024)).filter(is_whole).unwrap_or_else(|| read(TEXT_LIMIT));
        if is_unicode { utf16(&bytes) } else { api::ansi(&bytes) }
    }

    fn load(&mut self, image: Image) -> Option<Module> {
        let (module, headers) = self.module_of(image);
        if self.arch == Arch::X86 && headers.is_some_and(|it| pe::arch_of(it.machine) != Some(Arch::X86)) {
            self.hidden_modules.push(module);
            return None;
        }
        if self.modules.iter().any(|it| it.base == module.base) {
            return None;
        }
        self.modules.push(module.clone());
        Some(module)
    }

    fn unload(&mut self, base: u64) -> Option<Module> {
        self.hidden_modules.retain(|it| it.base != base);
        let module = self.modules.remove(self.modules.iter().position(|it| it.base == base)?);
        self.traps.forget(&module.range(), &mut self.memory);
        self.unloaded.truncate(UNLOADED_LIMIT - 1);
        self.unloaded.insert(0, module.clone());
        Some(module)
    }

    fn module_of(&self, Image { base, path }: Image) -> (Module, Option<Headers>) {
        let path =
            path.or_else(|| self.process.mapped_file(base)).unwrap_or_else(|| format!("image{base:08x}"));
        let mapped = Window::new(&self.memory, base, u32::MAX.into());
        let headers = Headers::read(&mapped);
        let image = headers.as_ref().map_or(ImageId { timestamp: 0, size: 0x1000 }, |it| it.id);
        (pe::completed(Module { base, path, image, ..Module::default() }, &mapped), headers)
    }
}
