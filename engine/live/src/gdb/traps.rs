//! Breakpoints and watchpoints: `Z0` to `Z4`, or a written instruction for a stub that lacks `Z0`.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use wdbg_model::{Access, AccessKind, Arch, ReadExt, Trap};

use super::client::{Answer, Client};
use super::memory::Memory;

pub struct Traps {
    client: Rc<Client>,
    memory: Rc<Memory>,
    instruction: &'static [u8],
    /// The debugger's.
    pub wanted: BTreeSet<Trap>,
    /// Those that the stub has, among which may be one of the back end's own.
    planted: BTreeSet<Trap>,
}

impl Traps {
    pub fn new(client: Rc<Client>, memory: Rc<Memory>, arch: Arch) -> Self {
        // `brk #0`, or `int 3`.
        let instruction: &[u8] = if arch == Arch::Arm64 { &[0, 0, 0x20, 0xd4] } else { &[0xcc] };
        Traps { client, memory, instruction, wanted: BTreeSet::new(), planted: BTreeSet::new() }
    }

    pub fn on_code_at(&self, address: u64) -> Vec<Trap> {
        let here = self.wanted.range(Trap::software(address)..).take_while(|it| it.address == address);
        here.filter(|it| it.is_on_code()).copied().collect()
    }

    pub fn on_data(&self) -> Vec<Trap> {
        self.wanted.iter().filter(|it| !it.is_on_code()).copied().collect()
    }

    /// Those nearest to the address that the stub gives, which may be that of a wider access.
    pub fn on_data_at(&self, address: u64) -> Vec<Trap> {
        let mut met = self.on_data();
        let distance =
            |it: &Trap| if bytes_of(it).contains(&address) { 0 } else { it.address.abs_diff(address) };
        let nearest = met.iter().map(distance).min();
        met.retain(|it| Some(distance(it)) == nearest);
        met
    }

    /// One of the debugger's.
    pub fn add(&mut self, trap: Trap) -> io::Result<()> {
        // It is not the trap's fault if the stub is lost, and the next resume says so.
        self.plant(trap).or_else(|error| self.client.failure().map(drop).ok_or(error))?;
        self.wanted.insert(trap);
        Ok(())
    }

    pub fn remove(&mut self, trap: Trap) -> io::Result<()> {
        self.wanted.remove(&trap);
        self.uproot(trap)
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.wanted.clear();
        self.uproot_all()
    }

    pub fn is_planted(&self, address: u64) -> bool {
        self.planted.contains(&Trap::software(address))
    }

    /// Whether the program has a breakpoint instruction of its own there. ARM64's holds a number of any value.
    pub fn is_instruction_at(&self, address: u64) -> bool {
        match self.instruction {
            &[byte] => self.memory.u8(address) == Some(byte),
            _ => self.memory.u32(address).is_some_and(|it| it & 0xffe0_001f == 0xd420_0000),
        }
    }

    pub fn plant(&mut self, trap: Trap) -> io::Result<()> {
        if self.planted.contains(&trap) {
            return Ok(());
        }
        self.memory.select()?;
        let refusal = match (self.client.order(format!("Z{}", self.describe(trap)?))?, trap.access) {
            (Answer::Done, _) => None,
            (Answer::Unsupported, None) => {
                self.memory.plant(trap.address, self.instruction).map(|()| None)?
            }
            (Answer::Unsupported, Some(_)) => Some("This stub has no processor breakpoints of that kind."),
            (Answer::Refused, None) => Some("The stub cannot write to that address."),
            (Answer::Refused, Some(_)) => {
                Some("The stub refuses it. The processor may have no more to spare.")
            }
        };
        refusal.map_or(Ok(()), |it| Err(io::Error::other(it)))?;
        self.planted.insert(trap);
        Ok(())
    }

    /// A refusal is no error, since the trap's memory may be gone.
    pub fn uproot(&mut self, trap: Trap) -> io::Result<()> {
        if !self.planted.remove(&trap)
            || trap.access.is_none() && self.memory.uproot(trap.address, self.instruction.len())?
        {
            return Ok(());
        }
        self.memory.select()?;
        self.client.order(format!("z{}", self.describe(trap)?)).map(drop)
    }

    /// Drops those in a module that has been unloaded. gdbserver cannot remove a breakpoint whose memory is gone, and
    /// would take the next one at that address to be set already. It forgets it when it fails to set it again.
    pub fn forget_within(&mut self, range: Range<u64>) -> io::Result<()> {
        let is_inside = |it: &Trap| it.access.is_none() && range.contains(&it.address);
        for trap in Vec::from_iter(self.wanted.extract_if(.., is_inside)) {
            let text = self.describe(trap)?;
            self.memory.select()?;
            if self.client.order(format!("Z{text}"))? == Answer::Done {
                self.client.order(format!("z{text}"))?;
            }
            self.uproot(trap).ok();
        }
        Ok(())
    }

    /// Leaves the stub with just the debugger's traps.
    pub fn settle(&mut self) -> io::Result<()> {
        for trap in &self.planted ^ &self.wanted {
            if self.wanted.contains(&trap) { self.plant(trap) } else { self.uproot(trap) }?;
        }
        Ok(())
    }

    pub fn uproot_all(&mut self) -> io::Result<()> {
        self.planted.clone().into_iter().try_for_each(|it| self.uproot(it))
    }

    /// After `exec` the stub has none, and those on code have lost their meaning.
    pub fn start_afresh(&mut self) {
        self.planted.clear();
        self.wanted.retain(|it| it.access.is_some());
    }

    /// The requests that would take them all out of the selected process.
    pub fn removals(&self) -> Vec<String> {
        self.planted.iter().filter_map(|&it| Some(format!("z{}", self.describe(it).ok()?))).collect()
    }

    fn describe(&self, Trap { address, access }: Trap) -> io::Result<String> {
        let (kind, size) = match access {
            None => (0, self.instruction.len()),
            Some(Access { kind: AccessKind::Execute, .. }) => (1, self.instruction.len()),
            Some(Access { kind: AccessKind::Write, size }) => (2, size.into()),
            Some(Access { kind: AccessKind::ReadOrWrite, size }) => (4, size.into()),
            Some(Access { kind: AccessKind::Port, .. }) => {
                return Err(io::Error::other("GDB's protocol has no breakpoints on ports."));
            }
        };
        Ok(format!("{kind},{address:x},{size:x}"))
    }
}

pub fn bytes_of(trap: &Trap) -> Range<u64> {
    trap.address..trap.address.saturating_add(trap.access.map_or(1, |it| it.size.into()))
}
