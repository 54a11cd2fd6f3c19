//! The machine's address spaces, as services.

use std::{
    cell::{Cell, RefCell},
    io,
    rc::Rc,
};

use wdbg_formats::kernel::PageTables;
use wdbg_model::{
    Arch, DebuggerData, Memory, PageEntryKind, Paging, PhysicalMemory, ReadAt, ReadExt, Translation, at_most,
    kd, read_pieces, registers::x86::CR3,
};

use super::{
    debuggee::Debuggee,
    memory::{PAGE, Space},
};

/// A search for memory pauses here, so that it can be cancelled.
const SKIP_LIMIT: usize = 256;

/// Virtual memory. The kernel reads it as the processor that stopped sees it; its page tables give the rest.
pub struct Virtual {
    debuggee: Rc<RefCell<Debuggee>>,
    /// `None` where physical memory cannot be read, as when a small dump is served.
    tables: RefCell<Option<PageTables>>,
    /// That of `.process`, until the next stop.
    chosen_root: Cell<Option<u64>>,
    /// Where a thread has its process, and a process its root.
    root_path: Cell<Option<(u64, u64)>>,
}

pub struct Physical {
    debuggee: Rc<RefCell<Debuggee>>,
    /// Whether it serves page tables, which lead only to RAM that is safe to read ahead in.
    is_ram: bool,
    top: u64,
}

impl Virtual {
    pub fn new(debuggee: Rc<RefCell<Debuggee>>) -> Self {
        Virtual { debuggee, tables: None.into(), chosen_root: None.into(), root_path: None.into() }
    }

    /// For each boot. Gives physical memory, if that can be read.
    pub fn find_tables(&self, data: &DebuggerData) -> Option<Physical> {
        self.tables.take();
        self.root_path.set(data.offset(kd::THREAD_APC_PROCESS).zip(data.offset(kd::PROCESS_DIRECTORY_BASE)));
        let last_page = data.address(kd::MM_HIGHEST_PHYSICAL_PAGE).and_then(|it| self.pointer(data.arch, it));
        let top = last_page.and_then(|it| it.checked_add(1)?.checked_mul(PAGE)).unwrap_or(0);
        let physical = |is_ram| Physical { debuggee: self.debuggee.clone(), is_ram, top };
        let (root, ram) = (self.own_root()?, Rc::new(physical(true)));
        ram.u8(root & 0xf_ffff_ffff_f000)?;
        let tables = match data.arch {
            Arch::Arm64 => PageTables::of_arm64(root, ram),
            Arch::X86 | Arch::X64 => PageTables::of(&self.debuggee.borrow_mut().own_registers().ok()?, ram)?,
        };
        self.tables.replace(Some(tables));
        Some(physical(false))
    }

    pub fn note_stop(&self) {
        self.chosen_root.take();
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let mut failure = None;
        let done = read_pieces(address, &mut bytes.to_vec(), |at, rest| {
            let piece = at_most(rest, PAGE - at % PAGE);
            let place = if self.is_foreign(at) {
                self.walk(at).physical.map(|it| (Space::Physical, it))
            } else {
                Some((Space::Virtual, at))
            };
            let place = place.ok_or_else(|| io::Error::other("That page of the process is not in memory."));
            let written =
                place.and_then(|(space, at)| self.debuggee.borrow_mut().write_memory(space, at, piece));
            failure = written.err();
            if failure.is_some() { 0 } else { piece.len() }
        });
        failure.or((done < bytes.len()).then(|| io::ErrorKind::InvalidInput.into())).map_or(Ok(()), Err)
    }

    /// ARM64 has its root in no register that the kernel gives with the rest.
    fn own_root(&self) -> Option<u64> {
        let it = &mut *self.debuggee.borrow_mut();
        if it.arch != Arch::Arm64 {
            return it.own_registers().ok()?.get(CR3);
        }
        let (thread, (process, root)) = (it.stop().ok()?.state.thread, self.root_path.get()?);
        [process, root].into_iter().try_fold(thread, |base, offset| {
            let mut bytes = [0; 8];
            (it.read_virtual(base.checked_add(offset)?, &mut bytes) == 8).then(|| u64::from_le_bytes(bytes))
        })
    }

    /// Whether it is in the user half of another process than the one that was running.
    fn is_foreign(&self, address: u64) -> bool {
        let top_bit = 8 * self.debuggee.borrow().arch.pointer_size() - 1;
        address >> top_bit == 0 && self.chosen_root.get().is_some_and(|it| Some(it) != self.own_root())
    }

    fn walk(&self, address: u64) -> Translation {
        self.translate(self.root(), address)
    }

    fn read_in_page(&self, address: u64, into: &mut [u8]) -> usize {
        let is_foreign = self.is_foreign(address);
        if !is_foreign && let count @ 1.. = self.debuggee.borrow_mut().read_virtual(address, into) {
            return count;
        }
        if self.tables.borrow().is_none() {
            // What such a target has need not start where a block does.
            return self.debuggee.borrow_mut().read_exactly(Space::Virtual, address, into);
        }
        // The kernel refuses a page in transition, though it is in memory.
        let Translation { entries, physical, .. } = self.walk(address);
        let is_ram = is_foreign || entries.iter().any(|it| it.kind == PageEntryKind::Transition);
        physical
            .filter(|_| is_ram)
            .map_or(0, |at| self.debuggee.borrow_mut().read_ahead(Space::Physical, at, into))
    }
}

impl ReadAt for Virtual {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| self.read_in_page(at, at_most(into, PAGE - at % PAGE)))
    }
}

impl Memory for Virtual {
    fn next_readable(&self, address: u64) -> Option<u64> {
        let (arch, is_reachable) = {
            let mut it = self.debuggee.borrow_mut();
            (it.arch, it.stop().is_ok())
        };
        if !is_reachable || arch.truncate(address) != address {
            return None;
        }
        if self.u8(address).is_some() {
            return Some(address);
        }
        // One read of a page table spares many of the pages that it lacks.
        let mut next = (address | (PAGE - 1)).checked_add(1)?;
        for _ in 0..SKIP_LIMIT {
            let Translation { entries, depth, physical } = self.walk(next);
            next = match entries.last() {
                Some(last) if physical.is_none() && last.value.is_some() => {
                    (next | !(u64::MAX << last.shift)).checked_add(1)?
                }
                // It lies between the two halves.
                None if depth > 0 && arch != Arch::X86 => u64::MAX << (9 * depth + 11),
                _ => break,
            };
        }
        Some(next)
    }
}

impl Paging for Virtual {
    fn root(&self) -> u64 {
        self.chosen_root.get().or_else(|| self.own_root()).unwrap_or(0)
    }

    fn set_root(&self, root: u64) {
        self.chosen_root.set(Some(root));
    }

    fn translate(&self, root: u64, address: u64) -> Translation {
        let nothing = Translation { entries: Vec::new(), depth: 0, physical: None };
        self.tables.borrow().as_ref().map_or(nothing, |it| it.translate(root, address))
    }
}

impl ReadAt for Physical {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let read = if self.is_ram { Debuggee::read_ahead } else { Debuggee::read_exactly };
        read(&mut self.debuggee.borrow_mut(), Space::Physical, address, into)
    }
}

impl Memory for Physical {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.debuggee.borrow_mut().stop().ok()?;
        self.u8(address).map(|_| address).or((address | (PAGE - 1)).checked_add(1))
    }
}

impl PhysicalMemory for Physical {
    fn top(&self) -> u64 {
        self.top
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.debuggee.borrow_mut().write_memory(Space::Physical, address, bytes)
    }
}
