//! 64-bit Windows in QEMU, as a kernel target. Windows takes no part, and need not have been started for debugging.

mod guest;
mod hooks;
mod machine;
mod memory;
mod monitor;
mod services;

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use wdbg_formats::kernel::{Anchors, PageTables, find_nt_on};
use wdbg_model::{Host, Notices, ReadExt, Target};

use self::guest::Guest;
use self::machine::Machine;
use super::client::Client;

/// How long a machine runs between searches for a kernel that is starting.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// `NtMajorVersion` in `KUSER_SHARED_DATA`, as the kernel and as user mode see it.
const MAJOR_VERSIONS: [u64; 2] = [0xffff_f780_0000_026c, 0x7ffe_026c];

struct Found {
    tables: PageTables,
    anchors: Anchors,
    /// The one by which it was found.
    processor: u32,
}

/// `None`, with the stub as it was, unless the stopped machine is in Windows now.
pub fn recognise(client: Rc<Client>, notices: Notices) -> io::Result<Option<Target>> {
    let Some(machine) = Machine::new(client)? else { return Ok(None) };
    match find(&machine) {
        Ok(Some(found)) => Ok(Some(services::target(Guest::new(machine, found, notices)))),
        _ => machine.restore_addresses().map(|()| None),
    }
}

/// Lets the stopped machine run until it is in Windows.
pub fn await_kernel(client: Rc<Client>, host: &dyn Host, notices: Notices) -> io::Result<Target> {
    let mut machine = Machine::new(client)?.ok_or_else(|| {
        io::Error::other("A Windows kernel needs the stub of qemu-system-x86_64. For any other, use --gdb.")
    })?;
    let start = Instant::now();
    loop {
        if let Some(found) = find(&machine)? {
            return Ok(services::target(Guest::new(machine, found, notices)));
        }
        if host.is_cancelled() {
            machine.leave()?;
            return Err(io::Error::other("The wait for Windows to start was ended."));
        }
        host.progress(&format!("Waiting for Windows to start: {} s", start.elapsed().as_secs()));
        machine.run(&[])?;
        if machine.wait(Instant::now() + LOOK_INTERVAL)?.is_none() {
            machine.halt()?;
        }
    }
}

/// A processor may be elsewhere, such as in a hypervisor, so each is tried. The search proper takes seconds where there
/// is nothing to find, and is made only where Windows' shared page is.
fn find(machine: &Machine) -> io::Result<Option<Found>> {
    machine.map_memory()?;
    let all = Vec::from_iter(machine.processors().map(|it| machine.registers(it)));
    let in_windows = all.iter().enumerate().find_map(|(index, registers)| {
        let tables = PageTables::of(registers, machine.physical.clone())?;
        let is_windows = MAJOR_VERSIONS.iter().any(|&it| matches!(tables.u32(it), Some(5..=11)));
        is_windows.then_some((index, tables))
    });
    let Some((processor, tables)) = in_windows else { return Ok(None) };
    let anchors = find_nt_on(&tables, &[&all[processor..], &all[..processor]].concat());
    Ok(anchors.map(|anchors| Found { tables, anchors, processor: processor as u32 }))
}
