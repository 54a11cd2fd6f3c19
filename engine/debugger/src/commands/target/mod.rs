//! The machine, and what the process holds.

mod file;
mod images;
pub mod machine;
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
    row(&[".time"], ".time [-h Hours]",
        "Shows when the dump was taken, and how long the system and the process had run; -h picks a time zone.",
        ".time", system::time)
        .needs(&[System]),
    row(&["||"], "||[Number | . | # | * | [Expression]] [s]",
        "Names the dump, which is the only system; s switches to it.",
        "||", machine::select)
        .effects(&[RevealsPaths]),
    row(&[".effmach"], ".effmach [. | # | x86 | amd64]",
        "Shows the processor that the target is seen as. It cannot be changed yet.",
        ".effmach .", machine::effective),
    row(&[".dumpdebug"], ".dumpdebug",
        "Shows the dump file's header, its flags and its streams.",
        ".dumpdebug", file::structure)
        .effects(&[RevealsMemory, RevealsPaths]),
    row(&[".imgscan"], ".imgscan [/l] [/v] [/r Range]",
        "Finds the headers of images in memory; /l adds them to the modules, and /v names the range.",
        ".imgscan", images::parse)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&["!handle"], "!handle [Handle [Flags [Type]]]",
        "Lists handles. Flags: 1 type, 2 access and counts, 4 name.",
        "!handle 0 f Event", process::handles)
        .needs(&[Handles]).effects(&[RevealsPaths]),
];
