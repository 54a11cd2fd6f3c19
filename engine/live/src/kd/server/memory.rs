//! The target's memory, with a debugger's changes. Those to a snapshot are kept here, and never reach its file.

use std::io;

use wdbg_model::{Edits, KernelInfo, Memory, ReadAt, ReadExt, Target, at_most, read_pieces};

use super::scaffold::Scaffold;

pub const PAGE: u64 = 0x1000;

/// It reads virtual memory.
pub struct Memories<'t> {
    target: &'t Target,
    pub scaffold: Scaffold,
    /// A change is kept by its physical address where there is one, so that it shows both ways.
    physical_edits: Edits,
    virtual_edits: Edits,
}

pub struct Physical<'a>(&'a Memories<'a>);

impl<'t> Memories<'t> {
    pub fn new(target: &'t Target) -> Self {
        let (physical_edits, virtual_edits) = Default::default();
        Memories { target, scaffold: Scaffold::default(), physical_edits, virtual_edits }
    }

    pub fn note_kernel(&mut self, kernel: &KernelInfo) {
        self.scaffold = Scaffold::new(self.target, kernel);
    }

    pub fn forget_debugger(&mut self) {
        (self.physical_edits, self.virtual_edits) = Default::default();
    }

    pub fn physical(&self) -> Physical<'_> {
        Physical(self)
    }

    /// Writes as far as it can, and says how far that was.
    pub fn write(&self, is_physical: bool, address: u64, bytes: &[u8]) -> (usize, io::Result<()>) {
        let mut done = 0;
        while done < bytes.len() {
            let at = address.wrapping_add(done as u64);
            let part = &bytes[done..bytes.len().min(done + (PAGE - at % PAGE) as usize)];
            if let Err(error) = self.write_in_page(is_physical, at, part) {
                return (done, Err(error));
            }
            done += part.len();
        }
        (done, Ok(()))
    }

    fn write_in_page(&self, is_physical: bool, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (reader, (edits, at)): (&dyn ReadAt, _) = match self.target.execution() {
            Ok(_) if is_physical => {
                return self
                    .target
                    .physical_memory()
                    .or(Err(io::ErrorKind::Unsupported))?
                    .write(address, bytes);
            }
            Ok(execution) => return execution.write_memory(address, bytes),
            Err(_) if is_physical => (&self.physical(), (&self.physical_edits, address)),
            Err(_) => (self, self.edits_of(address)),
        };
        reader.bytes(address, bytes.len() as u64).ok_or(io::ErrorKind::NotFound)?;
        edits.write(at, bytes).map_err(io::Error::other)
    }

    fn edits_of(&self, address: u64) -> (&Edits, u64) {
        let physical = self.target.paging().ok().and_then(|it| it.translate(it.root(), address).physical);
        physical.map_or((&self.virtual_edits, address), |it| (&self.physical_edits, it))
    }
}

impl ReadAt for Memories<'_> {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| {
            let into = at_most(into, PAGE - at % PAGE);
            let count = match self.target.memory().map_or(0, |it| it.read_at(at, into)) {
                0 => self.scaffold.bytes.read_at(at, into),
                count => count,
            };
            patch(&self.scaffold.bytes, at, &mut into[..count]);
            if self.physical_edits.count() + self.virtual_edits.count() > 0 {
                let (edits, at) = self.edits_of(at);
                patch(edits, at, &mut into[..count]);
            }
            count
        })
    }
}

impl Memory for Memories<'_> {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.target.memory().ok()?.next_readable(address)
    }
}

impl ReadAt for Physical<'_> {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let count = self.0.target.physical_memory().map_or(0, |it| it.read_at(address, into));
        patch(&self.0.physical_edits, address, &mut into[..count]);
        count
    }
}

fn patch(edits: &Edits, address: u64, bytes: &mut [u8]) {
    let mut done = 0;
    while let Some(next) = address.checked_add(done).and_then(|it| edits.next_readable(it))
        && next - address < bytes.len() as u64
    {
        done = next - address + edits.read_at(next, &mut bytes[(next - address) as usize..]) as u64;
    }
}
