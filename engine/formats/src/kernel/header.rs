//! `DUMP_HEADER32` and `DUMP_HEADER64`. A field that the writer left alone holds the letters `PAGE`.

use wdbg_model::{Arch, BugCheck, File, ReadExt, Registers, SystemInfo, Window};

use crate::{
    OpenError, pe,
    windows::{read_context, since_1970, ticks},
};

pub const FULL: u32 = 1;
pub const SUMMARY: u32 = 2;
const SMALL: u32 = 4;
pub const BITMAP: u32 = 5;
pub const LIVE_BITMAP: u32 = 6;
pub const KERNEL_RANGES: u32 = 8;
pub const KERNEL_AND_USER_RANGES: u32 = 9;
pub const COMPLETE_RANGES: u32 = 10;

const UNSET: u32 = u32::from_le_bytes(*b"PAGE");
const PROCESSOR_LIMIT: u32 = 4096;
const ARM32_MACHINES: [u32; 3] = [0x1c0, 0x1c2, 0x1c4];

pub struct Header {
    pub file: File,
    /// For a 32-bit processor that is not known here, x86 stands in, for the size of its pointers.
    pub arch: Arch,
    pub size: u64,
    pub kind: u32,
    machine: u32,
    pub processor_count: usize,
    pub root: u64,
    pub module_list: u64,
    pub process_list: u64,
    pub debugger_data: u64,
    pub bug_check: BugCheck,
}

impl Header {
    pub fn read(file: File) -> Result<Self, OpenError> {
        let is_wide = file.array(0) == Some(*b"PAGEDU64");
        let (word, size) = if is_wide { (8, 0x2000) } else { (4, 0x1000) };
        let bytes = file.bytes(0, size).ok_or(OpenError::CutOff(file.size()))?;
        let number = |narrow, wide| bytes.u32(if is_wide { wide } else { narrow }).unwrap_or(0);
        let pointer = |narrow, wide| bytes.uint(if is_wide { wide } else { narrow }, word).unwrap_or(0);
        let machine = number(0x20, 0x30);
        let arch = pe::arch_of(machine as u16).filter(|it| it.pointer_size() == word);
        Ok(Header {
            arch: arch
                .or((!is_wide).then_some(Arch::X86))
                .ok_or_else(|| OpenError::UnsupportedSystem(format!("a processor of type {machine:#x}")))?,
            size,
            kind: number(0xf88, 0xf98),
            machine,
            processor_count: Some(number(0x24, 0x34))
                .filter(|it| (1..=PROCESSOR_LIMIT).contains(it))
                .unwrap_or(1) as usize,
            root: pointer(0x10, 0x10),
            module_list: pointer(0x18, 0x20),
            process_list: pointer(0x1c, 0x28),
            debugger_data: pointer(0x60, 0x80),
            bug_check: BugCheck {
                code: number(0x28, 0x38),
                parameters: [0, 1, 2, 3].map(|index| pointer(0x2c + 4 * index, 0x40 + 8 * index)),
            },
            file,
        })
    }

    /// Picks by the size of a pointer.
    pub fn either<T>(&self, narrow: T, wide: T) -> T {
        if self.arch.pointer_size() == 4 { narrow } else { wide }
    }

    pub fn is_small(&self) -> bool {
        self.kind == SMALL
    }

    pub fn has_pae(&self) -> bool {
        self.file.u8(0x5c) != Some(0)
    }

