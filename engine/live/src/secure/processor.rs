//! One virtual processor's VTL1: its stops, its traps, and putting it back as it was found.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use wdbg_formats::kernel::PageTables;
use wdbg_model::registers::x86::{self, DEBUG};
use wdbg_model::{
    Access, AccessKind, EventKind, ExceptionRecord, Paging, PhysicalMemory, ReadExt, Registers, Trap,
};

use super::control::{Control, Phase};
use super::messages::{BREAKPOINT_VECTOR, HAS_STEPPED, REGISTERS};
use super::physical::{PAGE, Physical};
use super::refuse;
use crate::slots::{CONTROL, INT3, STATUS, Slots, TRAP_FLAG};

const BREAKPOINT: u32 = 0x8000_0003;
const SINGLE_STEP: u32 = 0x8000_0004;
const PUSHF: u8 = 0x9c;
const LONGEST_INSTRUCTION: u64 = 15;
/// In DR7.
const ENABLED: u64 = 0xff;
const CR3_FRAME: u64 = 0x000f_ffff_ffff_f000;
/// For each exchange about memory, once the session is ending.
const HASTE: Duration = Duration::from_secs(5);

pub struct Processor {
    control: Control,
    pub memory: Rc<Physical>,
    pub tables: Rc<PageTables>,
    /// As of the last stop, with what has been written since.
    known: Registers,
    found: Registers,
    may_write_registers: bool,
    // These three say what may be in the machine: each is noted before it is set, and until it is surely gone.
    slots: Slots,
    /// The physical address of each `int 3`, by its virtual one.
    planted: BTreeMap<u64, u64>,
    is_stepping: bool,
    /// Where each step began whose trap flag the guest has saved out of reach.
    strays: Vec<u64>,
}

impl Processor {
    /// Leaves the machine paused.
    pub fn take_over(mut control: Control, memory: Physical, may_write_registers: bool) -> io::Result<Self> {
        let (root, memory) = (control.identity.expected_cr3.0, Rc::new(memory));
        if let Some(other) = memory.shape.cr3.filter(|it| (it ^ root) & CR3_FRAME != 0) {
            return refuse(format!(
                "The providers disagree on VTL1's CR3: {root:#x} for control, {other:#x} for memory."
            ));
        }
        let mut paging = Registers::new(wdbg_model::Arch::X64);
        paging.set(x86::CR3, Some(root));
        paging.set(x86::CR4, Some(memory.shape.cr4.unwrap_or(0)));
        let tables = Rc::new(PageTables::of(&paging, memory.clone()).expect("x64 with a root"));
        let paused = control.pause().and_then(|()| memory.note_stop());
        let found = paused.and_then(|()| control.read_registers()).and_then(|it| {
            match it.get(DEBUG[CONTROL]).is_some_and(|it| it & ENABLED != 0) {
                true => {
                    refuse("VTL1's debug registers are in use, by another debugger or by an earlier session.")
                }
                false => Ok(it),
            }
        });
        let found = found.or_else(|cause| {
            if control.phase != Phase::Running {
                control.let_go().ok();
            }
            control
                .hold()
                .map(|hold| refuse(format!("{cause} Still armed in VTL1: {hold}.")))
                .unwrap_or(Err(cause))
        })?;
        let (slots, planted, is_stepping, strays) = Default::default();
        let known = found.clone();
        Ok(Processor {
            control,
            memory,
            tables,
            known,
            found,
            may_write_registers,
            slots,
            planted,
            is_stepping,
            strays,
        })
    }

    pub fn is_running(&self) -> bool {
        self.control.phase == Phase::Running
    }

    pub fn check(&self) -> io::Result<()> {
        self.control.provider.check().and_then(|()| self.memory.provider.check())
    }

    /// The debug registers are shown as they were found.
    pub fn registers(&self) -> Registers {
        with_debug_registers_of(&self.found, self.known.clone())
    }

    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<EventKind>> {
        self.control.await_stop(timeout)?;
        (!self.is_running()).then(|| self.take_stop()).transpose()
    }

    pub fn halt(&mut self) -> io::Result<EventKind> {
        if !self.is_running() {
            return Ok(EventKind::Halted);
        }
        self.control.pause()?;
        self.take_stop()
    }

    pub fn resume(&mut self, steps: bool) -> io::Result<()> {
        self.is_stepping = steps;
        self.apply(self.slots, steps)?;
        self.memory.note_run();
        self.control.let_go()
    }

