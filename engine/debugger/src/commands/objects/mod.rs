//! The data model, and its visualizers.

pub mod dx;
mod grid;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["dx"], "dx [-r[Depth]] [-g | -gc Width] [-c Skip] [-n] [-v] [-h] [-?] Expression[, Format]",
        "Shows a C++ expression, a query or an object such as @$curprocess, with its children. -g makes a table, -c skips items, and -n leaves out NatVis.",
        "dx -g @$curprocess.Modules.OrderBy(m => m.Size)", dx::parse)
        .effects(&[ChangesState, RevealsMemory, RevealsPaths, WritesMemory, LoadsSymbols]),
];
