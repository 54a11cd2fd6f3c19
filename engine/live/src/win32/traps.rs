//! Which traps are set.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use wdbg_model::{Access, AccessKind, Arch, Trap};

use super::memory::Memory;
use crate::slots::Slots;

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
        self.slots.add(trap).then_some(()).ok_or_else(|| io::Error::other(full))?;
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
            self.slots.numbered().any(|it| it.1 == trap)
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
