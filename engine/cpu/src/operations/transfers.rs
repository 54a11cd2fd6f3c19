//! Where the calls and jumps in a run of code go, as far as reading it from top to bottom can tell.

use std::{collections::HashMap, ops::Range};

use wdbg_model::{Arch, Platform, ReadAt, ReadExt, Registers, registers::x86};

use super::{Cell, Input, Operation, Operator, decode, low_bits};
use crate::preserved;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub address: u64,
    pub target: u64,
    /// A jump has none.
    pub return_address: Option<u64>,
}

/// Those that go to one of `targets`: directly, through a pointer at a fixed address, or through a register that was
/// loaded from one. So do the calls of a Windows kernel's retpolines, which are given their target in `r10`.
pub fn transfers_to(arch: Arch, memory: &dyn ReadAt, code: Range<u64>, targets: &[u64]) -> Vec<Transfer> {
    let (mut found, mut known, mut address) = (Vec::new(), Registers::new(arch), code.start);
    while address < code.end {
        let Some((operations, next)) = decode(arch, memory, address) else {
            address += if arch == Arch::Arm64 { 4 } else { 1 };
            continue;
        };
        let mut temporaries = HashMap::new();
        for operation in operations {
            let value = |input| match input {
                Input::Constant(value) => Some(value),
                Input::Cell(cell) => {
                    cell.register().map_or(temporaries.get(&cell.0).copied(), |it| known.get(it))
                }
            };
            let (to, result): (Cell, _) = match operation {
                Operation::Compute { to, operator: Operator::Add, left, right, bits } => {
                    (to, value(left).zip(value(right)).map(|(a, b)| a.wrapping_add(b) & low_bits(bits)))
                }
                Operation::Load { to, address, size } => {
                    (to, value(address).filter(|_| size <= 8).and_then(|at| memory.uint(at, size as u64)))
                }
                Operation::Compute { to, .. } | Operation::Choose { to, .. } => (to, None),
                Operation::Call(target) | Operation::Jump(target) => {
                    let is_call = matches!(operation, Operation::Call(_));
                    let passed = known.get(x86::general(10)).filter(|_| arch == Arch::X64 && is_call);
                    let target =
                        [value(target), passed].into_iter().flatten().find(|it| targets.contains(it));
                    found.extend(target.map(|target| Transfer {
                        address,
                        target,
                        return_address: is_call.then_some(next),
                    }));
                    // What follows a jump is most likely reached from above it.
                    known = preserved(&known, Platform::Windows);
                    continue;
                }
                Operation::Store { .. } | Operation::Branch { .. } | Operation::Return | Operation::Trap => {
                    continue;
                }
            };
            match to.register() {
                Some(register) => known.set(register, result),
                None => temporaries.extend(result.map(|it| (to.0, it))),
            }
        }
        address = next;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET: u64 = 0x5000;

    /// The code is at zero, and a pointer to the target at 0x100.
    fn found(arch: Arch, code: &[u8]) -> Vec<(u64, Option<u64>)> {
        let mut memory = code.to_vec();
        memory.resize(0x100, 0);
        memory.extend(TARGET.to_le_bytes());
        let all = transfers_to(arch, &&memory[..], 0..code.len() as u64, &[TARGET]);
        all.iter().map(|it| (it.address, it.return_address)).collect()
    }

    #[test]
    #[rustfmt::skip]
    fn x64_calls_by_each_route() {
        let code = [
            &b"\xff\x15\xfa\x00\x00\x00"[..], // call [0x100]
            b"\xe8\xf5\x4f\x00\x00",          // call 0x5000
            b"\x4c\x8b\x15\xee\x00\x00\x00",  // mov r10, [0x100]
            b"\xe8\x00\x10\x00\x00",          // call a retpoline
            b"\xe8\x00\x10\x00\x00",          // another call, by which r10 is lost
            b"\xff\x25\xde\x00\x00\x00",      // jmp [0x100]
        ];
        assert_eq!(found(Arch::X64, &code.concat()), [(0, Some(6)), (6, Some(11)), (18, Some(23)), (28, None)]);
    }

    #[test]
    fn x86_keeps_an_import_in_a_register_until_that_changes() {
        // mov esi, [0x100]; call esi; call esi; pop esi; call esi
        let code = b"\x8b\x35\x00\x01\x00\x00\xff\xd6\xff\xd6\x5e\xff\xd6";
        assert_eq!(found(Arch::X86, code), [(6, Some(8)), (8, Some(10))]);
    }

    #[test]
    fn arm64_calls_through_a_page_and_an_offset() {
        // adrp x8, 0; ldr x8, [x8, #0x100]; blr x8; blr x8
        let code = [0x9000_0008_u32, 0xf940_8108, 0xd63f_0100, 0xd63f_0100].map(u32::to_le_bytes);
        assert_eq!(found(Arch::Arm64, &code.concat()), [(8, Some(12))]);
    }
}
