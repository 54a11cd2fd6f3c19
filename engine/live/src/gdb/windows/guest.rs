//! Runs the machine, and turns its stops into a kernel's events.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use wdbg_formats::kernel::RunningKernel;
use wdbg_model::registers::x86;
use wdbg_model::{
    Arch, BugCheck, Event, EventKind, ExceptionRecord, Kernel, Modules, Notices, Paging, Registers, Resume,
    kd,
};

use super::hooks::{self, Hook, Hooks, Service};
use super::machine::{Machine, Rest};
use super::memory::Virtual;
use super::{Found, LOOK_INTERVAL, find};
use crate::gdb::client::PATIENCE;

const BREAKPOINT: u32 = 0x8000_0003;

pub struct Guest {
    pub machine: Machine,
    pub memory: Rc<Virtual>,
    pub kernel: Rc<RunningKernel>,
    pub is_gone: bool,
    notices: Notices,
    phase: Phase,
    /// One stop may make several. The machine stays where it is until they have all been given out.
    events: VecDeque<Event>,
    how: Resume,
    /// The processor that the stub was told to step, and where it was.
    step: Option<(u32, Option<u64>)>,
    /// The processors that are at a trap of ours and have been dealt with, and where that is.
    passing: BTreeSet<(u32, Option<u64>)>,
    raised: Option<Raised>,
    /// Those for which the processor had no room when it last ran.
    unarmed: Vec<Hook>,
}

enum Phase {
    Up(Hooks),
    /// Nothing tells where the next kernel will be, so it is sought from time to time.
    Starting {
        next_look: Instant,
    },
}

/// A breakpoint instruction that has been taken from the kernel, and its processor put back to it.
struct Raised {
    processor: u32,
    address: u64,
    next: u64,
    /// The kernel is to have it after all.
    is_passed: bool,
}

