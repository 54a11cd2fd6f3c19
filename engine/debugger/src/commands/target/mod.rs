//! The machine, and what the process holds.

pub mod process;
pub mod system;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["!vprot"], "!vprot Address",
        "Shows the state and protection of the region at an address.",
        "!vprot @$csp", process::protection)
        .needs(&[MemoryMap]),
    row(&["vertarget"], "vertarget",
        "Describes the machine that the dump is from.",
        "vertarget", system::version)
        .needs(&[System]),
    row(&[".time"], ".time",
        "Shows when the dump was taken, and how long the system and the process had run.",
        ".time", system::time)
        .needs(&[System]),
    row(&["||"], "||",
        "Names the dump.",
        "||", system::status)
        .effects(&[RevealsPaths]),
    row(&["!handle"], "!handle [Handle [Flags [Type]]]",
        "Lists handles. Flags: 1 type, 2 access and counts, 4 name.",
        "!handle 0 f Event", process::handles)
        .needs(&[Handles]).effects(&[RevealsPaths]),
];
