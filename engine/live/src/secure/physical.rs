//! The debugger's end of the memory protocol. Every write passes here, and so the policy on writes is kept here.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use wdbg_model::{Host, Memo, Memory, Notices, PhysicalMemory, ReadAt, ReadExt, read_pieces};

use super::profile::Profile;
use super::provider::{Provider, quoted};
use super::refuse;
use crate::slots::INT3;

pub const READY_LINE: &str = "windbg-mcp-gpa/1";
pub const PAGE: u64 = 0x1000;
const PATIENCE: Duration = Duration::from_secs(60);
const BLOCK_LIMIT: usize = 4096;

pub struct Physical {
    pub provider: Provider,
    pub shape: Shape,
    /// Memory is read and written only while the machine stands still.
    is_still: Cell<bool>,
    is_write_allowed: bool,
    /// As they really are. One that cannot be read is empty.
    blocks: Memo<u64, Vec<u8>>,
    /// The guest's own byte, wherever an `int 3` of ours may be.
    replaced: RefCell<BTreeMap<u64, u8>>,
    notices: Notices,
}

#[derive(Default)]
pub struct Shape {
    pub cr3: Option<u64>,
    pub cr4: Option<u64>,
    pub kernel_base: Option<u64>,
    max_read: u64,
    max_write: u64,
    are_writes_coherent: bool,
    needs_refresh: bool,
}

impl Physical {
    pub fn start(
        profile: &Profile,
        variables: &[(&str, Option<String>)],
        host: &dyn Host,
        notices: Notices,
    ) -> io::Result<Self> {
        let provider = Provider::start("memory", &profile.live_transport, variables, PATIENCE)?;
        provider.await_ready(READY_LINE, host)?;
        provider.send("SHAPE\n".into())?;
        let shape = Shape::parse(&provider.line()?).map_err(|it| provider.fail(it))?;
        let (is_still, replaced) = Default::default();
        let (is_write_allowed, blocks) = (profile.allow_memory_writes, Memo::new(BLOCK_LIMIT));
        Ok(Physical { provider, shape, is_still, is_write_allowed, blocks, replaced, notices })
    }

    pub fn note_stop(&self) -> io::Result<()> {
        self.is_still.set(true);
        if self.shape.needs_refresh { self.exchange("REFRESH", &[], 0) } else { Ok(()) }
    }

    pub fn note_run(&self) {
        self.is_still.set(false);
        self.blocks.clear();
    }

    pub fn ensure_writable(&self) -> io::Result<()> {
        if !self.is_write_allowed {
            return refuse(
                "The profile does not allow writes to memory. Its operator can set allow_memory_writes.",
            );
        }
        if self.shape.max_write == 0 || !self.shape.are_writes_coherent {
            return refuse("The memory provider offers no writes that the processor is sure to see.");
        }
        Ok(())
    }

    pub fn plant(&self, address: u64) -> io::Result<()> {
        let own = self.u8(address).ok_or_else(|| io::Error::other("The memory there cannot be read."))?;
        // Noted first, since a write whose answer is lost may have been made.
        self.replaced.borrow_mut().insert(address, own);
        self.write_really(address, &[INT3])
    }

    /// Code that the guest has since changed is left alone.
    pub fn uproot(&self, address: u64) -> io::Result<()> {
        let Some(own) = self.replaced_at(address) else { return Ok(()) };
        if self.fetch(address, 1)? == [INT3] {
            self.write_really(address, &[own])?;
        }
        self.replaced.borrow_mut().remove(&address);
        Ok(())
    }

    pub fn replaced_at(&self, address: u64) -> Option<u8> {
        self.replaced.borrow().get(&address).copied()
    }

    fn write_really(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.ensure_writable()?;
        self.blocks.clear();
        let mut done = 0;
        while done < bytes.len() {
            let at = address.wrapping_add(done as u64);
            let size = (PAGE - at % PAGE).min(self.shape.max_write).min(self.shape.max_read) as usize;
            let part = &bytes[done..bytes.len().min(done + size)];
            self.exchange(&format!("WRITE {at:#X} {}", part.len()), part, part.len())?;
            if self.fetch(at, part.len())? != part {
                return refuse(format!("The write to the physical address {at:#x} did not last."));
            }
            done += part.len();
        }
        Ok(())
    }

