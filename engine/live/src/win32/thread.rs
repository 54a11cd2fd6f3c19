//! One thread of the process, and what we have done to it.

use std::{io, mem};

use wdbg_model::registers::x86::{DEBUG, FLAGS, IP};
use wdbg_model::{Arch, Registers, Trap};

use super::api::{self, Groups};
use crate::slots::Slots;

/// Lets an instruction pass a hardware breakpoint once.
pub const RESUME_FLAG: u64 = 0x1_0000;

pub struct Thread {
    /// Its number in `~`.
    pub number: usize,
    pub id: u32,
    pub system: api::Thread,
    arch: Arch,
    /// Whether one of its suspensions is ours.
    is_held: bool,
    /// What its debug registers hold.
    slots: Slots,
    /// The hardware traps that it has met, and whose event has not come yet.
    met: Vec<Trap>,
    /// Whether an event may yet come for a step that was given up.
    pub owes_step: bool,
    /// Its instruction and stack pointers when it last stopped for a reason that we know.
    last_seen: Option<(u64, u64)>,
}

impl Thread {
    pub fn new(number: usize, id: u32, system: api::Thread, arch: Arch) -> Self {
        let (slots, met) = Default::default();
        Thread { number, id, system, arch, is_held: false, slots, met, owes_step: false, last_seen: None }
    }

    pub fn registers(&self, groups: Groups) -> io::Result<Registers> {
        self.system.registers(self.arch, groups)
    }

    pub fn is_held(&self) -> bool {
        self.is_held
    }

    pub fn hold(&mut self, holds: bool) -> io::Result<()> {
        if self.is_held != holds {
            self.system.suspend(holds)?;
            self.is_held = holds;
        }
        Ok(())
    }

    pub fn suspend_count(&self) -> io::Result<u32> {
        let count = self.system.suspend(true)?;
        self.system.suspend(false)?;
        Ok(count.saturating_sub(self.is_held.into()))
    }

    pub fn move_to(&mut self, ip: u64) -> io::Result<()> {
        self.edit(Groups::Control, |it| it.set(IP, Some(ip)))
    }

    /// Returns the registers as they were.
    pub fn set_flags(&mut self, flags: u64, are_set: bool) -> io::Result<Registers> {
        let mut old = Registers::new(self.arch);
        self.system.edit(self.arch, Groups::Control, |it| {
            old = it.clone();
            it.set(FLAGS, it.get(FLAGS).map(|old| if are_set { old | flags } else { old & !flags }));
        })?;
        Ok(old)
    }

    pub fn edit(&mut self, groups: Groups, edit: impl FnOnce(&mut Registers)) -> io::Result<()> {
        self.system.edit(self.arch, groups, |it| {
            edit(it);
            self.last_seen = it.ip().zip(it.sp());
        })
    }

    /// Notes that it did not come to this place by meeting a trap.
    pub fn note_place(&mut self, registers: &Registers) {
        self.last_seen = registers.ip().zip(registers.sp());
    }

    pub fn has_moved(&self, registers: &Registers) -> bool {
        self.last_seen != registers.ip().zip(registers.sp())
    }

    pub fn watch(&mut self, slots: Slots) -> io::Result<()> {
        if self.slots == slots { Ok(()) } else { self.write_slots(slots) }
    }

    /// DR6 names slots, so what it says is kept before they change.
    pub fn write_slots(&mut self, slots: Slots) -> io::Result<()> {
        self.system.edit(self.arch, Groups::Debug, |it| {
            self.met.extend(self.slots.met(it));
            DEBUG.into_iter().for_each(|register| it.set(register, Some(0)));
            slots.add_to(it);
        })?;
        self.slots = slots;
        Ok(())
    }

    pub fn take_met(&mut self) -> io::Result<Vec<Trap>> {
        if self.slots != Slots::default() {
            self.write_slots(self.slots)?;
        }
        let mut met = mem::take(&mut self.met);
        met.sort();
        met.dedup();
        Ok(met)
    }

    /// Whether a single-step exception that we caused is on its way.
    pub fn owes_event(&self) -> bool {
        self.owes_step || !self.met.is_empty()
    }
}
