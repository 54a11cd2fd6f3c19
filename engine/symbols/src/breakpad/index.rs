//! Where each record of a file is.

use std::{
    cmp::Reverse,
    hash::{DefaultHasher, Hasher},
};

use wdbg_model::{Cancelled, File, Host};

use super::{
    names,
    text::{Fields, Lines},
};

/// How far back to look for the record that encloses an address.
const NESTING_LIMIT: usize = 256;
const CANCEL_STEP: u64 = 1 << 20;
const PROGRESS_STEP: u64 = 64 << 20;

#[derive(Default)]
pub struct Index {
    pub functions: ByAddress,
    pub publics: ByAddress,
    pub frame_data: ByAddress,
    pub fpo: ByAddress,
    pub cfi: ByAddress,
    pub files: ByNumber,
    pub inline_origins: ByNumber,
    /// The offsets of functions and publics, by the hash of their names.
    pub names: ByNumber,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub start: u32,
    pub size: u32,
    pub offset: u64,
}

#[derive(Default)]
pub struct ByAddress(Vec<Entry>);

#[derive(Default)]
pub struct ByNumber(Vec<(u32, u64)>);

/// A `FUNC` or a `PUBLIC` record, which has no size.
pub struct Definition<'a> {
    pub start: u32,
    pub size: Option<u32>,
    pub declaration: Fields<'a>,
}

impl Index {
    pub fn read(file: &File, host: &dyn Host) -> Result<Self, Cancelled> {
        let mut index = Index::default();
        let mut lines = Lines::all(file);
        let (mut next_check, mut next_report) = (0, PROGRESS_STEP);
        while let offset = lines.offset()
            && let Some(line) = lines.next()
        {
            if offset >= next_check {
                host.check_cancelled()?;
                next_check = offset + CANCEL_STEP;
            }
            if offset >= next_report {
                host.progress(&format!("Reading Breakpad symbols: {}%", offset * 100 / file.size().max(1)));
                next_report = offset + PROGRESS_STEP;
            }
            // Most records are source lines, which start with an address.
            if matches!(line.0.first(), Some(b'F' | b'P' | b'S' | b'I')) {
                index.add(line, offset);
            }
        }
        let Index { functions, publics, frame_data, fpo, cfi, files, inline_origins, names } = &mut index;
        for table in [functions, publics, frame_data, fpo, cfi] {
            table.0.sort_unstable_by_key(|it| (it.start, Reverse(it.size), Reverse(it.offset)));
        }
        for table in [files, inline_origins, names] {
            table.0.sort_unstable();
        }
        Ok(index)
    }

    fn add(&mut self, mut line: Fields, offset: u64) -> Option<()> {
        if let Some(Definition { start, size, declaration }) = Definition::parse(line) {
            let table = if size.is_some() { &mut self.functions } else { &mut self.publics };
            table.0.push(Entry { start, size: size.unwrap_or(0), offset });
            self.names.0.push((name_hash(&names::plain(&declaration.rest())?), offset));
            return Some(());
        }
        match line.word() {
            b"FILE" => self.files.0.push((line.decimal()?, offset)),
            b"INLINE_ORIGIN" => self.inline_origins.0.push((line.decimal()?, offset)),
            b"STACK" => {
                let table = match (line.word(), line.word()) {
                    (b"WIN", b"4") => &mut self.frame_data,
                    (b"WIN", b"0" | b"3") => &mut self.fpo,
                    (b"CFI", b"INIT") => &mut self.cfi,
                    _ => return None,
                };
                table.0.push(Entry { start: line.hex()?, size: line.hex()?, offset });
            }
            _ => {}
        }
        Some(())
    }
}

impl<'a> Definition<'a> {
    pub fn parse(mut line: Fields<'a>) -> Option<Self> {
        let is_function = match line.word() {
            b"FUNC" => true,
            b"PUBLIC" => false,
            _ => return None,
        };
        // This marks code that several functions share.
        line.take("m");
        let start = line.hex()?;
        let size = if is_function { Some(line.hex()?) } else { None };
        let _parameters_size = line.hex()?;
        Some(Definition { start, size, declaration: line })
    }
}

impl Entry {
    pub fn contains(&self, rva: u32) -> bool {
        rva.checked_sub(self.start).is_some_and(|offset| offset < self.size)
    }
}

impl ByAddress {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> &[Entry] {
        &self.0
    }

    /// The entries that start at or before an address, nearest first.
    pub fn up_to(&self, rva: u32) -> impl Iterator<Item = Entry> {
        self.0[..self.count_up_to(rva)].iter().rev().copied()
    }

    pub fn after(&self, rva: u32) -> Option<Entry> {
        self.up_to(self.0.get(self.count_up_to(rva))?.start).next()
    }

    /// The innermost entry that holds an address.
    pub fn at(&self, rva: u32) -> Option<Entry> {
        self.up_to(rva).take(NESTING_LIMIT).find(|entry| entry.contains(rva))
    }

    fn count_up_to(&self, rva: u32) -> usize {
        self.0.partition_point(|entry| entry.start <= rva)
    }
}

impl ByNumber {
    pub fn offsets(&self, number: u32) -> impl Iterator<Item = u64> {
        let first = self.0.partition_point(|entry| entry.0 < number);
        self.0[first..].iter().take_while(move |entry| entry.0 == number).map(|entry| entry.1)
    }
}

pub fn name_hash(name: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name.to_ascii_lowercase().as_bytes());
    hasher.finish() as u32
}
