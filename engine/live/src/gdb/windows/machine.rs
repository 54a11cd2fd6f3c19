//! An x64 PC in QEMU, whatever it runs: its processors, its physical memory and its traps.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;
use std::time::Instant;

use wdbg_model::{Arch, Registers};

use super::memory::Physical;
use super::monitor::Monitor;
use crate::gdb::client::{Action, Answer, Client, PATIENCE};
use crate::gdb::memory::Memory;
use crate::gdb::registers::Layout;
use crate::gdb::replies::{Cause, Stop, ThreadId};
use crate::gdb::signals;
use crate::gdb::traps::Traps;

/// Those that the stub has among its registers.
const MODEL_SPECIFIC: [(u32, &str); 4] =
    [(0xc000_0080, "efer"), (0xc000_0100, "fs_base"), (0xc000_0101, "gs_base"), (0xc000_0102, "k_gs_base")];

pub struct Machine {
    pub client: Rc<Client>,
    pub monitor: Monitor,
    pub physical: Rc<Physical>,
    pub traps: Traps,
    layout: Layout,
    /// By their numbers.
    processors: Vec<(ThreadId, OnceCell<Registers>)>,
}

pub struct Rest {
    pub processor: u32,
    /// As against a pause. It may have no cause: of two processors that stop at once, QEMU may report both.
    pub is_trap: bool,
    pub accessed: Option<u64>,
}

impl Machine {
    /// `None` for another kind of stub. From now on the stub's addresses are physical.
    pub fn new(client: Rc<Client>) -> io::Result<Option<Self>> {
        let (layout, threads) = (Layout::read(&client, Some(Arch::X64))?, client.threads()?);
        let Some(&(first, _)) = threads.first().filter(|_| layout.arch == Arch::X64) else { return Ok(None) };
        if client.order("Qqemu.PhyMemMode:1")? != Answer::Done {
            return Ok(None);
        }
        let stub = Rc::new(Memory::new(client.clone(), first));
        Ok(Some(Machine {
            traps: Traps::new(client.clone(), stub.clone(), Arch::X64),
            physical: Rc::new(Physical { stub, ranges: Default::default() }),
            monitor: Monitor(client.clone()),
            processors: threads.into_iter().map(|it| (it.0, OnceCell::new())).collect(),
            client,
            layout,
        }))
    }

    /// The firmware changes the map.
    pub fn map_memory(&self) -> io::Result<()> {
        self.physical.ranges.replace(self.monitor.memory_ranges()?);
        Ok(())
    }

    /// QEMU would keep the mode for the next debugger.
    pub fn restore_addresses(&self) -> io::Result<()> {
        self.client.order("Qqemu.PhyMemMode:0").map(drop)
    }

    /// It must be stopped, and then runs on alone.
    pub fn leave(&mut self) -> io::Result<()> {
        self.traps.uproot_all()?;
        self.restore_addresses()?;
        self.client.order(self.processors[0].0.farewell()).map(drop)
    }

    pub fn processors(&self) -> std::ops::Range<u32> {
        0..self.processors.len() as u32
    }

    /// The client keeps a failure, for the debugger to tell.
    pub fn registers(&self, processor: u32) -> Registers {
        let read = || {
            let thread = self.select(processor)?;
            let mut registers = self.layout.values(&self.client)?;
            self.monitor.add_registers(thread.id.wrapping_sub(1), &mut registers)?;
            io::Result::Ok(registers)
        };
        let unknown = || Registers::new(Arch::X64);
        let known = self.processors.get(processor as usize).filter(|_| !self.client.is_running());
        known.map_or_else(unknown, |it| it.1.get_or_init(|| read().unwrap_or_else(|_| unknown())).clone())
    }

