//! One processor of QEMU's, made to look like VTL1.
//!
//! The stub shows no debug registers and intercepts no exception. So the debug registers and the trap flag are kept
//! here, and they and each `int 3` that is written become the stub's own breakpoints and steps.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::time::{Duration, Instant};

use wdbg_model::registers::x86::{self, DEBUG};
use wdbg_model::{AccessKind, Arch, Registers};

use crate::gdb::{Action, Answer, Cause, Client, Layout, Stop, ThreadId, reach};
use crate::secure::messages::{BREAKPOINT_VECTOR, DEBUG_VECTOR, HAS_STEPPED};
use crate::secure::physical::PAGE;
use crate::secure::refuse;
use crate::slots::{INT3, STATUS, Slots, TRAP_FLAG};

/// Within the time that a provider has for an answer.
const ENTRY_PATIENCE: Duration = Duration::from_secs(8);
const SIGTRAP: u8 = 5;
const FRAME: u64 = 0x000f_ffff_ffff_f000;

pub struct Machine {
    client: Client,
    layout: Layout,
    processor: ThreadId,
    entry: u64,
    /// Zero until VTL1 has first been entered.
    pub root: u64,
    pub cr4: u64,
    debug: Registers,
    has_trap_flag: bool,
    /// The virtual address of each, by its physical one.
    int3s: BTreeMap<u64, u64>,
    /// The stub's breakpoints, which it has only while it runs.
    planted: Vec<String>,
    /// Whether it is to stop as soon as it is in VTL1.
    is_pausing: bool,
    /// One that was met with no need to run.
    pending: Option<u8>,
}

/// How a run has ended.
enum Rest {
    Exception(u8),
    Pause,
}

impl Machine {
    /// It is running after this.
    pub fn reach(stub: &str, entry: u64, vp: u32) -> io::Result<Self> {
        let client = Client::new(reach(stub)?)?;
        // This also clears the breakpoints of an earlier connection.
        client.ask("?")?;
        let layout = Layout::read(&client, None)?;
        let processors = client.threads()?;
        let Some(&(processor, _)) = processors.get(vp as usize).or(processors.first()) else {
            return refuse("The stub is not that of a whole machine.");
        };
        let debug = Registers::starting_at(Arch::X64, 0);
        let (root, cr4, has_trap_flag, int3s, planted, is_pausing, pending) = Default::default();
        let mut it = Machine {
            client,
            layout,
            processor,
            entry,
            root,
            cr4,
            debug,
            has_trap_flag,
            int3s,
            planted,
            is_pausing,
            pending,
        };
        // From here on, a failure lets the machine go.
        if vp as usize >= processors.len() {
            return refuse(format!("The machine has no processor {vp}."));
        }
        if it.layout.arch != Arch::X64 || it.client.order("Qqemu.PhyMemMode:1")? != Answer::Done {
            return refuse("The stub is not that of qemu-system-x86_64.");
        }
        it.go()?;
        it.pause()?;
        it.go().map(|()| it)
    }

    pub fn registers(&self) -> io::Result<Registers> {
        self.client.select(self.processor)?;
        let mut registers = self.layout.values(&self.client)?;
        DEBUG.into_iter().for_each(|it| registers.set(it, self.debug.get(it)));
        registers.set(
            x86::FLAGS,
            registers.get(x86::FLAGS).map(|it| it | if self.has_trap_flag { TRAP_FLAG } else { 0 }),
        );
        Ok(registers)
    }

    pub fn set_registers(&mut self, old: &Registers, new: &Registers) -> io::Result<()> {
        self.debug = new.clone();
        self.has_trap_flag = new.get(x86::FLAGS).is_some_and(|it| it & TRAP_FLAG != 0);
        let [old, new] = [old, new].map(|it| {
            let mut real = it.clone();
            real.set(x86::FLAGS, it.get(x86::FLAGS).map(|it| it & !TRAP_FLAG));
            real
        });
        self.layout.change(&self.client, &old, &new)
    }

