//! The records of an x64 image's exception directory.

use std::ops::Range;

use wdbg_model::{ReadAt, ReadExt, Register, partition_point, registers::x86};

const ENTRY_SIZE: u64 = 12;
const IS_CHAINED: u8 = 4;

/// A `RUNTIME_FUNCTION`: one run of a function's code.
#[derive(Clone)]
pub struct Entry {
    pub code: Range<u32>,
    info: u32,
}

/// An `UNWIND_INFO`.
pub struct Info {
    pub prologue_size: u32,
    /// The frame register, and how far above the fixed allocation it points.
    pub frame: Option<(Register, u64)>,
    /// Last first, each with the offset of the end of its instruction.
    pub operations: Vec<(u32, Operation)>,
    /// Version 2 lists them.
    pub epilogues: Option<Vec<Range<u32>>>,
    /// The entry whose prologue had run before this code was reached.
    pub parent: Option<Entry>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Push(Register),
    Allocate(u64),
    SetFrameRegister,
    Save(Register, u64),
    SaveVector(Register, u64),
    MachineFrame { has_error_code: bool },
}

impl Entry {
    /// `None` if the table cannot be read, and `Some(None)` if it has no entry there.
    pub fn find(image: &impl ReadAt, table: &Range<u64>, rva: u32) -> Option<Option<Entry>> {
        let at = |index| table.start + index * ENTRY_SIZE;
        let count =
            partition_point((table.end - table.start) / ENTRY_SIZE, |i| Some(image.u32(at(i))? <= rva))?;
        let Some(last) = count.checked_sub(1) else { return Some(None) };
        Some(Some(Entry::read(image, at(last))?).filter(|entry| entry.code.contains(&rva)))
    }

    fn read(image: &impl ReadAt, at: u64) -> Option<Entry> {
        let bytes = image.array::<{ ENTRY_SIZE as usize }>(at)?;
        Some(Entry { code: bytes.u32(0)?..bytes.u32(4)?, info: bytes.u32(8)? })
    }

    /// `None` if it is unreadable, damaged, or of a version after 2.
    pub fn info(&self, image: &impl ReadAt) -> Option<Info> {
        let mut info =
            Info { prologue_size: 0, frame: None, operations: Vec::new(), epilogues: None, parent: None };
        // An odd address stands for another entry, whose data this one shares.
        if self.info & 1 == 1 {
            return Some(Info { parent: Some(Entry::read(image, (self.info - 1).into())?), ..info });
        }
        let [version_and_flags, prologue_size, slot_count, frame] = image.array(self.info.into())?;
        let version @ (1 | 2) = version_and_flags & 7 else { return None };
        let codes_at = u64::from(self.info) + 4;
        let codes = image.bytes(codes_at, 2 * u64::from(slot_count))?;
        info.prologue_size = prologue_size.into();
        info.frame = (frame & 15 != 0).then(|| (x86::general(frame), u64::from(frame >> 4) * 16));
        if version_and_flags >> 3 & IS_CHAINED != 0 {
            info.parent = Some(Entry::read(image, codes_at + (codes.len() as u64).next_multiple_of(4))?);
        }

        let mut rest = &codes[..];
        let mut epilogue_size = None;
        while let [offset, code, operands @ ..] = rest {
            let argument = code >> 4;
            let near = |scale: u64| operands.u16(0).map(|value| u64::from(value) * scale);
            let far = || operands.u32(0).map(u64::from);
            let (operation, slots) = match code & 15 {
                0 => (Some(Operation::Push(x86::general(argument))), 1),
                1 if argument == 0 => (Some(Operation::Allocate(near(8)?)), 2),
                1 => (Some(Operation::Allocate(far()?)), 3),
                2 => (Some(Operation::Allocate(8 * u64::from(argument) + 8)), 1),
                3 => (Some(Operation::SetFrameRegister), 1),
                4 => (Some(Operation::Save(x86::general(argument), near(8)?)), 2),
                5 => (Some(Operation::Save(x86::general(argument), far()?)), 3),
                6 if version == 2 => {
                    // The first gives the size of all epilogues, and whether one ends the function. The
                    // rest give their distances from its end.
                    let distance = match epilogue_size {
                        None => u32::from(*offset) * u32::from(argument & 1),
                        Some(_) => u32::from(*offset) | u32::from(argument) << 8,
                    };
                    let size = *epilogue_size.get_or_insert(u32::from(*offset));
                    let start = self.code.end.checked_sub(distance).filter(|_| distance != 0);
                    info.epilogues
                        .get_or_insert_default()
                        .extend(start.map(|start| start..start.saturating_add(size)));
                    (None, 1)
                }
                6 => (None, 2),
                7 => (None, 3),
                8 => (Some(Operation::SaveVector(x86::xmm(argument), near(16)?)), 2),
                9 => (Some(Operation::SaveVector(x86::xmm(argument), far()?)), 3),
                10 => (Some(Operation::MachineFrame { has_error_code: argument != 0 }), 1),
                _ => return None,
            };
            info.operations.extend(operation.map(|operation| (u32::from(*offset), operation)));
            rest = rest.get(2 * slots..)?;
        }
        Some(info)
    }
}
