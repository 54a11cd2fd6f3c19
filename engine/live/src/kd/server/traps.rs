//! A kernel's table of breakpoints, and what the debug registers watch, as the target's traps.

use std::{collections::BTreeSet, io, ops::Range};

use wdbg_model::{Execution, Target, Trap};

use crate::kd::messages::BREAKPOINT_LIMIT;

pub struct Traps<'t> {
    target: &'t Target,
    /// A handle is one more than its index.
    breakpoints: [Option<u64>; BREAKPOINT_LIMIT],
    watches: BTreeSet<Trap>,
}

impl<'t> Traps<'t> {
    pub fn new(target: &'t Target) -> Self {
        Traps { target, breakpoints: [None; _], watches: BTreeSet::new() }
    }

    pub fn is_breakpoint(&self, trap: Trap) -> bool {
        trap.access.is_none() && self.breakpoints.contains(&Some(trap.address))
    }

    pub fn is_watch(&self, trap: Trap) -> bool {
        self.watches.contains(&trap)
    }

    /// Gives its handle. As in a kernel, an address takes only one.
    pub fn add_breakpoint(&mut self, address: u64) -> io::Result<u32> {
        let (execution, trap) = (self.execution()?, Trap::software(address));
        let free = self.breakpoints.iter().position(Option::is_none).filter(|_| !self.is_breakpoint(trap));
        let index = free.ok_or(io::ErrorKind::QuotaExceeded)?;
        execution.set_trap(trap)?;
        self.breakpoints[index] = Some(address);
        Ok(index as u32 + 1)
    }

    pub fn remove_breakpoint(&mut self, handle: u32) -> io::Result<()> {
        let index = (handle as usize).wrapping_sub(1);
        let address = self.breakpoints.get(index).copied().flatten().ok_or(io::ErrorKind::NotFound)?;
        self.remove_within(address..address.saturating_add(1))
    }

    /// Makes these the only traps that are no breakpoints.
    pub fn watch(&mut self, wanted: BTreeSet<Trap>) -> io::Result<()> {
        for trap in &self.watches - &wanted {
            self.execution()?.remove_trap(trap)?;
            self.watches.remove(&trap);
        }
        for trap in &wanted - &self.watches {
            self.execution()?.set_trap(trap)?;
            self.watches.insert(trap);
        }
        Ok(())
    }

    pub fn remove_within(&mut self, range: Range<u64>) -> io::Result<()> {
        for index in 0..BREAKPOINT_LIMIT {
            if let Some(address) = self.breakpoints[index].filter(|it| range.contains(it)) {
                self.execution()?.remove_trap(Trap::software(address))?;
                self.breakpoints[index] = None;
            }
        }
        Ok(())
    }

    pub fn remove_all(&mut self) -> io::Result<()> {
        self.remove_within(0..u64::MAX).and(self.watch(BTreeSet::new()))
    }

    /// For those that the target has dropped by itself.
    pub fn forget_within(&mut self, range: Range<u64>) {
        self.breakpoints = self.breakpoints.map(|slot| slot.filter(|it| !range.contains(it)));
        self.watches.retain(|it| !range.contains(&it.address));
    }

    fn execution(&self) -> io::Result<&'t dyn Execution> {
        self.target.execution().or(Err(io::ErrorKind::Unsupported.into()))
    }
}