    /// Where memory may not be written, a software breakpoint takes a debug register.
    pub fn set_trap(&mut self, trap: Trap) -> io::Result<()> {
        if trap.access.is_none() && self.memory.ensure_writable().is_ok() {
            let physical = self.physical_address(trap.address)?;
            self.planted.insert(trap.address, physical);
            return self.memory.plant(physical).inspect_err(|_| drop(self.remove_trap(trap)));
        }
        if let Some(Access { kind, size }) = trap.access
            && (kind == AccessKind::Port || !trap.address.is_multiple_of(size.into()))
        {
            return refuse("VTL1's hardware breakpoints watch memory, at a multiple of their size.");
        }
        if !self.slots.add(trap) {
            return refuse(match trap.access {
                Some(_) => "The processor has only four hardware breakpoints, and all are in use.",
                None => {
                    "Without writes to memory each breakpoint takes a debug register, and all four are in use."
                }
            });
        }
        self.apply(self.slots, false).inspect_err(|_| drop(self.remove_trap(trap)))
    }

    pub fn remove_trap(&mut self, trap: Trap) -> io::Result<()> {
        if let Some(&physical) = self.planted.get(&trap.address).filter(|_| trap.access.is_none()) {
            self.memory.uproot(physical)?;
            self.planted.remove(&trap.address);
        }
        let mut slots = self.slots;
        slots.clear_where(|it| it == trap);
        self.apply(slots, false)
    }

