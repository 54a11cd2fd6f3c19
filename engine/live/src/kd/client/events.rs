//! Makes sense of the kernel's stops.

use std::io;

use wdbg_formats::{kernel::Anchors, pe};
use wdbg_model::{
    Arch, Event, EventKind, ExceptionRecord, ImageId, Kernel, Module, ReadExt, Trap, Window, kd,
    registers::{arm64, x86},
};

use super::{debuggee::Debuggee, services::Live, spaces::Physical};
use crate::kd::messages::{Call, Change, StateChange, status};

const WOW64_SINGLE_STEP: u32 = 0x4000_001e;
const WOW64_BREAKPOINT: u32 = 0x4000_001f;
/// What `DbgBreakPointWithStatus` is given when a debugger breaks in.
const CONTROL_C: u64 = 1;

impl Live {
    /// Takes up the kernel that has stopped, as one that nothing is known of.
    pub fn begin(&self) -> io::Result<Option<Physical>> {
        let anchors = self.read_anchors()?;
        {
            let it = &mut *self.debuggee.borrow_mut();
            it.line.was_broken = false;
            it.clear_table()?;
            it.stop()?.blocks.clear();
        }
        self.anchors.set(anchors);
        self.kernel.relocate(anchors);
        Ok(self.memory.find_tables(&self.kernel.info().data))
    }

    /// The events of the first stop, whatever brought it about.
    pub fn note_first_stop(&self) -> io::Result<()> {
        let state = self.enter_stop()?;
        let record = match state.change {
            Change::Exception { record, .. } => Some(self.debuggee.borrow_mut().exception(record)?),
            change => self.follow_modules(change).map(|_| None)?,
        };
        self.debuggee.borrow_mut().line.has_broken_in &= record.is_none();
        self.report(state.processor, EventKind::Ready(record));
        Ok(())
    }

    /// Queues the events of a fresh stop. There are none if it is of no interest.
    pub fn note_stop(&self) -> io::Result<()> {
        let StateChange { processor, change, .. } = self.enter_stop()?;
        let was_broken = self.debuggee.borrow().line.was_broken;
        let is_new_boot = match change {
            // It may be the last word of the old one.
            Change::Module { is_unloaded: true, .. } => false,
            // A boot loader's debugger and then the kernel's may take turns with no break in the conversation.
            Change::Module { base, .. } if !was_broken => {
                let known = self.anchors.get();
                self.arch.truncate(base) == known.base || self.read_anchors()? != known
            }
            _ => was_broken,
        };
        if is_new_boot {
            self.begin()?;
            self.report(processor, EventKind::Rebooted);
        }
        let kind = match change {
            Change::Exception { record, is_first_chance } => Some(self.classify(record, is_first_chance)?),
            change => self.follow_modules(change)?,
        };
        if let Some(kind) = kind.filter(|it| !(is_new_boot && matches!(it, EventKind::Halted))) {
            self.report(processor, kind);
        }
        Ok(())
    }

    pub fn forget_moment(&self, debuggee: &Debuggee) {
        self.kernel.note_stop(debuggee.processor_count.into());
        self.memory.note_stop();
    }

    fn enter_stop(&self) -> io::Result<StateChange> {
        let it = &mut *self.debuggee.borrow_mut();
        self.forget_moment(it);
        let stop = it.stop()?;
        stop.is_fresh = false;
        Ok(stop.state.clone())
    }

    fn report(&self, processor: u16, kind: EventKind) {
        self.events.borrow_mut().push_back(Event { thread_id: processor.into(), kind });
    }

    fn read_anchors(&self) -> io::Result<Anchors> {
        let version = self.debuggee.borrow_mut().ask(Call::version())?.call;
        let Call::GetVersion { minor, machine, base, module_list, data_list, .. } = version else {
            unreachable!("an answer is of its request's kind");
        };
        if pe::arch_of(machine) != Some(self.arch) {
            let cause = "The target has restarted as another kind of processor. Attach again.";
            return Err(self.debuggee.borrow_mut().line.fail(cause.into()));
        }
        let [base, module_list, data_list] = [base, module_list, data_list].map(|it| self.arch.truncate(it));
        let debugger_data = self.memory.pointer(self.arch, data_list).filter(|_| data_list != 0).unwrap_or(0);
        Ok(Anchors { base, module_list, debugger_data, build: minor.into() })
    }

    fn follow_modules(&self, change: Change) -> io::Result<Option<EventKind>> {
        match change {
            Change::Module { base, is_unloaded: true, .. } => {
                let Some(module) = self.kernel.remove(self.arch.truncate(base)) else { return Ok(None) };
                self.debuggee.borrow_mut().remove_traps_in(module.range())?;
                Ok(Some(EventKind::ModuleUnloaded(module)))
            }
            Change::Module { path, base, size, checksum, .. } => {
                let (base, image) = (self.arch.truncate(base), ImageId { timestamp: 0, size });
                let module = Module { base, path, image, checksum, ..Module::default() };
                let module = pe::completed(module, &Window::new(&self.memory, base, size.into()));
                // The kernel tells of its first modules before it has made its list of them.
                let is_early = self.memory.pointer(self.arch, self.anchors.get().module_list) == Some(0);
                let notices = self.debuggee.borrow().notices.clone();
                let earlier = is_early.then(|| notices.take());
                self.kernel.add(module.clone());
                earlier.into_iter().for_each(|it| notices.replace(it));
                Ok(Some(EventKind::ModuleLoaded(module)))
            }
            Change::Command { name, command } => {
                let text = format!("{name} asks the debugger to run this, which is not done: {command}\n");
                self.debuggee.borrow_mut().line.print(&text);
                Ok(None)
            }
            Change::Exception { .. } | Change::Other(_) => Ok(None),
        }
    }

