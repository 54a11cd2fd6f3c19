//! The stub's target as the services of a [`Target`].

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use encoding_rs::{Decoder, UTF_8};
use wdbg_formats::unix::Started;
use wdbg_model::*;

use super::debuggee::Debuggee;
use super::memory::BLOCK_SIZE;

struct Live {
    debuggee: RefCell<Debuggee>,
    is_launched: bool,
    /// A character may come in two parts.
    decoder: RefCell<Decoder>,
}

pub fn target(debuggee: Debuggee) -> io::Result<Target> {
    let (is_process, has_map) = (debuggee.libraries.is_some(), debuggee.mappings().is_some());
    let (arch, is_recording) = (debuggee.arch, debuggee.is_recording());
    let process = debuggee.threads.process.map(|it| format!(":{it:x}")).unwrap_or_default();
    let is_launched = debuggee.client.ask(format!("qAttached{process}"))? == b"0";
    let decoder = UTF_8.new_decoder_without_bom_handling().into();
    let live = Rc::new(Live { debuggee: debuggee.into(), is_launched, decoder });
    let (kind, coverage, platform) = match is_process {
        true => ("Live user mode", "Live process: All of its memory is available", Platform::Linux),
        false => ("Live machine", "Live machine: Its threads are its processors", Platform::Unknown),
    };
    Ok(Target {
        platform,
        process: is_process.then(|| live.clone() as _),
        user_mode: is_process.then(|| Rc::new(()) as _),
        invocation: is_process.then(|| live.clone() as _),
        system: has_map.then(|| live.clone() as _),
        memory: Some(live.clone()),
        modules: Some(live.clone()),
        threads: Some(live.clone()),
        memory_map: has_map.then(|| live.clone() as _),
        time_travel: is_recording.then(|| live.clone() as _),
        execution: Some(live),
        ..Target::new(arch, kind, coverage)
    })
}

impl Live {
    fn started(&self) -> Started {
        let it = self.debuggee.borrow();
        it.libraries.as_ref().and_then(|process| process.auxv.started(it.arch, self)).unwrap_or_default()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        _ = if self.is_launched { self.kill() } else { self.detach(true) };
    }
}

impl Execution for Live {
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>> {
        self.debuggee.borrow_mut().wait(timeout)
    }

    fn halt(&self) -> io::Result<Event> {
        self.debuggee.borrow_mut().halt()
    }

    fn resume(&self, how: &Resume) -> io::Result<()> {
        self.debuggee.borrow_mut().resume(how)
    }

    fn set_trap(&self, trap: Trap) -> io::Result<()> {
        self.debuggee.borrow_mut().traps.add(trap)
    }

    fn remove_trap(&self, trap: Trap) -> io::Result<()> {
        self.debuggee.borrow_mut().traps.remove(trap)
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.debuggee.borrow().memory.write(address, bytes)
    }

    fn set_registers(&self, thread_id: u32, registers: &Registers) -> io::Result<()> {
        self.debuggee.borrow_mut().set_registers(thread_id, registers)
    }

    fn detach(&self, passes_exception: bool) -> io::Result<()> {
        self.debuggee.borrow_mut().detach(passes_exception)
    }

    fn kill(&self) -> io::Result<()> {
        self.debuggee.borrow_mut().kill()
    }

    fn failure(&self) -> Option<io::Error> {
        let it = self.debuggee.borrow();
        it.client.failure().filter(|_| !it.is_gone)
    }

    fn take_output(&self) -> String {
        let (it, decoder) = (&mut *self.debuggee.borrow_mut(), &mut *self.decoder.borrow_mut());
        let mut bytes = it.client.take_output();
        bytes.extend(it.server.iter_mut().flat_map(|it| it.take_output()));
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        _ = decoder.decode_to_string(&bytes, &mut text, false);
        text
    }
}

impl TimeTravel for Live {}

impl ReadAt for Live {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let it = self.debuggee.borrow();
        if it.is_gone { 0 } else { it.memory.read_at(address, into) }
    }
}

