//! Disassembly.

pub mod unassemble;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["u"], "u [Range]",
        "Disassembles.",
        "u @$ip L4", unassemble::unassemble)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
];

#[derive(Default)]
pub struct Options {}