    fn classify(&self, record: ExceptionRecord, is_first_chance: bool) -> io::Result<EventKind> {
        let record = self.debuggee.borrow_mut().exception(record)?;
        let ours = match record.code {
            status::BREAKPOINT if is_first_chance => self.breakpoint()?,
            status::SINGLE_STEP if is_first_chance => self.debug_trap()?,
            _ => None,
        };
        let it = &mut *self.debuggee.borrow_mut();
        it.line.has_broken_in = false;
        let stop = it.stop()?;
        stop.is_exception = ours.is_none();
        stop.is_at_own_breakpoint &= !matches!(ours, Some(EventKind::Trapped(_)));
        let processor = stop.state.processor;
        // A step that another event has cut short may still end, on any processor, when its thread runs again.
        let is_abandoned =
            it.stepping.take().is_some_and(|it| it != processor || record.code != status::SINGLE_STEP);
        self.has_abandoned_step.set(self.has_abandoned_step.get() || is_abandoned);
        Ok(ours.unwrap_or(EventKind::Exception { record, is_first_chance }))
    }

    /// `None` if it is the kernel's own.
    fn breakpoint(&self) -> io::Result<Option<EventKind>> {
        let (ip, is_own, is_set, was_set) = {
            let it = &mut *self.debuggee.borrow_mut();
            let (ip, is_own) = it.stop().map(|it| (it.state.ip, it.is_at_own_breakpoint))?;
            (ip, is_own, it.traps.software.contains(&ip), it.traps.ever_planted.contains(&ip))
        };
        if is_set || was_set && !is_own {
            return Ok(Some(EventKind::Trapped(vec![Trap::software(ip)])));
        }
        let (info, is_asked_for) = (self.kernel.info(), self.debuggee.borrow().line.has_broken_in);
        let is_break_in = if is_own {
            let argument = match self.arch {
                Arch::X86 => x86::AX,
                Arch::X64 => x86::CX,
                Arch::Arm64 => arm64::x(0),
            };
            let status = self.debuggee.borrow_mut().own_registers()?.get(argument).map(|it| it & 0xffff_ffff);
            status == Some(CONTROL_C)
                && info.data.address(kd::BREAKPOINT_WITH_STATUS).map_or(is_asked_for, |it| it == ip)
        } else {
            // A hypervisor stops a machine wherever it is. `int 2d` and the long `int 3` raise this exception too.
            let is_interrupt = self.memory.array(ip) == Some([0xcd, 0x2d])
                || matches!(self.memory.array(ip.wrapping_sub(1)), Some([0xcd, 0x03 | 0x2d]));
            is_asked_for && !is_interrupt && info.bug_check.code == 0
        };
        Ok(is_break_in.then_some(EventKind::Halted))
    }

    /// `None` if neither a step nor a hardware breakpoint of ours can have caused it.
    fn debug_trap(&self) -> io::Result<Option<EventKind>> {
        let it = &mut *self.debuggee.borrow_mut();
        let (processor, ip) = it.stop().map(|it| (it.state.processor, it.state.ip))?;
        let (is_step, slots) = (it.stepping == Some(processor), it.traps.given.unwrap_or_default().0);
        let met = slots.met(&it.own_registers()?);
        let met = Vec::from_iter(met.filter(|it| !it.is_on_code() || !is_step && it.address == ip));
        Ok(match met.is_empty() {
            false => Some(EventKind::Trapped(met)),
            true if is_step => Some(EventKind::Stepped),
            true => (it.stepping.is_some() || self.has_abandoned_step.get()).then_some(EventKind::Halted),
        })
    }
}

impl Debuggee {
    /// The record as the model has it.
    fn exception(&mut self, mut record: ExceptionRecord) -> io::Result<ExceptionRecord> {
        record.code = match record.code {
            WOW64_BREAKPOINT => status::BREAKPOINT,
            WOW64_SINGLE_STEP => status::SINGLE_STEP,
            code => code,
        };
        record.address = self.arch.truncate(record.address);
        record.parameters.iter_mut().for_each(|it| *it = self.arch.truncate(*it));
        let ip = self.stop()?.state.ip;
        let is_own = record.code == status::BREAKPOINT && self.is_breakpoint_instruction(ip) == Some(true);
        // A boot loader's record is one byte short.
        if is_own {
            record.address = ip;
        }
        let stop = self.stop()?;
        (stop.is_at_own_breakpoint, stop.is_exception) = (is_own, true);
        Ok(record)
    }
}
