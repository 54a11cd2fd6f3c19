//! Kernel dumps: `PAGEDUMP` and `PAGEDU64`. A small one holds pieces of virtual memory; the others hold physical
//! pages, and the page tables among them give the rest.

mod data_block;
mod drivers;
mod find;
mod header;
mod paging;
mod physical;
mod processors;
mod running;
mod small;
mod tagged;

use std::rc::Rc;

use wdbg_model::{
    DebuggerData, Exception, File, Kernel, KernelInfo, Memory, Module, Notices, ReadAt, ReadExt, SystemInfo,
    TaggedData, Target, Thread, kd,
};

pub use self::{
    find::{export, find_nt, find_nt_on, find_secure_kernel, gate, hints},
    paging::PageTables,
    running::{Anchors, RunningKernel},
};
use self::{header::Header, physical::Pages, processors::Processors, small::Small};
use crate::{OpenError, TextLines, snapshot::Snapshot, windows::read_exception_record};

/// What the two families of dumps come to.
struct Contents {
    memory: Rc<dyn Memory>,
    data: DebuggerData,
    loaded: Vec<Module>,
    unloaded: Vec<Module>,
    processors: Processors,
    /// Where tagged data would start in the file.
    end: Box<dyn Fn() -> u64>,
}

struct KernelDump {
    file: File,
    info: Rc<KernelInfo>,
    end: Box<dyn Fn() -> u64>,
}

pub(crate) fn open(file: File, _: &str, notices: Notices) -> Result<Target, OpenError> {
    let header = Header::read(file.clone())?;
    let (arch, (kind, coverage)) = (header.arch, header.titles()?);
    let mut target = Target::new(arch, kind, coverage);
    target.unknown_processor = header.unknown_processor();
    let contents = if header.is_small() {
        Small::read(&header)?.contents(&notices)
    } else {
        let pages = Rc::new(Pages::read(&header, &notices)?);
        let tables = Rc::new(PageTables::find(&header, pages.clone()));
        (target.physical_memory, target.paging) = (Some(pages.clone() as _), Some(tables.clone() as _));
        paged_contents(&header, pages, tables, &notices)
    };
    let Contents { memory, data, loaded, unloaded, processors, end } = contents;

    let Processors { list, registers, current, stack } = processors;
    let stack_of = |index| if index == current { stack.clone() } else { 0..0 };
    let threads =
        (0..list.len()).map(|it| Thread { id: it as u32, stack: stack_of(it), ..Thread::default() });
    let exception = read_exception_record(arch, &header.exception_record()).map(|record| Exception {
        thread_id: current as u32,
        record,
        registers: None,
        assertion: None,
    });
    let build_label = build_label(&data, &*memory);
    let info = KernelInfo {
        bug_check: header.bug_check,
        base: data.address(kd::KERNEL_BASE).or(loaded.first().map(|it| it.base)).unwrap_or(0),
        module_list: header.module_list,
        process_list: header.process_list,
        data_address: header.debugger_data,
        is_secure: false,
        data,
        processors: list,
    };
    let snapshot = Rc::new(Snapshot {
        system: SystemInfo { build_label, ..header.system() },
        modules: loaded.into(),
        unloaded: unloaded.into(),
        threads: threads.collect(),
        registers,
        exception,
        ..Snapshot::empty(arch)
    });
    Ok(Target {
        memory: Some(memory),
        system: Some(snapshot.clone()),
        modules: Some(snapshot.clone()),
        threads: Some(snapshot.clone()),
        events: Some(snapshot),
        kernel: Some(Rc::new(KernelDump { file, info: Rc::new(info), end })),
        ..target
    })
}

pub(crate) fn describe(file: File) -> Result<TextLines, OpenError> {
    let header = Header::read(file)?;
    let mut lines = header.describe()?;
    if header.is_small() {
        lines.extend(Small::read(&header)?.describe());
    }
    Ok(Box::new(lines.into_iter()))
}

fn paged_contents(header: &Header, pages: Rc<Pages>, memory: Rc<PageTables>, notices: &Notices) -> Contents {
    let base = drivers::first_base(header.arch, &memory, header.module_list).unwrap_or(0);
    let data = data_block::read(header.arch, &*memory, header.debugger_data, base);
    if data.bytes.is_empty() {
        notices.add(
            "The kernel's debugger data block cannot be read, so only the processor that stopped is known.",
        );
    }
    Contents {
        loaded: drivers::loaded(header.arch, &*memory, header.module_list, notices),
        unloaded: drivers::unloaded(&data, &*memory).unwrap_or_default(),
        processors: Processors::read(header, &data, &*memory, None, 0..0),
        end: Box::new(move || pages.end_in_file()),
        data,
        memory,
    }
}

/// Such as `19041.1.amd64fre.vb_release.191206-1406`. In a damaged dump, the pointer may lead to any text.
fn build_label(data: &DebuggerData, memory: &(impl ReadAt + ?Sized)) -> Option<String> {
    let text = memory.c_string(data.address(kd::NT_BUILD_LAB)?)?;
    (text.len() < 128 && build_of(&text).is_some()).then_some(text)
}

fn build_of(label: &str) -> Option<u32> {
    label.split_once('.')?.0.parse().ok()
}

/// Major, minor and build.
fn version_of(build: u32) -> [u32; 3] {
    let [major, minor] = match build {
        ..2600 => [5, 0],
        2600..3790 => [5, 1],
        3790..6000 => [5, 2],
        6000..7600 => [6, 0],
        7600..9200 => [6, 1],
        9200..9600 => [6, 2],
        9600..10240 => [6, 3],
        10240.. => [10, 0],
    };
    [major, minor, build]
}

impl Kernel for KernelDump {
    fn info(&self) -> Rc<KernelInfo> {
        self.info.clone()
    }

    fn tagged_data(&self) -> Vec<TaggedData> {
        tagged::read(&self.file, (self.end)())
    }
}
