//! What a stopped kernel does for its debugger.

use std::io::{self, ErrorKind};

use memchr::memmem;
use wdbg_formats::windows::{
    read_context, read_special_registers, special_registers_size, write_context, write_special_registers,
};
use wdbg_model::{Arch, Memory, ReadAt, ReadExt, Registers, kd};

use super::{machine::Machine, memory::PAGE};
use crate::kd::messages::{
    Call, DATA_LIMIT, Manipulate, control, extended, special_registers_address, status,
};
use crate::slots::TRAP_FLAG;

const SEARCH_STEP: u64 = 64 << 10;
const FILL_PHYSICAL: u16 = 2;
/// The interface, bus and address space of ordinary ports.
const ISA_PORTS: (u32, u32, u32) = (1, 0, 1);

pub enum Outcome {
    Answer(Manipulate),
    NoAnswer,
    Switched,
    CannotGoOn(io::Error),
}

pub fn answer(machine: &mut Machine, request: Manipulate, is_cancelled: &dyn Fn() -> bool) -> Outcome {
    let Manipulate { processor, mut call, data, .. } = request;
    let gone_on = match call {
        Call::Continue { status } | Call::Continue2 { status, .. } => {
            let (steps, dr7) = call.controls(machine.target.arch).unzip();
            dr7.into_iter().for_each(|it| machine.processors.set_dr7(it));
            let steps = steps.unwrap_or(machine.processors.has_flag(machine.current, TRAP_FLAG));
            machine.resume(steps, !status::is_success(status))
        }
        Call::Reboot {} => machine.reboot(false),
        Call::CauseBugCheck {} => machine.reboot(true),
        Call::ClearInternalBreakpoints {} => Ok(()),
        Call::SwitchProcessor {} => {
            machine.switch_to(processor.into());
            return Outcome::Switched;
        }
        _ => {
            let mut request =
                Request { machine, processor: processor.into(), data, answer: Vec::new(), is_cancelled };
            let status = request.fill_in(&mut call).map_or_else(|it| status_of(&it), |()| status::SUCCESS);
            return Outcome::Answer(Manipulate { processor, status, call, data: request.answer });
        }
    };
    gone_on.map_or_else(Outcome::CannotGoOn, |()| Outcome::NoAnswer)
}

fn status_of(error: &io::Error) -> u32 {
    match error.kind() {
        ErrorKind::Unsupported => status::NOT_SUPPORTED,
        ErrorKind::InvalidInput => status::INVALID_PARAMETER,
        ErrorKind::PermissionDenied => status::ACCESS_DENIED,
        ErrorKind::UnexpectedEof => status::NO_MORE_ENTRIES,
        _ => status::UNSUCCESSFUL,
    }
}

struct Request<'a, 't> {
    machine: &'a mut Machine<'t>,
    processor: usize,
    data: Vec<u8>,
    answer: Vec<u8>,
    is_cancelled: &'a dyn Fn() -> bool,
}

