//! x86 and x64 instructions, as WinDbg prints them.

use iced_x86::{Decoder, DecoderError, DecoderOptions, Formatter, MasmFormatter};
use wdbg_model::{Arch, ReadAt, Registers};

/// One decoded instruction.
#[derive(Clone)]
pub struct Instruction {
    decoded: iced_x86::Instruction,
    bytes: [u8; 15],
}

impl Instruction {
    /// `None` if its bytes are unreadable.
    pub fn decode(arch: Arch, memory: &dyn ReadAt, address: u64) -> Option<Instruction> {
        let mut bytes = [0; 15];
        let count = memory.read_at(address, &mut bytes);
        let bits = 8 * arch.pointer_size() as u32;
        let mut decoder = Decoder::with_ip(bits, &bytes[..count], address, DecoderOptions::NONE);
        let decoded = decoder.decode();
        (decoder.last_error() != DecoderError::NoMoreBytes).then_some(Instruction { decoded, bytes })
    }

    pub fn address(&self) -> u64 {
        self.decoded.ip()
    }

    pub fn next_address(&self) -> u64 {
        self.decoded.next_ip()
    }

    pub fn is_valid(&self) -> bool {
        !self.decoded.is_invalid()
    }

    /// Where a direct call or jump goes.
    pub fn branch_target(&self) -> Option<u64> {
        Some(self.decoded.near_branch_target()).filter(|&target| target != 0)
    }

    /// All of a `u` line after the address.
    pub fn text(&self, _name: &dyn Fn(u64) -> Option<String>) -> String {
        let bytes: String =
            self.bytes[..self.decoded.len()].iter().map(|byte| format!("{byte:02x}")).collect();
        let mut text = format!("{bytes:15} ");
        let mut formatter = MasmFormatter::new();
        formatter.options_mut().set_first_operand_char_index(8);
        formatter.format(&self.decoded, &mut text);
        text
    }

    /// The line as `r` shows it.
    pub fn text_in_context(
        &self,
        name: &dyn Fn(u64) -> Option<String>,
        _registers: &Registers,
        _memory: &dyn ReadAt,
    ) -> String {
        self.text(name)
    }

    /// The registers that `r.` shows.
    pub fn register_names(&self) -> Vec<String> {
        let registers = (0..self.decoded.op_count()).map(|operand| self.decoded.op_register(operand));
        registers.filter(|register| register.is_gpr()).map(|r| format!("{r:?}").to_lowercase()).collect()
    }
}
