//! All of a dump that comes before its memory: the header, the directory, the streams and what they point to.

use std::time::Duration;

use minidump_common::format::{
    MINIDUMP_DIRECTORY, MINIDUMP_HEADER, MINIDUMP_LOCATION_DESCRIPTOR as Location, MINIDUMP_SIGNATURE,
    MINIDUMP_STREAM_TYPE as Stream, MINIDUMP_VERSION,
};
use scroll::{Endian, LE, Pwrite, ctx::TryIntoCtx};

use super::WriteError;
use crate::minidump::directory::Record;

pub const SIZE_LIMIT: usize = 256 << 20;
/// More than are ever written.
const STREAM_SLOTS: u64 = 16;

pub trait Encode: Record + TryIntoCtx<Endian, Error = scroll::Error> {
    fn zeroed() -> Self {
        Self::read(&&vec![0; Self::size() as usize][..], 0).expect("enough bytes")
    }

    fn encode(self) -> Vec<u8> {
        let mut bytes = vec![0; Self::size() as usize];
        bytes.pwrite_with(self, 0, LE).expect("enough room");
        bytes
    }
}

impl<T: Record + TryIntoCtx<Endian, Error = scroll::Error>> Encode for T {}

pub struct Head {
    bytes: Vec<u8>,
    streams: Vec<MINIDUMP_DIRECTORY>,
}

impl Head {
    pub fn new() -> Self {
        let size = MINIDUMP_HEADER::size() + STREAM_SLOTS * MINIDUMP_DIRECTORY::size();
        Head { bytes: vec![0; size as usize], streams: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<Location, WriteError> {
        let start = self.bytes.len().next_multiple_of(4);
        if start + bytes.len() > SIZE_LIMIT {
            return Err(WriteError::TooManyEntries);
        }
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        Ok(Location { data_size: bytes.len() as u32, rva: start as u32 })
    }

    /// Its length in bytes, and then the text with a NUL.
    pub fn string(&mut self, text: &str) -> Result<u32, WriteError> {
        let text = wide(text);
        Ok(self.add(&[&(text.len() as u32 - 2).to_le_bytes()[..], &text].concat())?.rva)
    }

    pub fn stream(&mut self, kind: Stream, bytes: &[u8]) -> Result<Location, WriteError> {
        let location = self.add(bytes)?;
        self.streams.push(MINIDUMP_DIRECTORY { stream_type: kind as u32, location });
        Ok(location)
    }

    /// A stream of a count and its entries.
    pub fn counted_list<T: Encode>(&mut self, kind: Stream, entries: Vec<T>) -> Result<Location, WriteError> {
        self.stream(kind, &list(&[entries.len() as u32], entries))
    }

    /// A stream that starts with the sizes of its header and of an entry, and a count. Zeros fill the header.
    pub fn sized_list<T: Encode>(
        &mut self,
        kind: Stream,
        header_size: u32,
        entries: Vec<T>,
    ) -> Result<Location, WriteError> {
        let header = [header_size, T::size() as u32, entries.len() as u32, 0];
        self.stream(kind, &list(&header[..header_size as usize / 4], entries))
    }

    pub fn replace(&mut self, offset: u32, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn finish(mut self, captured_at: Duration, flags: u64) -> Vec<u8> {
        let header = MINIDUMP_HEADER {
            signature: MINIDUMP_SIGNATURE,
            version: MINIDUMP_VERSION,
            stream_count: self.streams.len() as u32,
            stream_directory_rva: MINIDUMP_HEADER::size() as u32,
            checksum: 0,
            time_date_stamp: captured_at.as_secs() as u32,
            flags,
        };
        let directory = list(&[], std::mem::take(&mut self.streams));
        self.replace(0, &[header.encode(), directory].concat());
        self.bytes
    }
}

pub fn list<T: Encode>(header: &[u32], entries: impl IntoIterator<Item = T>) -> Vec<u8> {
    header.iter().flat_map(|it| it.to_le_bytes()).chain(entries.into_iter().flat_map(T::encode)).collect()
}

/// UTF-16, with a NUL.
pub fn wide(text: &str) -> Vec<u8> {
    text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect()
}

/// As much as fits before a NUL.
pub fn wide_field<const N: usize>(text: &str) -> [u16; N] {
    let mut field = [0; N];
    field[..N - 1].iter_mut().zip(text.encode_utf16()).for_each(|(slot, unit)| *slot = unit);
    field
}
