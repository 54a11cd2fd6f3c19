//! Which traps are set, and how the debug registers say so.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use wdbg_model::{Access, AccessKind, Arch, Registers, Trap, registers::x86::DEBUG};

use super::memory::Memory;

const STATUS: usize = 4;
const CONTROL: usize = 5;

#[derive(Default)]
pub struct Traps {
    software: BTreeSet<u64>,
    /// Wherever an instruction of ours has been. A thread may have met it before it was removed.
    ever_planted: BTreeSet<u64>,
    pub slots: Slots,
    /// Windows resets the first thread's debug registers when the loader is done. If any are in use by then, a trap
    /// that is never reported lets us set them again here.
    entry_point: Option<u64>,
}

/// What DR0 to DR3 watch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slots([Option<Trap>; 4]);

impl Traps {
    pub fn set(&mut self, trap: Trap, arch: Arch, memory: &mut Memory) -> io::Result<()> {
        if self.has(trap) {
            return Ok(());
        }
        let Some(access) = trap.access else {
            self.plant(trap.address, memory)?;
            self.software.insert(trap.address);
            return Ok(());
        };
        check_access(trap.address, access, arch)?;
        let full =
            "The processor has only four hardware breakpoints, and all are in use. Clear or disable one.";
        *self.slots.0.iter_mut().find(|it| it.is_none()).ok_or_else(|| io::Error::other(full))? = Some(trap);
        self.entry_point.map_or(Ok(()), |it| self.plant(it, memory))
    }

    pub fn remove(&mut self, trap: Trap, memory: &mut Memory) -> io::Result<()> {
        self.slots.clear_where(|it| it == trap);
        let is_gone = trap.access.is_none() && self.software.remove(&trap.address);
        let is_needed = self.entry_point == Some(trap.address) && self.slots != Slots::default();
        if is_gone && !is_needed { memory.uproot(trap.address) } else { Ok(()) }
    }

    pub fn remove_all(&mut self, memory: &mut Memory) -> io::Result<()> {
        (self.slots, self.entry_point) = Default::default();
        self.software.clear();
        self.ever_planted.iter().try_for_each(|&address| memory.uproot(address))
    }

    /// For a module that has unloaded.
    pub fn forget(&mut self, range: &Range<u64>, memory: &mut Memory) {
        self.software.retain(|it| !range.contains(it));
        self.slots.clear_where(|it| range.contains(&it.address));
        memory.forget_planted(range);
    }

    pub fn has(&self, trap: Trap) -> bool {
        if trap.access.is_none() {
            self.software.contains(&trap.address)
        } else {
            self.slots.0.contains(&Some(trap))
        }
    }

    pub fn was_planted(&self, address: u64) -> bool {
        self.ever_planted.contains(&address)
    }

    pub fn expect_entry_at(&mut self, address: u64) {
        self.entry_point = Some(address);
    }

    /// Whether a thread that has met an instruction of ours here has just left the loader.
    pub fn take_entry_at(&mut self, address: u64, memory: &mut Memory) -> io::Result<bool> {
        let is_entry = self.entry_point.take_if(|it| *it == address).is_some();
        if is_entry && !self.software.contains(&address) {
            memory.uproot(address)?;
        }
        Ok(is_entry)
    }

    fn plant(&mut self, address: u64, memory: &mut Memory) -> io::Result<()> {
        memory.plant(address)?;
        self.ever_planted.insert(address);
        Ok(())
    }
}

impl Slots {
    /// Those that DR6 says have been met.
    pub fn met(self, registers: &Registers) -> impl Iterator<Item = Trap> + use<> {
        let status = registers.get(DEBUG[STATUS]).unwrap_or(0);
        self.0.into_iter().zip(0..).filter(move |(_, index)| status >> index & 1 == 1).filter_map(|it| it.0)
    }

    pub fn write_to(self, registers: &mut Registers) {
        let mut control = 0;
        for (index, slot) in self.0.into_iter().enumerate() {
            registers.set(DEBUG[index], Some(slot.map_or(0, |it| it.address)));
            if let Some(access) = slot.and_then(|it| it.access) {
                control |= 1 << (2 * index) | condition(access) << (16 + 4 * index);
            }
        }
        registers.set(DEBUG[STATUS], Some(0));
        registers.set(DEBUG[CONTROL], Some(control));
    }

    fn clear_where(&mut self, is_gone: impl Fn(Trap) -> bool) {
        self.0 = self.0.map(|slot| slot.filter(|&it| !is_gone(it)));
    }
}

/// A slot's four bits in DR7.
fn condition(access: Access) -> u64 {
    let kind = match access.kind {
        AccessKind::Execute => 0b00,
        AccessKind::Write => 0b01,
        AccessKind::Port => 0b10,
        AccessKind::ReadOrWrite => 0b11,
    };
    let length = match access.size {
        1 => 0b00,
        2 => 0b01,
        8 => 0b10,
        _ => 0b11,
    };
    length << 2 | kind
}

fn check_access(address: u64, Access { kind, size }: Access, arch: Arch) -> io::Result<()> {
    let highest = if arch == Arch::X86 { u32::MAX.into() } else { 0x7fff_fffe_ffff };
    let fault = match kind {
        AccessKind::Port => "Only a kernel debugger can watch an I/O port.",
        AccessKind::Execute if size != 1 => "A hardware breakpoint on code must have size 1.",
        _ if !size.is_power_of_two() || u64::from(size) > arch.pointer_size() => {
            "A hardware breakpoint's size must be 1, 2 or 4, or in a 64-bit process 8."
        }
        _ if !address.is_multiple_of(size.into()) => {
            "A hardware breakpoint's address must be a multiple of its size."
        }
        _ if address > highest => "A hardware breakpoint's address must be within the process.",
        _ => return Ok(()),
    };
    Err(io::Error::other(fault))
}
