//! Evaluating expressions.

pub mod evaluate;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["?"], "? Expression",
        "Evaluates a MASM expression.",
        "? poi(@$csp) + 0n16", evaluate::parse)
        .effects(&[RevealsMemory, LoadsSymbols]),
    row(&["n"], "n [8 | 10 | 16]",
        "Shows or sets the radix of numbers that have no prefix.",
        "n 10", evaluate::radix)
        .effects(&[ChangesState]),
];
