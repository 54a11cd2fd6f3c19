//! Each processor's control block, and the registers that it saved there when it was frozen.

use std::ops::Range;

use wdbg_model::{Arch, DebuggerData, Processor, ReadAt, ReadExt, Registers, Window, kd};

use super::header::Header;
use crate::windows::{read_context, read_special_registers};

pub struct Processors {
    pub list: Vec<Processor>,
    pub registers: Vec<Registers>,
    /// The one that stopped the machine.
    pub current: usize,
    /// The part of that one's stack that was in use, if the dump says.
    pub stack: Range<u64>,
}

impl Processors {
    /// Without `current`, it is the one whose stack pointer the header has.
    pub fn read(
        header: &Header,
        data: &DebuggerData,
        memory: &impl ReadAt,
        current: Option<usize>,
        stack: Range<u64>,
    ) -> Self {
        let prcbs = Vec::from_iter((0..header.processor_count).map(|index| prcb(data, memory, index)));
        let field = |prcb: Option<u64>, field| prcb?.checked_add(data.offset(field)?);
        let pointer = |prcb, field| pointer_in(data, memory, prcb, field);
        let saved = |&prcb: &Option<u64>| {
            let at = pointer(prcb, kd::PRCB_CONTEXT).or(field(prcb, kd::PRCB_SAVED_CONTEXT));
            let at = at.filter(|_| header.unknown_processor().is_none());
            at.map_or(Registers::new(data.arch), |at| {
                read_context(data.arch, &Window::new(memory, at, u64::MAX))
            })
        };
        let (mut registers, own) = (Vec::from_iter(prcbs.iter().map(saved)), header.registers());
        let current = current.or_else(|| registers.iter().position(|it| it.sp() == own.sp())).unwrap_or(0);
        // After some exceptions the header has the registers at the fault, and the stack goes on above them.
        if own.ip().is_some() && registers[current].sp() != Some(stack.start) {
            registers[current] = own;
        }
        for (registers, &prcb) in registers.iter_mut().zip(&prcbs).filter(|it| it.0.ip().is_some()) {
            if let Some(at) = field(prcb, kd::PRCB_SPECIAL_REGISTERS).filter(|_| data.arch != Arch::Arm64) {
                read_special_registers(registers, &Window::new(memory, at, u64::MAX));
            }
        }
        let list =
            prcbs.iter().map(|&prcb| Processor { prcb, thread: pointer(prcb, kd::PRCB_CURRENT_THREAD) });
        Processors { list: list.collect(), registers, current, stack }
    }
}

pub fn prcb(data: &DebuggerData, memory: &impl ReadAt, index: usize) -> Option<u64> {
    let slot = data.address(kd::KI_PROCESSOR_BLOCK)?.checked_add(index as u64 * data.arch.pointer_size())?;
    memory.pointer(data.arch, slot).filter(|&it| it != 0)
}

pub fn pointer_in(
    data: &DebuggerData,
    memory: &impl ReadAt,
    prcb: Option<u64>,
    field: kd::Offset,
) -> Option<u64> {
    memory.pointer(data.arch, prcb?.checked_add(data.offset(field)?)?).filter(|&it| it != 0)
}
