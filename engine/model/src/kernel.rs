//! The services of a whole machine that runs Windows. Its processors are the target's threads.

use std::{io, rc::Rc};

use crate::{Arch, File, ReadExt, Target, Window};

pub trait Kernel {
    fn info(&self) -> Rc<KernelInfo>;

    /// What drivers added to the dump as it was written.
    fn tagged_data(&self) -> Vec<TaggedData>;
}

/// The page tables behind the target's virtual memory.
pub trait Paging {
    /// The physical address of the top table.
    fn root(&self) -> u64;

    fn set_root(&self, root: u64);

    fn translate(&self, root: u64, address: u64) -> Translation;
}

/// A guest with virtualization-based security is a machine at each trust level, with registers and a kernel of its own.
pub trait TrustLevels {
    fn current(&self) -> u8;

    fn enabled(&self) -> Vec<u8>;

    /// Whether the machine is known not to have had it. Otherwise, one that is not enabled could not be read.
    fn was_off(&self, level: u8) -> bool;

    /// `None` if that level is not enabled.
    fn view(&self, level: u8) -> Option<Target>;
}

/// A running machine's I/O ports. A size is 1, 2 or 4 bytes.
pub trait Ports {
    fn read(&self, port: u16, size: u8) -> io::Result<u32>;

    fn write(&self, port: u16, size: u8, value: u32) -> io::Result<()>;
}

pub trait ModelSpecificRegisters {
    fn read(&self, processor: usize, number: u32) -> io::Result<u64>;

    fn write(&self, processor: usize, number: u32, value: u64) -> io::Result<()>;
}

pub struct KernelInfo {
    /// Its code is zero if the machine has not crashed.
    pub bug_check: BugCheck,
    /// Of the kernel's image.
    pub base: u64,
    /// The heads of the lists of drivers and of processes.
    pub module_list: u64,
    pub process_list: u64,
    /// Where `data` is.
    pub data_address: u64,
    /// As the kernel means it, though it may keep it encoded.
    pub data: DebuggerData,
    /// Whether this is the Secure Kernel, which runs in VTL1 and has none of NT's structures.
    pub is_secure: bool,
    pub processors: Vec<Processor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BugCheck {
    pub code: u32,
    pub parameters: [u64; 4],
}

#[derive(Clone, Copy, Default)]
pub struct Processor {
    pub prcb: Option<u64>,
    /// The `ETHREAD` that it was running.
    pub thread: Option<u64>,
}

pub struct TaggedData {
    /// A GUID, as Windows stores it.
    pub tag: [u8; 16],
    pub bytes: Window<File>,
}

/// A `KDDEBUGGER_DATA64`, in which the kernel tells a debugger where things are. Newer kernels have longer ones.
pub struct DebuggerData {
    pub arch: Arch,
    /// Empty if the target lacks it.
    pub bytes: Vec<u8>,
}

impl DebuggerData {
    pub fn address(&self, field: kd::Address) -> Option<u64> {
        self.bytes.u64(field.0).map(|it| self.arch.truncate(it)).filter(|&it| it != 0)
    }

    pub fn offset(&self, field: kd::Offset) -> Option<u64> {
        self.bytes.u16(field.0).map(u64::from).filter(|&it| it != 0)
    }
}

/// The fields of [`DebuggerData`], which keep their places in every version of Windows.
pub mod kd {
    /// Where one of the kernel's variables is.
    #[derive(Clone, Copy)]
    pub struct Address(pub(super) u64);

    /// Where a field is in one of the kernel's structures, or how large one is.
    #[derive(Clone, Copy)]
    pub struct Offset(pub(super) u64);

    pub const KERNEL_BASE: Address = Address(0x18);
    pub const BREAKPOINT_WITH_STATUS: Address = Address(0x20);
    pub const PS_LOADED_MODULE_LIST: Address = Address(0x48);
    pub const PS_ACTIVE_PROCESS_HEAD: Address = Address(0x50);
    pub const KE_TIME_INCREMENT: Address = Address(0x78);
    pub const KI_BUG_CHECK_DATA: Address = Address(0x88);
    pub const MM_HIGHEST_PHYSICAL_PAGE: Address = Address(0xf0);
    pub const NT_BUILD_LAB: Address = Address(0x208);
    pub const KI_PROCESSOR_BLOCK: Address = Address(0x218);
    pub const MM_UNLOADED_DRIVERS: Address = Address(0x220);
    pub const MM_LAST_UNLOADED_DRIVER: Address = Address(0x228);
    pub const PTE_BASE: Address = Address(0x360);

    pub const THREAD_NEXT_PROCESSOR: Offset = Offset(0x298);
    pub const THREAD_TEB: Offset = Offset(0x29a);
    pub const THREAD_KERNEL_STACK: Offset = Offset(0x29c);
    pub const THREAD_INITIAL_STACK: Offset = Offset(0x29e);
    pub const THREAD_APC_PROCESS: Offset = Offset(0x2a0);
    pub const THREAD_STATE: Offset = Offset(0x2a2);
    pub const PROCESS_SIZE: Offset = Offset(0x2a8);
    pub const PROCESS_PEB: Offset = Offset(0x2aa);
    pub const PROCESS_PARENT_ID: Offset = Offset(0x2ac);
    pub const PROCESS_DIRECTORY_BASE: Offset = Offset(0x2ae);
    pub const PRCB_SIZE: Offset = Offset(0x2b0);
    pub const PRCB_CURRENT_THREAD: Offset = Offset(0x2b4);
    pub const PRCB_SAVED_CONTEXT: Offset = Offset(0x2bc);
    pub const PRCB_NUMBER: Offset = Offset(0x2be);
    pub const THREAD_SIZE: Offset = Offset(0x2c0);
    pub const PCR_CONTAINED_PRCB: Offset = Offset(0x2e6);
    pub const PRCB_SPECIAL_REGISTERS: Offset = Offset(0x2f2);
    /// Of a pointer to the context, from Windows 7 on.
    pub const PRCB_CONTEXT: Offset = Offset(0x338);
    pub const THREAD_STACK_LIMIT: Offset = Offset(0x340);
    pub const THREAD_STACK_BASE: Offset = Offset(0x344);
    pub const PRCB_IDLE_THREAD: Offset = Offset(0x350);
    pub const THREAD_WAIT_REASON: Offset = Offset(0x35c);
}

/// A walk down the page tables.
pub struct Translation {
    /// One for each level, from the top, as far as the walk got.
    pub entries: Vec<PageEntry>,
    /// How many levels there are.
    pub depth: usize,
    pub physical: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct PageEntry {
    /// Physical.
    pub address: u64,
    /// `None` if its table was not captured.
    pub value: Option<u64>,
    pub kind: PageEntryKind,
    /// How many bits of an address lie within what it maps.
    pub shift: u32,
    /// The physical address that it leads to.
    pub target: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PageEntryKind {
    Valid,
    Large,
    /// The processor would fault, but the page is still in memory.
    Transition,
    Absent,
}