    pub fn read(&self, address: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < size
            && let part =
                self.client.read_memory(address.wrapping_add(bytes.len() as u64), size - bytes.len())?
            && !part.is_empty()
        {
            bytes.extend(part);
        }
        Ok(bytes)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.client.write_memory(address, bytes)?;
        self.int3s.retain(|at, _| bytes.get(at.wrapping_sub(address) as usize).is_none_or(|&it| it == INT3));
        if bytes == [INT3] {
            let found = self.search(self.root, 39, address, &mut HashSet::new())?;
            // Sign-extended.
            self.int3s.extend(found.map(|it| (address, ((it << 16) as i64 >> 16) as u64)));
        }
        Ok(())
    }

    pub fn go(&mut self) -> io::Result<()> {
        let registers = self.registers()?;
        let is_inside = self.is_inside(&registers);
        self.pending = is_inside.then(|| self.trap_at(registers.ip())).flatten();
        if self.pending.is_some() {
            return Ok(());
        }
        let slots = Slots::of(&self.debug);
        let watched = slots.numbered().filter_map(|(_, trap)| {
            let access = trap.access?;
            let kind = [(AccessKind::Execute, 1), (AccessKind::Write, 2), (AccessKind::ReadOrWrite, 4)];
            Some((kind.iter().find(|it| it.0 == access.kind)?.1, trap.address, access.size))
        });
        let entry = (self.is_pausing || self.has_trap_flag && !is_inside).then_some(self.entry);
        let on_code = self.int3s.values().copied().chain(entry).map(|address| (1, address, 1));
        for (kind, address, size) in Vec::from_iter(watched.chain(on_code)) {
            let breakpoint = format!("{kind},{address:x},{size:x}");
            if self.client.order(format!("Z{breakpoint}"))? != Answer::Done {
                return refuse(format!("The stub refuses a breakpoint at {address:#x}."));
            }
            self.planted.push(breakpoint);
        }
        let steps = self.has_trap_flag && is_inside;
        self.client.resume(&[Action { thread: steps.then_some(self.processor), steps, signal: None }])
    }

