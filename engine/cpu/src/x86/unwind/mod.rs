//! Finds a frame's caller: exactly where the image or the PDB says how, and otherwise by a guess.

mod caller_rules;
mod epilogue;
mod frame_data;
mod frame_pointer;
mod program;
mod recovery;
mod scan;
mod unwind_codes;
mod x64;

use std::{ops::Range, rc::Rc};

use iced_x86::{Decoder, DecoderOptions, Instruction};
pub use recovery::preserved;
use wdbg_model::{Arch, ReadExt, Registers, registers::x86::*};
use wdbg_symbols::Symbols;

use crate::walk::{Cursor, Method, Program};

pub struct Step<'a> {
    pub program: &'a dyn Program,
    pub stack: &'a Range<u64>,
    pub cursor: &'a Cursor,
    pub arch: Arch,
    pub ip: u64,
    pub sp: u64,
    /// Whether a guess led here. If it was wrong, even exact rules give nonsense, so they are checked.
    pub is_doubtful: bool,
}

impl Step<'_> {
    pub fn caller(&self) -> Option<Cursor> {
        let methods: &[fn(&Self) -> Option<Cursor>] = match self.arch {
            Arch::X64 => {
                &[Self::by_unwind_info, Self::by_caller_rules, Self::by_running_to_return, Self::by_scanning]
            }
            Arch::X86 => &[
                Self::by_running_to_return,
                Self::by_frame_data,
                Self::by_caller_rules,
                Self::by_prologue,
                Self::by_frame_pointer,
                Self::by_scanning,
            ],
        };
        methods.iter().filter_map(|method| method(self)).find(|caller| self.is_believable(caller))
    }

    /// On x86 this is where a saved EBP would be, whether or not the function saves one.
    pub fn frame_base(&self, caller: Option<&Cursor>) -> u64 {
        match (self.arch, caller.and_then(|caller| caller.registers.sp())) {
            (Arch::X64, _) => self.sp,
            (Arch::X86, Some(caller_sp)) => caller_sp.wrapping_sub(8),
            (Arch::X86, None) => self.sp.wrapping_sub(4),
        }
    }

    fn is_believable(&self, caller: &Cursor) -> bool {
        let Some((ip, sp)) = caller.registers.ip().zip(caller.registers.sp()) else { return false };
        // An interrupt may have come from another stack.
        let progresses = sp > self.sp || caller.is_interrupted && (ip, sp) != (self.ip, self.sp);
        let is_bottom = ip == 0 && self.stack.end.saturating_sub(sp) < BOTTOM_SLACK;
        progresses
            && (!self.is_doubtful || caller.is_interrupted || is_bottom || self.may_be_return_address(ip))
    }

    /// An address in the instruction that is executing. A call may be the last one of its function.
    fn lookup_address(&self) -> u64 {
        if self.cursor.is_interrupted { self.ip } else { self.ip.wrapping_sub(1) }
    }

    /// The caller that a `ret` would go to, with the return address at `slot`.
    fn returning(&self, mut registers: Registers, slot: u64, found_by: Method) -> Option<Cursor> {
        registers.set(IP, Some(self.pointer(slot)?));
        registers.set(SP, Some(slot.checked_add(self.arch.pointer_size())?));
        let callee_arguments = self.layout().map(|layout| layout.parameters);
        Some(Cursor::new(registers, found_by, callee_arguments))
    }

    fn pointer(&self, address: u64) -> Option<u64> {
        self.program.memory().pointer(self.arch, address)
    }

    /// The symbols of the module at an address, and the address as an RVA.
    fn symbols_at(&self, address: u64) -> Option<(Rc<dyn Symbols>, u32)> {
        Some((self.program.symbols(address)?, (address - self.program.module_base(address)?) as u32))
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let mut bytes = [0; 15];
        let count = self.program.memory().read_at(address, &mut bytes);
        let bits = 8 * self.arch.pointer_size() as u32;
        Some(Decoder::with_ip(bits, &bytes[..count], address, DecoderOptions::NONE).decode())
            .filter(|it| !it.is_invalid())
    }
}

/// A thread's first frame lies within this many bytes of the end of its stack, which is randomised.
const BOTTOM_SLACK: u64 = 0x1000;
