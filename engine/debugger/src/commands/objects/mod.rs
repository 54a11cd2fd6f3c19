//! The data model, and its visualizers.

pub mod dx;
mod grid;
mod natvis;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["dx"], "dx [-r[Depth]] [-g | -gc Width] [-c Skip] [-id 0,0] [-n] [-s] [-v] [-h] [-?] Expression[, Format]",
        "Shows a C++ expression, a query or an object such as @$curprocess, with its children. -g makes a table, -c skips items, -n leaves out NatVis, and -s shows nothing.",
        "dx -g @$curprocess.Modules.OrderBy(m => m.Size)", dx::parse)
        .effects(&[ChangesState, RevealsMemory, RevealsPaths, WritesMemory, LoadsSymbols]),
    row(&[".nvload"], ".nvload File | Module",
        "Loads a NatVis file, or those in a module's PDB, ahead of all others. The name built-in restores the built-in views.",
        ".nvload types.natvis", natvis::load)
        .effects(&[ChangesState, RevealsPaths, LoadsSymbols, UsesFiles]),
    row(&[".nvlist"], ".nvlist", "Lists the NatVis files in use, in order of precedence.", ".nvlist", natvis::list)
        .effects(&[RevealsPaths]),
    row(&[".nvunload"], ".nvunload File | Module", "Stops using a NatVis file, or those in a module's PDB.",
        ".nvunload types.natvis", natvis::unload)
        .effects(&[ChangesState, RevealsPaths]),
    row(&[".nvunloadall"], ".nvunloadall", "Stops using every NatVis file, and the built-in views.", ".nvunloadall", natvis::unload_all)
        .effects(&[ChangesState]),
];
