//! The 32-bit side of a WoW64 process, as services over those of its 64-bit target.

use std::rc::Rc;

use wdbg_model::{
    Arch, Edits, Exception, Layers, Memory, ReadExt, Registers, Target, Thread, Window, file_stem,
    registers::x86,
};

use crate::{
    snapshot::Snapshot,
    windows::{read_context, write_context},
};

const CODE_SELECTOR_32: u64 = 0x23;
/// In the 64-bit TEB.
const TLS_SLOTS: u64 = 0x1480;
/// It points to four bytes of flags, and then the 32-bit `CONTEXT`.
const SAVED_CONTEXT_SLOT: u64 = 1;
const BREAKPOINT: u32 = 0x8000_0003;
/// From the 64-bit TEB to the 32-bit one.
const TEB_DISTANCE: u64 = 0x2000;

/// The same target with the 32-bit threads and exception. `None` unless it is a WoW64 process.
pub fn guest(host: &Target) -> Option<Target> {
    let is_wow64 =
        host.modules().ok()?.loaded().iter().any(|it| file_stem(&it.path).eq_ignore_ascii_case("wow64"));
    let (threads, memory) =
        (host.threads().ok().filter(|_| is_wow64 && host.arch != Arch::X86)?, host.memory().ok()?);
    let native = threads.threads();
    let registers = native.iter().enumerate().map(|(index, thread)| {
        running(&threads.registers(index))
            .or_else(|| saved(memory, thread))
            .unwrap_or(Registers::new(Arch::X86))
    });
    let registers = Vec::from_iter(registers);
    let guest = |(thread, registers): (&Thread, &Registers)| Thread {
        teb: Arch::X86.truncate(
            memory.u64(thread.teb).filter(|&it| it != 0).unwrap_or(thread.teb.wrapping_add(TEB_DISTANCE)),
        ),
        native_teb: Some(thread.teb),
        stack: Some(thread.stack.clone())
            .filter(|it| registers.sp().is_some_and(|sp| it.contains(&sp)))
            .unwrap_or_default(),
        ..thread.clone()
    };
    let exception = host.events().ok().and_then(|it| it.exception()).map(|exception| {
        // The thread may since have moved into a handler, and then its registers are not the exception's.
        let own = native.iter().position(|it| it.id == exception.thread_id).map(|it| registers[it].clone());
        let own = own.filter(|it| it.ip() == Some(exception.record.address));
        Exception { registers: exception.registers.as_ref().and_then(running).or(own), ..exception }
    });
    let snapshot = Rc::new(Snapshot {
        threads: native.iter().zip(&registers).map(guest).collect(),
        exception,
        registers,
        ..Snapshot::empty(Arch::X86)
    });
    let events = host.events.as_ref().map(|_| snapshot.clone() as _);
    Some(Target { arch: Arch::X86, threads: Some(snapshot), events, ..host.clone() })
}

/// Whether the exception is one of WoW64's own 64-bit code. A debugger that breaks in does not count.
pub fn faulted_in_native_code(host: &Target) -> bool {
    let exception = host.events().ok().and_then(|it| it.exception());
    exception.is_some_and(|Exception { record, registers, .. }| {
        record.code != BREAKPOINT
            && registers.is_some_and(|it| running(&it).is_none() && it.ip() == Some(record.address))
    })
}

pub fn tls_slot(memory: &dyn Memory, native_teb: u64, index: u64) -> Option<u64> {
    memory.u64(native_teb.checked_add(TLS_SLOTS + 8 * index)?)
}

/// The registers of a thread that was in 32-bit code.
fn running(native: &Registers) -> Option<Registers> {
    match native.arch {
        Arch::X86 => Some(native.clone()),
        Arch::X64 if native.get(x86::CS) == Some(CODE_SELECTOR_32) => Some(native.as_x86()),
        _ => None,
    }
}

/// Those of one that had left it for a system call.
fn saved(memory: &dyn Memory, thread: &Thread) -> Option<Registers> {
    Some(read_context(Arch::X86, &Window::new(memory, saved_context_address(memory, thread)?, u64::MAX)))
}

pub(crate) fn saved_context_address(memory: &dyn Memory, thread: &Thread) -> Option<u64> {
    tls_slot(memory, thread.teb, SAVED_CONTEXT_SLOT).filter(|&it| it != 0)?.checked_add(4)
}

/// A thread's own registers, after those of either side were edited. `None` if the edited ones lie in memory.
pub(crate) fn merged(native: &Registers, edited: &Registers) -> Option<Registers> {
    match native.arch == edited.arch {
        true => Some(edited.clone()),
        false => running(native).map(|_| native.with_x86(edited)),
    }
}

/// The same memory, with these as the registers that a thread saved.
pub(crate) fn with_saved(memory: Rc<dyn Memory>, thread: &Thread, registers: &Registers) -> Rc<dyn Memory> {
    let edits = Edits::default();
    match saved_context_address(&*memory, thread).map(|at| edits.write(at, &write_context(registers))) {
        Some(Ok(())) => Rc::new(Layers { upper: Rc::new(edits), lower: memory }),
        _ => memory,
    }
}
