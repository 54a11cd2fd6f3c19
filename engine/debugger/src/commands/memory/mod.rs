//! Showing, searching and changing memory.

pub mod display;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["db", "dw", "dW", "dd", "dc", "dq", "dp"], "d{b|w|W|d|c|q|p} [/c Width] [Range]",
        "Shows memory as bytes, words, dwords, qwords or pointers; b, W and c add its characters.",
        "dd /c 2 @$csp L8", display::numbers)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&["dps", "dds", "dqs"], "d{p|d|q}s [Range]",
        "Shows pointers, dwords or qwords with the symbols that they point to.",
        "dps @$csp L8", display::pointers)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&["da", "du"], "d{a|u} [/c Width] [Range]",
        "Shows an ASCII or a UTF-16 string.",
        "da @$csp", display::string)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
];
