use std::{io, rc::Rc};

use crate::{ReadAt, at_most, execution::unsupported, read_pieces};

/// An address space.
pub trait Memory: ReadAt {
    /// The lowest address from `address` on that may be readable. All below it is certainly a hole.
    fn next_readable(&self, address: u64) -> Option<u64>;
}

/// A machine's RAM, by physical address.
pub trait PhysicalMemory: Memory {
    /// Above all of the machine's memory, or zero if that is not known.
    fn top(&self) -> u64 {
        0
    }

    fn write(&self, _address: u64, _bytes: &[u8]) -> io::Result<()> {
        unsupported()
    }
}

/// One address space over another: the lower shows only through the holes of the upper.
pub struct Layers {
    pub upper: Rc<dyn Memory>,
    pub lower: Rc<dyn Memory>,
}

impl ReadAt for Layers {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| match self.upper.read_at(at, into) {
            0 => {
                let hole = self.upper.next_readable(at).map_or(u64::MAX, |next| next - at);
                self.lower.read_at(at, at_most(into, hole.max(1)))
            }
            count => count,
        })
    }
}

impl Memory for Layers {
    fn next_readable(&self, address: u64) -> Option<u64> {
        [&self.upper, &self.lower].iter().filter_map(|layer| layer.next_readable(address)).min()
    }
}
