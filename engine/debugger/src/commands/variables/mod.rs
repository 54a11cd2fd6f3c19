//! A frame's variables.

mod display;
mod each;
pub mod rows;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["dv"], "dv [/i] [/t] [/v|/V] [/r] [/a|/A|/n|/N|/z|/Z] [/f Address] [Pattern]",
        "Shows the frame's parameters and locals: /i kinds, /t types, /v places, /V with their registers, /r marks hidden ones; sorted by /a address, /n name or /z size. /f shows where they are at another address.",
        "dv /i /t /V", display::parse)
        .needs(&[Memory]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!for_each_local"], "!for_each_local [-?] [\"Commands\"]",
        "Runs commands for each of the frame's variables, with its name in @#Local.",
        "!for_each_local ?? @#Local", each::parse)
        .needs(&[Memory]).effects(&[RunsCommands, RevealsMemory, LoadsSymbols]),
];
