//! `CONTEXT` records, and a kernel's special registers. A context may be longer than its structure, when extended state
//! follows, or shorter; a register is known only if its flag is set and its bytes are there.

use std::ops::Range;

use wdbg_model::{
    Arch, ReadAt, ReadExt, Register, Registers,
    registers::{
        arm64,
        x86::{self, *},
    },
};

const IS_X86: u32 = 0x1_0000;
const IS_X64: u32 = 0x10_0000;
const IS_ARM64: u32 = 0x40_0000;
/// Breakpad wrote a layout of its own before it took up that of Windows.
const IS_OLD_ARM64: u32 = 0x8000_0000;
const X64_FLAGS_OFFSET: u64 = 0x30;
const X86_SIZE: u64 = 0x2cc;
const X64_SIZE: u64 = 0x4d0;
const ARM64_SIZE: u64 = 0x390;

const CONTROL: u32 = 0x1;
const INTEGER: u32 = 0x2;
const SEGMENTS: u32 = 0x4;
const FLOATING_POINT: u32 = 0x8;
const DEBUG_REGISTERS: u32 = 0x10;
const EXTENDED_REGISTERS: u32 = 0x20;
const ARM64_FLOATING_POINT: u32 = 0x4;
const ARM64_DEBUG_REGISTERS: u32 = 0x8;
const ARM64_X18: u32 = 0x10;

/// The processor that a record names in its flags.
pub fn context_arch(context: &impl ReadAt) -> Option<Arch> {
    [(X64_FLAGS_OFFSET, IS_X64, Arch::X64), (0, IS_X86, Arch::X86), (0, IS_ARM64, Arch::Arm64)]
        .into_iter()
        .find_map(|(offset, processor, arch)| names(context, offset, processor).then_some(arch))
        .or_else(|| is_old_arm64(context).then_some(Arch::Arm64))
}

pub fn is_x64_context(context: &impl ReadAt) -> bool {
    names(context, X64_FLAGS_OFFSET, IS_X64)
}

fn names(context: &impl ReadAt, flags_offset: u64, processor: u32) -> bool {
    context.u32(flags_offset).is_some_and(|flags| flags & 0x7f_ff00 == processor)
}

fn is_old_arm64(context: &impl ReadAt) -> bool {
    context.u64(0).is_some_and(|flags| flags & !0xff == IS_OLD_ARM64.into())
}

pub fn context_size(arch: Arch) -> u64 {
    match arch {
        Arch::X86 => X86_SIZE,
        Arch::X64 => X64_SIZE,
        Arch::Arm64 => ARM64_SIZE,
    }
}

pub fn read_context(arch: Arch, context: &impl ReadAt) -> Registers {
    read_groups(arch, context, 0)
}

/// It has the general registers, whatever its flags say.
pub fn read_unflagged_context(arch: Arch, context: &impl ReadAt) -> Registers {
    read_groups(arch, context, CONTROL | INTEGER)
}

fn read_groups(arch: Arch, context: &impl ReadAt, implied: u32) -> Registers {
    let bytes = context.bytes_up_to(0, X64_SIZE);
    let flags = bytes.u32(flags_offset(arch)).unwrap_or(0) | implied;
    let mut registers = Registers::new(arch);
    let layout =
        if arch == Arch::Arm64 && is_old_arm64(context) { Layout::old_arm64() } else { Layout::of(arch) };
    for Field { register, place, .. } in layout.0.into_iter().filter(|it| flags & it.flags != 0) {
        registers.set_wide(register, bytes.get(place).map(little_endian));
    }
    registers
}

/// A group of registers gets its flag only if all of them are known.
pub fn write_context(registers: &Registers) -> Vec<u8> {
    let arch = registers.arch;
    let mut bytes = vec![0; context_size(arch) as usize];
    let (mut present, mut incomplete) = (0, 0);
    for Field { register, flags, place } in Layout::of(arch).0 {
        present |= flags;
        match registers.get_wide(register) {
            Some(value) => bytes[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]),
            None => incomplete |= flags,
        }
    }
    let processor = match arch {
        Arch::X86 => IS_X86,
        Arch::X64 => IS_X64,
        Arch::Arm64 => IS_ARM64,
    };
    let flags = present & !incomplete | processor;
    bytes[flags_offset(arch) as usize..][..4].copy_from_slice(&flags.to_le_bytes());
    bytes
}

