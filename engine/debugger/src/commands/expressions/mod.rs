//! Evaluating expressions.

mod evaluate;
mod formats;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["?"], "? [Expression]",
        "Evaluates an expression. Alone, it sums up the commands.",
        "? poi(@$csp) + 0n16", evaluate::parse)
        .effects(&[RevealsMemory, LoadsSymbols]),
    row(&["??"], "?? Expression",
        "Evaluates a C++ expression, and shows its type.",
        "?? ((short *)@$csp)[1] * 2.5", evaluate::typed)
        .effects(&[RevealsMemory, WritesMemory, LoadsSymbols]),
    row(&[".formats"], ".formats Expression",
        "Shows a value in each radix, and as characters, a time and floating point.",
        ".formats 5ab38077", formats::parse)
        .effects(&[RevealsMemory, LoadsSymbols]),
    row(&[".expr"], ".expr [/q] [/s masm | /s c++]",
        "Shows or sets the syntax of expressions; /q lists both.",
        ".expr /s masm", evaluate::evaluator)
        .effects(&[ChangesState]),
    row(&["n"], "n [8 | 10 | 16]",
        "Shows or sets the radix of numbers that have no prefix.",
        "n 10", evaluate::radix)
        .effects(&[ChangesState]),
];
