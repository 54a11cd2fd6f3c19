//! Fits operands to one form of an instruction. The encoder itself refuses the wrong registers and distances.

use iced_x86::{Code, Encoder, Instruction, OpCodeInfo, OpCodeOperandKind as Slot, OpKind, Register};
use wdbg_model::Arch;

use super::{Operand, Site, Statement, operand::Memory, spelling};

pub(super) struct Encoding {
    pub form: &'static OpCodeInfo,
    pub bytes: Vec<u8>,
    pub can_lock: bool,
}

impl Statement {
    pub(super) fn encodings(&self, site: Site) -> Vec<Encoding> {
        let mut encodings = Vec::new();
        for (name, operands) in self.readings() {
            encodings
                .extend(spelling::forms(&name, site.arch).filter_map(|it| self.encode(it, &operands, site)));
        }
        encodings
    }

    fn encode(&self, form: &'static OpCodeInfo, operands: &[Operand], site: Site) -> Option<Encoding> {
        let mut instruction = Instruction::new();
        instruction.set_code(form.code());
        instruction.set_has_lock_prefix(self.prefixes.lock);
        instruction.set_has_repe_prefix(self.prefixes.repe);
        instruction.set_has_repne_prefix(self.prefixes.repne);
        instruction.set_segment_prefix(self.prefixes.hint);
        let operands = with_implied(form, operands, site.arch)?;
        for (position, (&slot, &operand)) in (0..).zip(form.op_kinds().iter().zip(&operands)) {
            let kind = match operand {
                Operand::Register(register) => {
                    instruction.set_op_register(position, register);
                    OpKind::Register
                }
                Operand::Memory(memory) => set_memory(&mut instruction, slot, memory, site)?,
                Operand::Number { value, is_short } => {
                    set_number(&mut instruction, position, slot, value, is_short)?
                }
                Operand::Far { selector, offset } => {
                    instruction.set_far_branch_selector(selector.try_into().ok()?);
                    instruction.set_far_branch32(signed(offset, 32)? as u32);
                    OpKind::FarBranch32
                }
            };
            instruction.set_op_kind(position, kind);
        }
        // Its one-byte form is `nop`, which would not clear the upper half of `rax`.
        let is_nop = form.code() == Code::Xchg_r32_EAX && instruction.op0_register() == Register::EAX;
        if is_nop && site.arch == Arch::X64 {
            return None;
        }
        let bytes =
            match operands.iter().find_map(|it| if let Operand::Memory(it) = it { Some(it) } else { None }) {
                Some(memory) => encode_with_memory(instruction, memory, site),
                None => encode(&instruction, site),
            }?;
        let can_lock = form.can_use_lock_prefix() && instruction.op0_kind() == OpKind::Memory;
        Some(Encoding { form, bytes, can_lock })
    }
}

fn encode(instruction: &Instruction, site: Site) -> Option<Vec<u8>> {
    let mut encoder = Encoder::new(8 * site.arch.pointer_size() as u32);
    encoder.encode(instruction, site.address).ok()?;
    Some(encoder.take_buffer())
}

/// On x64, an address without registers is relative to the instruction if it can be.
fn encode_with_memory(instruction: Instruction, memory: &Memory, site: Site) -> Option<Vec<u8>> {
    let relative_to = |target| {
        let mut relative = instruction;
        relative.set_memory_base(Register::RIP);
        relative.set_memory_displacement64(target);
        encode(&relative, site)
    };
    let is_flat = !matches!(memory.segment, Register::FS | Register::GS);
    match (memory.base, memory.index) {
        (Register::RIP, _) => {
            let next = site.address.wrapping_add(relative_to(site.address)?.len() as u64);
            relative_to(next.wrapping_add(memory.displacement))
        }
        (Register::None, Register::None) if site.arch == Arch::X64 && is_flat => {
            relative_to(memory.displacement).or_else(|| encode(&instruction, site))
        }
        _ => encode(&instruction, site),
    }
}

/// One operand for each slot of the form. A string instruction may leave out all of its own, or its accumulator.
fn with_implied(form: &OpCodeInfo, operands: &[Operand], arch: Arch) -> Option<Vec<Operand>> {
    let slots = form.op_kinds();
    if operands.len() == slots.len() {
        return Some(operands.into());
    }
    if !form.code().is_string_instruction() && form.code() != Code::Xlat_m8 {
        return None;
    }
    let mut written = operands.iter().copied();
    let at = |x86, x64| {
        let base = if arch == Arch::X64 { x64 } else { x86 };
        Operand::Memory(Memory { base, scale: 1, ..Memory::default() })
    };
    let operand = |slot: &Slot| match slot {
        Slot::al => Some(Operand::Register(Register::AL)),
        Slot::ax => Some(Operand::Register(Register::AX)),
        Slot::eax => Some(Operand::Register(Register::EAX)),
        Slot::rax => Some(Operand::Register(Register::RAX)),
        Slot::dx => Some(Operand::Register(Register::DX)),
        _ if !operands.is_empty() => written.next(),
        Slot::seg_rSI => Some(at(Register::ESI, Register::RSI)),
        Slot::es_rDI => Some(at(Register::EDI, Register::RDI)),
        _ => Some(at(Register::EBX, Register::RBX)),
    };
    slots.iter().map(operand).collect::<Option<_>>().filter(|_| written.next().is_none())
}