    /// Gives the vector of an exception, if one comes in time.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<u8>> {
        Ok(match self.rest_by(Instant::now() + timeout)? {
            Some(Rest::Exception(vector)) => Some(vector),
            _ => None,
        })
    }

    /// The processor has VTL1's registers only while it is there, so it is run until it is. An exception may come first.
    pub fn pause(&mut self) -> io::Result<Option<u8>> {
        self.is_pausing = true;
        // A step ends by itself.
        if self.client.is_running() && !self.has_trap_flag {
            self.client.interrupt()?;
        }
        let rest = self.rest_by(Instant::now() + ENTRY_PATIENCE);
        self.is_pausing = false;
        match rest? {
            Some(Rest::Exception(vector)) => Ok(Some(vector)),
            Some(Rest::Pause) => Ok(None),
            None => {
                refuse(format!("The processor has not come to {:#x} within {ENTRY_PATIENCE:?}.", self.entry))
            }
        }
    }

    fn rest_by(&mut self, deadline: Instant) -> io::Result<Option<Rest>> {
        loop {
            if let Some(vector) = self.pending.take() {
                return Ok(Some(Rest::Exception(vector)));
            }
            let Some((thread, is_trap, cause)) = self.stop_by(deadline)? else { return Ok(None) };
            let registers = self.registers()?;
            let is_own = thread == self.processor;
            if self.root == 0 && registers.ip() == Some(self.entry) {
                [self.root, self.cr4] = [x86::CR3, x86::CR4].map(|it| registers.get(it).unwrap_or(0));
            }
            if self.is_inside(&registers) {
                let vector = (is_own && is_trap).then(|| self.exception(cause, registers.ip())).flatten();
                if let Some(rest) = vector.map(Rest::Exception).or(self.is_pausing.then_some(Rest::Pause)) {
                    return Ok(Some(rest));
                }
            }
            // Another processor or address space has met a breakpoint, and must get past it.
            if is_trap && !matches!(cause, Cause::Access(_)) && !(is_own && self.is_inside(&registers)) {
                self.client.resume(&[Action { thread: Some(thread), steps: true, signal: None }])?;
                self.stop_by(Instant::now() + ENTRY_PATIENCE)?;
            }
            self.go()?;
            if Instant::now() >= deadline && self.pending.is_none() {
                return Ok(None);
            }
        }
    }

    fn stop_by(&mut self, deadline: Instant) -> io::Result<Option<(ThreadId, bool, Cause)>> {
        let Some(stop) = self.client.wait(deadline)? else { return Ok(None) };
        let Stop::Signal { signal, thread, cause } = stop else {
            return refuse("The machine has been switched off.");
        };
        for breakpoint in self.planted.drain(..) {
            self.client.order(format!("z{breakpoint}"))?;
        }
        Ok(Some((thread.unwrap_or(self.processor), signal == SIGTRAP, cause)))
    }

    fn is_inside(&self, registers: &Registers) -> bool {
        self.root != 0 && registers.get(x86::CR3) == Some(self.root)
    }

    fn exception(&mut self, cause: Cause, ip: Option<u64>) -> Option<u8> {
        let accessed = self.slots_where(|address, is_on_code| !is_on_code && cause == Cause::Access(address));
        self.raise(accessed | if self.has_trap_flag { HAS_STEPPED } else { 0 }).or_else(|| self.trap_at(ip))
    }

    fn trap_at(&mut self, ip: Option<u64>) -> Option<u8> {
        let met = self.slots_where(|address, is_on_code| is_on_code && Some(address) == ip);
        self.raise(met).or(self.int3s.values().any(|&it| Some(it) == ip).then_some(BREAKPOINT_VECTOR))
    }

    /// As bits of DR6.
    fn slots_where(&self, is_met: impl Fn(u64, bool) -> bool) -> u64 {
        let met = Slots::of(&self.debug).numbered().filter(|(_, it)| is_met(it.address, it.is_on_code()));
        met.map(|(index, _)| 1 << index).sum()
    }

    fn raise(&mut self, status: u64) -> Option<u8> {
        self.debug.set(DEBUG[STATUS], self.debug.get(DEBUG[STATUS]).map(|it| it | status));
        (status != 0).then_some(DEBUG_VECTOR)
    }

    /// The highest address under a page table that leads to a physical one. Kernels are at the top.
    fn search(
        &self,
        table: u64,
        shift: u32,
        physical: u64,
        seen: &mut HashSet<u64>,
    ) -> io::Result<Option<u64>> {
        let entries =
            if seen.insert(table & FRAME) { self.read(table & FRAME, PAGE as usize)? } else { Vec::new() };
        let entries = entries.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it));
        for (index, entry) in entries.enumerate().rev().filter(|it| it.1 & 1 == 1) {
            let within = match shift == 12 || entry & 0x80 != 0 {
                true => physical.checked_sub((entry & FRAME) >> shift << shift).filter(|it| it >> shift == 0),
                false => self.search(entry, shift - 9, physical, seen)?,
            };
            if let Some(within) = within {
                return Ok(Some((index as u64) << shift | within));
            }
        }
        Ok(None)
    }
}

impl Drop for Machine {
    /// A machine that was held with an `int 3` in it stays paused, since it would crash there.
    fn drop(&mut self) {
        let is_safe = self.client.is_running() || self.int3s.is_empty();
        if self.client.is_running() {
            self.client.interrupt().and_then(|()| self.stop_by(Instant::now() + ENTRY_PATIENCE)).ok();
        }
        self.client.order("Qqemu.PhyMemMode:0").ok();
        if is_safe {
            self.client.order(self.processor.process.map_or("D".into(), |it| format!("D;{it:x}"))).ok();
        }
    }
}
