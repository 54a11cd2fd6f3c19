//! Stacks and their frames.

pub mod frames;
pub mod walk;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["k"], "[~Thread] k[b|p|P|v][c][n][f][L] [= Registers] [Count]",
        "Walks the stack: b arguments, p or P parameters, v frame data, c names only, n numbers, f sizes, L no lines.",
        "kn 10", walk::parse)
        .needs(&[Memory]).effects(&[RevealsMemory, RevealsPaths, LoadsSymbols]).letters_may_follow().takes_threads(),
    row(&[".frame"], ".frame [/r] [/c] [Number]",
        "Shows or selects a frame; /r adds its registers, and /c makes them the context.",
        ".frame /r 1", frames::select)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&[".kframes"], ".kframes [Count]",
        "Shows or sets how many frames k walks.",
        ".kframes 400", frames::default_count)
        .effects(&[ChangesState]),
    row(&[".lines"], ".lines [-e|-d|-t]",
        "Turns source lines in output on (-e), off (-d) or over (-t).",
        ".lines -e", frames::lines)
        .effects(&[ChangesState]),
];
