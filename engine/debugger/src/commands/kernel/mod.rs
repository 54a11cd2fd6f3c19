//! A machine that has stopped: its bug check, its page tables, and what drivers added to its dump.

pub mod bug_check;
pub mod levels;
mod paging;
mod physical;
mod tagged;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&[".bugcheck"], ".bugcheck",
        "Shows the bug check's code and its four arguments.",
        ".bugcheck", bug_check::parse)
        .needs(&[Kernel]).spares(&[]),
    row(&[".trap"], ".trap [Address]",
        "Switches to the registers in a trap frame, or back to the processor's own.",
        ".trap", bug_check::trap)
        .needs(&[Kernel]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&[".enumtag"], ".enumtag",
        "Shows the blocks of data that drivers added to the dump.",
        ".enumtag", tagged::parse)
        .needs(&[Kernel]).effects(&[RevealsMemory]),
    row(&[".vtl"], ".vtl [Level]",
        "Shows a checkpoint's virtual trust level, or switches to another: 0 has the normal kernel, and 1 the Secure Kernel.",
        ".vtl 1", levels::parse)
        .needs(&[TrustLevels]).effects(&[ChangesState]),
    row(&["!pte"], "!pte Address",
        "Shows the entries of the page tables that map an address.",
        "!pte @$ip", paging::entries)
        .needs(&[Paging]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!vtop"], "!vtop Root Address",
        "Turns a virtual address into a physical one, through the page tables at Root, or with 0 the current ones.",
        "!vtop 0 @$ip", paging::to_physical)
        .needs(&[Paging]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!db", "!dw", "!dd", "!dc", "!dq", "!dp", "!du"], "!d{b|w|d|c|q|p|u} [[c] | [uc] | [wc]] [Address [L Count]]",
        "Shows physical memory as bytes, words, dwords, dwords with characters, qwords, pointers or a UTF-16 string.",
        "!db 1000 L10", physical::parse)
        .needs(&[PhysicalMemory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
];
