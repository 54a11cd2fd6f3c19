//! A small, or triage, dump: the stack, the drivers, copies of a few structures, and scraps of memory.

use std::rc::Rc;

use wdbg_model::{Module, Notices, ReadExt, Window, kd, utf16};

use super::{
    Contents, data_block,
    drivers::{DRIVER_LIMIT, NAME_LIMIT, UNLOADED_COUNT, module},
    header::Header,
    processors::{self, Processors},
};
use crate::{
    OpenError,
    memory::{Captured, FileMemory},
};

const BLOCK_LIMIT: u64 = 1 << 20;
/// In bytes. The name of an unloaded driver is cut to this.
const SHORT_NAME: u64 = 24;

/// The start of a `TRIAGE_DUMP32` or `TRIAGE_DUMP64`, which is the same in both. Each field has four bytes.
const FIELDS: [&str; 18] = [
    "ServicePackBuild",
    "SizeOfDump",
    "ValidOffset",
    "ContextOffset",
    "ExceptionOffset",
    "MmOffset",
    "UnloadedDriversOffset",
    "PrcbOffset",
    "ProcessOffset",
    "ThreadOffset",
    "CallStackOffset",
    "SizeOfCallStack",
    "DriverListOffset",
    "DriverCount",
    "StringPoolOffset",
    "StringPoolSize",
    "BrokenDriverOffset",
    "TriageOptions",
];

pub struct Small<'a> {
    header: &'a Header,
    bytes: Vec<u8>,
}

impl<'a> Small<'a> {
    pub fn read(header: &'a Header) -> Result<Self, OpenError> {
        let bytes = header.file.bytes(header.size, 0x80).ok_or(OpenError::CutOff(header.file.size()))?;
        Ok(Small { header, bytes })
    }

    pub fn contents(&self, notices: &Notices) -> Contents {
        let (header, file) = (self.header, &self.header.file);
        let data = data_block::read(header.arch, file, self.number(0x58, 0x70), 0);
        let stack = Captured {
            address: self.pointer(0x48, 0x48),
            size: self.field("SizeOfCallStack"),
            offset: self.field("CallStackOffset"),
        };
        let stack_range = stack.address..stack.address.saturating_add(stack.size);
        let page = Captured {
            address: self.pointer(0x4c, 0x60),
            offset: self.number(0x50, 0x68),
            size: self.number(0x54, 0x6c),
        };
        let data_block = Captured {
            address: header.debugger_data,
            size: data.bytes.len() as u64,
            offset: self.number(0x58, 0x70),
        };
        let scraps = Vec::from_iter(
            [stack, page, data_block].into_iter().chain(self.blocks()).filter(|it| it.offset != 0),
        );

        // The copies do not say where they are from. Each is found through the one before.
        let copy =
            |name| Window::new(file, self.field(name), if self.field(name) == 0 { 0 } else { u64::MAX });
        let number = data.offset(kd::PRCB_NUMBER).and_then(|at| copy("PrcbOffset").u16(at));
        let current = number
            .into_iter()
            .flat_map(|it| [it, it & 0xff])
            .map(usize::from)
            .find(|&it| it < header.processor_count);
        let scraps_alone = FileMemory::new(file.clone(), scraps.iter().copied(), std::iter::empty(), notices);
        let prcb = current.and_then(|index| processors::prcb(&data, &scraps_alone, index));
        let follow = |name, field| copy(name).pointer(header.arch, data.offset(field)?);
        let thread = follow("PrcbOffset", kd::PRCB_CURRENT_THREAD);
        let copies = [
            (prcb, "PrcbOffset", kd::PRCB_SIZE),
            (thread, "ThreadOffset", kd::THREAD_SIZE),
            (follow("ThreadOffset", kd::THREAD_APC_PROCESS), "ProcessOffset", kd::PROCESS_SIZE),
        ];
        let copies =
            copies.into_iter().filter(|it| self.field(it.1) != 0).filter_map(|(address, name, size)| {
                Some(Captured { address: address?, size: data.offset(size)?, offset: self.field(name) })
            });
        let memory =
            Rc::new(FileMemory::new(file.clone(), std::iter::empty(), copies.chain(scraps), notices));

        let mut processors = Processors::read(header, &data, &*memory, current.or(Some(0)), stack_range);
        processors.list[processors.current].thread = thread;
        let (loaded, end) = (self.loaded(), self.field("SizeOfDump"));
        if (loaded.len() as u64) < self.field("DriverCount") {
            notices.add(format!(
                "Only {} of the dump's {} drivers can be read.",
                loaded.len(),
                self.field("DriverCount")
            ));
        }
        Contents { memory, data, loaded, unloaded: self.unloaded(), processors, end: Box::new(move || end) }
    }

