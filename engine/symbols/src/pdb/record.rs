//! CodeView's framing, which symbols and types share: a length, a kind, and the rest.

use ms_codeview::{
    parser::{Parse, Parser},
    syms::SymKind,
};
use wdbg_model::{ReadAt, ReadExt};

/// A record's place and kind, before its body is read.
#[derive(Clone, Copy)]
pub struct Header {
    pub offset: u64,
    pub kind: u16,
    length: u16,
}

pub struct Record {
    pub kind: u16,
    pub body: Vec<u8>,
}

impl Header {
    pub fn read(stream: &impl ReadAt, offset: u64) -> Option<Self> {
        let both = stream.u32(offset)?;
        Some(Header { offset, kind: (both >> 16) as u16, length: (both as u16).checked_sub(2)? })
    }

    /// This record and all that follow it.
    pub fn all_from(stream: &impl ReadAt, offset: u64) -> impl Iterator<Item = Header> {
        std::iter::successors(Header::read(stream, offset), |header| Header::read(stream, header.end()))
    }

    pub fn end(self) -> u64 {
        self.offset + 4 + u64::from(self.length)
    }

    pub fn symbol_kind(self) -> SymKind {
        SymKind(self.kind)
    }

    pub fn load(self, stream: &impl ReadAt) -> Option<Record> {
        Some(Record { kind: self.kind, body: stream.bytes(self.offset + 4, self.length.into())? })
    }
}

impl Record {
    pub fn read(stream: &impl ReadAt, offset: u64) -> Option<Self> {
        Header::read(stream, offset)?.load(stream)
    }

    pub fn parse<'a, T: Parse<'a>>(&'a self) -> Option<T> {
        Parser::new(&self.body).parse().ok()
    }
}
