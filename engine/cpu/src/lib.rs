//! What is particular to a processor: register names, assembly, disassembly and unwinding.

mod float;
mod walk;
mod x86;

pub use float::{away_if_halfway, extended_to_double, general as format_float};
pub use walk::{Frame, Method, Program, Walk};
pub use x86::{
    AssembleError, Callee, Flow, Instruction, LONGEST_INSTRUCTION, Layout, MaskGroup, NamedRegister,
    RegisterKind, assemble, default_mask, mask_groups, register_lines,
};
