//! MSFZ, the container of a compressed PDB: each stream is a list of fragments, which lie in the file as
//! they are or in compressed chunks.

use std::{cell::RefCell, io::Read, ops::Range, rc::Rc};

use flate2::bufread::DeflateDecoder;
use lru::LruCache;
use ruzstd::decoding::StreamingDecoder;
use wdbg_model::{File, ReadAt, ReadExt, Window, read_pieces};

use super::{PdbError, container::Stream};

pub const SIGNATURE: &[u8] = b"Microsoft MSFZ Container\r\n\x1aALD\0\0";
const HEADER_SIZE: u64 = 80;
const CHUNK_ENTRY_SIZE: usize = 20;
const NO_STREAM: u32 = u32::MAX;
const STREAM_LIMIT: u32 = 1 << 16;
const IS_IN_CHUNK: u64 = 1 << 63;
/// Microsoft's writer aims at 1 MiB.
const CHUNK_LIMIT: u64 = 256 << 20;
const CACHE_LIMIT: usize = 32 << 20;
const CACHE_COUNT_LIMIT: usize = 1024;
const DIRECTORY_LIMIT: u64 = 16 << 20;

pub struct Msfz {
    streams: Vec<Stream>,
}

/// Bytes of the file that unpack to `size` others.
struct Packed {
    place: Range<u64>,
    compression: u32,
    size: u64,
}

/// The unpacked chunks, one after another: a fragment may run on from one into the next.
struct Chunks {
    file: File,
    /// Each with its place among the unpacked bytes.
    table: Vec<(u64, Packed)>,
    /// A damaged chunk is kept as an empty one.
    cache: RefCell<LruCache<usize, Vec<u8>>>,
}

/// Each fragment with its place in the stream.
struct Fragments(Vec<(u64, Stream)>);

impl Msfz {
    pub fn open(file: File) -> Result<Self, PdbError> {
        let header = file.bytes(0, HEADER_SIZE).ok_or(PdbError::CutOff)?;
        let [version, directory_at, table_at] = [32, 40, 48].map(|at| header.u64(at).unwrap_or(0));
        let [stream_count, compression, stored_size, size, chunk_count] =
            [56, 60, 64, 68, 72].map(|at| header.u32(at).unwrap_or(0));
        if version != 0 {
            return Err(PdbError::Unsupported("a newer version of the MSFZ container"));
        }
        let table_size = u64::from(chunk_count) * CHUNK_ENTRY_SIZE as u64;
        let table = file.bytes(table_at, table_size).ok_or(PdbError::CutOff)?;
        let chunks = Rc::new(Chunks::new(&file, &table)?);
        let directory = Some(Packed::new(&file, directory_at, [compression, stored_size, size])?)
            .filter(|it| it.size <= DIRECTORY_LIMIT && stream_count <= STREAM_LIMIT)
            .and_then(|it| it.unpack(&file))
            .ok_or(PdbError::Damaged("directory"))?;
        let mut rest = &directory[..];
        let streams = (0..stream_count).map(|_| read_stream(&mut rest, &chunks));
        Ok(Msfz { streams: streams.collect::<Result<_, _>>()? })
    }

    pub fn stream(&self, index: u32) -> Stream {
        let empty = || Window::new(Rc::new(Fragments(Vec::new())) as _, 0, 0);
        self.streams.get(index as usize).cloned().unwrap_or_else(empty)
    }
}

/// Takes one stream's entry from the directory: sizes and places, up to a size of zero.
fn read_stream(directory: &mut &[u8], chunks: &Rc<Chunks>) -> Result<Stream, PdbError> {
    let mut take = |size: u64| {
        let field = directory.split_off(..size as usize).and_then(|field| field.uint(0, size));
        field.ok_or(PdbError::Damaged("directory"))
    };
    let (mut fragments, mut total) = (Vec::new(), 0);
    while let size @ 1.. = take(4)?
        && size != NO_STREAM.into()
    {
        let place = take(8)?;
        let fragment = if place & IS_IN_CHUNK == 0 {
            if place + size > chunks.file.size() {
                return Err(PdbError::CutOff);
            }
            Window::new(Rc::new(chunks.file.clone()) as _, place, size)
        } else {
            let chunk = chunks.table.get(((place ^ IS_IN_CHUNK) >> 32) as usize);
            let start = chunk.map(|(start, _)| start + (place & 0xffff_ffff));
            let start = start.filter(|start| start + size <= chunks.size());
            Window::new(chunks.clone() as _, start.ok_or(PdbError::Damaged("directory"))?, size)
        };
        fragments.push((total, fragment));
        total += size;
    }
    // Fragments may overlap, so without this a small file could claim any size.
    let size = total.min(chunks.size() + chunks.file.size());
    Ok(Window::new(Rc::new(Fragments(fragments)), 0, size))
}

