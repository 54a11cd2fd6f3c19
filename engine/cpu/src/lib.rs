//! What is particular to a processor: register names, disassembly and unwinding.

pub mod x86;