impl Request<'_, '_> {
    fn fill_in(&mut self, call: &mut Call) -> io::Result<()> {
        let (target, arch) = (self.machine.target, self.machine.target.arch);
        let registers = || target.model_specific_registers().or(Err(ErrorKind::Unsupported));
        match call {
            Call::GetVersion { .. } => *call = self.version()?,
            Call::ReadVirtual { address, count, done } => {
                self.answer = read(&self.machine.memory, arch.truncate(*address), *count);
                self.count_answer(*address, *count, done)?;
            }
            Call::ReadPhysical { address, count, done } => {
                self.answer = read(&self.machine.memory.physical(), *address, *count);
                self.count_answer(*address, *count, done)?;
            }
            Call::WriteVirtual { address, done, .. } => self.write(false, arch.truncate(*address), done)?,
            Call::WritePhysical { address, done, .. } => self.write(true, *address, done)?,
            Call::Fill { address, length, flags, .. } => {
                let is_physical = *flags & FILL_PHYSICAL != 0;
                self.fill(
                    is_physical,
                    if is_physical { *address } else { arch.truncate(*address) },
                    *length,
                )?;
            }
            Call::Search { address, length, .. } => {
                *address = extended(arch, self.search(arch.truncate(*address), *length)?);
            }
            // Whether it is a process's or the kernel's. Like a kernel, it says that all may be read, written and run.
            Call::QueryMemory { address, space: space @ 0, flags } => {
                (*space, *flags) = (if extended(arch, *address).cast_signed() < 0 { 2 } else { 0 }, 7);
            }
            Call::GetContext {} => self.answer = write_context(&self.registers()?),
            Call::GetContextEx { offset, count, done } => {
                self.answer = read(&&write_context(&self.registers()?)[..], (*offset).into(), *count);
                *done = self.answer.len() as u32;
            }
            Call::SetContext { .. } => self.set_context(0)?,
            Call::SetContextEx { offset, done, .. } => {
                self.set_context(*offset as usize)?;
                *done = self.data.len() as u32;
            }
            Call::ReadControl { address, count, done } => {
                self.answer = self.control_space(*address)?;
                self.answer.truncate(*count as usize);
                *done = self.answer.len() as u32;
            }
            Call::WriteControl { address, done, .. } => {
                self.set_special_registers(*address)?;
                *done = self.data.len() as u32;
            }
            Call::WriteBreakpoint { address, handle } => {
                *handle = self.machine.traps.add_breakpoint(arch.truncate(*address))?;
            }
            Call::RestoreBreakpoint { handle } => self.machine.traps.remove_breakpoint(*handle)?,
            Call::ReadMsr { number, value } => *value = registers()?.read(self.machine.current, *number)?,
            Call::WriteMsr { number, value } => registers()?.write(self.machine.current, *number, *value)?,
            Call::ReadPort { port, size, value } => *value = self.use_port(*port, *size, None)?,
            Call::WritePort { port, size, value } => drop(self.use_port(*port, *size, Some(*value))?),
            Call::ReadPortEx { interface, bus, space, port, size, value }
                if (*interface, *bus, *space) == ISA_PORTS =>
            {
                *value = self.use_port(*port, *size, None)?;
            }
            Call::WritePortEx { interface, bus, space, port, size, value }
                if (*interface, *bus, *space) == ISA_PORTS =>
            {
                self.use_port(*port, *size, Some(*value))?;
            }
            _ => return Err(ErrorKind::Unsupported.into()),
        }
        Ok(())
    }

    fn version(&self) -> io::Result<Call> {
        const MULTIPROCESSOR: u16 = 1;
        const HAS_DATA_LIST: u16 = 2;
        const WIDE_POINTERS: u16 = 4;
        let (arch, kernel) = (self.machine.target.arch, self.machine.kernel()?);
        let data_list = self.machine.memory.scaffold.data_list;
        // `secondary` says which layout of a context is meant.
        let (machine, secondary, width) = match arch {
            Arch::X86 => (0x14c, 0, 0),
            Arch::X64 => (0x8664, 2, WIDE_POINTERS),
            Arch::Arm64 => (0xaa64, 0, WIDE_POINTERS),
        };
        Ok(Call::GetVersion {
            major: 0xf,
            minor: self.machine.target.system().map_or(0, |it| it.system().version[2] as u16),
            protocol: 6,
            secondary,
            flags: MULTIPROCESSOR | width | if data_list == 0 { 0 } else { HAS_DATA_LIST },
            machine,
            packet_count: 12,
            change_count: 3,
            call_count: 0x31,
            base: extended(arch, kernel.base),
            module_list: extended(arch, kernel.module_list),
            data_list: extended(arch, data_list),
        })
    }

