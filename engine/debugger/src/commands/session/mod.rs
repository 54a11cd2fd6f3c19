//! The debugger itself.

pub mod window;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&[".echo"], ".echo Text",
        "Prints text.",
        ".echo done", window::echo),
    row(&[".cls"], ".cls",
        "Clears the output.",
        ".cls", window::clear)
        .effects(&[ChangesState]),
    row(&["q", "qq", "qd"], "q",
        "Ends the session.",
        "q", window::quit)
        .effects(&[ChangesState]),
];