pub fn special_registers_size(arch: Arch) -> u64 {
    match arch {
        Arch::X86 => 0x54,
        Arch::X64 => 0xe0,
        Arch::Arm64 => 0xa0,
    }
}

/// Adds those of a `KSPECIAL_REGISTERS`. A kernel keeps its own debug registers there, and not in the context.
pub fn read_special_registers(registers: &mut Registers, special: &impl ReadAt) {
    let bytes = special.bytes_up_to(0, special_registers_size(registers.arch));
    for Field { register, place, .. } in Layout::special(registers.arch).0 {
        registers.set_wide(register, bytes.get(place).map(little_endian));
    }
}

/// Puts those that are known into a `KSPECIAL_REGISTERS`, which holds more that must be kept.
pub fn write_special_registers(registers: &Registers, special: &mut [u8]) {
    for Field { register, place, .. } in Layout::special(registers.arch).0 {
        if let Some((value, bytes)) = registers.get(register).zip(special.get_mut(place)) {
            bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        }
    }
}

fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte))
}

fn flags_offset(arch: Arch) -> u64 {
    if arch == Arch::X64 { X64_FLAGS_OFFSET } else { 0 }
}

struct Field {
    register: Register,
    /// Any of them says that it is filled in.
    flags: u32,
    place: Range<usize>,
}

struct Layout(Vec<Field>);

impl Layout {
    fn of(arch: Arch) -> Self {
        let mut layout = Layout(Vec::new());
        match arch {
            Arch::X86 => layout.x86(),
            Arch::X64 => layout.x64(),
            Arch::Arm64 => layout.arm64(),
        }
        layout
    }

    fn special(arch: Arch) -> Self {
        let (mut layout, word) = (Layout(Vec::new()), arch.pointer_size() as usize);
        if arch == Arch::Arm64 {
            layout.run(0, 0x28, 8, 8, (0..8).map(arm64::bvr));
            layout.run(0, 0x68, 4, 4, (0..8).map(arm64::bcr));
            layout.run(0, 0x88, 8, 8, (0..2).map(arm64::wvr));
            layout.run(0, 0x98, 4, 4, (0..2).map(arm64::wcr));
        } else {
            layout.run(0, 0, word, word, [CR0, CR2, CR3, CR4].into_iter().chain(x86::DEBUG));
            layout.run(0, 11 * word - 2, 2, 2 * word, [GDTL, IDTL]);
            layout.run(0, 11 * word, word, 2 * word, [GDTR, IDTR]);
            layout.run(0, 14 * word, 2, 2, [TR, LDTR]);
            layout.run(0, 0xa0, 8, 8, (arch == Arch::X64).then_some(CR8));
        }
        layout
    }

    fn x86(&mut self) {
        self.run(DEBUG_REGISTERS, 0x04, 4, 4, x86::DEBUG);
        self.run(FLOATING_POINT, 0x1c, 2, 4, [FP_CONTROL, FP_STATUS, FP_TAG]);
        self.run(FLOATING_POINT, 0x28, 4, 8, [FP_IP, FP_DATA]);
        self.run(FLOATING_POINT, 0x2c, 2, 8, [FP_IP_SELECTOR, FP_DATA_SELECTOR]);
        self.run(FLOATING_POINT, 0x2e, 2, 2, [FP_OPCODE]);
        self.run(FLOATING_POINT, 0x38, 10, 10, (0..8).map(st));
        self.run(SEGMENTS, 0x8c, 2, 4, [GS, FS, ES, DS]);
        self.run(INTEGER, 0x9c, 4, 4, [DI, SI, BX, DX, CX, AX]);
        self.run(CONTROL, 0xb4, 4, 4, [BP, IP]);
        self.run(CONTROL, 0xbc, 2, 12, [CS, SS]);
        self.run(CONTROL, 0xc0, 4, 4, [FLAGS, SP]);
        self.run(EXTENDED_REGISTERS, 0xcc + 0x18, 4, 4, [MXCSR]);
        self.run(EXTENDED_REGISTERS, 0xcc + 0xa0, 16, 16, (0..8).map(xmm));
    }

