//! One object file's line tables, in the C13 format.

use std::{collections::HashMap, ops::Range};

use wdbg_model::{ReadExt, partition_point};

use super::{addresses::Addresses, container::Stream};
use crate::{MARKER_LINES, source::Checksum};

const LINES: u32 = 0xf2;
const FILE_CHECKSUMS: u32 = 0xf4;
const INLINEE_LINES: u32 = 0xf6;

pub struct Lines {
    /// Each function's table, sorted by address.
    tables: Vec<(Range<u32>, Stream)>,
    files: Stream,
    /// Where each inlined function is declared, by its id.
    inlinees: HashMap<u32, Position>,
}

#[derive(Clone, Copy)]
pub struct Position {
    /// An offset among the file checksums.
    pub file: u32,
    pub line: u32,
}

impl Lines {
    pub fn read(stream: &Stream, addresses: &Addresses) -> Self {
        let mut lines = Lines { tables: Vec::new(), files: stream.part(0, 0), inlinees: HashMap::new() };
        let mut offset = 0;
        while let Some(header) = stream.u64(offset).filter(|&header| header != 0) {
            let (kind, size) = (header as u32, header >> 32);
            let body = stream.part(offset + 8, size);
            match kind {
                LINES => lines.tables.extend(code_of(&body, addresses).map(|code| (code, body))),
                FILE_CHECKSUMS => lines.files = body,
                INLINEE_LINES => lines.inlinees.extend(inlinees(body.bytes_up_to(0, size))),
                _ => {}
            }
            offset += 8 + size.next_multiple_of(4);
        }
        lines.tables.sort_by_key(|(code, _)| code.start);
        lines.tables.dedup_by_key(|(code, _)| code.start);
        lines
    }

    /// The line at an address, and where its run of code starts.
    pub fn at(&self, linked: u32) -> Option<(Position, u32)> {
        let (code, table) =
            self.tables[..self.tables.partition_point(|(code, _)| code.start <= linked)].last()?;
        let wanted = code.contains(&linked).then(|| linked - code.start)?;
        let last_in = |block: u64| {
            let entry = |index: u64| block + 12 + 8 * index;
            let count =
                partition_point(table.u32(block + 4)?.into(), |i| Some(table.u32(entry(i))? <= wanted))?;
            let entries =
                (0..count).rev().map_while(|i| Some((table.u32(entry(i))?, table.u32(entry(i) + 4)?)));
            let entries = entries.map(|(offset, line)| (offset, line & 0xff_ffff));
            let mut entries = entries.filter(|(_, line)| !MARKER_LINES.contains(line));
            // Of lines that start together, WinDbg shows the first at that very address, and the last after it.
            let last = entries.next()?;
            let (offset, line) = entries.take_while(|entry| entry.0 == wanted).last().unwrap_or(last);
            Some((Position { file: table.u32(block)?, line }, code.start.checked_add(offset)?))
        };
        blocks(table).filter_map(last_in).max_by_key(|&(_, start)| start)
    }

    /// A file's lines, each with where a run of its code starts.
    pub fn rows_of(&self, file: u32) -> impl Iterator<Item = (u32, u32)> {
        self.tables.iter().flat_map(move |(code, table)| {
            let own = blocks(table).filter(move |&block| table.u32(block) == Some(file));
            let entries = own.flat_map(move |block| {
                let count = table.u32(block + 4).min(table.u32(block + 8).map(|size| size / 8)).unwrap_or(0);
                (0..u64::from(count)).map_while(move |index| table.u64(block + 12 + 8 * index))
            });
            entries
                .filter_map(|entry| {
                    Some(((entry >> 32) as u32 & 0xff_ffff, code.start.checked_add(entry as u32)?))
                })
                .filter(|(line, _)| !MARKER_LINES.contains(line))
        })
    }

    /// The unit's files, as a [`Position`] has them.
    pub fn files(&self) -> impl Iterator<Item = u32> {
        let after = |&file: &u32| {
            file.checked_add((6 + u32::from(self.files.u8(u64::from(file) + 4)?)).next_multiple_of(4))
        };
        std::iter::successors(Some(0), after).take_while(|&file| u64::from(file) < self.files.size())
    }

    pub fn has_inlinee_from(&self, file: u32) -> bool {
        self.inlinees.values().any(|position| position.file == file)
    }

    pub fn inlinee(&self, id: u32) -> Option<Position> {
        self.inlinees.get(&id).copied()
    }

    /// Where a file's name is among the PDB's strings.
    pub fn name_offset(&self, file: u32) -> Option<u32> {
        self.files.u32(file.into())
    }

    pub fn checksum(&self, file: u32) -> Option<Checksum> {
        let [size, kind] = self.files.array(u64::from(file) + 4)?;
        Checksum::new(kind, &self.files.bytes(u64::from(file) + 6, size.into())?)
    }
}

/// A table has a block for each run of lines from one file.
fn blocks(table: &Stream) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(12), |&at| Some(at + u64::from(table.u32(at + 8)?.max(12))))
}

fn code_of(table: &Stream, addresses: &Addresses) -> Option<Range<u32>> {
    let header = table.array::<12>(0)?;
    let start = addresses.linked(header.u16(4)?, header.u32(0)?)?;
    Some(start..start.saturating_add(header.u32(8)?))
}

fn inlinees(table: Vec<u8>) -> impl Iterator<Item = (u32, Position)> {
    let lists_extra_files = table.u32(0) == Some(1);
    let mut at = 4;
    std::iter::from_fn(move || {
        let entry = (table.u32(at)?, Position { file: table.u32(at + 4)?, line: table.u32(at + 8)? });
        at += if lists_extra_files { 16 + 4 * u64::from(table.u32(at + 12)?) } else { 12 };
        Some(entry)
    })
}
