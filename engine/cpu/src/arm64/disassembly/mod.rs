//! ARM64 instructions, as WinDbg prints them. `yaxpeax-arm` decodes.

mod spelling;
mod system;
#[cfg(test)]
mod tests;

use wdbg_model::{Arch, ReadAt, ReadExt, Registers, registers::arm64::x};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand, ShiftStyle};

use crate::instruction::{Callee, Detour, Flow, Layout, Namer};

const SIZE: u64 = 4;
const PAGE_MASK: u64 = !0xfff;
const MNEMONIC_WIDTH: usize = 11;

/// Masks and values of unallocated encodings that the decoder lets through. To run one is to crash.
const RESERVED: [(u32, u32); 10] = [
    // A 32-bit operation with an immediate or a shift that needs 64 bits.
    (0x9f40_0000, 0x1240_0000),
    (0x9f00_8000, 0x0a00_8000),
    (0x9f20_8000, 0x0b00_8000),
    // An extended register that is shifted by more than four.
    (0x1fe0_1400, 0x0b20_1400),
    (0x1fe0_1800, 0x0b20_1800),
    // An index that is extended from a byte or a halfword.
    (0x3b20_4c00, 0x3820_0800),
    // Gaps beside the conditional operations, the loads of structures and the hashes.
    (0x1f20_0000, 0x1a20_0000),
    (0xbe00_0000, 0x8c00_0000),
    (0xbf20_0000, 0x0c20_0000),
    (0xffe0_0000, 0xcee0_0000),
];

#[derive(Clone)]
pub struct Instruction {
    pub address: u64,
    word: u32,
    decoded: Option<a64::Instruction>,
    pub layout: Layout,
}

impl Instruction {
    pub fn decode(memory: &dyn ReadAt, address: u64) -> Option<Self> {
        let word = memory.u32(address)?;
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())).ok();
        // `udf` is the name of the words that are sure never to be instructions, such as padding.
        let is_valid = |it: &a64::Instruction| !matches!(it.opcode, Opcode::Invalid | Opcode::UDF);
        let is_reserved = RESERVED.iter().any(|(mask, value)| word & mask == *value);
        let decoded = decoded.filter(is_valid).filter(|_| !is_reserved && address.is_multiple_of(SIZE));
        Some(Instruction { address, word, decoded, layout: Layout::default() })
    }

    /// From a misaligned address, it reaches to the next instruction.
    pub fn size(&self) -> u64 {
        SIZE - self.address % SIZE
    }

    pub fn is_valid(&self) -> bool {
        self.decoded.is_some()
    }

    pub fn detour(&self) -> Option<Detour> {
        match self.decoded?.opcode {
            Opcode::BRK => Some(Detour::Breakpoint),
            Opcode::SVC => Some(Detour::SystemCall),
            _ => None,
        }
    }

    pub fn flow(&self) -> Flow {
        use Opcode::*;
        match (self.decoded.map(|it| it.opcode), self.named_address()) {
            (Some(BL), Some(target)) => Flow::Call(Callee::At(target)),
            (Some(BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ), _) => Flow::Call(Callee::Unknown),
            (Some(B), Some(target)) => Flow::Jump(target),
            (Some(Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ), Some(target)) => Flow::Branch(target),
            (Some(BR | BRAA | BRAAZ | BRAB | BRABZ), _) => Flow::Unknown,
            (Some(RET | RETAA | RETAB | ERET | ERETAA | ERETAB), _) => Flow::Return,
            _ => Flow::Next,
        }
    }

    pub fn branch_target(&self) -> Option<u64> {
        self.named_address().filter(|_| self.flow() != Flow::Next)
    }

    pub fn text(&self, name: Namer) -> String {
        let bytes = if self.layout.hides_bytes { String::new() } else { format!("{:08x} ", self.word) };
        let Some(decoded) = &self.decoded else { return bytes + "???" };
        let place = self.named_address().map(|address| {
            let digits = Arch::Arm64.format(address);
            name(address).map_or(digits.clone(), |name| format!("{name} ({digits})"))
        });
        let (mnemonic, operands) = spelling::spell(self.word, decoded);
        let operands = operands + &place.unwrap_or_default();
        format!("{bytes}{mnemonic:MNEMONIC_WIDTH$} {operands}").trim_end().into()
    }

    /// That of its memory operand, if it has one. The inner `None` is for a register that is not known.
    pub fn effective_address(&self, registers: &Registers) -> Option<Option<u64>> {
        let decoded = self.decoded.as_ref()?;
        let value = |number: u16| registers.get(x(number as u8));
        decoded.operands.iter().find_map(|operand| match *operand {
            Operand::RegPreIndex(base, offset, _) => {
                Some(value(base).map(|it| it.wrapping_add_signed(offset.into())))
            }
            Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => Some(value(base)),
            Operand::RegRegOffset(base, index, _, extension, shift) => {
                let index = if index == 31 { Some(0) } else { value(index) }.map(|index| match extension {
                    ShiftStyle::UXTW => u64::from(index as u32),
                    ShiftStyle::SXTW => index as i32 as u64,
                    _ => index,
                });
                Some(value(base).zip(index).map(|(base, index)| base.wrapping_add(index << shift)))
            }
            Operand::PCOffset(_) if matches!(decoded.opcode, Opcode::LDR | Opcode::LDRSW) => {
                Some(self.named_address())
            }
            _ => None,
        })
    }

    /// What an operand that counts from `pc` comes to. It is always the last.
    fn named_address(&self) -> Option<u64> {
        let decoded = self.decoded.as_ref()?;
        let origin = if decoded.opcode == Opcode::ADRP { self.address & PAGE_MASK } else { self.address };
        decoded.operands.iter().find_map(|operand| match *operand {
            Operand::PCOffset(offset) => Some(origin.wrapping_add_signed(offset)),
            _ => None,
        })
    }
}