    fn x64(&mut self) {
        self.run(FLOATING_POINT, 0x34, 4, 4, [MXCSR]);
        self.run(CONTROL, 0x38, 2, 10, [CS, SS]);
        // `CONTEXT_FULL` leaves these out because 64-bit code ignores them. WinDbg shows them all the same.
        self.run(SEGMENTS | INTEGER, 0x3a, 2, 2, [DS, ES, FS, GS]);
        self.run(CONTROL, 0x44, 4, 4, [FLAGS]);
        self.run(DEBUG_REGISTERS, 0x48, 8, 8, x86::DEBUG);
        self.run(INTEGER, 0x78, 8, 8, [AX, CX, DX, BX]);
        self.run(CONTROL, 0x98, 8, 8, [SP]);
        self.run(INTEGER, 0xa0, 8, 8, (5..16).map(general));
        self.run(CONTROL, 0xf8, 8, 8, [IP]);
        self.run(FLOATING_POINT, 0x100, 2, 2, [FP_CONTROL, FP_STATUS, FP_TAG, FP_OPCODE]);
        self.run(FLOATING_POINT, 0x108, 4, 8, [FP_IP, FP_DATA]);
        self.run(FLOATING_POINT, 0x10c, 2, 8, [FP_IP_SELECTOR, FP_DATA_SELECTOR]);
        self.run(FLOATING_POINT, 0x120, 10, 16, (0..8).map(st));
        self.run(FLOATING_POINT, 0x1a0, 16, 16, (0..16).map(xmm));
    }

    fn arm64(&mut self) {
        use arm64::{CPSR, FP, FPCR, FPSR, LR, PC, SP, bcr, bvr, v, wcr, wvr, x};

        self.run(CONTROL, 0x04, 4, 4, [CPSR]);
        self.run(INTEGER, 0x08, 8, 8, (0..18).map(x));
        // It got a flag of its own only in later versions of Windows.
        self.run(INTEGER | ARM64_X18, 0x98, 8, 8, [x(18)]);
        self.run(INTEGER, 0xa0, 8, 8, (19..29).map(x));
        self.run(CONTROL, 0xf0, 8, 8, [FP, LR, SP, PC]);
        self.run(ARM64_FLOATING_POINT, 0x110, 16, 16, (0..32).map(v));
        self.run(ARM64_FLOATING_POINT, 0x310, 4, 4, [FPCR, FPSR]);
        self.run(ARM64_DEBUG_REGISTERS, 0x318, 4, 4, (0..8).map(bcr));
        self.run(ARM64_DEBUG_REGISTERS, 0x338, 8, 8, (0..8).map(bvr));
        self.run(ARM64_DEBUG_REGISTERS, 0x378, 4, 4, (0..2).map(wcr));
        self.run(ARM64_DEBUG_REGISTERS, 0x380, 8, 8, (0..2).map(wvr));
    }

    fn old_arm64() -> Self {
        use arm64::{CPSR, FPCR, FPSR, PC, v, x};

        let mut layout = Layout(Vec::new());
        layout.run(INTEGER, 0x08, 8, 8, (0..32).map(x).chain([PC]));
        layout.run(INTEGER, 0x110, 4, 4, [CPSR]);
        layout.run(ARM64_FLOATING_POINT, 0x114, 4, 4, [FPSR, FPCR]);
        layout.run(ARM64_FLOATING_POINT, 0x11c, 16, 16, (0..32).map(v));
        layout
    }

    /// Adds registers of `size` bytes that lie `stride` apart.
    fn run(
        &mut self,
        flags: u32,
        first: usize,
        size: usize,
        stride: usize,
        run: impl IntoIterator<Item = Register>,
    ) {
        let places = (first..).step_by(stride).map(|start| start..start + size);
        self.0.extend(run.into_iter().zip(places).map(|(register, place)| Field { register, flags, place }));
    }
}
