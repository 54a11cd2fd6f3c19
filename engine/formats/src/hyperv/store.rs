//! Hyper-V's container: a tree of keys. Object tables list the key tables, and a large value lies outside its table.

use std::collections::{BTreeMap, HashSet};

use wdbg_model::{File, ReadExt, Window, entries};

use crate::OpenError;

pub const SIGNATURE: &[u8] = &0x0128_2014_u32.to_le_bytes();
const HEADER_PLACES: [u64; 2] = [0, 0x1000];
const HEADER_SIZE: u64 = 46;
const FIRST_OBJECT_TABLE: u64 = 0x2000;
const OBJECT_TABLE_SIGNATURE: u32 = 0x0111_0001;
const REPLAY_LOG_SIGNATURE: u32 = 0x0111_0003;
const OBJECT_SIZE: u64 = 18;
const OBJECT_TABLE: u8 = 1;
const KEY_TABLE: u8 = 2;
const KEY_TABLE_HEADER_SIZE: u64 = 10;
const KEY_HEADER_SIZE: u64 = 21;
const IS_OUTSIDE: u8 = 1;
/// A key and an object for each MiB of a guest with 4 TiB.
const ENTRY_LIMIT: usize = 1 << 22;
const KEY_TABLE_LIMIT: u64 = 1 << 20;

const FREE: u8 = 1;
const BOOL: u8 = 8;
const NODE: u8 = 9;
const STRING: u8 = 6;
const ARRAY: u8 = 7;

/// A key's table, and its offset there.
type Place = (u16, u32);
const ROOT: Place = (0, 0);

pub struct Store {
    pub version: u32,
    /// The writes that Hyper-V has noted in its replay log, but may not have made.
    pub pending_writes: u32,
    /// The least size of a file that has all that this one refers to.
    pub full_size: u64,
    pub damaged_tables: usize,
    keys: Vec<Key>,
}

pub struct Key {
    place: Place,
    parent: Place,
    pub name: String,
    pub value: Window<File>,
}

#[derive(Clone, Copy)]
struct Object {
    kind: u8,
    offset: u64,
    size: u64,
}

impl Store {
    pub fn read(file: &File) -> Result<Self, OpenError> {
        let headers = HEADER_PLACES.iter().filter_map(|&at| file.bytes(at, HEADER_SIZE));
        let header = headers
            .filter(|it| it.starts_with(SIGNATURE) && has_checksum(it, 4))
            .reduce(|first, second| if is_later(second.u16(8), first.u16(8)) { second } else { first });
        let header = header.ok_or(match file.size() {
            size @ ..FIRST_OBJECT_TABLE => OpenError::CutOff(size),
            _ => super::Refusal::Damaged("neither of its headers has the right checksum").into(),
        })?;
        let log = Window::new(file, header.u64(26).unwrap_or(0), u64::MAX);
        let mut store = Store {
            version: header.u32(10).unwrap_or(0),
            pending_writes: log.u32(8).filter(|_| log.u32(0) == Some(REPLAY_LOG_SIGNATURE)).unwrap_or(0),
            full_size: 0,
            damaged_tables: 0,
            keys: Vec::new(),
        };
        let objects = store.list_key_tables(file);
        // Tables that overlap would cost more than the file's size warrants.
        let mut budget = file.size();
        for (index, table) in store.latest(file, objects) {
            let is_affordable = table.size() <= budget && store.keys.len() < ENTRY_LIMIT;
            budget = budget.saturating_sub(table.size());
            store.damaged_tables += usize::from(!(is_affordable && store.add_keys(file, index, &table)));
        }
        Ok(store)
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Of a path such as `savedstate/savedVM`.
    pub fn get(&self, path: &str) -> Option<&Key> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        self.children(folder).find(|it| it.name == name)
    }