impl Guest {
    pub fn new(machine: Machine, found: Found, notices: Notices) -> Self {
        let memory = Rc::new(Virtual { physical: machine.physical.clone(), tables: None.into() });
        let mut it = Guest {
            kernel: RunningKernel::new(Arch::X64, memory.clone(), found.anchors, notices.clone()),
            machine,
            memory,
            is_gone: false,
            notices,
            phase: Phase::Starting { next_look: Instant::now() },
            events: VecDeque::new(),
            how: Resume::default(),
            step: None,
            passing: BTreeSet::new(),
            raised: None,
            unarmed: Vec::new(),
        };
        it.adopt(found, EventKind::Ready(None));
        it
    }

    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<Event>> {
        let deadline = Instant::now() + timeout.min(PATIENCE);
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(Some(event));
            }
            if !self.machine.client.is_running() {
                self.go()?;
            }
            let look = match self.phase {
                Phase::Starting { next_look } if next_look < deadline => Some(next_look),
                _ => None,
            };
            let rest = match self.machine.wait(look.unwrap_or(deadline))? {
                Some(rest) => rest,
                None if look.is_some() => self.machine.halt()?,
                None => return Ok(None),
            };
            self.interpret(rest)?;
            if self.events.is_empty() && Instant::now() >= deadline {
                return self.go().map(|()| None);
            }
        }
    }

    pub fn halt(&mut self) -> io::Result<Event> {
        let mut thread_id = 0;
        if self.machine.client.is_running() {
            let rest = self.machine.halt()?;
            thread_id = self.interpret(rest)?;
        }
        if let Some(event) = self.events.pop_front() {
            return Ok(event);
        }
        if matches!(self.phase, Phase::Starting { .. }) {
            self.notices.add("Windows has not started yet, so there is no virtual memory. g waits for it.");
        }
        let thread_id = self.how.stepping.unwrap_or(thread_id);
        self.enter(thread_id);
        Ok(Event { thread_id, kind: EventKind::Halted })
    }

    pub fn resume(&mut self, how: &Resume) -> io::Result<()> {
        self.machine.client.failure().map_or(Ok(()), Err)?;
        self.how = how.clone();
        self.raised = self.raised.take().filter(|it| it.is_passed || how.passes_exception);
        self.raised.iter_mut().for_each(|it| it.is_passed = true);
        if self.events.is_empty() { self.go() } else { Ok(()) }
    }

    /// An NMI is how a machine is made to crash from outside.
    pub fn reboot(&mut self, crashes: bool) -> io::Result<()> {
        self.events.clear();
        self.machine.monitor.order(if crashes { "nmi" } else { "system_reset" })?;
        if crashes {
            self.skip_raised()?;
        } else {
            self.forget_kernel()?;
        }
        self.resume(&Resume::default())
    }

    pub fn detach(&mut self, passes_exception: bool) -> io::Result<()> {
        if self.machine.client.is_running() {
            let rest = self.machine.halt()?;
            self.interpret(rest)?;
        }
        if std::mem::replace(&mut self.is_gone, true) {
            return Ok(());
        }
        if !passes_exception {
            self.skip_raised()?;
        }
        self.machine.leave()
    }

    /// Left at its breakpoint instruction with nobody to take it, the kernel would crash.
    fn skip_raised(&mut self) -> io::Result<()> {
        let Some(Raised { processor, address, next, .. }) = self.raised.take() else { return Ok(()) };
        let mut registers = self.machine.registers(processor);
        if registers.ip() == Some(address) {
            registers.set(x86::IP, Some(next));
        }
        self.machine.set_registers(processor, &registers)
    }

    fn go(&mut self) -> io::Result<()> {
        let machine = &mut self.machine;
        self.passing.retain(|&(processor, ip)| machine.registers(processor).ip() == ip);
        let passing = self.passing.iter().map(|it| it.0).find(|it| !self.how.frozen.contains(it));
        self.step = self.how.stepping.or(passing).map(|it| (it, machine.registers(it).ip()));
        for trap in machine.traps.wanted.clone() {
            if let Err(error) = machine.traps.plant(trap) {
                self.notices
                    .add(format!("The breakpoint at {:#x} is not set for now. {error}", trap.address));
            }
        }
        if let Some((processor, _)) = self.step {
            return machine.step(processor);
        }
        match &mut self.phase {
            Phase::Starting { next_look } => *next_look = Instant::now() + LOOK_INTERVAL,
            Phase::Up(hooks) => {
                let refused = hooks.traps().filter(|it| machine.traps.plant(it.1).is_err());
                let unarmed = Vec::from_iter(refused.map(|it| it.0));
                for hook in unarmed.iter().filter(|it| !self.unarmed.contains(it)) {
                    self.notices.add(format!(
                        "The processor has no breakpoint to spare, so {} go unnoticed. Clear a ba to see them.",
                        hook.subject()
                    ));
                }
                self.unarmed = unarmed;
            }
        }
        machine.run(&self.how.frozen)
    }

    /// Gives the processor that has stopped.
    fn interpret(&mut self, Rest { processor, is_trap, accessed }: Rest) -> io::Result<u32> {
        let registers = self.machine.registers(processor);
        let place = (processor, registers.ip());
        let step = self.step.take().filter(|it| is_trap && it.0 == processor);
        self.passing.retain(|&it| Some(it) != step);
        self.enter(processor);
        let hook = match &self.phase {
            Phase::Up(hooks) => hooks.at(&registers).filter(|_| self.passing.insert(place)),
            Phase::Starting { .. } => match find(&self.machine)? {
                Some(found) => {
                    return self.machine.traps.clear().map(|()| self.adopt(found, EventKind::Rebooted));
                }
                None => None,
            },
        };
        let traps = &self.machine.traps;
        let met = match (accessed, registers.ip()) {
            (Some(address), _) => traps.on_data_at(address),
            (None, Some(ip)) if is_trap && step.is_none_or(|it| it == place) => traps.on_code_at(ip),
            _ => Vec::new(),
        };
        let mut kinds = hook.map_or(Ok(Vec::new()), |it| self.follow(it, processor, &registers))?;
        if !met.is_empty() && self.machine.registers(processor).ip() == registers.ip() {
            // A bug check needs no second stop at the same place.
            kinds.retain(|it| !matches!(it, EventKind::Exception { .. }));
            kinds.push(EventKind::Trapped(met));
        } else if step.is_some() && self.how.stepping == Some(processor) && kinds.is_empty() {
            kinds.push(EventKind::Stepped);
        } else if is_trap && step.is_none() && hook.is_none() {
            // It may be a program with code at the reset vector's address.
            self.passing.insert(place);
        }
        self.events.extend(kinds.into_iter().map(|kind| Event { thread_id: processor, kind }));
        self.machine.client.failure().map_or(Ok(processor), Err)
    }

    fn follow(&mut self, hook: Hook, processor: u32, registers: &Registers) -> io::Result<Vec<EventKind>> {
        Ok(match hook {
            Hook::Reset => self.forget_kernel().map(|()| Vec::new())?,
            Hook::BugCheck => match hooks::bug_check(&self.memory, registers) {
                Some(it) => vec![self.note_bug_check(it), breakpoint_at(registers.ip().unwrap_or(0))],
                None => Vec::new(),
            },
            Hook::Breakpoint => Vec::from_iter(self.take_breakpoint(processor, registers)?),
            Hook::Service => Vec::from_iter(match hooks::service(&self.memory, registers) {
                Some(Service::Print(text)) => Some(EventKind::DebugOutput(text)),
                Some(Service::Load(module)) => {
                    self.kernel.add(module.clone());
                    Some(EventKind::ModuleLoaded(module))
                }
                Some(Service::Unload { base }) => self.kernel.remove(base).map(|module| {
                    self.machine
                        .traps
                        .wanted
                        .retain(|it| it.access.is_some() || !module.range().contains(&it.address));
                    EventKind::ModuleUnloaded(module)
                }),
                None => None,
            }),
        })
    }

    fn take_breakpoint(&mut self, processor: u32, registers: &Registers) -> io::Result<Option<EventKind>> {
        let Some((before, next)) = hooks::before_breakpoint(&self.memory, registers) else { return Ok(None) };
        if self.raised.take_if(|it| (it.processor, it.next) == (processor, next)).is_some() {
            return Ok(None);
        }
        self.machine.set_registers(processor, &before)?;
        let address = before.ip().unwrap_or(0);
        self.raised = Some(Raised { processor, address, next, is_passed: false });
        Ok(Some(breakpoint_at(address)))
    }

    /// Every debugger looks in `KiBugCheckData`, so that gets now what the kernel is about to put there.
    fn note_bug_check(&self, BugCheck { code, parameters }: BugCheck) -> EventKind {
        if let Some(at) = self.kernel.info().data.address(kd::KI_BUG_CHECK_DATA) {
            let words = [code.into()].into_iter().chain(parameters);
            self.memory.write(at, &Vec::from_iter(words.flat_map(u64::to_le_bytes))).ok();
            self.kernel.note_stop(self.machine.processors().len());
        }
        let parameters = parameters.map(|it| format!("0x{it:016X}")).join(",");
        EventKind::DebugOutput(format!("\n*** Fatal System Error: {code:#010x}\n{:23}({parameters})\n\n", ""))
    }

    /// Makes the services tell of this stop, as a processor sees it.
    fn enter(&self, processor: u32) {
        self.machine.registers(processor).get(x86::CR3).into_iter().for_each(|it| self.memory.set_root(it));
        self.kernel.note_stop(self.machine.processors().len());
    }

    fn adopt(&mut self, Found { tables, anchors, processor }: Found, kind: EventKind) -> u32 {
        self.memory.tables.replace(Some(tables));
        self.kernel.relocate(anchors);
        self.phase = Phase::Up(Hooks::find(&self.memory, &anchors, &self.machine.registers(processor)));
        self.enter(processor);
        self.events.push_back(Event { thread_id: processor, kind });
        processor
    }

    fn forget_kernel(&mut self) -> io::Result<()> {
        // The debugger keeps the old drivers until it hears of the new kernel.
        self.kernel.loaded();
        self.memory.tables.take();
        self.phase = Phase::Starting { next_look: Instant::now() };
        (self.passing, self.raised, self.unarmed) = Default::default();
        self.machine.traps.clear()
    }
}

fn breakpoint_at(address: u64) -> EventKind {
    let record = ExceptionRecord {
        code: BREAKPOINT,
        address,
        parameter_count: 1,
        parameters: vec![0],
        ..Default::default()
    };
    EventKind::Exception { record, is_first_chance: true }
}
