//! The registers of the selected frame.

use wdbg_cpu::{NamedRegister, RegisterKind};
use wdbg_model::{Arch, Registers};

use super::{FrameId, Result};
use crate::{Session, language};

/// Whole registers that are other names for some bits, by the starts of their names.
const VIEWS: [&str; 4] = ["mm", "w", "x29", "x30"];
/// Those that control debugging and floating point.
const CONTROLS: [&str; 5] = ["dr", "fpc", "fps", "fpt", "mxcsr"];

/// What commands act on.
pub struct Context {
    pub frame: FrameId,
    /// Whether the stack starts from the registers that were saved with the exception.
    pub is_exception: bool,
}

pub struct RegisterValue {
    pub name: String,
    pub bits: u32,
    /// `None` if it was not captured, or is lost in this frame.
    pub value: Option<u128>,
    /// As `r` shows it, if it is no integer.
    pub floats: Option<String>,
    /// Whether it is a part of another register.
    pub is_view: bool,
    pub is_general: bool,
}

impl Session {
    pub fn processor(&self) -> Arch {
        self.arch()
    }

    pub fn context(&self) -> Context {
        let is_exception = self.scope.context.as_ref().is_some_and(|it| it.is_exception);
        Context { frame: self.selection(), is_exception }
    }

    pub fn registers_of_threads(&self) -> Vec<Registers> {
        self.threads().iter().filter_map(|thread| self.thread_registers(thread.index).ok()).collect()
    }

    /// Below the top of the stack, only those that unwinding recovers are known.
    pub fn frame_registers(&self) -> Result<Registers> {
        if self.scope.frame == 0 {
            return Ok(self.registers()?);
        }
        Ok(self.current_frame()?.ok_or("The stack has no such frame.")?.physical.recovered.clone())
    }
}

impl RegisterValue {
    pub fn all(registers: &Registers) -> impl Iterator<Item = Self> {
        language::registers::all(registers.arch).filter_map(|(name, _)| {
            let register = NamedRegister::find(registers.arch, &name)?;
            let is_among = |starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
            let is_integer = matches!(register.kind, RegisterKind::Whole | RegisterKind::Part);
            let is_view =
                matches!(register.kind, RegisterKind::Part | RegisterKind::Float) || is_among(&VIEWS);
            Some(RegisterValue {
                bits: register.bits,
                value: register.get(registers),
                floats: (!is_integer).then(|| register.format(registers)),
                is_view,
                is_general: is_integer && !is_view && !is_among(&CONTROLS),
                name,
            })
        })
    }
}
