//! Services for a format that is simple enough to be read whole on opening.

use std::rc::Rc;

use wdbg_model::{
    Arch, Events, Exception, MemoryMap, Module, Modules, Process, ProcessInfo, Region, Registers, System,
    SystemInfo, Thread, Threads,
};

#[derive(Clone)]
pub struct Snapshot {
    pub arch: Arch,
    pub system: SystemInfo,
    pub process: ProcessInfo,
    pub modules: Rc<[Module]>,
    pub unloaded: Rc<[Module]>,
    pub threads: Rc<[Thread]>,
    /// One set for each thread.
    pub registers: Vec<Registers>,
    pub exception: Option<Exception>,
    pub regions: Rc<[Region]>,
}

impl Snapshot {
    pub fn empty(arch: Arch) -> Self {
        Snapshot {
            arch,
            system: SystemInfo::default(),
            process: ProcessInfo::default(),
            modules: Rc::default(),
            unloaded: Rc::default(),
            threads: Rc::default(),
            registers: Vec::new(),
            exception: None,
            regions: Rc::default(),
        }
    }
}

impl System for Snapshot {
    fn system(&self) -> SystemInfo {
        self.system.clone()
    }
}

impl Process for Snapshot {
    fn process(&self) -> ProcessInfo {
        self.process.clone()
    }
}

impl Modules for Snapshot {
    fn loaded(&self) -> Rc<[Module]> {
        self.modules.clone()
    }

    fn unloaded(&self) -> Rc<[Module]> {
        self.unloaded.clone()
    }
}

impl Threads for Snapshot {
    fn threads(&self) -> Rc<[Thread]> {
        self.threads.clone()
    }

    fn registers(&self, index: usize) -> Registers {
        self.registers.get(index).cloned().unwrap_or(Registers::new(self.arch))
    }
}

impl Events for Snapshot {
    fn exception(&self) -> Option<Exception> {
        self.exception.clone()
    }
}

impl MemoryMap for Snapshot {
    fn regions(&self) -> Rc<[Region]> {
        self.regions.clone()
    }
}