    pub fn unknown_processor(&self) -> Option<&'static str> {
        let name = if ARM32_MACHINES.contains(&self.machine) {
            "ARM (NT) Thumb-2"
        } else {
            "an unknown 32-bit processor"
        };
        (pe::arch_of(self.machine as u16) != Some(self.arch)).then_some(name)
    }

    /// The target's kind, and the banner's sentence.
    pub fn titles(&self) -> Result<(&'static str, &'static str), OpenError> {
        let is_complete = self.file.array(self.size) == Some(*b"FDMP");
        let bitmap = self.either("32-bit Kernel bitmap dump", "64-bit Kernel bitmap dump");
        Ok(match self.kind {
            SMALL => (
                self.either("32-bit Kernel triage dump", "64-bit Kernel triage dump"),
                "Mini Kernel Dump File: Only registers and stack trace are available",
            ),
            FULL | COMPLETE_RANGES => (
                self.either("32-bit Full kernel dump", "64-bit Full kernel dump"),
                "Kernel Complete Dump File: Full address space is available",
            ),
            SUMMARY | KERNEL_RANGES => (
                self.either("32-bit Kernel summary dump", "64-bit Kernel summary dump"),
                "Kernel Summary Dump File: Kernel address space is available, User address space may not be available.",
            ),
            BITMAP | LIVE_BITMAP if is_complete => {
                (bitmap, "Kernel Bitmap Dump File: Full address space is available")
            }
            BITMAP | LIVE_BITMAP | KERNEL_AND_USER_RANGES => (
                bitmap,
                "Kernel Bitmap Dump File: Kernel address space is available, User address space may not be available.",
            ),
            other => return Err(OpenError::KernelDumpType(other)),
        })
    }

    /// Those of the processor that stopped.
    pub fn registers(&self) -> Registers {
        match self.unknown_processor() {
            None => read_context(self.arch, &Window::new(&self.file, self.either(0x320, 0x348), 0xbb8)),
            Some(_) => Registers::new(self.arch),
        }
    }

    pub fn exception_record(&self) -> Window<&File> {
        let at = self.either(0x7d0, 0xf00);
        Window::new(&self.file, at, if self.number(at, at).is_some() { 0x98 } else { 0 })
    }

    pub fn system(&self) -> SystemInfo {
        let time = |narrow, wide| self.number(narrow, wide).and(self.file.u64(self.either(narrow, wide)));
        SystemInfo {
            version: super::version_of(self.number(0xc, 0xc).unwrap_or(0)),
            processor_count: self.processor_count as u32,
            product_type: self.number(0xf94, 0x1040).unwrap_or(0) as u8,
            suite_mask: self.number(0xf98, 0x1044).unwrap_or(0) as u16,
            captured_at: time(0xfc0, 0xfa8).and_then(since_1970),
            uptime: time(0xfb8, 0x1030).map(ticks),
            ..SystemInfo::default()
        }
    }

    pub fn describe(&self) -> Result<Vec<String>, OpenError> {
        let (number, pointer) = (|it: u32| format!("{it:08x}"), |it| self.arch.format(it));
        let parameters = self.bug_check.parameters.map(pointer);
        let fields = [
            ("MajorVersion", number(self.number(8, 8).unwrap_or(0))),
            ("MinorVersion", number(self.system().version[2])),
            ("DirectoryTableBase", pointer(self.root)),
            ("PsLoadedModuleList", pointer(self.module_list)),
            ("PsActiveProcessHead", pointer(self.process_list)),
            ("MachineImageType", number(self.machine)),
            ("NumberProcessors", number(self.processor_count as u32)),
            ("BugCheckCode", number(self.bug_check.code)),
            ("BugCheckParameter1", parameters[0].clone()),
            ("BugCheckParameter2", parameters[1].clone()),
            ("BugCheckParameter3", parameters[2].clone()),
            ("BugCheckParameter4", parameters[3].clone()),
            ("KdDebuggerDataBlock", pointer(self.debugger_data)),
            ("DumpType", number(self.kind)),
        ];
        let heading = [
            format!("----- {}", self.titles()?.0),
            String::new(),
            format!("DUMP_HEADER{}:", self.either(32, 64)),
        ];
        Ok(heading.into_iter().chain(fields.map(|(name, value)| format!("{name:<20}{value}"))).collect())
    }

    fn number(&self, narrow: u64, wide: u64) -> Option<u32> {
        self.file.u32(self.either(narrow, wide)).filter(|&it| it != UNSET)
    }
}
