//! The machine's physical memory as of one stop, and what Windows' page tables make of it.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use wdbg_formats::kernel::PageTables;
use wdbg_model::{Memory, Paging, PhysicalMemory, ReadAt, Translation, at_most, read_pieces};

use crate::gdb::memory;

const PAGE: u64 = 0x1000;

pub struct Physical {
    /// The stub has been told to take addresses as physical.
    pub stub: Rc<memory::Memory>,
    /// In order.
    pub ranges: RefCell<Vec<Range<u64>>>,
}

/// It has no tables, and nothing can be read, while Windows is starting.
pub struct Virtual {
    pub physical: Rc<Physical>,
    pub tables: RefCell<Option<PageTables>>,
}

impl Physical {
    /// How many bytes there are from an address on, as far as the end of its range.
    fn room_at(&self, address: u64) -> u64 {
        self.ranges.borrow().iter().find(|it| it.contains(&address)).map_or(0, |it| it.end - address)
    }
}

impl ReadAt for Physical {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| self.stub.read_at(at, at_most(into, self.room_at(at))))
    }
}

impl Memory for Physical {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.ranges.borrow().iter().find(|it| it.end > address).map(|it| it.start.max(address))
    }
}

impl PhysicalMemory for Physical {
    fn top(&self) -> u64 {
        self.ranges.borrow().last().map_or(0, |it| it.end)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        match pages(address, bytes).find(|&(at, part)| self.room_at(at) < part.len() as u64) {
            Some((at, _)) => Err(io::Error::other(format!("The machine has no memory at {at:#x}."))),
            None => self.stub.write(address, bytes),
        }
    }
}

impl Virtual {
    /// Writes nothing unless all of it is mapped.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let place = |(at, part)| {
            let absent = || io::Error::other(format!("The memory at {at:#x} cannot be written."));
            Ok((self.translate(self.root(), at).physical.ok_or_else(absent)?, part))
        };
        let places = pages(address, bytes).map(place).collect::<io::Result<Vec<_>>>()?;
        places.into_iter().try_for_each(|(at, part)| self.physical.write(at, part))?;
        // It may have been a page table.
        self.set_root(self.root());
        Ok(())
    }
}

impl ReadAt for Virtual {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        self.tables.borrow().as_ref().map_or(0, |it| it.read_at(address, into))
    }
}

impl Memory for Virtual {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.tables.borrow().as_ref()?.next_readable(address)
    }
}

impl Paging for Virtual {
    fn root(&self) -> u64 {
        self.tables.borrow().as_ref().map_or(0, |it| it.root())
    }

    fn set_root(&self, root: u64) {
        self.tables.borrow().iter().for_each(|it| it.set_root(root));
    }

    fn translate(&self, root: u64, address: u64) -> Translation {
        let none = || Translation { entries: Vec::new(), depth: 0, physical: None };
        self.tables.borrow().as_ref().map_or_else(none, |it| it.translate(root, address))
    }
}

/// Each page's part of the bytes, with its address.
fn pages(mut address: u64, mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let part = bytes.split_off(..bytes.len().min((PAGE - address % PAGE) as usize))?;
        let at = address;
        address = address.wrapping_add(part.len() as u64);
        (!part.is_empty()).then_some((at, part))
    })
}
