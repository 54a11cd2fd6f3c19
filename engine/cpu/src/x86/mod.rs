//! x86 and x64.

mod assembly;
mod disassembly;
mod register_display;
mod register_names;
pub mod unwind;

pub use assembly::{AssembleError, assemble};
pub use disassembly::{Callee, Flow, Instruction, LONGEST_INSTRUCTION, Layout};
pub use register_display::{MaskGroup, default_mask, mask_groups, register_lines};
pub use register_names::{NamedRegister, RegisterKind};
