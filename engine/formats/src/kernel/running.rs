//! The kernel of a machine that has no dump header to describe it: one that runs, or was saved while it ran.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use wdbg_model::{
    Arch, BugCheck, Kernel, KernelInfo, Memory, Module, Modules, Notices, Processor, ReadExt, System,
    SystemInfo, TaggedData, Target, Window, file_name, kd,
};

use super::{build_label, build_of, data_block, drivers, find, processors, version_of};
use crate::windows::read_shared_data;

/// In `KUSER_SHARED_DATA`, from Windows 10 on.
const SHARED_BUILD_NUMBER: u64 = 0x260;

/// What the rest is found from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Anchors {
    /// Of the kernel's image.
    pub base: u64,
    pub module_list: u64,
    /// The `KDBG` block, or zero.
    pub debugger_data: u64,
    /// Zero if only the kernel's memory can tell.
    pub build: u32,
}

/// It reads nothing until it is asked, and keeps its answers until it is told to forget them.
pub struct RunningKernel {
    arch: Arch,
    memory: Rc<dyn Memory>,
    notices: Notices,
    anchors: Cell<Anchors>,
    processor_count: Cell<usize>,
    info: RefCell<Option<Rc<KernelInfo>>>,
    loaded: RefCell<Option<Rc<[Module]>>>,
    /// The kernel tells of an unload before it adds that to its own list.
    last_unloaded: RefCell<Option<Module>>,
}

impl RunningKernel {
    pub fn new(arch: Arch, memory: Rc<dyn Memory>, anchors: Anchors, notices: Notices) -> Rc<Self> {
        let (anchors, processor_count, info, loaded) = (anchors.into(), 1.into(), None.into(), None.into());
        Rc::new(RunningKernel {
            arch,
            memory,
            notices,
            anchors,
            processor_count,
            info,
            loaded,
            last_unloaded: None.into(),
        })
    }

    /// Adds the memory, kernel, system and module services.
    pub fn serve(self: &Rc<Self>, target: Target) -> Target {
        Target {
            memory: Some(self.memory.clone()),
            kernel: Some(self.clone()),
            system: Some(self.clone()),
            modules: Some(self.clone()),
            ..target
        }
    }

    /// At each stop. The drivers are kept, since a list of them takes long to read over a wire.
    pub fn note_stop(&self, processor_count: usize) {
        self.processor_count.set(processor_count);
        self.info.take();
    }

    /// After a reboot.
    pub fn relocate(&self, anchors: Anchors) {
        self.anchors.set(anchors);
        self.info.take();
        self.loaded.take();
        self.last_unloaded.take();
    }

    /// Lists a driver that an event has told of, in place of any that it overlaps.
    pub fn add(&self, module: Module) {
        let (range, mut loaded) = (module.range(), self.loaded().to_vec());
        let overlaps = |it: &Module| it.base < range.end && range.start < it.range().end;
        let index = loaded.iter().position(overlaps).unwrap_or(loaded.len());
        loaded.retain(|it| !overlaps(it));
        loaded.insert(index, module);
        self.loaded.replace(Some(loaded.into()));
    }

    pub fn remove(&self, base: u64) -> Option<Module> {
        let mut loaded = self.loaded().to_vec();
        let module = loaded.remove(loaded.iter().position(|it| it.base == base)?);
        self.loaded.replace(Some(loaded.into()));
        self.last_unloaded.replace(Some(drivers::module(
            file_name(&module.path).into(),
            base,
            module.image.size.into(),
        )));
        Some(module)
    }

    fn read_info(&self) -> KernelInfo {
        let (arch, memory, anchors) = (self.arch, &self.memory, self.anchors.get());
        let data = data_block::read(arch, memory, anchors.debugger_data, anchors.base);
        let bug_check_word = |index: u64| {
            let at = data.address(kd::KI_BUG_CHECK_DATA)?.checked_add(index * arch.pointer_size())?;
            memory.pointer(arch, at)
        };
        let [code, parameters @ ..] = [0, 1, 2, 3, 4].map(|index| bug_check_word(index).unwrap_or(0));
        let processor = |index| {
            let prcb = processors::prcb(&data, memory, index);
            Processor { prcb, thread: processors::pointer_in(&data, memory, prcb, kd::PRCB_CURRENT_THREAD) }
        };
        KernelInfo {
            bug_check: BugCheck { code: code as u32, parameters },
            base: anchors.base,
            module_list: anchors.module_list,
            process_list: data.address(kd::PS_ACTIVE_PROCESS_HEAD).unwrap_or(0),
            data_address: anchors.debugger_data,
            is_secure: find::is_secure(arch, memory, &anchors),
            processors: (0..self.processor_count.get()).map(processor).collect(),
            data,
        }
    }
}

impl Kernel for RunningKernel {
    fn info(&self) -> Rc<KernelInfo> {
        self.info.borrow_mut().get_or_insert_with(|| self.read_info().into()).clone()
    }

    fn tagged_data(&self) -> Vec<TaggedData> {
        Vec::new()
    }
}

impl System for RunningKernel {
    fn system(&self) -> SystemInfo {
        let shared_data = if self.arch == Arch::X86 { 0xffdf_0000 } else { 0xffff_f780_0000_0000 };
        let build_label = build_label(&self.info().data, &self.memory);
        let shared_data = Window::new(&self.memory, shared_data, 0x1000);
        let known = |build: Option<u32>| build.filter(|&it| it != 0);
        let build = known(Some(self.anchors.get().build))
            .or(build_label.as_deref().and_then(build_of))
            .or_else(|| known(shared_data.u32(SHARED_BUILD_NUMBER)))
            .or_else(|| known(Some(self.loaded().first()?.version.as_ref()?.file[2].into())));
        SystemInfo {
            version: build.map(version_of).unwrap_or_default(),
            processor_count: self.processor_count.get() as u32,
            build_label,
            ..read_shared_data(&shared_data)
        }
    }
}

impl Modules for RunningKernel {
    fn loaded(&self) -> Rc<[Module]> {
        let read = || drivers::loaded(self.arch, &self.memory, self.anchors.get().module_list, &self.notices);
        self.loaded.borrow_mut().get_or_insert_with(|| read().into()).clone()
    }

    fn unloaded(&self) -> Rc<[Module]> {
        let listed = drivers::unloaded(&self.info().data, &self.memory).unwrap_or_default();
        let is_new = |last: &Module| listed.iter().all(|it| it.range() != last.range());
        self.last_unloaded.borrow().clone().filter(is_new).into_iter().chain(listed).collect()
    }

    fn refresh(&self) {
        self.loaded.take();
    }
}
