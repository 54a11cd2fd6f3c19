//! What an x64 function's unwind codes ask of the unwinder.

use std::ops::Range;

use wdbg_formats::pe::unwind::{FunctionEntry, Unwind, UnwindInfo};
use wdbg_model::{ReadAt, Register, registers::x86};

#[derive(Default)]
pub struct Info {
    pub prologue_size: u32,
    /// The frame register, and how far above the fixed allocation it points.
    pub frame: Option<(Register, u64)>,
    /// Last first, each with the offset of the end of its instruction.
    pub operations: Vec<(u32, Operation)>,
    /// Version 2 lists them.
    pub epilogues: Option<Vec<Range<u32>>>,
    /// The entry whose prologue had run before this code was reached.
    pub parent: Option<FunctionEntry>,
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

impl Info {
    /// `None` if it is unreadable, damaged, or of a version after 2.
    pub fn read(image: &impl ReadAt, entry: &FunctionEntry) -> Option<Info> {
        if let Some(shared) = entry.shared_entry() {
            return Some(Info { parent: Some(FunctionEntry::read(image, shared)?), ..Info::default() });
        }
        let stored = UnwindInfo::read(image, entry.info).filter(|it| matches!(it.version, 1 | 2))?;
        let mut info = Info {
            prologue_size: stored.prologue_size.into(),
            frame: stored.frame.map(|(register, distance)| (x86::general(register), distance.into())),
            ..Info::default()
        };
        if let Some(parent) = stored.parent_entry() {
            info.parent = Some(FunctionEntry::read(image, parent)?);
        }
        let mut epilogue_size = 0;
        for code in stored.codes() {
            let mut add_epilogue = |distance: u32, size: u32| {
                let start = entry.code.end.checked_sub(distance).filter(|_| distance != 0);
                info.epilogues.get_or_insert_default().extend(start.map(|it| it..it.saturating_add(size)));
            };
            let operation = match code.meaning? {
                Unwind::Push => Operation::Push(x86::general(code.argument)),
                Unwind::Allocate(size) => Operation::Allocate(size.into()),
                Unwind::SetFrameRegister => Operation::SetFrameRegister,
                Unwind::Save(at) => Operation::Save(x86::general(code.argument), at.into()),
                Unwind::SaveVector(at) => Operation::SaveVector(x86::xmm(code.argument), at.into()),
                Unwind::MachineFrame => Operation::MachineFrame { has_error_code: code.argument != 0 },
                Unwind::EpilogueSize => {
                    epilogue_size = code.offset.into();
                    add_epilogue(epilogue_size * u32::from(code.argument & 1), epilogue_size);
                    continue;
                }
                Unwind::Epilogue(distance) => {
                    add_epilogue(distance, epilogue_size);
                    continue;
                }
                Unwind::Unused => continue,
            };
            info.operations.push((code.offset.into(), operation));
        }
        Some(info)
    }
}
