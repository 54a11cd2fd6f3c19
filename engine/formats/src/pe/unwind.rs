//! The records of an x64 image's exception directory, as they are stored.

use std::ops::Range;

use wdbg_model::{ReadAt, ReadExt, partition_point};

const ENTRY_SIZE: u64 = 12;
const HAS_HANDLER: u8 = 1 | 2;
const IS_CHAINED: u8 = 4;

/// More entries than this in a chain are taken for a loop.
pub const CHAIN_LIMIT: usize = 32;

/// A `RUNTIME_FUNCTION`: one run of a function's code.
#[derive(Clone)]
pub struct FunctionEntry {
    /// Where the entry itself is.
    pub rva: u64,
    pub code: Range<u32>,
    pub info: u32,
}

/// An `UNWIND_INFO`.
pub struct UnwindInfo {
    pub version: u8,
    pub flags: u8,
    pub prologue_size: u8,
    /// The frame register's number, and how far above the fixed allocation it points.
    pub frame: Option<(u8, u32)>,
    rva: u64,
    slots: Vec<u8>,
}

/// An `UNWIND_CODE`, with the slots that it takes after its own.
pub struct UnwindCode {
    pub slot: usize,
    /// Of the end of its instruction in the prologue.
    pub offset: u8,
    pub opcode: u8,
    /// Mostly a register's number.
    pub argument: u8,
    /// `None` if the opcode is unknown or its operand is cut off.
    pub meaning: Option<Unwind>,
}

/// Sizes and offsets are in bytes.
#[derive(Clone, Copy)]
pub enum Unwind {
    Push,
    Allocate(u32),
    SetFrameRegister,
    Save(u32),
    SaveVector(u32),
    MachineFrame,
    /// The size of all epilogues. If the argument is odd, one ends the function.
    EpilogueSize,
    /// How far before the function's end an epilogue starts. Zero is padding.
    Epilogue(u32),
    Unused,
}

impl FunctionEntry {
    /// `None` if the table cannot be read, and `Some(None)` if it has no entry there.
    pub fn find(image: &impl ReadAt, table: &Range<u64>, rva: u32) -> Option<Option<Self>> {
        let at = |index| table.start + index * ENTRY_SIZE;
        let count =
            partition_point((table.end - table.start) / ENTRY_SIZE, |i| Some(image.u32(at(i))? <= rva))?;
        let Some(last) = count.checked_sub(1) else { return Some(None) };
        Some(Some(Self::read(image, at(last))?).filter(|entry| entry.code.contains(&rva)))
    }

    pub fn read(image: &impl ReadAt, rva: u64) -> Option<Self> {
        let bytes = image.array::<{ ENTRY_SIZE as usize }>(rva)?;
        Some(FunctionEntry { rva, code: bytes.u32(0)?..bytes.u32(4)?, info: bytes.u32(8)? })
    }

    /// An odd address stands for another entry, whose data this one shares.
    pub fn shared_entry(&self) -> Option<u64> {
        (self.info & 1 == 1).then(|| u64::from(self.info) - 1)
    }
}

impl UnwindInfo {
    pub fn read(image: &impl ReadAt, rva: u32) -> Option<Self> {
        let rva = u64::from(rva);
        let [version_and_flags, prologue_size, slot_count, frame] = image.array(rva)?;
        Some(UnwindInfo {
            version: version_and_flags & 7,
            flags: version_and_flags >> 3,
            prologue_size,
            frame: (frame & 15 != 0).then(|| (frame & 15, u32::from(frame >> 4) * 16)),
            rva,
            slots: image.bytes(rva + 4, 2 * u64::from(slot_count))?,
        })
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len() / 2
    }

    /// Counts only the first four bytes of a handler's data, since only the handler knows how many there are.
    pub fn size(&self) -> u64 {
        match (self.parent_entry(), self.handler()) {
            (Some(entry), _) => entry + ENTRY_SIZE - self.rva,
            (_, Some(handler)) => handler + 8 - self.rva,
            _ => 4 + self.slots.len() as u64,
        }
    }

    /// Where the entry is whose prologue had run before this code was reached.
    pub fn parent_entry(&self) -> Option<u64> {
        (self.flags & IS_CHAINED != 0).then(|| self.tail())
    }

    /// Where the RVA of the exception handler is, before its data.
    pub fn handler(&self) -> Option<u64> {
        (self.flags & HAS_HANDLER != 0 && self.flags & IS_CHAINED == 0).then(|| self.tail())
    }

    /// The last of the prologue comes first.
    pub fn codes(&self) -> Vec<UnwindCode> {
        let (mut codes, mut slot, mut has_epilogue_size) = (Vec::new(), 0, false);
        while let Some([offset, code, operands @ ..]) = self.slots.get(2 * slot..) {
            let (offset, opcode, argument) = (*offset, code & 15, code >> 4);
            let near = |scale: u32| operands.u16(0).map(|value| u32::from(value) * scale);
            let (meaning, slots) = match opcode {
                0 => (Some(Unwind::Push), 1),
                1 if argument == 0 => (near(8).map(Unwind::Allocate), 2),
                1 => (operands.u32(0).map(Unwind::Allocate), 3),
                2 => (Some(Unwind::Allocate(8 * u32::from(argument) + 8)), 1),
                3 => (Some(Unwind::SetFrameRegister), 1),
                4 => (near(8).map(Unwind::Save), 2),
                5 => (operands.u32(0).map(Unwind::Save), 3),
                6 if self.version < 2 => (near(1).and(Some(Unwind::Unused)), 2),
                6 if !std::mem::replace(&mut has_epilogue_size, true) => (Some(Unwind::EpilogueSize), 1),
                6 => (Some(Unwind::Epilogue(u32::from(offset) | u32::from(argument) << 8)), 1),
                7 => (operands.u32(0).and(Some(Unwind::Unused)), 3),
                8 => (near(16).map(Unwind::SaveVector), 2),
                9 => (operands.u32(0).map(Unwind::SaveVector), 3),
                10 => (Some(Unwind::MachineFrame), 1),
                _ => (None, 1),
            };
            codes.push(UnwindCode { slot, offset, opcode, argument, meaning });
            slot += slots;
        }
        codes
    }

    fn tail(&self) -> u64 {
        self.rva + 4 + (self.slots.len() as u64).next_multiple_of(4)
    }
}