impl Packed {
    const AS_IT_IS: u32 = 0;
    const ZSTD: u32 = 1;
    const DEFLATE: u32 = 2;

    fn new(file: &File, start: u64, [compression, stored_size, size]: [u32; 3]) -> Result<Self, PdbError> {
        let end = start.checked_add(stored_size.into()).filter(|&end| end <= file.size());
        let packed = Packed { place: start..end.ok_or(PdbError::CutOff)?, compression, size: size.into() };
        if compression > Self::DEFLATE {
            Err(PdbError::Unsupported("an unknown kind of compression"))
        } else if packed.size.max(stored_size.into()) > CHUNK_LIMIT {
            Err(PdbError::Unsupported("compressed chunks of more than 256 MiB"))
        } else {
            Ok(packed)
        }
    }

    fn unpack(&self, file: &File) -> Option<Vec<u8>> {
        let stored = file.bytes(self.place.start, self.place.end - self.place.start)?;
        let decoder: Box<dyn Read> = match self.compression {
            Self::AS_IT_IS => Box::new(&stored[..]),
            Self::ZSTD => Box::new(StreamingDecoder::new(&stored[..]).ok()?),
            _ => Box::new(DeflateDecoder::new(&stored[..])),
        };
        let mut bytes = Vec::new();
        decoder.take(self.size + 1).read_to_end(&mut bytes).ok()?;
        bytes.shrink_to_fit();
        Some(bytes).filter(|bytes| bytes.len() as u64 == self.size)
    }
}

impl Chunks {
    fn new(file: &File, entries: &[u8]) -> Result<Self, PdbError> {
        let mut chunks =
            Chunks { file: file.clone(), table: Vec::new(), cache: LruCache::unbounded().into() };
        for entry in entries.as_chunks::<CHUNK_ENTRY_SIZE>().0 {
            let fields = [8, 12, 16].map(|at| entry.u32(at).unwrap_or(0));
            chunks.table.push((chunks.size(), Packed::new(file, entry.u64(0).unwrap_or(0), fields)?));
        }
        Ok(chunks)
    }

    fn size(&self) -> u64 {
        self.table.last().map_or(0, |(start, chunk)| start + chunk.size)
    }
}

impl ReadAt for Chunks {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        let mut cache = self.cache.borrow_mut();
        read_pieces(offset, into, |at, into| {
            let Some(index) = last_up_to(&self.table, at) else { return 0 };
            let (start, chunk) = &self.table[index];
            if !cache.contains(&index) {
                let mut kept: usize = cache.iter().map(|(_, bytes)| bytes.len()).sum();
                // A lookup goes to and fro between a table and its records, so two stay whatever their size.
                while (kept > CACHE_LIMIT && cache.len() > 1 || cache.len() > CACHE_COUNT_LIMIT)
                    && let Some((_, oldest)) = cache.pop_lru()
                {
                    kept -= oldest.len();
                }
            }
            cache
                .get_or_insert(index, || chunk.unpack(&self.file).unwrap_or_default())
                .read_at(at - start, into)
        })
    }
}

impl ReadAt for Fragments {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        read_pieces(offset, into, |at, into| {
            let Some((start, fragment)) = last_up_to(&self.0, at).map(|index| &self.0[index]) else {
                return 0;
            };
            fragment.read_at(at - start, into)
        })
    }
}

/// The index of the last piece that starts at or before an offset.
fn last_up_to<T>(pieces: &[(u64, T)], offset: u64) -> Option<usize> {
    pieces.partition_point(|&(start, _)| start <= offset).checked_sub(1)
}
