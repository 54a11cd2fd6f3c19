//! Breakpoints: those in the kernel's own table, and those in the processors' debug registers.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::Range,
};

use wdbg_model::{
    Access, AccessKind, Arch, Registers, Trap,
    registers::x86::{CR4, DEBUG},
};

use super::debuggee::Debuggee;
use crate::{
    kd::messages::{BREAKPOINT_LIMIT, Call, extended, status},
    slots::{CONTROL, STATUS, Slots},
};

/// Without it, a processor cannot watch a port.
const CR4_DEBUG_EXTENSIONS: u64 = 1 << 3;

#[derive(Default)]
pub struct Traps {
    pub software: BTreeSet<u64>,
    /// The handles of those that the kernel has now. One that is in the way is taken out until the kernel is resumed.
    planted: BTreeMap<u64, u32>,
    /// Another processor may have met one just before it was removed.
    pub ever_planted: BTreeSet<u64>,
    pub slots: Slots,
    /// What the processors were last given, and how many they were.
    pub given: Option<(Slots, u16)>,
}

impl Debuggee {
    pub fn set_trap(&mut self, trap: Trap) -> io::Result<()> {
        self.stop()?;
        let Some(access) = trap.access else { return self.set_software(trap.address) };
        check_access(trap.address, access, self.arch).map_err(io::Error::other)?;
        let full =
            "The processor has only four hardware breakpoints, and all are in use. Clear or disable one.";
        if self.traps.slots.add(trap) { Ok(()) } else { Err(io::Error::other(full)) }
    }

    pub fn remove_trap(&mut self, trap: Trap) -> io::Result<()> {
        self.stop()?;
        self.traps.slots.clear_where(|it| it == trap);
        let is_gone = trap.access.is_none() && self.traps.software.remove(&trap.address);
        self.uproot(|it| is_gone && it == trap.address)
    }

    pub fn remove_traps_in(&mut self, range: Range<u64>) -> io::Result<()> {
        self.traps.software.retain(|it| !range.contains(it));
        self.traps.slots.clear_where(|it| range.contains(&it.address));
        self.uproot(|it| range.contains(&it))
    }

    /// Also those that an earlier debugger left, whose handles only it knew.
    pub fn clear_table(&mut self) -> io::Result<()> {
        self.traps = Traps::default();
        (1..=BREAKPOINT_LIMIT as u32).try_for_each(|handle| self.release(handle))
    }

    pub fn uproot(&mut self, is_in_the_way: impl Fn(u64) -> bool) -> io::Result<()> {
        let planted = Vec::from_iter(self.traps.planted.extract_if(.., |&at, _| is_in_the_way(at)));
        planted.into_iter().try_for_each(|(_, handle)| self.release(handle))
    }

    /// Before the kernel is resumed. Gives DR7.
    pub fn arm(&mut self) -> io::Result<u32> {
        for address in self.traps.software.clone() {
            if !self.plant(address)? {
                let address = self.arch.format(address);
                self.notices.add(format!("The kernel no longer takes the breakpoint at {address}."));
            }
        }
        let (slots, count) = (self.traps.slots, self.processor_count);
        if self.arch != Arch::Arm64 && self.traps.given != Some((slots, count)) {
            for processor in 0..count {
                let mut registers = self.registers(processor)?;
                if slots != Slots::default() || registers.get(DEBUG[CONTROL]).is_some_and(|it| it & 0xff != 0)
                {
                    watch(slots, &mut registers);
                    self.set_registers(processor, &registers)?;
                }
            }
            self.traps.given = Some((slots, count));
        }
        let mut registers = Registers::new(self.arch);
        watch(slots, &mut registers);
        Ok(registers.get(DEBUG[CONTROL]).unwrap_or(0) as u32)
    }

    fn set_software(&mut self, address: u64) -> io::Result<()> {
        if self.traps.software.len() >= BREAKPOINT_LIMIT && !self.traps.software.contains(&address) {
            return Err(io::Error::other(format!(
                "A kernel holds {BREAKPOINT_LIMIT} breakpoints, and all are in use. Clear or disable one."
            )));
        }
        if !self.plant(address)? {
            return Err(io::Error::other(
                "The kernel refuses it: the memory cannot be written, or its table is full. Try ba e1.",
            ));
        }
        self.traps.software.insert(address);
        Ok(())
    }

    /// For code that is paged out, the kernel agrees at once and writes the instruction when the page comes in.
    fn plant(&mut self, address: u64) -> io::Result<bool> {
        if self.traps.planted.contains_key(&address) {
            return Ok(true);
        }
        let answer = self.ask(Call::WriteBreakpoint { address: extended(self.arch, address), handle: 0 })?;
        let (Call::WriteBreakpoint { handle, .. }, true) = (answer.call, status::is_success(answer.status))
        else {
            return Ok(false);
        };
        self.traps.planted.insert(address, handle);
        self.traps.ever_planted.insert(address);
        Ok(true)
    }

    /// A handle that is refused is one that the kernel does not have.
    fn release(&mut self, handle: u32) -> io::Result<()> {
        self.ask(Call::RestoreBreakpoint { handle }).map(drop)
    }
}

fn watch(slots: Slots, registers: &mut Registers) {
    registers.set(DEBUG[STATUS], Some(0));
    registers.set(DEBUG[CONTROL], Some(0));
    slots.add_to(registers);
    if slots.numbered().any(|(_, trap)| trap.access.is_some_and(|it| it.kind == AccessKind::Port)) {
        registers.set(CR4, registers.get(CR4).map(|it| it | CR4_DEBUG_EXTENSIONS));
    }
}

fn check_access(address: u64, Access { kind, size }: Access, arch: Arch) -> Result<(), &'static str> {
    Err(match kind {
        _ if arch == Arch::Arm64 => "Hardware breakpoints are not supported on an ARM64 kernel. Use bp.",
        AccessKind::Execute if size != 1 => "A hardware breakpoint on code must have size 1.",
        AccessKind::Port if size > 4 || address > u16::MAX.into() => {
            "A port is at most ffff, and its size 1, 2 or 4."
        }
        _ if !size.is_power_of_two() || u64::from(size) > arch.pointer_size() => {
            "A hardware breakpoint's size must be 1, 2 or 4, or on x64 8."
        }
        _ if !address.is_multiple_of(size.into()) => {
            "A hardware breakpoint's address must be a multiple of its size."
        }
        _ => return Ok(()),
    })
}
