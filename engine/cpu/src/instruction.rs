//! An instruction of any processor.

use wdbg_model::{Arch, ReadAt, Registers};

use crate::{arm64, x86};

/// Gives `module!symbol+0x12` or `module+0x1234` for an address inside a module.
pub(crate) type Namer<'a> = &'a dyn Fn(u64) -> Option<String>;

/// The columns of a line.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub hides_bytes: bool,
    /// Whether to leave room for long instructions, and not try to fit 80 columns.
    pub is_wide: bool,
}

impl Layout {
    /// What stands for an instruction of which only these bytes can be read.
    pub fn unreadable(self, arch: Arch, bytes: &[u8]) -> String {
        match arch {
            Arch::Arm64 => if self.hides_bytes { "???" } else { "?? ???" }.into(),
            Arch::X86 | Arch::X64 => x86::Instruction::unreadable(self, bytes),
        }
    }
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call(Callee),
    /// To this address, or to the next instruction.
    Branch(u64),
    Jump(u64),
    Return,
    /// To a place that the instruction alone does not tell, as with a jump table.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    At(u64),
    /// The address of a pointer to it.
    Through(u64),
    Unknown,
}

/// What an instruction does, other than a call, before the next one runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detour {
    /// Each round is a single step.
    Repeat,
    SystemCall,
    /// It is there to stop in a debugger.
    Breakpoint,
}

/// One decoded instruction, or the bytes up to where the next may start.
#[derive(Clone)]
pub struct Instruction(Decoded);

#[derive(Clone)]
enum Decoded {
    X86(x86::Instruction),
    Arm64(arm64::Instruction),
}

impl Instruction {
    /// `None` if its bytes are unreadable. An invalid encoding prints as `???`.
    pub fn decode(arch: Arch, memory: &dyn ReadAt, address: u64) -> Option<Self> {
        match arch {
            Arch::Arm64 => arm64::Instruction::decode(memory, address).map(Decoded::Arm64),
            Arch::X86 | Arch::X64 => x86::Instruction::decode(arch, memory, address).map(Decoded::X86),
        }
        .map(Instruction)
    }

    /// As [`Instruction::decode`], for 16-bit x86 code.
    pub fn decode_real_mode(arch: Arch, memory: &dyn ReadAt, address: u64) -> Option<Self> {
        x86::Instruction::decode_real_mode(arch, memory, address).map(Decoded::X86).map(Instruction)
    }

    pub fn with_layout(mut self, layout: Layout) -> Self {
        match &mut self.0 {
            Decoded::X86(it) => it.layout = layout,
            Decoded::Arm64(it) => it.layout = layout,
        }
        self
    }

    pub fn address(&self) -> u64 {
        match &self.0 {
            Decoded::X86(it) => it.address(),
            Decoded::Arm64(it) => it.address,
        }
    }

    pub fn next_address(&self) -> u64 {
        match &self.0 {
            Decoded::X86(it) => it.next_address(),
            Decoded::Arm64(it) => it.address.wrapping_add(it.size()),
        }
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        match &self.0 {
            Decoded::X86(it) => it.size(),
            Decoded::Arm64(it) => it.size(),
        }
    }

    pub fn is_valid(&self) -> bool {
        match &self.0 {
            Decoded::X86(it) => it.is_valid(),
            Decoded::Arm64(it) => it.is_valid(),
        }
    }

    pub fn is_return(&self) -> bool {
        match &self.0 {
            Decoded::X86(it) => it.is_return(),
            Decoded::Arm64(it) => it.flow() == Flow::Return,
        }
    }

    pub fn flow(&self) -> Flow {
        match &self.0 {
            Decoded::X86(it) => it.flow(),
            Decoded::Arm64(it) => it.flow(),
        }
    }

    pub fn detour(&self) -> Option<Detour> {
        match &self.0 {
            Decoded::X86(it) => it.detour(),
            Decoded::Arm64(it) => it.detour(),
        }
    }

    /// Where a direct call or jump goes.
    pub fn branch_target(&self) -> Option<u64> {
        match &self.0 {
            Decoded::X86(it) => it.branch_target(),
            Decoded::Arm64(it) => it.branch_target(),
        }
    }

    /// All of a `u` line after the address and its one space.
    pub fn text(&self, name: Namer) -> String {
        match &self.0 {
            Decoded::X86(it) => it.text(name),
            Decoded::Arm64(it) => it.text(name),
        }
    }

    /// The line as `r` shows it: on x86 and x64, with the memory that it is about to use or where it will go.
    pub fn text_in_context(&self, name: Namer, registers: &Registers, memory: &dyn ReadAt) -> String {
        match &self.0 {
            Decoded::X86(it) => it.text_in_context(name, registers, memory),
            Decoded::Arm64(it) => it.text(name),
        }
    }

    /// The lower-case names of the registers that `r.` shows, repeats included. On ARM64 it shows none.
    pub fn register_names(&self) -> Vec<String> {
        match &self.0 {
            Decoded::X86(it) => it.register_names(),
            Decoded::Arm64(_) => Vec::new(),
        }
    }

    /// Those of its memory operands, each `None` if it needs a register that is not known.
    pub fn effective_addresses(&self, registers: &Registers) -> impl Iterator<Item = Option<u64>> {
        match &self.0 {
            Decoded::X86(it) => Vec::from_iter(it.effective_addresses(registers)),
            Decoded::Arm64(it) => Vec::from_iter(it.effective_address(registers)),
        }
        .into_iter()
    }
}
