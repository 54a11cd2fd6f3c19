//! What the kernel keeps for each processor: its `KPRCB`, within its `KPCR`.

use wdbg_model::{Arch, kd};

use super::records::Record;
use crate::{Session, error::Result};

/// What is `None` is not in the dump, or needs symbols.
pub struct ControlBlock {
    pub address: u64,
    pub current: Option<u64>,
    pub next: Option<u64>,
    pub idle: Option<u64>,
    pub set_member: Option<u64>,
    pub interrupts: Option<u64>,
    /// Ticks in DPCs, interrupts, the kernel and user mode.
    pub times: [Option<u64>; 4],
}

impl ControlBlock {
    pub fn is_idle(&self) -> bool {
        self.current.is_some() && self.current == self.idle
    }
}

impl Session {
    fn prcb(&self, processor: u64) -> Result<Record<'_>> {
        let kernel = self.kernel()?;
        let count = kernel.processors.len();
        let found = usize::try_from(processor).ok().and_then(|it| kernel.processors.get(it));
        let found =
            found.ok_or_else(|| format!("There is no processor {processor}: the machine has {count}."))?;
        let address =
            found.prcb.ok_or_else(|| format!("The PRCB of processor {processor} {}.", self.is_absent()))?;
        Ok(self.record("_KPRCB", address))
    }

    pub(crate) fn control_block(&self, processor: u64) -> Result<ControlBlock> {
        let (prcb, size) = (self.prcb(processor)?, self.arch().pointer_size());
        let current = prcb.known("CurrentThread", kd::PRCB_CURRENT_THREAD, size);
        Ok(ControlBlock {
            address: prcb.address,
            current: Some(current.ok_or_else(|| self.lacks("KPRCB", prcb.address))?),
            next: prcb.get("NextThread"),
            idle: prcb.known("IdleThread", kd::PRCB_IDLE_THREAD, size),
            set_member: prcb.get("GroupSetMember").or_else(|| prcb.get("SetMember")),
            interrupts: prcb.get("InterruptCount"),
            times: ["DpcTime", "InterruptTime", "KernelTime", "UserTime"].map(|it| prcb.get(it)),
        })
    }

    pub(crate) fn control_region(&self, processor: u64) -> Result<Record<'_>> {
        let region = self.record("_KPCR", 0);
        let field = if self.arch() == Arch::X86 { "PrcbData" } else { "Prcb" };
        let offset = self
            .kernel()?
            .data
            .offset(kd::PCR_CONTAINED_PRCB)
            .map_or_else(|| region.address_of(field), Ok)?;
        Ok(region.at(self.prcb(processor)?.address.wrapping_sub(offset)))
    }

    /// The level from which the processor entered the debugger or the bug check, and its name.
    pub(crate) fn saved_irql(&self, processor: u64) -> Result<(u64, &'static str)> {
        let level = self.prcb(processor)?.number("DebuggerSavedIRQL")?;
        let name = match (self.arch() == Arch::X86, level) {
            (_, 0) => "LOW_LEVEL",
            (_, 1) => "APC_LEVEL",
            (_, 2) => "DISPATCH_LEVEL",
            (true, 27) => "PROFILE_LEVEL",
            (true, 28) => "CLOCK2_LEVEL",
            (false, 13) => "CLOCK_LEVEL",
            (true, 29) | (false, 14) => "IPI_LEVEL",
            (true, 30) => "POWER_LEVEL",
            (true, 31) | (false, 15) => "HIGH_LEVEL",
            (true, ..27) | (false, ..13) => "a device's level",
            _ => "no valid level",
        };
        Ok((level, name))
    }
}
