//! How WinDbg spells operands.

use iced_x86::{Code, Mnemonic, OpKind, Register, RoundingControl};
use wdbg_model::Arch;

use super::operand::{Memory, Operand};
use super::{Instruction, Namer, lower_case, register_name};

impl Instruction {
    pub(super) fn operands_text(&self, name: Namer) -> String {
        let operands = self.operands();
        let text = |(position, operand): (usize, &Operand)| match *operand {
            Operand::Register(register) if register.is_st() => {
                // Of a pair, the opcode implies one: the top of the stack.
                let implied = usize::from(matches!(self.bytes(), [.., 0xdc | 0xde, _]));
                if operands.len() == 2 && position == implied {
                    "st".into()
                } else {
                    format!("st({})", register.number())
                }
            }
            Operand::Register(register) => register_name(register),
            Operand::Memory(ref memory) => self.size_keywords() + &self.memory_text(memory, name),
            Operand::Pointer(value) if let Some(symbol) = self.symbol(value, name) => {
                format!("offset {symbol}")
            }
            Operand::Pointer(value) | Operand::Number(value) => number(value),
            Operand::Target(offset) if self.is_real_mode() => format!("{offset:04X}"),
            Operand::Target(address) => self.code_address(address, name),
            Operand::Far(selector, offset) if self.decoded.op0_kind() == OpKind::FarBranch16 => {
                format!("{selector:04X}:{offset:04X}")
            }
            Operand::Far(selector, offset) => format!("{selector:04X}:{offset:08X}"),
        };
        let mut texts: Vec<_> = operands.iter().enumerate().map(text).collect();
        if let Some(destination) = texts.first_mut() {
            *destination += &self.masking();
        }
        texts.join(",") + self.rounding()
    }

    pub(super) fn code_address(&self, address: u64, name: Namer) -> String {
        self.symbol(address, name).unwrap_or_else(|| self.arch.format(address))
    }

    fn symbol(&self, address: u64, name: Namer) -> Option<String> {
        name(address).map(|name| format!("{name} ({})", self.arch.format(address)))
    }

    fn size_keywords(&self) -> String {
        let decoded = &self.decoded;
        let mut registers = (0..decoded.op_count()).map(|position| decoded.op_register(position));
        let is_vector = registers.any(|register| register.is_vector_register() || register.is_mm());
        let is_plain_qword = self
            .name_starts_with(&["movlp", "movhp", "movntsd", "cvtsi2", "pextrq", "pinsrq"])
            || self.is_wide_movd()
            || decoded.is_vsib()
            || decoded.is_broadcast()
            || decoded.mnemonic() == Mnemonic::Vmovsd;
        let keyword = match self.memory_size() {
            1 => "byte",
            2 => "word",
            4 => "dword",
            6 => "fword",
            8 if is_vector && !is_plain_qword || self.name_starts_with(&["cvtsd2si", "cvttsd2si"]) => {
                "mmword"
            }
            8 => "qword",
            10 => "tbyte",
            16 if is_vector && !self.name_starts_with(&["broadcastf128", "broadcasti128"]) => "xmmword",
            16 => "oword",
            32 => "ymmword",
            64 => "zmmword",
            _ => return String::new(),
        };
        format!("{keyword} {} ", if decoded.is_broadcast() { "bcst" } else { "ptr" })
    }

    fn memory_text(&self, memory: &Memory, name: Namer) -> String {
        let decoded = &self.decoded;
        let segment = match memory.shown_segment {
            Register::None => String::new(),
            segment => lower_case(segment) + ":",
        };
        let registers = match (memory.base, memory.index) {
            (Register::None, Register::None) => None,
            (base, Register::None) => Some(lower_case(base)),
            (Register::None, index) => Some(self.scaled(index)),
            (base, index) => Some(format!("{}+{}", lower_case(base), self.scaled(index))),
        };
        let address = decoded.memory_displacement64();
        // A one-byte displacement is never an address.
        let symbol = (decoded.memory_displ_size() > 1).then(|| self.symbol(address, name)).flatten();
        match (symbol, registers) {
            (Some(symbol), None) => format!("{segment}[{symbol}]"),
            (Some(symbol), Some(registers)) if segment.is_empty() => format!("{symbol}[{registers}]"),
            (Some(symbol), Some(registers)) => format!("{segment}[{symbol}][{registers}]"),
            (None, Some(registers)) => format!("{segment}[{registers}{}]", self.displacement(memory)),
            (None, None) if segment.is_empty() && self.arch == Arch::X86 => {
                format!("ds:[{}]", self.absolute(address))
            }
            (None, None) => format!("{segment}[{}]", self.absolute(address)),
        }
    }

    fn scaled(&self, index: Register) -> String {
        match self.decoded.memory_index_scale() {
            1 => lower_case(index),
            scale => format!("{}*{scale}", lower_case(index)),
        }
    }

    fn displacement(&self, memory: &Memory) -> String {
        let bits = self.decoded.memory_displacement32();
        let is_16_bit = memory.base.is_gpr16();
        let value = if is_16_bit { (bits as i16).into() } else { bits as i32 };
        match (value, self.decoded.memory_displ_size()) {
            (_, 2) => format!("+{:04X}h", bits as u16),
            (0, 1) if is_16_bit => "+0".into(),
            (0, _) => String::new(),
            (..0, _) => format!("-{}", number(value.unsigned_abs().into())),
            _ => format!("+{}", number(value as u64)),
        }
    }

    fn absolute(&self, address: u64) -> String {
        use Code::*;
        let code = self.decoded.code();
        let has_own_opcode =
            matches!(code, Mov_AL_moffs8 | Mov_AX_moffs16 | Mov_EAX_moffs32 | Mov_RAX_moffs64)
                || matches!(code, Mov_moffs8_AL | Mov_moffs16_AX | Mov_moffs32_EAX | Mov_moffs64_RAX);
        match self.decoded.memory_displ_size() {
            _ if self.decoded.is_ip_rel_memory_operand() => self.arch.format(address),
            _ if has_own_opcode => self.arch.format_plain(address).to_uppercase() + "h",
            2 => format!("{address:04X}h"),
            _ => number(address),
        }
    }

    fn masking(&self) -> String {
        match self.decoded.op_mask() {
            Register::None => String::new(),
            mask if self.decoded.zeroing_masking() => format!("{{{}}}{{z}}", lower_case(mask)),
            mask => format!("{{{}}}", lower_case(mask)),
        }
    }

    fn rounding(&self) -> &'static str {
        match self.decoded.rounding_control() {
            RoundingControl::RoundToNearest => "{rn-sae}",
            RoundingControl::RoundDown => "{rd-sae}",
            RoundingControl::RoundUp => "{ru-sae}",
            RoundingControl::RoundTowardZero => "{rz-sae}",
            RoundingControl::None if self.decoded.suppress_all_exceptions() => "{sae}",
            RoundingControl::None => "",
        }
    }
}

/// A number as MASM writes it: `9`, `0Ah`, `10h`.
fn number(value: u64) -> String {
    match format!("{value:X}") {
        digit if value < 10 => digit,
        digits if digits.starts_with(char::is_alphabetic) => format!("0{digits}h"),
        digits => digits + "h",
    }
}
