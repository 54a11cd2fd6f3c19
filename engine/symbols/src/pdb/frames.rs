//! The two tables that describe x86 frames: frame data, and the older FPO records.

use wdbg_model::{ReadExt, partition_point};

use super::container::Stream;
use crate::{FrameLayout, FrameRule};

const FRAME_DATA_SIZE: u64 = 32;
const FPO_SIZE: u64 = 16;
const STARTS_FUNCTION: u32 = 4;
const FPO_FRAME_IS_STANDARD: u16 = 3;
/// How far back to look for the record that encloses an address.
const NESTING_LIMIT: usize = 256;

pub fn frame_data(table: &Stream, strings: &Stream, linked: u32) -> Option<FrameLayout> {
    // Some linkers put a relocation before the records.
    let table = table.part(table.size() % FRAME_DATA_SIZE, u64::MAX);
    // A function has a record for each step of its prologue, each inside the one before.
    for record in records_up_to::<{ FRAME_DATA_SIZE as usize }>(&table, linked).take(NESTING_LIMIT) {
        if linked.wrapping_sub(record.u32(0)?) < record.u32(4)? {
            let program =
                record.u32(20).filter(|&offset| offset != 0).and_then(|it| strings.c_string(it.into()));
            let omitted = FrameRule::Omitted { saves_ebp: false, in_prologue: false };
            return Some(FrameLayout {
                code_left: record.u32(4)? - linked.wrapping_sub(record.u32(0)?),
                prologue: record.u16(24)?.into(),
                locals: record.u32(8)?,
                parameters: record.u32(12)?,
                saved_registers: record.u16(26)?.into(),
                rule: program.map_or(omitted, |program| FrameRule::Program(program.into())),
            });
        }
        if record.u32(28)? & STARTS_FUNCTION != 0 {
            break;
        }
    }
    None
}

pub fn fpo(table: &Stream, linked: u32) -> Option<FrameLayout> {
    let record = records_up_to::<{ FPO_SIZE as usize }>(table, linked).next()?;
    let offset = Some(linked.wrapping_sub(record.u32(0)?)).filter(|&offset| Some(offset) < record.u32(4))?;
    let attributes = record.u16(14)?;
    Some(FrameLayout {
        code_left: record.u32(4)? - offset,
        prologue: (attributes & 0xff).into(),
        locals: record.u32(8)?.saturating_mul(4),
        parameters: u32::from(record.u16(12)?) * 4,
        saved_registers: u32::from(attributes >> 8 & 7) * 4,
        rule: match attributes >> 14 {
            FPO_FRAME_IS_STANDARD => FrameRule::FramePointer,
            _ => FrameRule::Omitted {
                saves_ebp: attributes >> 12 & 1 == 1,
                in_prologue: offset < u32::from(attributes & 0xff),
            },
        },
    })
}

/// The records that start at or before an address, nearest first.
fn records_up_to<const SIZE: usize>(table: &Stream, linked: u32) -> impl Iterator<Item = [u8; SIZE]> {
    let size = SIZE as u64;
    let count = partition_point(table.size() / size, |index| Some(table.u32(index * size)? <= linked));
    (0..count.unwrap_or(0)).rev().map_while(move |index| table.array(index * size))
}
