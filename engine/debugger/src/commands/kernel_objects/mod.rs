//! What a kernel keeps track of: processors, processes, threads, objects, drivers and their requests.

mod context;
mod drivers;
mod irp;
mod objects;
pub mod processes;
mod processors;
mod stacks;
pub mod threads;

use wdbg_model::Service::*;

use super::{
    table::{Command, Effect::*, row},
    windows::{or_warn, pointer, warn},
};
use crate::{Session, error::Result, kernel::records::Chain, output::Output};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&[".thread"], ".thread [/p] [/r] [/P] [Thread]",
        "Switches to the registers of a kernel thread, or back to the processor's own; /p switches to its process too.",
        ".thread", context::thread)
        .needs(&[Nt]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&[".process"], ".process [/p] [/r] [/P] [Process]",
        "Switches to a process's user memory, or back to that of the processor's own.",
        ".process", context::process)
        .needs(&[Nt]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&[".context"], ".context [DirBase]",
        "Shows or sets the page tables through which memory is read.",
        ".context", context::page_tables)
        .needs(&[Kernel]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(&["!running"], "!running [-i] [-t]",
        "Lists each busy processor's thread; -i adds the idle processors, and -t the stacks.",
        "!running -it", processors::running)
        .needs(&[Nt]).effects(&[RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&["!stacks"], "!stacks [Detail [Filter]]",
        "Lists the kernel's threads with what blocks each, or those with Filter in a frame. Detail: 1 adds those paged out, 2 whole stacks.",
        "!stacks 2 nt!", stacks::parse)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!pcr"], "!pcr [Processor]",
        "Shows a processor's control region.",
        "!pcr", processors::region)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!prcb"], "!prcb [Processor]",
        "Shows a processor's control block: its threads, interrupts and times.",
        "!prcb", processors::block)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!irql"], "!irql [Processor]",
        "Shows the interrupt request level that a processor had before it stopped.",
        "!irql", processors::irql)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!irp"], "!irp Address [Detail]",
        "Shows an I/O request and its stack locations; any Detail adds its status and buffers.",
        "!irp @rdx 1", irp::parse)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!drvobj"], "!drvobj Driver [Flags]",
        "Shows a driver object, by address or name. Flags: 1 its devices, 2 its routines, 4 with 1 each device in full.",
        "!drvobj \\Driver\\disk 3", drivers::driver)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!devobj"], "!devobj Device",
        "Shows a device object, by address or name.",
        "!devobj \\Device\\Null", drivers::device)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!devstack"], "!devstack Device",
        "Lists the stack that a device is in, from the top down.",
        "!devstack \\Device\\Null", drivers::stack)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!object"], "!object Address [Flags] | !object Path [Flags]",
        "Shows a kernel object. Flags: 1 name and counts, 8 a directory's contents or a link's target, 10 optional headers, 20 its path.",
        "!object \\Driver", objects::parse)
        .needs(&[Nt]).effects(&[RevealsMemory, LoadsSymbols]),
];

/// An address that runs `command` on itself when clicked, unless it is null or unknown.
fn link(session: &Session, out: &mut Output, command: &str, address: Option<u64>) {
    let text = pointer(session.arch(), address);
    match address.filter(|&it| it != 0) {
        Some(address) => out.link(text, format_args!("{command} {address:#x}")),
        None => out.text(text),
    };
}

/// Hexadecimal digits, or as many question marks.
fn digits(value: Option<u64>, width: usize) -> String {
    value.map_or_else(|| "?".repeat(width), |it| format!("{it:0width$x}"))
}

fn warn_if_broken(out: &mut Output, chain: &Chain) {
    chain.broken.iter().for_each(|cause| warn(out, cause));
}

/// Says why an answer has gaps, if that is for want of a type.
fn warn_if_untyped(session: &Session, out: &mut Output, name: &str) -> Result {
    if or_warn(out, session.layout("nt", name))?.is_none() {
        warn(out, "Only what the dump itself describes is shown.");
    }
    Ok(())
}

/// The name of the code at an address, after a gap, if it is in a module.
fn show_routine(session: &Session, out: &mut Output, gap: &str, address: u64) {
    if let Some(location) = session.modules.locate(address).known() {
        out.text(gap).link(location, format_args!("u {address:#x}"));
    }
}
