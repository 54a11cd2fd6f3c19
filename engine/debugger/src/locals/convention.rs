//! Where a caller leaves a function's arguments.

use wdbg_model::{
    Arch, Register, Registers,
    registers::x86::{CX, DX, general, xmm},
};
use wdbg_symbols::{Signature, VariableKind};

use crate::{
    Session,
    values::{Class, Primitive, Type, Value},
};

/// As at the function's first instruction.
#[derive(Clone, Copy)]
pub enum Slot {
    Register(Register),
    /// So far above the stack pointer.
    Stack(u64),
}

pub struct Argument {
    pub ty: Type,
    pub slot: Slot,
}

impl Argument {
    pub fn value(&self, registers: &Registers) -> Option<Value> {
        Some(match self.slot {
            Slot::Register(register) => {
                let bytes = registers.get(register)?.to_le_bytes().map(Some);
                Value::held(self.ty.clone(), bytes.into_iter().take(self.ty.size() as usize))
            }
            Slot::Stack(offset) => Value::at(self.ty.clone(), registers.sp()?.wrapping_add(offset)),
        })
    }
}

impl Session {
    /// Those of the function that starts at an address, `this` first, and then some more of these types. `None` if it
    /// takes or returns a structure, since the symbols do not say whether that travels by its address.
    pub(crate) fn arguments_of(&self, function: u64, more: &[Type]) -> Option<Vec<Argument>> {
        let Signature { convention, result, parameters } = self.modules.signature(function)?;
        let variables = self.variables_at(function, 0, false)?;
        let this = variables.iter().find(|it| it.kind == VariableKind::Parameter && &*it.name == "this");
        // The list of a function that takes any number ends with one that has no type.
        let declared = parameters.into_iter().map(|it| it.ty).filter(|it| it.size() > 0);
        let types =
            Vec::from_iter(this.map(|it| it.ty.clone()).into_iter().chain(declared).chain(more.to_vec()));
        if types.iter().chain([&result]).any(|it| it.record().is_some() || it.size() > Primitive::UINT64.size)
        {
            return None;
        }
        let is_float = |ty: &Type| ty.class() == Some(Class::Float);
        let (mut free, mut offset) = match (self.arch(), convention?) {
            (Arch::X64, _) => (vec![general(9), general(8), DX, CX], 0x28),
            (Arch::X86, "cdecl" | "stdcall") => (vec![], 4),
            (Arch::X86, "thiscall") => (vec![CX], 4),
            (Arch::X86, "fastcall") => (vec![DX, CX], 4),
            _ => return None,
        };
        let (arch, word) = (self.arch(), self.arch().pointer_size());
        let place = |(ty, position): (Type, u8)| {
            let fits = arch == Arch::X64 || !is_float(&ty) && ty.size() <= word;
            let slot = match fits.then(|| free.pop()).flatten() {
                Some(_) if is_float(&ty) => Slot::Register(xmm(position)),
                Some(register) => Slot::Register(register),
                None => {
                    let next = offset + ty.size().next_multiple_of(word);
                    Slot::Stack(std::mem::replace(&mut offset, next))
                }
            };
            Argument { ty, slot }
        };
        Some(types.into_iter().zip(0..u8::MAX).map(place).collect())
    }
}