fn set_memory(instruction: &mut Instruction, slot: Slot, memory: Memory, site: Site) -> Option<OpKind> {
    let size = instruction.op_code().memory_size().size();
    if size != 0 && memory.size.is_some_and(|written| written != size) {
        return None;
    }
    let is_plain = memory.index == Register::None && memory.displacement == 0;
    let is_in_es = matches!(memory.segment, Register::None | Register::ES);
    let kind = match (slot, memory.base) {
        (Slot::es_rDI, Register::DI) if is_plain && is_in_es => return Some(OpKind::MemoryESDI),
        (Slot::es_rDI, Register::EDI) if is_plain && is_in_es => return Some(OpKind::MemoryESEDI),
        (Slot::es_rDI, Register::RDI) if is_plain && is_in_es => return Some(OpKind::MemoryESRDI),
        (Slot::seg_rSI, Register::SI) if is_plain => OpKind::MemorySegSI,
        (Slot::seg_rSI, Register::ESI) if is_plain => OpKind::MemorySegESI,
        (Slot::seg_rSI, Register::RSI) if is_plain => OpKind::MemorySegRSI,
        _ => OpKind::Memory,
    };
    let registers = [memory.base, memory.index];
    let address_size = registers.iter().map(|it| it.size() as u32).find(|&size| size != 0);
    let address_size = address_size.unwrap_or(site.arch.pointer_size() as u32);
    if !matches!(address_size, 2 | 4 | 8) {
        return None;
    }
    let displacement = signed(memory.displacement, 8 * address_size)?;
    let has_base = memory.base != Register::None || address_size == 2;
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(if slot == Slot::seg_rBX_al && is_plain {
        Register::AL
    } else {
        memory.index
    });
    instruction.set_memory_index_scale(memory.scale);
    // The encoder widens a one-byte displacement as needed.
    instruction.set_memory_displ_size(if has_base { (displacement != 0).into() } else { address_size });
    instruction.set_memory_displacement64(if has_base {
        displacement as u64
    } else {
        site.arch.truncate(displacement as u64)
    });
    if memory.segment != Register::None && memory.segment != instruction.memory_segment() {
        instruction.set_segment_prefix(memory.segment);
    }
    Some(kind)
}

fn set_number(
    instruction: &mut Instruction,
    position: u32,
    slot: Slot,
    value: u64,
    is_short: Option<bool>,
) -> Option<OpKind> {
    if is_short.is_some_and(|is_short| is_short != matches!(slot, Slot::br32_1 | Slot::br64_1)) {
        return None;
    }
    let is_second =
        position > 0 && matches!(instruction.op_kind(position - 1), OpKind::Immediate8 | OpKind::Immediate16);
    // The bits of the operand, and those that are stored.
    let (kind, bits, stored) = match slot {
        Slot::br32_1 | Slot::br32_4 => {
            instruction.set_near_branch32(signed(value, 32)? as u32);
            return Some(OpKind::NearBranch32);
        }
        Slot::br64_1 | Slot::br64_4 => {
            instruction.set_near_branch64(value);
            return Some(OpKind::NearBranch64);
        }
        Slot::imm8 if is_second => (OpKind::Immediate8_2nd, 8, 8),
        Slot::imm8 | Slot::imm8_const_1 => (OpKind::Immediate8, 8, 8),
        Slot::imm16 => (OpKind::Immediate16, 16, 16),
        Slot::imm32 => (OpKind::Immediate32, 32, 32),
        Slot::imm64 => (OpKind::Immediate64, 64, 64),
        Slot::imm8sex16 => (OpKind::Immediate8to16, 16, 8),
        Slot::imm8sex32 => (OpKind::Immediate8to32, 32, 8),
        Slot::imm8sex64 => (OpKind::Immediate8to64, 64, 8),
        Slot::imm32sex64 => (OpKind::Immediate32to64, 64, 32),
        _ => return None,
    };
    let value = signed(value, bits).filter(|&value| signed(value as u64, stored) == Some(value))?;
    instruction.set_op_kind(position, kind);
    instruction.try_set_immediate_i64(position, value).ok().map(|()| kind)
}

/// A value that fits in some bits, with a sign or without, as those bits read with one.
fn signed(value: u64, bits: u32) -> Option<i64> {
    let spare = 64 - bits;
    let extended = ((value << spare) as i64) >> spare;
    (value << spare >> spare == value || extended == value as i64).then_some(extended)
}
