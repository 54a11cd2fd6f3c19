//! The process's memory as the program would have it, without the breakpoint instructions that we put there.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use wdbg_model::{Memo, ReadAt, ReadExt, read_pieces};

use super::api::Process;
use crate::slots::INT3;

const PAGE_SIZE: u64 = 0x1000;
const PAGE_LIMIT: usize = 4096;
const BULK_SIZE: usize = 32 << 10;

pub struct Memory {
    process: Rc<Process>,
    /// As they really are. One that cannot be read is empty.
    pages: Memo<u64, Vec<u8>>,
    /// The program's own byte, at each address where one of our instructions is.
    replaced: BTreeMap<u64, u8>,
}

impl Memory {
    pub fn new(process: Rc<Process>) -> Self {
        Memory { process, pages: Memo::new(PAGE_LIMIT), replaced: BTreeMap::new() }
    }

    pub fn forget_pages(&self) {
        self.pages.clear();
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let readable = self.bytes_up_to(address, bytes.len() as u64).len();
        if readable < bytes.len() {
            return Err(no_memory(address + readable as u64));
        }
        let mut rest = bytes;
        while !rest.is_empty() {
            let at = address + (bytes.len() - rest.len()) as u64;
            let (own, after) = rest.split_at(rest.len().min((PAGE_SIZE - at % PAGE_SIZE) as usize));
            let (range, mut real) = (at..at + own.len() as u64, own.to_vec());
            self.replaced.range(range.clone()).for_each(|(trap, _)| real[(trap - at) as usize] = INT3);
            self.write_real(at, &real)?;
            self.replaced.range_mut(range).for_each(|(trap, byte)| *byte = own[(trap - at) as usize]);
            rest = after;
        }
        Ok(())
    }

    pub fn plant(&mut self, address: u64) -> io::Result<()> {
        let own = self.u8(address).ok_or_else(|| no_memory(address))?;
        self.write_real(address, &[INT3])?;
        self.replaced.insert(address, own);
        Ok(())
    }

    /// Code that the program has since written or freed is left alone.
    pub fn uproot(&mut self, address: u64) -> io::Result<()> {
        if let Some(own) = self.u8(address).filter(|_| self.is_planted(address)) {
            self.write_real(address, &[own])?;
        }
        self.replaced.remove(&address);
        Ok(())
    }

    pub fn is_planted(&self, address: u64) -> bool {
        self.replaced.contains_key(&address)
    }

    /// For memory that is gone.
    pub fn forget_planted(&mut self, range: &Range<u64>) {
        self.replaced.retain(|address, _| !range.contains(address));
    }

    fn write_real(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.forget_pages();
        let refused =
            |error| io::Error::other(format!("The memory at {address:#x} cannot be written. {error}"));
        self.process.write(address, bytes).map_err(refused)
    }

    fn read_real(&self, address: u64, into: &mut [u8]) -> usize {
        if into.len() >= BULK_SIZE && self.process.read(address, into).is_ok() {
            return into.len();
        }
        read_pieces(address, into, |at, into| {
            let (start, offset) = (at - at % PAGE_SIZE, at % PAGE_SIZE);
            let read = || {
                let mut page = vec![0; PAGE_SIZE as usize];
                self.process.read(start, &mut page).map_or_else(|_| Vec::new(), |()| page)
            };
            self.pages.with(start, read, |page| page.read_at(offset, into))
        })
    }
}

impl ReadAt for Memory {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let count = self.read_real(address, into);
        for (trap, &own) in self.replaced.range(address..address.saturating_add(count as u64)) {
            let byte = &mut into[(trap - address) as usize];
            if *byte == INT3 {
                *byte = own;
            }
        }
        count
    }
}

fn no_memory(address: u64) -> io::Error {
    io::Error::other(format!("The process has no memory at {address:#x}."))
}
