//! The type and id streams. A record is found through the sparse index that the linker wrote.

use ms_codeview::types::{Leaf, TypeData};
use wdbg_model::{ReadExt, partition_point};

use super::{
    container::{Container, Stream},
    record::{Header, Record},
};

pub struct TypeStream {
    records: Stream,
    first_index: u32,
    /// Pairs of an index and its record's offset, about one for each 8 KiB.
    landmarks: Stream,
}

impl TypeStream {
    pub fn new(container: &Container, index: u16) -> Self {
        let stream = container.stream(index);
        let field = |offset| stream.u32(offset).unwrap_or(0);
        let hashes = container.stream(stream.u16(20).unwrap_or(u16::MAX));
        TypeStream {
            records: stream.part(field(4).into(), field(16).into()),
            first_index: field(8),
            landmarks: hashes.part(field(40).into(), field(44).into()),
        }
    }

    pub fn get(&self, index: u32) -> Option<Record> {
        let landmarks = &self.landmarks;
        let count = partition_point(landmarks.size() / 8, |i| Some(landmarks.u32(8 * i)? <= index))?;
        let (known, offset) = match count.checked_sub(1) {
            Some(i) => (landmarks.u32(8 * i)?, landmarks.u32(8 * i + 4)?),
            None => (self.first_index, 0),
        };
        Header::all_from(&self.records, offset.into())
            .nth(index.checked_sub(known)? as usize)?
            .load(&self.records)
    }
}

impl Record {
    pub fn as_type(&self) -> Option<TypeData<'_>> {
        TypeData::parse_bytes(Leaf(self.kind), &self.body).ok()
    }
}
