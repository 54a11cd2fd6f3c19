//! Memory, as bytes and as instructions.

use std::iter::successors;

use wdbg_cpu::Layout;
use wdbg_model::ReadExt;

use super::{Result, Source};
use crate::{
    Session,
    commands::code::{backward::start_before, listing::Listing},
    output::printable,
};

pub struct CodeLine {
    pub address: u64,
    /// None in a hole.
    pub bytes: Vec<u8>,
    pub text: String,
    /// The function that starts here.
    pub function: Option<String>,
    pub source: Option<Source>,
}

impl Session {
    /// The bytes up to the first hole, and how many of the rest that hole takes.
    pub fn bytes_and_hole(&self, address: u64, count: u64) -> (Vec<u8>, u64) {
        let bytes = self.readable().bytes_up_to(address, count);
        let (end, rest) = (address.saturating_add(bytes.len() as u64), count - bytes.len() as u64);
        let hole = self.readable().next_readable(end).map_or(rest, |next| next.saturating_sub(end).max(1));
        (bytes, hole.min(rest))
    }

    pub fn write_bytes(&self, address: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.write_memory(address, bytes)?)
    }

    pub fn physical_address_of(&self, address: u64) -> Option<u64> {
        self.target.paging().ok().and_then(|it| it.translate(it.root(), address).physical)
    }

    /// Just `count` lines, from `offset` instructions after the one at `address`. Each byte of a hole is a line,
    /// and there is `None` beyond the ends of the address space.
    pub fn code_around(&self, address: u64, offset: isize, count: usize) -> Result<Vec<Option<CodeLine>>> {
        let listing = Listing::of(self, self.readable());
        let previous = |&at: &u64| start_before(&listing, at, 1).ok()?.or_else(|| at.checked_sub(1));
        let next = |&at: &u64| {
            let next = at.checked_add(listing.decode(at).map_or(1, |instruction| instruction.size()));
            next.filter(|&next| self.arch().truncate(next) == next)
        };
        let endless = |known: Vec<u64>| known.into_iter().map(Some).chain(std::iter::repeat(None));
        let (before, after) = (offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs());
        let earlier = endless(successors(previous(&address), previous).take(before).collect());
        let later = endless(successors(Some(address), next).skip(after).take(count).collect());
        let addresses = Vec::from_iter(earlier.take(before)).into_iter().rev().chain(later).take(count);
        addresses.map(|at| at.map(|at| self.code_line(&listing, at)).transpose()).collect()
    }

    fn code_line(&self, listing: &Listing, address: u64) -> Result<CodeLine> {
        self.host.check_cancelled().map_err(crate::error::Error::from)?;
        let instruction = listing.decode(address);
        let instruction = instruction.map(|it| it.with_layout(Layout { hides_bytes: true, is_wide: false }));
        let function = self.modules.locate(address).known().filter(|it| it.start == address);
        Ok(CodeLine {
            address,
            bytes: listing.memory.bytes_up_to(address, instruction.as_ref().map_or(0, |it| it.size())),
            text: instruction.map_or("???".into(), |it| printable(listing.text(&it))),
            function: function.map(printable),
            source: self.modules.line(address).map(|line| self.source_of(&line, address)).transpose()?,
        })
    }
}
