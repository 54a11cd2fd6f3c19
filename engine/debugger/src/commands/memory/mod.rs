//! Showing, searching and changing memory.

mod assemble;
mod compare;
pub mod display;
mod edit;
mod files;
pub mod list;
pub mod rows;
mod scan;
mod search;
mod selectors;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

/// What one of these commands leaves for the next.
pub struct State {
    /// The names that `d` and `e` stand for.
    last_display: &'static str,
    last_entry: &'static str,
    saved_hits: Vec<u64>,
    pub types: super::types::State,
}

impl Default for State {
    fn default() -> Self {
        State { last_display: "db", last_entry: "eb", saved_hits: Vec::new(), types: Default::default() }
    }
}

const SHOWS: &[super::Effect] = &[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols];
const WRITES: &[super::Effect] = &[ChangesState, RevealsMemory, WritesMemory, LoadsSymbols];

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["db", "dw", "dW", "dd", "dc", "dq", "dp"], "d{b|w|W|d|c|q|p} [/c Width] [/p] [Range]",
        "Shows memory as bytes, words, dwords, qwords or pointers; b, W and c add its characters. /p reads physical memory.",
        "dd /c 2 @$csp L8", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["df", "dD"], "d{f|D} [/c Width] [/p] [Range]",
        "Shows memory as floats or doubles.",
        "df @$csp L4", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["dyb", "dyd"], "dy{b|d} [/c Width] [/p] [Range]",
        "Shows the bits of bytes or dwords.",
        "dyd @$csp L2", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["da", "du"], "d{a|u} [/c Width] [/p] [Range]",
        "Shows an ASCII or a UTF-16 string.",
        "da @$csp", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["ds", "dS"], "d{s|S} [/c Width] [Address]",
        "Shows the text of a STRING or a UNICODE_STRING.",
        "dS @$csp", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["dps", "dds", "dqs"], "d{p|d|q}s [/c Width] [/p] [Range]",
        "Shows pointers, dwords or qwords with the symbols that they point to.",
        "dps @$csp L8", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["dpp", "dpa", "dpu", "ddp", "dda", "ddu", "dqp", "dqa", "dqu"], "d{p|d|q}{p|a|u} [/c Width] [/p] [Range]",
        "Shows pointers, dwords or qwords with the pointer, ASCII string or UTF-16 string that each points to.",
        "dpa @$csp L8", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["d"], "d [/c Width] [/p] [Range]",
        "Shows memory in the form that was used last.",
        "d @$csp L4", display::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["dl", "dlb"], "dl[b] [Address [Limit [Size]]]",
        "Follows a LIST_ENTRY or SINGLE_LIST_ENTRY, backwards with b, and shows Size pointers of each entry.",
        "dl @$csp 2 2", list::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["dg"], "dg Selector [LastSelector]",
        "Describes the segments that the thread's selectors stand for.",
        "dg cs", selectors::parse)
        .needs(&[Threads]),

    row(&["s"], "s [-b | -w | -d | -q | -a | -u] Range Pattern | s -sa Range | s -su Range | s -v Range Object",
        "Searches for values, a string, any strings (-sa, -su) or an object's like (-v). Flags go before the type, as in -[1w]a: 1 addresses only, w writable memory, s save the hits, n Count how many, r search those, l Length the shortest string.",
        "s -a @$csp L1000 \"error\"", search::parse)
        .needs(&[Memory]).effects(SHOWS),
    row(&["c"], "c Range Address",
        "Lists the bytes in which two areas differ.",
        "c @$csp L8 @$csp+8", compare::parse)
        .needs(&[Memory]).effects(&[RevealsMemory, LoadsSymbols]),

    row(&["eb", "ew", "ed", "eq", "ep", "ef", "eD", "e"], "e[b|w|d|q|p|f|D] [/p] Address [Values]",
        "Writes bytes, words, dwords, qwords, pointers, floats or doubles. A dump's file is never changed. Without values, it asks for them.",
        "ed @$csp 1 2", edit::enter)
        .needs(&[Memory]).effects(WRITES),
    row(&["ea", "eu", "eza", "ezu"], "e[z]{a|u} [/p] Address \"Text\"",
        "Writes an ASCII or a UTF-16 string, with z also its NUL.",
        "eza @$csp \"text\"", edit::enter)
        .needs(&[Memory]).effects(WRITES),
    row(&["f"], "f Range Bytes",
        "Fills memory with a pattern.",
        "f @$csp L10 0 ff", edit::fill)
        .needs(&[Memory]).effects(WRITES),
    row(&["!eb", "!ed"], "!e{b|d} [[c] | [uc] | [wc]] Address Values",
        "Writes bytes or dwords to a live machine's physical memory.",
        "!eb 1000 90", edit::enter)
        .needs(&[PhysicalMemory]).effects(WRITES),
    row(&["fp"], "fp [[c] | [uc] | [wc]] Range Bytes",
        "Fills physical memory with a pattern.",
        "fp [uc] 1000 L10 0", edit::fill)
        .needs(&[PhysicalMemory]).effects(WRITES),
    row(&["m"], "m Range Address",
        "Copies memory.",
        "m @$csp L8 @$csp+4", edit::copy)
        .needs(&[Memory]).effects(WRITES),
    row(&["a"], "a [Address [Instruction]]",
        "Assembles an instruction into memory. Without one, it asks for them until an empty line.",
        "a @$ip xor eax, eax", assemble::parse)
        .needs(&[Memory]).effects(WRITES),
    row(&[".writemem"], ".writemem File Range",
        "Saves memory to a file.",
        ".writemem stack.bin @$csp L10", files::save)
        .needs(&[Memory]).effects(&[RevealsMemory, LoadsSymbols, UsesFiles]),
    row(&[".readmem"], ".readmem File Range",
        "Writes the start of a file to memory.",
        ".readmem stack.bin @$csp L10", files::load)
        .needs(&[Memory]).effects(&[ChangesState, WritesMemory, LoadsSymbols, UsesFiles]),
];
