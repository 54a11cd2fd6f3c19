//! The last resort: searching the stack for what may be a return address.

use iced_x86::FlowControl;
use wdbg_model::{Arch, ReadExt, registers::x86::*};

use super::Step;
use crate::walk::{Cursor, Method};

const HEADERS_SIZE: u64 = 0x400;

const LONGEST_CALL: u64 = 9;
/// A larger function is taken to have a tail call, unread.
const FUNCTION_SIZE_LIMIT: u32 = 0x1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preceding {
    /// The code is not at hand.
    Unknown,
    NoCall,
    IndirectCall,
    CallTo(u64),
}

impl Preceding {
    pub fn is_call(self) -> bool {
        matches!(self, Preceding::IndirectCall | Preceding::CallTo(_))
    }
}

impl Step<'_> {
    pub(super) fn by_scanning(&self) -> Option<Cursor> {
        // Without the image, the PDB still knows how large the frame is. What lies within it is stale.
        let known = self.symbols_at(self.lookup_address()).filter(|_| self.arch == Arch::X64);
        let size = known.and_then(|(symbols, rva)| symbols.frame_size(rva)).unwrap_or(0);
        let start = self.sp.checked_add(size.into())?.max(self.stack.start);
        let slots = (start..self.stack.end).step_by(self.arch.pointer_size() as usize);
        let values = slots.map_while(|slot| self.pointer(slot).map(|value| (slot, value)));
        let (slot, _) = values.take_while(|_| !self.program.is_cancelled()).find(|&(slot, value)| {
            // At every x64 call the stack is 16-byte aligned. A least frame size would weed out more, but a
            // false frame could then hide a true one just above it.
            let is_well_placed = self.arch != Arch::X64 || slot % 16 == 8;
            self.may_return_from_here(value) && (is_well_placed || self.call_before(value).is_call())
        })?;

        let mut registers = self.cursor.registers.clone();
        if self.arch == Arch::X86
            && registers.get(BP).is_none_or(|ebp| !(slot..self.stack.end).contains(&ebp))
        {
            let below = slot.checked_sub(4).and_then(|below| self.pointer(below));
            registers.set(BP, below.filter(|ebp| (slot..self.stack.end).contains(ebp)));
        }
        self.returning(registers, slot, Method::Scan).map(|caller| caller.sure_only_of(|_| false))
    }

    /// Whether nothing at hand rules out that a call returns to `address`.
    pub(super) fn may_be_return_address(&self, address: u64) -> bool {
        let Some(base) = self.program.module_base(address) else {
            return self.program.is_in_unloaded_module(address)
                || !self.stack.contains(&address) && self.call_before(address).is_call();
        };
        let rva = address - base;
        let headers = self.program.headers(address);
        if rva < HEADERS_SIZE
            || headers.is_some_and(|it| !it.section_at(rva - 1).is_some_and(|it| it.is_code))
        {
            return false;
        }
        match self.call_before(address) {
            Preceding::Unknown => {
                let is_code = self.symbols_at(address).and_then(|(symbols, rva)| symbols.is_code(rva));
                is_code != Some(false) && !self.is_function_start(address)
            }
            preceding => preceding.is_call(),
        }
    }

    /// As [`Self::may_be_return_address`], and its call may have led to this frame.
    pub(super) fn may_return_from_here(&self, address: u64) -> bool {
        self.may_be_return_address(address)
            && match self.call_before(address) {
                Preceding::CallTo(target) => {
                    self.cursor.found_by == Method::Scan || self.may_lead_here(target)
                }
                // GCC copies the return address when it aligns a frame, and a guess may have met the copy first.
                _ => address != self.ip || self.cursor.found_by != Method::FramePointer,
            }
    }

    pub(super) fn is_function_start(&self, address: u64) -> bool {
        self.symbols_at(address)
            .is_some_and(|(symbols, rva)| symbols.symbol_at(rva).is_some_and(|it| it.start == rva))
    }

    pub(super) fn call_before(&self, address: u64) -> Preceding {
        if address < LONGEST_CALL || self.program.memory().u16(address - 2).is_none() {
            return Preceding::Unknown;
        }
        let calls = (2..=LONGEST_CALL).filter_map(|length| self.decode(address - length));
        let mut calls = calls.filter(|it| it.next_ip() == address).filter_map(|it| match it.flow_control() {
            FlowControl::IndirectCall => Some(Preceding::IndirectCall),
            FlowControl::Call if it.is_call_near() => {
                let target = it.near_branch_target();
                let exists =
                    self.program.module_base(target).is_some() || self.program.memory().u8(target).is_some();
                exists.then_some(Preceding::CallTo(target))
            }
            _ => None,
        });
        calls.next().unwrap_or(Preceding::NoCall)
    }

    /// False only if `target` is known to be another function, and one that jumps to no other.
    fn may_lead_here(&self, target: u64) -> bool {
        let function = self
            .symbols_at(target)
            .and_then(|(symbols, rva)| symbols.symbol_at(rva).filter(|it| it.start == rva));
        let Some(size) = function.and_then(|it| it.size).filter(|&size| size <= FUNCTION_SIZE_LIMIT) else {
            return true;
        };
        let code = target..target.saturating_add(size.into());
        let mut address = target;
        while code.contains(&address) && !code.contains(&self.lookup_address()) {
            let Some(instruction) = self.decode(address) else { return true };
            match instruction.flow_control() {
                FlowControl::IndirectBranch => return true,
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch
                    if !code.contains(&instruction.near_branch_target()) =>
                {
                    return true;
                }
                _ => address = instruction.next_ip(),
            }
        }
        code.contains(&self.lookup_address())
    }
}
