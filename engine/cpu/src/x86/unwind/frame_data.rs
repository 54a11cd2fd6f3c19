//! x86 frames that the PDB describes.

use wdbg_model::{Arch, Register, registers::x86::*};
use wdbg_symbols::{FrameLayout, FrameRule};

use super::{Step, program};
use crate::walk::{Cursor, Method};

const VARIABLES: [(&str, Register); 6] =
    [("$eip", IP), ("$esp", SP), ("$ebp", BP), ("$ebx", BX), ("$esi", SI), ("$edi", DI)];
/// How far above its expected place a return address is sought.
const SEARCH_LIMIT: u64 = 0x400;

impl Step<'_> {
    pub(super) fn layout(&self) -> Option<FrameLayout> {
        let address = Some(self.lookup_address()).filter(|_| self.arch == Arch::X86)?;
        self.symbols_at(address).and_then(|(symbols, rva)| symbols.frame_layout(rva))
    }

    pub(super) fn by_frame_data(&self) -> Option<Cursor> {
        let layout = self.layout()?;
        match &layout.rule {
            FrameRule::Program(text) => self.run(text, &layout),
            FrameRule::FramePointer => self.by_prologue().or_else(|| self.through_ebp(Method::UnwindData)),
            &FrameRule::Omitted { saves_ebp, in_prologue } => {
                let size = if in_prologue {
                    0
                } else {
                    u64::from(layout.locals) + u64::from(layout.saved_registers)
                };
                let (slot, found_by) = self.find_return_address(size)?;
                let mut registers = self.cursor.registers.clone();
                if saves_ebp && !in_prologue {
                    // Where it was saved is not recorded, but it is the one that points further up the stack.
                    let saved = (slot - size..slot - u64::from(layout.locals)).step_by(4);
                    let saved = saved.filter_map(|at| self.pointer(at));
                    registers.set(BP, saved.filter(|ebp| (slot..self.stack.end).contains(ebp)).min());
                }
                self.returning(registers, slot, found_by)
            }
        }
    }

    fn run(&self, text: &str, layout: &FrameLayout) -> Option<Cursor> {
        let mut found_by = Method::UnwindData;
        let input = |name: &str| match name {
            ".raSearch" | ".raSearchStart" => {
                let slot;
                (slot, found_by) =
                    self.find_return_address(u64::from(layout.locals) + u64::from(layout.saved_registers))?;
                Some(slot)
            }
            ".cbLocals" => Some(layout.locals.into()),
            ".cbParams" => Some(layout.parameters.into()),
            ".cbSavedRegs" => Some(layout.saved_registers.into()),
            ".cbCalleeParams" => self.cursor.callee_arguments.map(u64::from),
            _ => self.cursor.registers.get(VARIABLES.iter().find(|it| it.0 == name)?.1),
        };
        let assigned = program::run(text, self.arch, self.program.memory(), input)?;
        let mut registers = self.cursor.registers.clone();
        registers.set(IP, None);
        for (name, register) in VARIABLES {
            if let Some(&value) = assigned.get(name) {
                registers.set(register, value);
            }
        }
        Some(Cursor { registers, found_by, is_interrupted: false, callee_arguments: Some(layout.parameters) })
    }

    /// The place of the return address, above `size` bytes of locals and saved registers.
    ///
    /// Below those are the arguments of the call in progress, unless the compiler counted room for them
    /// among the locals. More may be left from earlier calls, or be on their way to the next.
    fn find_return_address(&self, size: u64) -> Option<(u64, Method)> {
        let lowest = self.sp + size;
        let above_arguments = lowest + u64::from(self.cursor.callee_arguments.unwrap_or(0));
        let holds_one = |&slot: &u64| self.pointer(slot).is_some_and(|it| self.may_return_from_here(it));
        if let Some(slot) = [above_arguments, lowest].into_iter().find(holds_one) {
            return Some((slot, Method::UnwindData));
        }
        let Some(slot) = (lowest..self.stack.end.min(lowest + SEARCH_LIMIT)).step_by(4).find(holds_one)
        else {
            // A thread's first function returns to nowhere.
            return (self.pointer(above_arguments)? == 0).then_some((above_arguments, Method::UnwindData));
        };
        let is_confirmed = self.call_before(self.pointer(slot)?).is_call();
        Some((slot, if is_confirmed { Method::UnwindData } else { Method::Scan }))
    }
}
