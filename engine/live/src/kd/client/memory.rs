//! Reads and writes, and what has been read at this stop.

use std::{collections::HashMap, io};

use wdbg_model::{ReadAt, at_most, read_pieces};

use super::{debuggee::Debuggee, line::ADRIFT};
use crate::kd::messages::{Call, DATA_LIMIT, Manipulate, extended, status};

pub const PAGE: u64 = 0x1000;
/// At 115,200 baud, this much takes about as long as asking for it.
const BLOCK: u64 = 0x100;
const BLOCK_LIMIT: usize = 1 << 16;
const READ_LIMIT: u64 = DATA_LIMIT as u64 / BLOCK * BLOCK;
/// What every KDNET driver takes in one datagram.
const WRITE_LIMIT: usize = 0x400;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    /// As the processor that stopped sees it.
    Virtual,
    Physical,
}

/// One is short if the rest of it cannot be read.
#[derive(Default)]
pub struct Blocks(HashMap<(Space, u64), Vec<u8>>);

impl Blocks {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Debuggee {
    pub fn read_virtual(&mut self, address: u64, into: &mut [u8]) -> usize {
        self.read_ahead(Space::Virtual, address, into)
    }

    /// In whole blocks, which are kept.
    pub fn read_ahead(&mut self, space: Space, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| {
            let (start, offset) = (at - at % BLOCK, at % BLOCK);
            let kept = |it: &mut Self, into: &mut [u8]| {
                Some(it.stop().ok()?.blocks.0.get(&(space, start))?.read_at(offset, into))
            };
            kept(self, into).unwrap_or_else(|| {
                _ = self.fill(space, start, (offset + into.len() as u64).next_multiple_of(BLOCK));
                kept(self, into).unwrap_or(0)
            })
        })
    }

    /// Only the bytes that are asked for, and afresh, since they may be a device's registers.
    pub fn read_exactly(&mut self, space: Space, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| {
            self.fetch(space, at, into.len() as u64)
                .map_or(0, |(bytes, _)| bytes.read_at(0, at_most(into, PAGE)))
        })
    }

    pub fn write_memory(&mut self, space: Space, mut address: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let data = &bytes[..bytes.len().min(WRITE_LIMIT)];
            self.uncover(space, address, data.len() as u64)?;
            let (count, done) = (data.len() as u32, 0);
            let call = match space {
                Space::Virtual => Call::WriteVirtual { address: extended(self.arch, address), count, done },
                Space::Physical => Call::WritePhysical { address, count, done },
            };
            let stop = self.stop()?;
            stop.blocks.clear();
            let request = Manipulate { data: data.into(), ..Manipulate::new(stop.state.processor, call) };
            let (Call::WriteVirtual { done: done @ 1.., .. } | Call::WritePhysical { done: done @ 1.., .. }) =
                self.ask_of(request)?.call
            else {
                let address = self.arch.format(address);
                return Err(io::Error::other(format!("The target cannot write to {address}.")));
            };
            let done = done.min(count);
            (address, bytes) = (address.wrapping_add(done.into()), &bytes[done as usize..]);
        }
        Ok(())
    }

    fn fill(&mut self, space: Space, start: u64, size: u64) -> io::Result<()> {
        let (bytes, has_more) = self.fetch(space, start, size)?;
        let blocks = &mut self.stop()?.blocks.0;
        if blocks.len() >= BLOCK_LIMIT {
            blocks.clear();
        }
        let (whole, rest) = bytes.as_chunks::<{ BLOCK as usize }>();
        let last = Some(rest).filter(|_| !has_more || whole.is_empty());
        for (block, index) in whole.iter().map(|it| &it[..]).chain(last).zip(0..) {
            blocks.insert((space, start.wrapping_add(index * BLOCK)), block.into());
        }
        Ok(())
    }

    /// Up to `size` bytes of one page, and whether more may follow them. KDNET gives fewer than were asked for.
    fn fetch(&mut self, space: Space, address: u64, size: u64) -> io::Result<(Vec<u8>, bool)> {
        let count = size.min(READ_LIMIT).min(PAGE - address % PAGE) as u32;
        let call = match space {
            Space::Virtual if self.arch.truncate(address) != address => return Ok((Vec::new(), false)),
            Space::Virtual => Call::ReadVirtual { address: extended(self.arch, address), count, done: 0 },
            Space::Physical => Call::ReadPhysical { address, count, done: 0 },
        };
        let answer = self.uncover(space, address, count.into()).and_then(|()| self.ask(call));
        if self.line.is_adrift() && self.line.failure().is_none() {
            self.notices.add(ADRIFT);
        }
        let Manipulate { mut data, status, .. } = answer?;
        data.truncate(count as usize);
        let has_more = data.len() == count as usize || status::is_success(status);
        Ok((data, has_more))
    }

    /// Takes out the breakpoints there. Of a physical address, only the place within a page tells which those may be.
    fn uncover(&mut self, space: Space, address: u64, size: u64) -> io::Result<()> {
        // An instruction of ARM64 may start three bytes before.
        let mask = if space == Space::Virtual { u64::MAX } else { PAGE - 1 };
        self.uproot(|it| it.wrapping_sub(address).wrapping_add(3) & mask < size + 3)
    }
}
