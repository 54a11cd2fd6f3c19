//! Which of a caller's registers are really its own, rather than left over from the calls that it made.

use wdbg_model::{Arch, Register, Registers, registers::x86::*};

use super::Step;
use crate::walk::Cursor;

/// Those that a function must give back as it found them.
fn nonvolatile(arch: Arch) -> impl Iterator<Item = Register> {
    let of_x64 = (12..16).map(general).chain((6..16).map(xmm)).filter(move |_| arch == Arch::X64);
    [BX, BP, SI, DI].into_iter().chain(of_x64)
}

/// What is left of some registers during a call.
pub fn preserved(registers: &Registers) -> Registers {
    let mut left = Registers::new(registers.arch);
    nonvolatile(registers.arch).chain([IP, SP]).for_each(|it| left.set_wide(it, registers.get_wide(it)));
    left
}

impl Cursor {
    /// For a step that did not learn where the function saved the other registers.
    pub(super) fn sure_only_of(self, is_sure: impl Fn(Register) -> bool) -> Self {
        Cursor { doubted: nonvolatile(self.registers.arch).filter(|&it| !is_sure(it)).collect(), ..self }
    }
}

impl Step<'_> {
    /// The caller's, given those of this frame.
    pub fn recovered(&self, own: &Registers, caller: &Cursor) -> Registers {
        let mut recovered = Registers::new(self.arch);
        for register in nonvolatile(self.arch).filter(|it| !caller.doubted.contains(it)).chain([IP, SP]) {
            let value = caller.registers.get_wide(register);
            let was_restored = value != self.cursor.registers.get_wide(register);
            if was_restored || own.get_wide(register).is_some() || register == IP {
                recovered.set_wide(register, value);
            }
        }
        recovered
    }

    /// A doubted EBP is right after all if the frame's own rules find its return address just above.
    pub fn confirm_frame_pointer(&self, own: &mut Registers, caller: &Cursor) {
        let ebp = self.cursor.registers.get(BP);
        if self.arch == Arch::X86
            && !caller.found_by.is_guess()
            && ebp.map(|it| it + 8) == caller.registers.sp()
        {
            own.set(BP, ebp);
        }
    }
}
