//! The services that a target may offer, and what they return.

use std::{fmt, ops::Range, rc::Rc, time::Duration};

use crate::{BuildId, ImageFormat, ImageId, PdbReference, Registers};

/// The machine and the moment of capture.
pub trait System {
    fn system(&self) -> SystemInfo;
}

pub trait Process {
    fn process(&self) -> ProcessInfo;
}

pub trait Modules {
    /// In the target's own order, which starts with the program.
    fn loaded(&self) -> Rc<[Module]>;

    /// A history, in which entries may repeat and overlap.
    fn unloaded(&self) -> Rc<[Module]>;

    /// Reads the lists again, where they may have changed with no event to say so.
    fn refresh(&self) {}
}

pub trait Threads {
    /// A thread's index is its number in `~`.
    fn threads(&self) -> Rc<[Thread]>;

    /// The registers of the thread at `index` in [`Threads::threads`].
    fn registers(&self, index: usize) -> Registers;

    /// Each thread with its index, passing over the vacancies.
    fn numbered(&self) -> Vec<(usize, Thread)> {
        self.threads().iter().cloned().enumerate().filter(|it| !it.1.is_vacancy).collect()
    }

    /// This and the next are wanted at every event, and a live target knows them for far less than the whole list.
    fn ids(&self) -> Vec<(usize, u32)> {
        self.threads()
            .iter()
            .enumerate()
            .filter(|it| !it.1.is_vacancy)
            .map(|(index, it)| (index, it.id))
            .collect()
    }

    fn is_suspended(&self, id: u32) -> bool {
        self.threads().iter().any(|it| it.id == id && it.suspend_count > 0)
    }
}

/// The first thread's frames as whatever wrote the dump found them, for when they cannot be found again.
pub trait RecordedStack {
    fn frames(&self) -> &[RecordedFrame];
}

impl RecordedStack for Vec<RecordedFrame> {
    fn frames(&self) -> &[RecordedFrame] {
        self
    }
}

/// Why the target stopped.
pub trait Events {
    fn exception(&self) -> Option<Exception>;
}

/// How the address space is allocated, whether or not its bytes are at hand.
pub trait MemoryMap {
    fn regions(&self) -> Rc<[Region]>;

    /// The file that is mapped there, or what the system calls the region.
    fn name_at(&self, _address: u64) -> Option<String> {
        None
    }
}

/// What a process was started with, where no PEB tells.
pub trait Invocation {
    /// The program's name first. Empty if they were not captured.
    fn arguments(&self) -> Vec<String>;

    /// Each is `NAME=value`. `None` if they were not captured.
    fn environment(&self) -> Option<Vec<String>>;
}

/// What a program, or its system's libraries, left for whoever reads the dump.
pub trait Annotations {
    fn annotations(&self) -> Rc<[Annotation]>;
}

pub trait Handles {
    fn handles(&self) -> Box<dyn Iterator<Item = Handle> + '_>;
}

/// The target is one process, with its TEBs, its locks and its own address space.
pub trait UserMode {}

impl UserMode for () {}

#[derive(Clone, Debug, Default)]
pub struct SystemInfo {
    /// Major, minor and build.
    pub version: [u32; 3],
    /// Of another system than Windows, whatever follows its version.
    pub service_pack: String,
    /// Of Linux, the distribution.
    pub build_label: Option<String>,
    pub processor_count: u32,
    /// Windows' `VER_NT_*` value.
    pub product_type: u8,
    /// Windows' `VER_SUITE_*` bits.
    pub suite_mask: u16,
    /// Since 1970.
    pub captured_at: Option<Duration>,
    pub uptime: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct ProcessInfo {
    pub id: Option<u32>,
    pub times: Option<Times>,
}

#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// Since 1970.
    pub created_at: Duration,
    pub kernel: Duration,
    pub user: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Where its headers are mapped.
    pub base: u64,
    /// As on the target machine.
    pub path: String,
    pub format: ImageFormat,
    pub image: ImageId,
    pub build_id: Option<BuildId>,
    pub checksum: u32,
    pub pdb: Option<PdbReference>,
    pub version: Option<FileVersion>,
}

impl Module {
    pub fn range(&self) -> Range<u64> {
        self.base..self.base.saturating_add(self.image.size.into())
    }
}

/// The fixed part of a version resource.
#[derive(Clone, Debug)]
pub struct FileVersion {
    pub file: [u16; 4],
    pub product: [u16; 4],
    pub flags: u32,
    pub flags_mask: u32,
    pub os: u32,
    pub kind: u32,
    pub subkind: u32,
    pub date: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// No thread: it fills the place of one that has ended, so that those after it keep their numbers.
    pub is_vacancy: bool,
    pub id: u32,
    pub name: Option<String>,
    pub teb: u64,
    /// If this is the 32-bit side of a WoW64 thread, its 64-bit TEB, which is the one that WinDbg shows.
    pub native_teb: Option<u64>,
    pub suspend_count: u32,
    pub priority: i32,
    pub priority_class: u32,
    /// The part of its stack that was in use. Empty if the target does not say.
    pub stack: Range<u64>,
    pub start_address: Option<u64>,
    pub affinity: Option<u64>,
    pub times: Option<Times>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordedFrame {
    /// WinDbg's Child-SP or, on x86, its ChildEBP.
    pub base: u64,
    pub return_address: u64,
}

#[derive(Clone, Debug)]
pub struct Exception {
    pub thread_id: u32,
    pub record: ExceptionRecord,
    /// As they were at the fault. The thread's own may since have moved into a handler.
    pub registers: Option<Registers>,
    pub assertion: Option<Assertion>,
}

/// Whose numbers an exception record holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    #[default]
    Windows,
    /// `code` is the signal and `flags` its `si_code`. A fault's one parameter is the address that faulted, and a
    /// signal that was sent has two: the sender's process and user. Without any, `flags` of zero means an unknown code.
    LinuxSignal,
    /// The same, by macOS's numbers.
    MacSignal,
    /// `code` is the exception's type and `flags` its first code. The first parameter, if any, is its second code.
    Mach,
}

#[derive(Clone, Debug, Default)]
pub struct ExceptionRecord {
    pub numbering: Numbering,
    pub code: u32,
    pub flags: u32,
    /// That of the instruction.
    pub address: u64,
    /// The count that the record claims; `parameters` holds no more than fit in it.
    pub parameter_count: u32,
    pub parameters: Vec<u64>,
}

/// A failed check in the C runtime, as a crash reporter recorded it.
#[derive(Clone, Debug)]
pub struct Assertion {
    pub expression: String,
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct Annotation {
    /// The file name of the module that it belongs to, unless it is the process's.
    pub module: Option<String>,
    pub key: String,
    pub value: String,
}

impl Annotation {
    /// The key of a library's last words, such as why it called `abort`.
    pub const MESSAGE: &str = "message";
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.iter().try_for_each(|module| write!(f, "{module}: "))?;
        write!(f, "{} = {}", self.key, self.value.trim_end())
    }
}

/// A run of pages with the same attributes. The numbers are Windows' `MEM_*` and `PAGE_*` values.
#[derive(Clone, Debug)]
pub struct Region {
    pub range: Range<u64>,
    pub allocation_base: u64,
    pub allocation_protection: u32,
    pub state: u32,
    pub protection: u32,
    pub kind: u32,
}

#[derive(Clone, Debug)]
pub struct Handle {
    pub value: u64,
    pub type_name: Option<String>,
    pub object_name: Option<String>,
    pub attributes: u32,
    pub granted_access: u32,
    pub handle_count: u32,
    pub pointer_count: u32,
}