    pub fn children(&self, path: &str) -> impl Iterator<Item = &Key> + use<'_> {
        let parent = if path.is_empty() { Some(ROOT) } else { self.get(path).map(|it| it.place) };
        self.keys.iter().filter(move |it| Some(it.parent) == parent)
    }

    fn expect(&mut self, offset: u64, size: u64) {
        self.full_size = self.full_size.max(offset.saturating_add(size));
    }

    /// The last entry of an object table may lead to another.
    fn list_key_tables(&mut self, file: &File) -> Vec<Object> {
        let (mut found, mut seen, mut left) = (Vec::new(), HashSet::new(), ENTRY_LIMIT);
        let mut next = Some(FIRST_OBJECT_TABLE);
        while let Some(at) = next.take().filter(|&it| seen.insert(it)) {
            let table = Window::new(file, at, u64::MAX);
            let count = table.u32(4).filter(|_| table.u32(0) == Some(OBJECT_TABLE_SIGNATURE));
            let size = u64::from(count.unwrap_or(0)) * OBJECT_SIZE;
            self.damaged_tables += usize::from(count.is_none());
            self.expect(at, 8 + size);
            let parse = |it: &[u8]| {
                let kind = if it.u8(17)? == 0 { 0 } else { it.u8(0)? };
                Some(Object { kind, offset: it.u64(5)?, size: it.u32(13)?.into() })
            };
            for object in entries(table.part(8, size), OBJECT_SIZE, parse).take(left) {
                left -= 1;
                match object.kind {
                    OBJECT_TABLE => next = Some(object.offset),
                    KEY_TABLE => found.push(object),
                    _ => {}
                }
            }
        }
        found
    }

    /// By index. A table that was being replaced is there twice.
    fn latest(&mut self, file: &File, objects: Vec<Object>) -> BTreeMap<u16, Window<File>> {
        let mut tables = BTreeMap::<u16, Window<File>>::new();
        for Object { offset, size, .. } in objects {
            let table = Window::new(file.clone(), offset, size.min(KEY_TABLE_LIMIT));
            self.expect(offset, table.size());
            let header = table.bytes(0, KEY_TABLE_HEADER_SIZE).filter(|it| has_checksum(it, 6));
            match header.and_then(|it| it.u16(2)).filter(|&index| index != ROOT.0) {
                Some(index) if tables.get(&index).is_some_and(|it| !is_later(table.u16(4), it.u16(4))) => {}
                Some(index) => drop(tables.insert(index, table)),
                None => self.damaged_tables += 1,
            }
        }
        tables
    }

    /// Says whether all of them were sound.
    fn add_keys(&mut self, file: &File, index: u16, table: &Window<File>) -> bool {
        let (mut at, mut is_sound) = (KEY_TABLE_HEADER_SIZE, true);
        while let Some(size @ KEY_HEADER_SIZE..) = table.u32(at + 2).map(u64::from) {
            let entry = table.part(at, size);
            if entry.u8(0) != Some(FREE) {
                let key = self.read_key(file, (index, at as u32), &entry);
                is_sound &= key.is_some();
                self.keys.extend(key);
            }
            at += size;
        }
        // Entries fill a table exactly, since its free space is one of them.
        is_sound && at == table.size()
    }

    fn read_key(&mut self, file: &File, place: Place, entry: &Window<File>) -> Option<Key> {
        let (kind, is_outside, name_size) = (entry.u8(0)?, entry.u8(1)? & IS_OUTSIDE != 0, entry.u8(20)?);
        let start = KEY_HEADER_SIZE + u64::from(name_size);
        let inside = match kind {
            _ if is_outside => start..start + 12,
            STRING | ARRAY => start + 4..start + 4 + u64::from(entry.u32(start)?),
            NODE => start..start + 12,
            BOOL => start..start + 4,
            _ => start..start + 8,
        };
        let bytes = entry.bytes(0, inside.end).filter(|it| has_checksum(it, 12))?;
        let value = if is_outside {
            let (size, offset) = (bytes.u32(start)?.into(), bytes.u64(start + 4)?);
            self.expect(offset, size);
            Window::new(file.clone(), offset, size)
        } else {
            entry.part(inside.start, inside.end - inside.start)
        };
        let name = bytes.c_string(KEY_HEADER_SIZE).filter(|it| it.len() < name_size.into())?;
        Some(Key { place, parent: (bytes.u16(6)?, bytes.u32(8)?), name, value })
    }
}

/// A checksum is taken with zeros in its own place.
fn has_checksum(bytes: &[u8], at: usize) -> bool {
    let mut sum = crc32fast::Hasher::new();
    [&bytes[..at], &[0; 4], &bytes[at + 4..]].into_iter().for_each(|part| sum.update(part));
    bytes.u32(at as u64) == Some(sum.finalize())
}

/// Sequence numbers wrap around.
fn is_later(one: Option<u16>, other: Option<u16>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.wrapping_sub(other).cast_signed() > 0)
}