    pub fn set_registers(&mut self, processor: u32, new: &Registers) -> io::Result<()> {
        let old = self.registers(processor);
        if Monitor::own_registers().any(|it| new.get(it).is_some_and(|value| Some(value) != old.get(it))) {
            return Err(io::Error::other("QEMU's stub cannot change descriptor tables or debug registers."));
        }
        self.select(processor)?;
        self.processors[processor as usize].1.take();
        self.layout.change(&self.client, &old, new)
    }

    pub fn read_model_specific(&self, processor: u32, number: u32) -> io::Result<u64> {
        self.select(processor)?;
        self.layout.named(&self.client, name_of(number)?).ok_or_else(|| missing(number))
    }

    pub fn write_model_specific(&self, processor: u32, number: u32, value: u64) -> io::Result<()> {
        self.select(processor)?;
        self.layout.set_named(&self.client, name_of(number)?, value)
    }

    /// The other processors stay still, and interrupts are held back.
    pub fn step(&mut self, processor: u32) -> io::Result<()> {
        self.resume(&[Action { thread: Some(self.thread(processor)?), steps: true, signal: None }])
    }

    pub fn run(&mut self, frozen: &[u32]) -> io::Result<()> {
        let free = self.processors.iter().zip(0..).filter(|it| !frozen.contains(&it.1));
        let threads = if frozen.is_empty() { vec![None] } else { free.map(|it| Some(it.0.0)).collect() };
        if threads.is_empty() {
            return Err(io::Error::other("Every processor is frozen."));
        }
        self.resume(&Vec::from_iter(threads.into_iter().map(|thread| Action {
            thread,
            steps: false,
            signal: None,
        })))
    }

    pub fn wait(&mut self, deadline: Instant) -> io::Result<Option<Rest>> {
        let lost = |cause| Err(self.client.fail(io::Error::other(cause)));
        let (signal, thread, cause) = match self.client.wait(deadline)? {
            None => return Ok(None),
            Some(Stop::Signal { signal: it @ (signals::TRAP | signals::INTERRUPT), thread, cause }) => {
                (it, thread, cause)
            }
            Some(Stop::Exited(_) | Stop::Killed(_) | Stop::Signal { signal: signals::QUIT, .. }) => {
                return lost("The machine has been switched off.");
            }
            Some(_) => {
                return lost("QEMU has stopped the machine by itself. Its monitor's 'info status' says why.");
            }
        };
        // Under KVM, a breakpoint is an instruction that reads of physical memory would show.
        self.traps.uproot_all()?;
        Ok(Some(Rest {
            processor: self.processors.iter().position(|it| Some(it.0) == thread).unwrap_or(0) as u32,
            is_trap: signal == signals::TRAP,
            accessed: if let Cause::Access(address) = cause { Some(address) } else { None },
        }))
    }

    /// It may come to rest for another reason first.
    pub fn halt(&mut self) -> io::Result<Rest> {
        self.client.interrupt()?;
        self.wait(Instant::now() + PATIENCE)?.ok_or_else(|| self.client.deaf())
    }

    fn resume(&mut self, actions: &[Action]) -> io::Result<()> {
        self.physical.stub.look_through(self.processors[0].0);
        self.processors.iter_mut().for_each(|it| drop(it.1.take()));
        self.client.resume(actions)
    }

    fn thread(&self, processor: u32) -> io::Result<ThreadId> {
        let missing = || io::Error::other(format!("The machine has no processor {processor}."));
        self.processors.get(processor as usize).map(|it| it.0).ok_or_else(missing)
    }

    fn select(&self, processor: u32) -> io::Result<ThreadId> {
        let thread = self.thread(processor)?;
        self.client.select(thread).map(|_| thread)
    }
}

fn name_of(number: u32) -> io::Result<&'static str> {
    MODEL_SPECIFIC.iter().find(|it| it.0 == number).map(|it| it.1).ok_or_else(|| missing(number))
}

fn missing(number: u32) -> io::Error {
    io::Error::other(format!(
        "QEMU's stub does not give MSR {number:x}. It has only EFER (c0000080) and the bases of FS and GS \
         (c0000100 to c0000102). KD gives all."
    ))
}
