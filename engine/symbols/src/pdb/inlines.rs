//! The calls inlined into one function. Each site carries a small program that yields its code and lines.

use std::ops::Range;

use ms_codeview::syms::{SymIter, SymKind};
use wdbg_model::ReadExt;

use super::lines::{Lines, Position};

pub struct InlineSites(Vec<Site>);

pub struct Site {
    /// The inlined function, in the id stream.
    pub id: u32,
    depth: usize,
    /// Where its record starts among the function's.
    pub record: usize,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub code: Range<u32>,
    pub position: Option<Position>,
}

impl InlineSites {
    /// `runs` is the function's code: the run at its entry, and then the fragments split from it.
    pub fn read(records: &[u8], runs: &[Range<u32>], lines: &Lines) -> Self {
        let mut sites = Vec::new();
        let (mut depth, mut end) = (0usize, 0);
        for record in SymIter::new(records) {
            let start = end;
            end += 4 + record.data.len();
            let program_offset = match record.kind {
                SymKind::S_INLINESITE => 12,
                SymKind::S_INLINESITE2 => 16,
                SymKind::S_INLINESITE_END => {
                    depth = depth.saturating_sub(1);
                    continue;
                }
                _ => continue,
            };
            if let Some((id, program)) = record.data.u32(8).zip(record.data.get(program_offset..)) {
                sites.push(Site { id, depth, record: start, rows: run(program, runs, lines.inlinee(id)) });
            }
            depth += 1;
        }
        InlineSites(sites)
    }

    pub fn all(&self) -> impl Iterator<Item = &Site> {
        self.0.iter()
    }

    /// The sites at an address, outermost first, each with its row there.
    pub fn at(&self, linked: u32) -> Vec<(&Site, &Row)> {
        let mut chain: Vec<(&Site, &Row)> = Vec::new();
        for site in &self.0 {
            if chain.last().is_some_and(|(outer, _)| site.depth <= outer.depth) {
                break;
            }
            chain.extend(site.rows.iter().find(|row| row.code.contains(&linked)).map(|row| (site, row)));
        }
        chain
    }
}

impl Site {
    pub fn start(&self) -> Option<u32> {
        self.rows.first().map(|row| row.code.start)
    }
}

/// The operations of `BinaryAnnotationOpcode` that bear on code and lines.
mod op {
    pub const SET_OFFSET: u32 = 1;
    pub const SELECT_FRAGMENT: u32 = 2;
    pub const ADD_OFFSET: u32 = 3;
    pub const SET_LENGTH: u32 = 4;
    pub const SET_FILE: u32 = 5;
    pub const ADD_LINE: u32 = 6;
    pub const ADD_OFFSET_AND_LINE: u32 = 11;
    pub const SET_LENGTH_AND_ADD_OFFSET: u32 = 12;
}

fn run(mut program: &[u8], runs: &[Range<u32>], mut position: Option<Position>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    let mut offset = 0u32;
    let mut fragment = 0;
    // Whether the last row still waits for its end.
    let mut is_open = false;
    while let Some(operation @ 1..) = operand(&mut program)
        && let Some(value) = operand(&mut program)
    {
        let (mut advance, mut lines, mut length) = (None, 0, None);
        match operation {
            op::SET_OFFSET => offset = value,
            op::SELECT_FRAGMENT => (fragment, offset, is_open) = (value, 0, false),
            op::ADD_OFFSET => advance = Some(value),
            op::SET_LENGTH => {
                offset = offset.wrapping_add(value);
                if let Some(row) = rows.last_mut().filter(|_| std::mem::take(&mut is_open)) {
                    row.code.end = row.code.start.saturating_add(value);
                }
            }
            op::SET_FILE => position = position.map(|it| Position { file: value, ..it }),
            op::ADD_LINE => lines = signed(value),
            op::ADD_OFFSET_AND_LINE => (advance, lines) = (Some(value & 0xf), signed(value >> 4)),
            op::SET_LENGTH_AND_ADD_OFFSET => (advance, length) = (operand(&mut program), Some(value)),
            _ => {}
        }
        position = position.map(|it| Position { line: it.line.wrapping_add_signed(lines), ..it });
        let Some(advance) = advance else { continue };
        offset = offset.wrapping_add(advance);
        if let Some(code) = runs.get(fragment as usize) {
            let start = code.start.wrapping_add(offset);
            if let Some(row) = rows.last_mut().filter(|_| is_open) {
                row.code.end = start;
            }
            let end = length.map_or(code.end, |length| start.saturating_add(length));
            rows.push(Row { code: start..end, position });
            is_open = length.is_none();
        }
    }
    rows
}

/// An integer in one, two or four bytes, as its top bits say.
fn operand(program: &mut &[u8]) -> Option<u32> {
    let (size, mask) = match program.first()? {
        0x00..0x80 => (1, 0x7f),
        0x80..0xc0 => (2, 0x3fff),
        0xc0..0xe0 => (4, 0x1fff_ffff),
        _ => return None,
    };
    Some(program.split_off(..size)?.iter().fold(0, |value, &byte| value << 8 | u32::from(byte)) & mask)
}

fn signed(value: u32) -> i32 {
    let magnitude = (value >> 1) as i32;
    if value & 1 == 1 { -magnitude } else { magnitude }
}