    /// WinDbg reads ahead within a page, and keeps nothing of a read that fails. So one that ends with a small dump's
    /// scrap of a page succeeds.
    fn count_answer(&self, address: u64, wanted: u32, done: &mut u32) -> io::Result<()> {
        *done = self.answer.len() as u32;
        let is_scrap = *done > 0 && !address.wrapping_add((*done).into()).is_multiple_of(PAGE);
        let is_whole = self.answer.len() == DATA_LIMIT.min(wanted as usize);
        if is_whole || is_scrap { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn write(&self, is_physical: bool, address: u64, done: &mut u32) -> io::Result<()> {
        let (count, result) = self.machine.memory.write(is_physical, address, &self.data);
        *done = count as u32;
        result
    }

    fn fill(&self, is_physical: bool, address: u64, length: u32) -> io::Result<()> {
        let copies = DATA_LIMIT.checked_div(self.data.len()).ok_or(ErrorKind::InvalidInput)?;
        let (block, length) = (self.data.repeat(copies.max(1)), length as usize);
        (0..length).step_by(block.len()).try_for_each(|done| {
            let part = &block[..block.len().min(length - done)];
            self.machine.memory.write(is_physical, address.wrapping_add(done as u64), part).1
        })
    }

    fn search(&self, mut address: u64, length: u64) -> io::Result<u64> {
        let (memory, end) = (&self.machine.memory, address.saturating_add(length));
        let overlap = (self.data.len() as u64).checked_sub(1).ok_or(ErrorKind::InvalidInput)?;
        while let Some(at) = memory.next_readable(address).filter(|&it| it < end && !(self.is_cancelled)()) {
            let bytes = memory.bytes_up_to(at, (SEARCH_STEP + overlap).min(end - at));
            if let Some(offset) = memmem::find(&bytes, &self.data) {
                return Ok(at + offset as u64);
            }
            // What cannot be read at all is the rest of a page.
            address = match (bytes.len() as u64).min(SEARCH_STEP) {
                0 => (at | (PAGE - 1)).saturating_add(1),
                count => at + count,
            };
        }
        Err(ErrorKind::UnexpectedEof.into())
    }

    fn registers(&self) -> io::Result<Registers> {
        Some(self.machine.processors.get(self.processor))
            .filter(|it| it.ip().is_some())
            .ok_or(ErrorKind::NotFound.into())
    }

    /// What lies past the `CONTEXT` is extended state, which no target here has.
    fn set_context(&mut self, offset: usize) -> io::Result<()> {
        let old = self.registers()?;
        let mut context = write_context(&old);
        context.iter_mut().skip(offset).zip(&self.data).for_each(|(byte, new)| *byte = *new);
        self.machine.processors.set_context(self.processor, read_context(old.arch, &&context[..]))
    }

    /// From `address` on.
    fn control_space(&self, address: u64) -> io::Result<Vec<u8>> {
        let (arch, kernel) = (self.machine.target.arch, self.machine.kernel()?);
        let processor = kernel.processors.get(self.processor).copied().unwrap_or_default();
        let special = || {
            // The kernel's own copy has more in it than the target knows.
            let at = processor.prcb.zip(kernel.data.offset(kd::PRCB_SPECIAL_REGISTERS));
            let (size, memory) = (special_registers_size(arch), &self.machine.memory);
            let saved = at.and_then(|(prcb, offset)| memory.bytes(prcb.wrapping_add(offset), size));
            let mut bytes = saved.unwrap_or(vec![0; size as usize]);
            self.registers().map(|it| write_special_registers(&it, &mut bytes)).map(|()| bytes)
        };
        let pointer = match address {
            _ if arch == Arch::X86 => {
                let state = [write_context(&self.registers()?), special()?].concat();
                return Ok(state.get(address as usize..).ok_or(ErrorKind::InvalidInput)?.into());
            }
            control::SPECIAL_REGISTERS => return special(),
            control::PCR => processor
                .prcb
                .zip(kernel.data.offset(kd::PCR_CONTAINED_PRCB))
                .map(|it| it.0.wrapping_sub(it.1)),
            control::PRCB => processor.prcb,
            control::THREAD => processor.thread,
            _ => return Err(ErrorKind::InvalidInput.into()),
        };
        Ok(pointer.ok_or(ErrorKind::NotFound)?.to_le_bytes().into())
    }

    fn set_special_registers(&mut self, address: u64) -> io::Result<()> {
        let arch = self.machine.target.arch;
        if address != special_registers_address(arch) {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut new = Registers::new(arch);
        read_special_registers(&mut new, &&self.data[..]);
        self.machine.processors.set(self.processor, new)
    }

    fn use_port(&self, port: u64, size: u32, value: Option<u32>) -> io::Result<u32> {
        let ports = self.machine.target.ports().or(Err(ErrorKind::Unsupported))?;
        let port =
            u16::try_from(port).ok().filter(|_| matches!(size, 1 | 2 | 4)).ok_or(ErrorKind::InvalidInput)?;
        match value {
            Some(value) => ports.write(port, size as u8, value).map(|()| value),
            None => ports.read(port, size as u8),
        }
    }
}

fn read(from: &impl ReadAt, address: u64, count: u32) -> Vec<u8> {
    from.bytes_up_to(address, u64::from(count).min(DATA_LIMIT as u64))
}
