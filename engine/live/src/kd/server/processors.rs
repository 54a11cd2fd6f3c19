//! The processors' registers, as a debugger sees and changes them. The debug registers and the trap and resume flags
//! never reach a target that runs, which has traps and steps instead.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use wdbg_model::{
    Access, AccessKind, Arch, Register, Registers, Target, Trap,
    registers::{arm64, x86},
};

use crate::slots::{CONTROL, STATUS, Slots, TRAP_FLAG};

const DR6: Register = x86::DEBUG[STATUS];
const DR7: Register = x86::DEBUG[CONTROL];
const DR6_RESERVED: u64 = 0xffff_0ff0;
const DR6_STEPPED: u64 = 1 << 14;

pub struct Processors<'t> {
    target: &'t Target,
    /// The registers that are kept here, for each processor.
    kept: BTreeMap<usize, Registers>,
}

impl<'t> Processors<'t> {
    pub const RESUME_FLAG: u64 = 1 << 16;

    pub fn new(target: &'t Target) -> Self {
        Processors { target, kept: BTreeMap::new() }
    }

    pub fn count(&self) -> usize {
        self.target.threads().map_or(0, |it| it.ids().len())
    }

    /// None is known of a processor that is not there.
    pub fn get(&self, processor: usize) -> Registers {
        let mut registers = self.own(processor);
        if self.target.execution.is_some() && registers.ip().is_some() {
            debug_registers(registers.arch).into_iter().for_each(|it| registers.set(it, Some(0)));
        }
        self.kept.get(&processor).into_iter().fold(registers, Registers::overlaid)
    }

    /// Sets those that are known, but for the debug registers, which a kernel does not take from a context.
    pub fn set_context(&mut self, processor: usize, mut new: Registers) -> io::Result<()> {
        debug_registers(new.arch).into_iter().for_each(|it| new.set(it, None));
        self.set(processor, new)
    }

    /// Sets those that are known.
    pub fn set(&mut self, processor: usize, mut new: Registers) -> io::Result<()> {
        let (arch, own) = (self.target.arch, self.own(processor));
        own.ip().ok_or(io::ErrorKind::NotFound)?;
        let kept = self.kept.entry(processor).or_insert(Registers::new(arch));
        let Ok(execution) = self.target.execution() else {
            *kept = kept.clone().overlaid(&new);
            return Ok(());
        };
        for register in debug_registers(arch) {
            kept.set(register, new.get(register).or(kept.get(register)));
            new.set(register, None);
        }
        if let Some((flags, old)) =
            new.get(x86::FLAGS).zip(own.get(x86::FLAGS)).filter(|_| arch != Arch::Arm64)
        {
            let ours = TRAP_FLAG | Self::RESUME_FLAG;
            kept.set(x86::FLAGS, Some(flags));
            new.set(x86::FLAGS, Some(flags & !ours | old & ours));
        }
        // A debugger writes back the zeros that it was given for registers that the target lacks.
        let new = own.clone().overlaid(&new.known_in(&own));
        if new == own { Ok(()) } else { execution.set_registers(processor as u32, &new) }
    }

    pub fn has_flag(&self, processor: usize, flag: u64) -> bool {
        let flags = self.kept.get(&processor).and_then(|it| it.get(x86::FLAGS));
        self.target.arch != Arch::Arm64 && flags.is_some_and(|it| it & flag != 0)
    }

    /// As a kernel does when it is told to go on.
    pub fn set_dr7(&mut self, dr7: u32) {
        let arch = self.target.arch;
        for processor in (0..self.count()).filter(|_| arch != Arch::Arm64 && self.target.execution.is_some())
        {
            let kept = self.kept.entry(processor).or_insert(Registers::new(arch));
            kept.set(DR7, Some(dr7.into()));
            kept.set(DR6, Some(0));
        }
    }

    /// A target's traps hold for all of its processors, so these are what any of them watches.
    pub fn watches(&self) -> BTreeSet<Trap> {
        self.kept.values().flat_map(watches).collect()
    }

    pub fn note_stop(&mut self) {
        self.kept.values_mut().for_each(|it| it.set(x86::FLAGS, None));
    }

    pub fn note_debug_exception(&mut self, processor: usize, traps: &[Trap], has_stepped: bool) {
        if self.target.arch == Arch::Arm64 {
            return;
        }
        let met =
            self.kept.values().flat_map(|it| Slots::of(it).numbered()).filter(|it| traps.contains(&it.1));
        let dr6 =
            met.fold(DR6_RESERVED | if has_stepped { DR6_STEPPED } else { 0 }, |all, it| all | 1 << it.0);
        self.kept.entry(processor).or_insert(Registers::new(self.target.arch)).set(DR6, Some(dr6));
    }

    pub fn forget_debugger(&mut self) {
        self.kept.clear();
    }

    fn own(&self, processor: usize) -> Registers {
        let threads = self.target.threads().ok().filter(|_| processor < self.count());
        threads.map_or(Registers::new(self.target.arch), |it| it.registers(processor))
    }
}

fn debug_registers(arch: Arch) -> Vec<Register> {
    if arch != Arch::Arm64 {
        return x86::DEBUG.into();
    }
    (0..8)
        .flat_map(|it| [arm64::bcr, arm64::bvr, arm64::wcr, arm64::wvr].map(|register| register(it)))
        .collect()
}

fn watches(registers: &Registers) -> Vec<Trap> {
    use AccessKind::*;

    if registers.arch != Arch::Arm64 {
        return Slots::of(registers).numbered().map(|it| it.1).collect();
    }
    let get = |register| registers.get(register).unwrap_or(0);
    let trap = |address, kind, size| Trap { address, access: Some(Access { kind, size }) };
    let on_code = |slot| (get(arm64::bcr(slot)) & 1 == 1).then(|| trap(get(arm64::bvr(slot)), Execute, 4));
    let on_data = |slot| {
        let control = get(arm64::wcr(slot));
        let (kind, bytes) = (if control >> 3 & 3 == 2 { Write } else { ReadOrWrite }, (control >> 5) as u8);
        let address = get(arm64::wvr(slot)).wrapping_add(bytes.trailing_zeros().into());
        (control & 1 == 1).then(|| trap(address, kind, bytes.count_ones() as u8))
    };
    (0..8).filter_map(on_code).chain((0..2).filter_map(on_data)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm64_watches_the_bytes_that_it_selects() {
        let mut registers = Registers::new(Arch::Arm64);
        // Stores to bytes 4 and 5, at either level. The second breakpoint is switched off.
        let watch = [(arm64::wvr(1), 0x1000), (arm64::wcr(1), 0x617)];
        let breaks = [
            (arm64::bvr(0), 0x2000),
            (arm64::bcr(0), 0x1e7),
            (arm64::bvr(1), 0x3000),
            (arm64::bcr(1), 0x1e6),
        ];
        watch.into_iter().chain(breaks).for_each(|(register, value)| registers.set(register, Some(value)));
        let trap = |address, kind, size| Trap { address, access: Some(Access { kind, size }) };
        assert_eq!(
            watches(&registers),
            [trap(0x2000, AccessKind::Execute, 4), trap(0x1004, AccessKind::Write, 2)]
        );
    }
}