    /// All of it must be mapped, or nothing is written.
    pub fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.ensure_writable()?;
        let (first, rest) = bytes.split_at(bytes.len().min((PAGE - address % PAGE) as usize));
        let (mut parts, mut at) = (Vec::new(), address);
        for part in [first].into_iter().chain(rest.chunks(PAGE as usize)).filter(|it| !it.is_empty()) {
            parts.push((self.physical_address(at)?, part));
            at = at.wrapping_add(part.len() as u64);
        }
        parts.into_iter().try_for_each(|(physical, part)| self.memory.write(physical, part))
    }

    pub fn set_registers(&mut self, new: &Registers) -> io::Result<()> {
        if DEBUG.iter().any(|&it| new.get(it).is_some_and(|value| Some(value) != self.found.get(it))) {
            return refuse("The debug registers are the debugger's own. Set a breakpoint with ba.");
        }
        let new = with_debug_registers_of(&self.known, new.clone());
        let is_changed = |it| new.get_wide(it).is_some_and(|value| Some(value) != self.known.get_wide(it));
        let changed = Vec::from_iter(Registers::names().filter(|&it| is_changed(it)));
        let ip = self.ip();
        let passes_breakpoint =
            changed == [x86::IP] && new.ip() == ip.checked_add(1) && self.tables.u8(ip) == Some(INT3);
        if !changed.is_empty() && !passes_breakpoint && !self.may_write_registers {
            return refuse(
                "The profile does not allow writes to registers. Its operator can set allow_register_writes.",
            );
        }
        if changed
            .iter()
            .any(|&it| self.known.get(it).is_none() || REGISTERS.iter().all(|known| known.1 != it))
        {
            return refuse("The control provider does not offer that register.");
        }
        self.control.write_registers(&mut self.known, &new)
    }

    /// Takes out as much as it can. The machine is let go only if no trap is left, since it would crash at one.
    pub fn leave(&mut self) -> io::Result<()> {
        self.memory.provider.patience.set(HASTE);
        if self.still_armed().is_empty() {
            return Ok(());
        }
        // A write may have been refused because a register no longer held what it did.
        let paused = self.halt().and_then(|_| self.control.read_registers()).map(|it| self.known = it);
        let mut results = vec![paused, self.apply(Slots::default(), false)];
        if self.is_running() {
            // Better a byte put back under a running machine than an `int 3` that nobody catches.
            self.memory.note_stop().ok();
        }
        for (address, physical) in self.planted.clone() {
            results.push(self.memory.uproot(physical).inspect(|()| _ = self.planted.remove(&address)));
        }
        if self.traps_left().is_empty() && !self.is_running() {
            self.memory.note_run();
            results.push(self.control.let_go());
        }
        results.push(refuse("The guest has saved the trap flag of a step, and may yet trap on it."));
        if self.still_armed().is_empty() { Ok(()) } else { results.into_iter().collect() }
    }

    pub fn still_armed(&self) -> Vec<String> {
        let strays =
            self.strays.iter().map(|it| format!("perhaps a copy of the trap flag, from the step at {it:#x}"));
        self.traps_left().into_iter().chain(strays).chain(self.control.hold().map(String::from)).collect()
    }

    fn traps_left(&self) -> Vec<String> {
        let slots = self.slots.numbered().map(|(index, trap)| format!("dr{index} at {:#x}", trap.address));
        let planted = self.planted.iter().filter_map(|(address, &physical)| {
            let own = self.memory.replaced_at(physical)?;
            Some(format!("an int 3 at {address:#x} (physical {physical:#x}) in place of the byte {own:#04x}"))
        });
        slots.chain(planted).chain(self.is_stepping.then(|| "the trap flag".into())).collect()
    }

    fn take_stop(&mut self) -> io::Result<EventKind> {
        let step = self.is_stepping.then(|| self.ip());
        self.known = self.control.read_registers()?;
        self.tables.set_root(self.known.get(x86::CR3).unwrap_or(0));
        let kind = self.cause();
        let (has_stepped, has_flag) =
            (self.has_stepped(), self.known.get(x86::FLAGS).unwrap_or(0) & TRAP_FLAG != 0);
        // A copy has come back into the flags, where it can be cleared.
        self.is_stepping |= step.is_none() && has_stepped && has_flag && self.strays.pop().is_some();
        self.apply(self.slots, false)?;
        self.memory.note_stop()?;
        // If a step is cut short and its flag is gone, a handler has the flag in its frame.
        let stray =
            step.filter(|&start| if has_stepped { self.clear_copy(start).is_err() } else { !has_flag });
        self.strays.extend(stray.filter(|it| !self.strays.contains(it)));
        Ok(kind)
    }

    /// Of the trap flag, if the instruction that has just been stepped has made one.
    fn clear_copy(&mut self, start: u64) -> io::Result<()> {
        let code = self.tables.bytes_up_to(start, LONGEST_INSTRUCTION);
        // The prefixes that size an operand.
        let prefixes = code.iter().take_while(|it| matches!(it, 0x66 | 0x40..=0x4f)).count();
        match code[prefixes..] {
            [PUSHF, ..] => {
                let at = self.known.sp().unwrap_or(0).wrapping_add(1);
                match self.tables.u8(at) {
                    Some(byte) if byte & 1 == 1 => self.write_memory(at, &[byte & !1]),
                    _ => Ok(()),
                }
            }
            // `syscall`
            [0x0f, 0x05, ..] => {
                let (mut new, r11) = (self.known.clone(), x86::general(11));
                let Some(flags) = new.get(r11) else {
                    return refuse("The control provider cannot read r11.");
                };
                new.set(r11, Some(flags & !TRAP_FLAG));
                self.control.write_registers(&mut self.known, &new)
            }
            _ => Ok(()),
        }
    }

    fn has_stepped(&self) -> bool {
        self.known.get(DEBUG[STATUS]).unwrap_or(0) & HAS_STEPPED != 0
    }

    fn cause(&self) -> EventKind {
        let ip = self.ip();
        let exception = |code| EventKind::Exception {
            record: ExceptionRecord { code, address: ip, ..ExceptionRecord::default() },
            is_first_chance: true,
        };
        // DR6 may name the slot of the next instruction too, which has not been met yet.
        let has_stepped = self.is_stepping && self.has_stepped();
        let is_met = |it: &Trap| !it.is_on_code() || it.address == ip && !has_stepped;
        let met = Vec::from_iter(self.slots.met(&self.known).filter(is_met));
        match self.control.phase {
            Phase::Running | Phase::Arming => EventKind::Halted,
            Phase::Stopped(BREAKPOINT_VECTOR) if self.planted.contains_key(&ip) => {
                EventKind::Trapped(vec![Trap::software(ip)])
            }
            Phase::Stopped(BREAKPOINT_VECTOR) => exception(BREAKPOINT),
            Phase::Stopped(_) if !met.is_empty() => EventKind::Trapped(met),
            Phase::Stopped(_) if has_stepped => EventKind::Stepped,
            Phase::Stopped(_) => exception(SINGLE_STEP),
        }
    }

    /// Makes the debug registers and the trap flag say just this.
    fn apply(&mut self, slots: Slots, steps: bool) -> io::Result<()> {
        self.control.provider.failure().map_or(Ok(()), Err)?;
        if self.is_running() {
            return refuse("The target is running.");
        }
        let mut new = self.registers();
        slots.add_to(&mut new);
        new.set(DEBUG[STATUS], new.get(DEBUG[STATUS]).map(|it| it & !(HAS_STEPPED | 0xf)));
        if self.is_stepping {
            new.set(
                x86::FLAGS,
                new.get(x86::FLAGS).map(|it| if steps { it | TRAP_FLAG } else { it & !TRAP_FLAG }),
            );
        }
        self.control.write_registers(&mut self.known, &new)?;
        (self.slots, self.is_stepping) = (slots, steps);
        Ok(())
    }

    fn ip(&self) -> u64 {
        self.known.ip().unwrap_or(0)
    }

    fn physical_address(&self, address: u64) -> io::Result<u64> {
        let physical = self.tables.translate(self.tables.root(), address).physical;
        physical.ok_or_else(|| io::Error::other(format!("VTL1 has no memory at {address:#x}.")))
    }
}

fn with_debug_registers_of(source: &Registers, mut registers: Registers) -> Registers {
    DEBUG.into_iter().for_each(|it| registers.set(it, source.get(it)));
    registers
}
