//! The hypervisor's own record of the machine: a run of chunks, in which markers say whose registers follow.

use std::collections::{BTreeMap, BTreeSet};

use wdbg_model::{Arch, File, ReadAt, ReadExt, Register, Registers, Window, registers::x86::*};

use super::Refusal;

const PROLOG: u32 = 0;
const EPILOG: u32 = 0xf000_0000;
const PARTITION_LEVEL: u32 = 0x2000_8000;
const PROCESSOR: u32 = 0x3000_1000;
const TRUST_LEVEL: u32 = 0x3001_a000;
const GENERAL: u32 = 0x3000_5000;
const FLOATING_POINT: u32 = 0x3000_6000;
const CONTROL: u32 = 0x3000_7000;
const DEBUGGING: u32 = 0x3000_8000;
const SEGMENTS: u32 = 0x3000_9000;
const TABLES: u32 = 0x3000_a000;

const CHUNK_HEADER_SIZE: u64 = 16;
const VENDOR_ARM: u32 = 0x10;
const EFER_LONG_MODE: u64 = 1 << 10;
const PROCESSOR_LIMIT: u32 = 2048;
const LEVEL_LIMIT: u8 = 3;
const CHUNK_LIMIT: usize = 1 << 20;

/// By trust level, each with a set for every processor. One is empty where that level was not enabled.
pub type Levels = BTreeMap<u8, Vec<Registers>>;

pub struct Processors {
    pub levels: Levels,
    /// The levels that the record says the machine has, ahead of any registers.
    pub declared: BTreeSet<u8>,
    /// Whether the record could be followed to its end.
    pub is_whole: bool,
}

pub fn read(state: &Window<File>) -> Result<Processors, Refusal> {
    let (mut declared, mut is_whole) = (BTreeSet::new(), false);
    let (mut levels, mut processor, mut level, mut is_64_bit) = (Levels::new(), None, 0, false);
    for (id, data) in chunks(state) {
        match (id, processor) {
            (PROLOG, None) if data.u32(8) == Some(VENDOR_ARM) => return Err(Refusal::Arm64),
            (EPILOG, _) => {
                is_whole = true;
                break;
            }
            (PARTITION_LEVEL, _) => declared.extend(data.u8(0)),
            (PROCESSOR, _) => (processor, level) = (data.u32(0).filter(|&it| it < PROCESSOR_LIMIT), 0),
            (TRUST_LEVEL, _) => level = data.u8(0).unwrap_or(0),
            (GENERAL | FLOATING_POINT | CONTROL | DEBUGGING | SEGMENTS | TABLES, Some(index))
                if level < LEVEL_LIMIT =>
            {
                let all = levels.entry(level).or_default();
                all.resize(all.len().max(index as usize + 1), Registers::new(Arch::X64));
                add(&mut all[index as usize], id, &data);
                is_64_bit |= id == CONTROL && data.u64(40).is_some_and(|it| it & EFER_LONG_MODE != 0);
            }
            _ => {}
        }
    }
    let Some(count) = levels.values().map(Vec::len).max().filter(|_| levels.contains_key(&0)) else {
        let damaged = Refusal::Damaged("its record of the processors cannot be read");
        return Err(if looks_encrypted(state) { Refusal::Encrypted } else { damaged });
    };
    for all in levels.values_mut() {
        all.resize(count, Registers::new(Arch::X64));
        all.iter_mut().filter(|_| !is_64_bit).for_each(|it| *it = it.as_x86());
    }
    Ok(Processors { levels, declared, is_whole })
}

fn chunks(state: &Window<File>) -> impl Iterator<Item = (u32, Window<File>)> {
    let mut rest = state.part(state.u64(8).unwrap_or(u64::MAX), u64::MAX).part(CHUNK_HEADER_SIZE, u64::MAX);
    let next = move || {
        let (id, size) = (rest.u32(0)?, u64::from(rest.u32(4)?));
        let data = rest.part(CHUNK_HEADER_SIZE, size);
        rest = rest.part(CHUNK_HEADER_SIZE + size, u64::MAX);
        Some((id, data))
    };
    std::iter::from_fn(next).take(CHUNK_LIMIT)
}

/// No flag is known to say so. But the record starts with a page that is nearly all zeros, unless it is encrypted.
fn looks_encrypted(state: &impl ReadAt) -> bool {
    state.bytes(0, 0x1000).is_some_and(|page| page.iter().filter(|&&it| it == 0).count() < page.len() / 32)
}

fn add(registers: &mut Registers, id: u32, data: &impl ReadAt) {
    let mut run = |start: u64, size: u64, stride: usize, names: &[Register]| {
        for (&name, at) in names.iter().zip((start..).step_by(stride)) {
            let little_endian = |bytes: Vec<u8>| bytes.iter().rfold(0, |all, &it| all << 8 | u128::from(it));
            registers.set_wide(name, data.bytes(at, size).map(little_endian));
        }
    };
    let numbered = |count, name: fn(u8) -> Register| Vec::from_iter((0..count).map(name));
    match id {
        GENERAL => run(0, 8, 8, &[numbered(16, general), vec![IP, FLAGS]].concat()),
        CONTROL => run(0, 8, 8, &[CR0, CR2, CR3, CR4, CR8]),
        DEBUGGING => run(0, 8, 8, &DEBUG),
        // A selector follows its segment's base and limit.
        SEGMENTS => run(12, 2, 16, &[ES, CS, SS, DS, FS, GS, LDTR, TR]),
        TABLES => {
            run(6, 2, 16, &[IDTL, GDTL]);
            run(8, 8, 16, &[IDTR, GDTR]);
        }
        // It ends with what FXSAVE starts with.
        _ => {
            run(0, 16, 16, &numbered(16, xmm));
            run(0x100, 10, 16, &numbered(8, st));
            run(0x180, 2, 2, &[FP_CONTROL, FP_STATUS, FP_TAG, FP_OPCODE]);
            run(0x188, 4, 8, &[FP_IP, FP_DATA]);
            run(0x18c, 2, 8, &[FP_IP_SELECTOR, FP_DATA_SELECTOR]);
            run(0x198, 4, 4, &[MXCSR]);
        }
    }
}