impl Memory for Live {
    fn next_readable(&self, address: u64) -> Option<u64> {
        let it = self.debuggee.borrow();
        if it.is_gone || it.client.failure().is_some() {
            return None;
        }
        match it.mappings() {
            Some(mappings) => Some(mappings.from(address).first()?.range.start.max(address)),
            None if it.memory.u8(address).is_some() => Some(address),
            None => (address | (BLOCK_SIZE - 1)).checked_add(1),
        }
    }
}

impl MemoryMap for Live {
    fn regions(&self) -> Rc<[Region]> {
        self.debuggee.borrow().mappings().map(|it| it.regions()).unwrap_or_default()
    }

    fn name_at(&self, address: u64) -> Option<String> {
        self.debuggee.borrow().mappings()?.name_at(address)
    }
}

impl Modules for Live {
    fn loaded(&self) -> Rc<[Module]> {
        self.debuggee.borrow().modules.as_slice().into()
    }

    fn unloaded(&self) -> Rc<[Module]> {
        self.debuggee.borrow().unloaded.as_slice().into()
    }
}

impl Threads for Live {
    fn threads(&self) -> Rc<[Thread]> {
        let (it, mut list) = (self.debuggee.borrow(), Vec::new());
        for (number, id) in it.threads.ids() {
            list.resize(number, Thread { is_vacancy: true, ..Thread::default() });
            list.push(describe(&it, id).unwrap_or(Thread { id, ..Thread::default() }));
        }
        list.into()
    }

    fn registers(&self, index: usize) -> Registers {
        let it = self.debuggee.borrow();
        let thread = it.threads.all.iter().find(|it| it.number == index);
        thread.map_or_else(|| Registers::new(it.arch), |thread| it.registers(thread.id))
    }

    fn ids(&self) -> Vec<(usize, u32)> {
        self.debuggee.borrow().threads.ids()
    }

    fn is_suspended(&self, _id: u32) -> bool {
        false
    }
}

impl System for Live {
    fn system(&self) -> SystemInfo {
        let read = |path| self.debuggee.borrow().client.read_file(path).ok().flatten().unwrap_or_default();
        let release = read("/proc/sys/kernel/osrelease");
        let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
        let is_processor = |line: &&str| line.starts_with("cpu") && !line.starts_with("cpu ");
        let seconds = read("/proc/uptime").split(' ').next().and_then(|it| it.parse().ok());
        SystemInfo {
            version: [(); 3].map(|()| numbers.next().unwrap_or(0)),
            service_pack: format!("{} {}", release.trim(), read("/proc/sys/kernel/version").trim()),
            processor_count: read("/proc/stat").lines().filter(is_processor).count() as u32,
            captured_at: UNIX_EPOCH.elapsed().ok(),
            uptime: seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()),
            ..SystemInfo::default()
        }
    }
}

impl Invocation for Live {
    fn arguments(&self) -> Vec<String> {
        self.started().arguments
    }

    fn environment(&self) -> Option<Vec<String>> {
        self.started().environment
    }
}

impl Process for Live {
    fn process(&self) -> ProcessInfo {
        ProcessInfo { id: self.debuggee.borrow().threads.process, times: None }
    }
}

/// Each `g` asks for every thread, so the stub is asked only for what may have changed.
fn describe(it: &Debuggee, id: u32) -> Option<Thread> {
    let thread = it.threads.get(id).filter(|_| !it.is_gone)?;
    if thread.pointer.get() == 0 && it.libraries.is_some() && it.client.select(it.threads.named(id)).ok()? {
        thread.pointer.set(it.layout.thread_pointer(&it.client).unwrap_or(0));
    }
    let (start, end) = thread.stack.get();
    let has_moved =
        thread.registers.get().and_then(Registers::sp).is_some_and(|sp| !(start..end).contains(&sp));
    if (end == 0 || has_moved)
        && let Some((mappings, sp)) =
            it.mappings().and_then(|mappings| Some((mappings, it.registers(id).sp()?)))
        && let Some(mapping) = mappings.at(mappings.stack(sp).start)
    {
        thread.stack.set((mapping.range.start, mapping.range.end));
    }
    let (name, teb, (start, end)) = (thread.name.clone(), thread.pointer.get(), thread.stack.get());
    Some(Thread { id, name, teb, stack: start..end, ..Thread::default() })
}
