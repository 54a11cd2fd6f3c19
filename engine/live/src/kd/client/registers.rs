//! Each processor's context and special registers.

use std::{io, iter};

use wdbg_formats::windows::{
    read_context, read_special_registers, special_registers_size, write_context, write_special_registers,
};
use wdbg_model::{Arch, ReadExt, Registers};

use super::debuggee::Debuggee;
use crate::kd::messages::{Call, Manipulate, special_registers_address, status};

/// A whole context does not fit into a datagram of every KDNET driver.
const PIECE_SIZE: usize = 512;

/// As the kernel gave them. They hold more than [`Registers`] does, which must go back unchanged.
#[derive(Clone)]
pub struct Saved {
    context: Vec<u8>,
    special: Vec<u8>,
}

impl Debuggee {
    pub fn registers(&mut self, processor: u16) -> io::Result<Registers> {
        Ok(self.saved(processor)?.registers(self.arch))
    }

    /// Those of the processor that holds the machine.
    pub fn own_registers(&mut self) -> io::Result<Registers> {
        let processor = self.stop()?.state.processor;
        self.registers(processor)
    }

    /// Writes only what differs.
    pub fn set_registers(&mut self, processor: u16, registers: &Registers) -> io::Result<()> {
        let (arch, old) = (self.arch, self.saved(processor)?);
        let (before, mut new) = (old.registers(arch), old.clone());
        let after = before.clone().overlaid(registers);
        for (byte, (before, after)) in
            iter::zip(&mut new.context, iter::zip(write_context(&before), write_context(&after)))
        {
            if before != after {
                *byte = after;
            }
        }
        write_special_registers(&after, &mut new.special);
        self.stop()?.saved.remove(&processor);
        let mut is_taken = new.context == old.context || self.write_context(processor, &new.context)?;
        if is_taken && new.special != old.special {
            let (address, count) = (special_registers_address(arch), new.special.len() as u32);
            is_taken = self.write(processor, Call::WriteControl { address, count, done: 0 }, &new.special)?;
        }
        if !is_taken {
            return Err(io::Error::other("The target refuses to change its registers."));
        }
        self.stop()?.saved.insert(processor, new);
        Ok(())
    }

    fn saved(&mut self, processor: u16) -> io::Result<Saved> {
        if let Some(saved) = self.stop()?.saved.get(&processor) {
            return Ok(saved.clone());
        }
        let (address, count) =
            (special_registers_address(self.arch), special_registers_size(self.arch) as u32);
        let mut read = |call| {
            let answer = self.ask_of(Manipulate::new(processor, call))?;
            io::Result::Ok(if status::is_success(answer.status) { answer.data } else { Vec::new() })
        };
        let saved = Saved {
            context: read(Call::GetContext {})?,
            special: read(Call::ReadControl { address, count, done: 0 })?,
        };
        self.stop()?.saved.insert(processor, saved.clone());
        Ok(saved)
    }

    /// Kernels before Windows 8 take it only whole.
    fn write_context(&mut self, processor: u16, context: &[u8]) -> io::Result<bool> {
        for (piece, offset) in context.chunks(PIECE_SIZE).zip((0..).step_by(PIECE_SIZE)) {
            let call = Call::SetContextEx { offset, count: piece.len() as u32, done: context.len() as u32 };
            if !self.write(processor, call, piece)? {
                let flags = context.u32(if self.arch == Arch::X64 { 0x30 } else { 0 }).unwrap_or(0);
                return self.write(processor, Call::SetContext { flags }, context);
            }
        }
        Ok(true)
    }

    fn write(&mut self, processor: u16, call: Call, data: &[u8]) -> io::Result<bool> {
        let answer = self.ask_of(Manipulate { data: data.into(), ..Manipulate::new(processor, call) })?;
        Ok(status::is_success(answer.status))
    }
}

impl Saved {
    fn registers(&self, arch: Arch) -> Registers {
        let mut registers = read_context(arch, &&self.context[..]);
        if !self.special.is_empty() {
            read_special_registers(&mut registers, &&self.special[..]);
        }
        registers
    }
}