    pub fn describe(&self) -> Vec<String> {
        let heading = [String::new(), format!("TRIAGE_DUMP{}:", self.header.either(32, 64))];
        let fields = FIELDS.map(|name| format!("{name:<22}{:08x}", self.field(name)));
        let blocks = self.blocks().map(|Captured { address, size, offset }| {
            let [first, last] =
                [address, address.wrapping_add(size).wrapping_sub(1)].map(|it| self.header.arch.format(it));
            format!("  {first} - {last} at offset {offset:08x}")
        });
        heading.into_iter().chain(fields).chain(blocks).collect()
    }

    fn blocks(&self) -> impl Iterator<Item = Captured> {
        (0..self.number(0x64, 0x7c).min(BLOCK_LIMIT)).map_while(|index| {
            let entry = self.header.file.array::<16>(self.number(0x60, 0x78) + 16 * index)?;
            let address = self.header.arch.truncate(entry.u64(0)?);
            Some(Captured { address, offset: entry.u32(8)?.into(), size: entry.u32(12)?.into() })
        })
    }

    /// An entry is where its name is in the file, and then a copy of the loader's entry.
    fn loaded(&self) -> Vec<Module> {
        let (header, file) = (self.header, &self.header.file);
        let [length, base, size, checksum, timestamp] =
            header.either([0x4c, 0x1c, 0x24, 0x44, 0x48], [0x90, 0x38, 0x48, 0x80, 0x88]);
        let driver = |index| {
            let entry = file.bytes(self.field("DriverListOffset") + index * length, length)?;
            let name = u64::from(entry.u32(0)?);
            let path = file
                .u32(name)
                .map(|units| file.bytes_up_to(name + 4, (2 * u64::from(units)).min(NAME_LIMIT)));
            let mut module = module(
                utf16(&path.unwrap_or_default()),
                entry.pointer(header.arch, base)?,
                entry.u32(size)?.into(),
            );
            (module.checksum, module.image.timestamp) = (entry.u32(checksum)?, entry.u32(timestamp)?);
            Some(module)
        };
        (0..self.field("DriverCount")).take(DRIVER_LIMIT).map_while(driver).collect()
    }

    /// After a count, each entry has a `UNICODE_STRING`, the start of its text, and a range.
    fn unloaded(&self) -> Vec<Module> {
        let (arch, file, list) = (self.header.arch, &self.header.file, self.field("UnloadedDriversOffset"));
        let (word, count) = (arch.pointer_size(), file.u32(list).filter(|_| list != 0).unwrap_or(0));
        let length = 4 * word + SHORT_NAME;
        let driver = |index| {
            let entry = file.bytes(list + word + index * length, length)?;
            let name = entry.bytes(2 * word, SHORT_NAME.min(entry.u16(0)?.into()))?;
            let start = entry.pointer(arch, length - 2 * word)?;
            Some(module(utf16(&name), start, entry.pointer(arch, length - word)?.checked_sub(start)?))
        };
        (0..UNLOADED_COUNT.min(count.into())).map_while(driver).collect()
    }

    fn field(&self, name: &str) -> u64 {
        let at = FIELDS.iter().position(|it| *it == name).expect("it is a field") as u64 * 4;
        self.number(at, at)
    }

    fn number(&self, narrow: u64, wide: u64) -> u64 {
        self.bytes.u32(self.header.either(narrow, wide)).unwrap_or(0).into()
    }

    fn pointer(&self, narrow: u64, wide: u64) -> u64 {
        self.bytes.pointer(self.header.arch, self.header.either(narrow, wide)).unwrap_or(0)
    }
}
