//! Threads and the process.

pub mod list;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["~"], "~[Number | . | # | * | ~[Id] | [Expression]] [s | k... | r...]",
        "Lists threads, switches to one (s), or runs k or r for those selected.",
        "~*k", list::parse)
        .needs(&[Threads]).effects(&[ChangesState, LoadsSymbols]),
    row(&[".ttime"], ".ttime",
        "Shows when the current thread started and how long it has run.",
        ".ttime", list::times)
        .needs(&[Threads]),
    row(&["|"], "|[Number | . | # | * | ~[Id] | [Expression]] [s]",
        "Shows the process.",
        "|", super::target::process::status)
        .needs(&[Process]).effects(&[ChangesState, RevealsPaths]),
];
