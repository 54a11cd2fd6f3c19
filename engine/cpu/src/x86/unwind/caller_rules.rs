//! Frames that a Breakpad file's `STACK CFI` records describe.

use wdbg_model::{Arch, registers::x86::*};
use wdbg_symbols::CallerRules;

use super::{Step, program};
use crate::{
    walk::{Cursor, Method},
    x86::register_names::NamedRegister,
};

impl Step<'_> {
    pub(super) fn by_caller_rules(&self) -> Option<Cursor> {
        let address = self.lookup_address();
        let rva = (address - self.program.module_base(address)?) as u32;
        let rules = self.program.unwind_rules(address)?.caller_rules(rva)?;
        if !self.cursor.is_interrupted {
            return self.follow(&rules);
        }
        // Rules made from x64 unwind data often hold for a function's body only, and a leaf has none.
        let is_frameless = self.arch == Arch::X64 && rules.is_empty();
        let caller = if is_frameless {
            self.returning(self.cursor.registers.clone(), self.sp, Method::UnwindData)
        } else {
            self.by_running_to_return().or_else(|| self.follow(&rules))
        };
        caller.filter(|caller| caller.registers.ip().is_some_and(|ip| self.may_be_return_address(ip)))
    }

    fn follow(&self, rules: &CallerRules) -> Option<Cursor> {
        let evaluate = |expression: &str, frame_address: Option<u64>| {
            program::evaluate(expression, self.arch, self.program.memory(), |name| match name {
                ".cfa" => frame_address,
                _ => NamedRegister::find(self.arch, name.trim_start_matches('$'))?
                    .get(&self.cursor.registers)?
                    .try_into()
                    .ok(),
            })
        };
        let frame_address = Some(evaluate(rules.get(".cfa")?, None)?);
        let mut registers = self.cursor.registers.clone();
        registers.set(SP, frame_address);
        registers.set(IP, Some(evaluate(rules.get(".ra")?, frame_address)?));
        let mut restored = Vec::new();
        for (name, expression) in rules {
            if let Some(named) = NamedRegister::find(self.arch, name) {
                registers.set(named.register, evaluate(expression, frame_address));
                restored.push(named.register);
            }
        }
        // Many tools write rules for the return address alone.
        Some(Cursor::new(registers, Method::UnwindData, None).sure_only_of(|it| restored.contains(&it)))
    }
}
