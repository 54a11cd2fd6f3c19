//! A kernel that the engine is attached to, to be looked at only. The machine's own never stands still, so nothing of
//! its memory is kept, and it has no registers.

use std::{io, rc::Rc};

use wdbg_formats::kernel::{RunningKernel, find_nt};
use wdbg_model::{
    KernelConnection, Memory, Notices, PhysicalMemory, ReadAt, Registers, Target, Thread, Threads,
};

use super::{engine::Source, install::Installation, services::Services};

const PAGE: u64 = 0x1000;

struct Virtual(Rc<Services>);

struct Physical(Rc<Services>);

struct Processors {
    services: Rc<Services>,
    list: Rc<[Thread]>,
}

/// Without a connection, it is this machine's.
pub fn attach(
    connection: Option<&KernelConnection>,
    folder: Option<&str>,
    notices: Notices,
) -> io::Result<Target> {
    let services = Services::start(&Installation::find(folder)?, Source::Kernel(connection.cloned()))?;
    let (arch, memory) = (services.arch, Rc::new(Virtual(services.clone())));
    let (base, count) =
        services.look(|view| (view.kernel_base(), view.engine.system_info().processor_count.max(1)));
    let anchors = find_nt(&memory, &[base], arch)
        .ok_or_else(|| io::Error::other("The engine has attached, but the kernel's image cannot be read."))?;
    let kernel = RunningKernel::new(arch, memory, anchors, notices);
    kernel.note_stop(count as usize);
    let list = (0..count).map(|id| Thread { id, ..Thread::default() }).collect();
    let kind = if connection.is_some() { "Remote KD" } else { "Local KD" };
    Ok(Target {
        threads: Some(Rc::new(Processors { services: services.clone(), list })),
        physical_memory: Some(Rc::new(Physical(services.clone()))),
        extensions: Some(services),
        ..kernel.serve(Target::new(arch, kind, "It can be read, but not stopped, stepped or changed"))
    })
}

impl ReadAt for Virtual {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        self.0.bytes(address, into.len()).read_at(0, into)
    }
}

impl Memory for Virtual {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.0.next_readable(address)
    }
}

impl ReadAt for Physical {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let size = into.len();
        self.0.look(move |view| view.physical_bytes(address, size)).read_at(0, into)
    }
}

impl Memory for Physical {
    /// The engine has no list of the holes.
    fn next_readable(&self, address: u64) -> Option<u64> {
        if self.read_at(address, &mut [0]) == 1 {
            Some(address)
        } else {
            (address | (PAGE - 1)).checked_add(1)
        }
    }
}

impl PhysicalMemory for Physical {}

impl Threads for Processors {
    fn threads(&self) -> Rc<[Thread]> {
        self.list.clone()
    }

    fn registers(&self, _: usize) -> Registers {
        Registers::new(self.services.arch)
    }
}