    fn fetch(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        self.exchange(&format!("READ {address:#X} {size}"), &[], size)?;
        self.provider.bytes(size)
    }

    /// After a refusal the provider is still in order.
    fn exchange(&self, request: &str, payload: &[u8], count: usize) -> io::Result<()> {
        if !self.is_still.get() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "The target is running."));
        }
        self.provider.send([request.as_bytes(), b"\n", payload].concat())?;
        let line = self.provider.line()?;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("OK", given) if given.parse() == Ok(count) => Ok(()),
            ("NOTPRESENT", _) => Err(io::Error::new(io::ErrorKind::NotFound, "No memory is there.")),
            ("REFUSED" | "ERROR", _) => refuse(format!("The memory provider says {}.", quoted(&line))),
            _ => Err(self.provider.fail(format!("has answered {request} with {}", quoted(&line)))),
        }
    }

    fn read_block(&self, start: u64, size: u64) -> Vec<u8> {
        self.fetch(start, size as usize).unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound && self.provider.failure().is_none() {
                self.notices.add(error.to_string());
            }
            Vec::new()
        })
    }
}

impl ReadAt for Physical {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        if !self.is_still.get() {
            return 0;
        }
        let size = 1 << self.shape.max_read.min(PAGE).ilog2();
        let count = read_pieces(address, into, |at, into| {
            let start = at - at % size;
            self.blocks.with(start, || self.read_block(start, size), |block| block.read_at(at % size, into))
        });
        for (at, &own) in self.replaced.borrow().range(address..address.saturating_add(count as u64)) {
            into[(at - address) as usize] = own;
        }
        count
    }
}

impl Memory for Physical {
    fn next_readable(&self, address: u64) -> Option<u64> {
        match self.u8(address) {
            Some(_) => Some(address),
            None => (address | (PAGE - 1)).checked_add(1).filter(|_| self.provider.failure().is_none()),
        }
    }
}

impl PhysicalMemory for Physical {
    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (range, mut real) = (address..address.saturating_add(bytes.len() as u64), bytes.to_vec());
        self.replaced.borrow().range(range.clone()).for_each(|(at, _)| real[(at - address) as usize] = INT3);
        self.write_really(address, &real)?;
        self.replaced
            .borrow_mut()
            .range_mut(range)
            .for_each(|(at, own)| *own = bytes[(at - address) as usize]);
        Ok(())
    }
}

impl Shape {
    /// The error completes "The provider …". A key that is misspelt must not pass for one that is left out.
    fn parse(line: &str) -> Result<Self, String> {
        let fields =
            line.strip_prefix("SHAPE ").ok_or_else(|| format!("has answered SHAPE with {}", quoted(line)))?;
        let mut shape = Shape::default();
        for field in fields.split_whitespace() {
            let senseless = || format!("has {} in its SHAPE, which makes no sense", quoted(field));
            let (key, value) = field.split_once('=').ok_or_else(senseless)?;
            let number = || number(value).ok_or_else(senseless);
            match key {
                "cr3" => shape.cr3 = Some(number()?),
                "cr4" => shape.cr4 = Some(number()?),
                "kernel_base" => shape.kernel_base = Some(number()?),
                "max_read" => shape.max_read = number()?,
                "max_write" => shape.max_write = number()?,
                "write_coherency" => shape.are_writes_coherent = value == "instruction_coherent",
                "read_coherency" => shape.needs_refresh = value == "explicit_refresh",
                "vtl_enabled" if value == "0" => return Err("says that the machine has no VTL1".into()),
                "paging" if value != "long" => return Err("says that VTL1 is not in long mode".into()),
                "vtl_enabled" | "paging" | "cr0" | "efer" | "unreadable" => {}
                _ => return Err(senseless()),
            }
        }
        if shape.max_read == 0 { Err("gives no max_read in its SHAPE".into()) } else { Ok(shape) }
    }
}

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
