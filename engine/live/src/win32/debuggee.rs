//! Stops the process, resumes it, and leaves it.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use wdbg_model::registers::x86::{FLAGS, IP};
use wdbg_model::{Arch, Event, EventKind, Module, ReadExt, Registers, Resume};

use super::api::{self, Groups, Port, Process};
use super::memory::Memory;
use super::thread::Thread;
use super::traps::Traps;
use crate::slots::TRAP_FLAG;

const PUSH_FLAGS: u8 = 0x9c;
const KILLED: u32 = 1;
/// For what takes no time unless something is amiss.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// For a thread that only seems to have met a trap, or is suspended.
const STRAGGLER_LIMIT: Duration = Duration::from_secs(3);
const MOMENT: Duration = Duration::from_millis(10);

pub struct Debuggee {
    port: Port,
    pub process: Rc<Process>,
    pub arch: Arch,
    pub is_launched: bool,
    pub memory: Memory,
    pub traps: Traps,
    /// In order of their numbers.
    pub threads: Vec<Thread>,
    /// From the exception with which older programs name a thread, often before it has started.
    pub given_names: HashMap<u32, String>,
    pub modules: Vec<Module>,
    /// Those of the 64-bit side of WoW64.
    pub hidden_modules: Vec<Module>,
    pub unloaded: Vec<Module>,
    pub is_ready: bool,
    pub step: Option<Step>,
    pub frozen: Vec<u32>,
    pub state: State,
    /// It has been waited for already, but not given out.
    first_event: Option<Event>,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub thread_id: u32,
    pub from: Option<u64>,
    /// The instruction would let the program see our trap flag.
    pub pushes_flags: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    /// By suspending each thread.
    Halted,
    /// The system keeps the process still until it has our reply.
    AtEvent {
        thread_id: u32,
        cause: Cause,
    },
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Exception,
    /// The program's own. The thread is really past it, which is where the system expects it.
    BreakpointInstruction(u64),
    ThreadExit,
    ProcessExit,
    Other,
}

impl Debuggee {
    /// Returns once the program and its first thread are known.
    pub fn new(port: Port, process: Process, is_launched: bool) -> io::Result<Self> {
        let process = Rc::new(process);
        let mut it = Debuggee {
            port,
            arch: process.arch()?,
            memory: Memory::new(process.clone()),
            process,
            is_launched,
            traps: Traps::default(),
            threads: Vec::new(),
            given_names: HashMap::new(),
            modules: Vec::new(),
            hidden_modules: Vec::new(),
            unloaded: Vec::new(),
            is_ready: false,
            step: None,
            frozen: Vec::new(),
            state: State::Running,
            first_event: None,
        };
        it.first_event = it.wait(PATIENCE)?;
        Ok(it)
    }

    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<Event>> {
        if let Some(event) = self.first_event.take() {
            return Ok(Some(event));
        }
        if self.state != State::Running {
            return Err(io::Error::other("The process is not running."));
        }
        let deadline = Instant::now() + timeout.min(PATIENCE);
        while let Some(event) = self.port.wait(deadline.saturating_duration_since(Instant::now()))? {
            let thread_id = event.thread_id;
            self.memory.forget_pages();
            self.state = State::AtEvent { thread_id, cause: Cause::Other };
            if let Some(kind) = self.interpret(event) {
                self.give_up_step();
                // The event keeps them still. Our suspensions would outlast us if we were killed.
                self.threads.iter_mut().for_each(|it| _ = it.hold(false));
                return Ok(Some(Event { thread_id, kind }));
            }
            self.release(false)?;
            if Instant::now() >= deadline {
                return Ok(None);
            }
        }
        Ok(self.process.wait_for_end(Duration::ZERO).map(|code| {
            self.state = State::Gone;
            Event { thread_id: self.first_thread_id(), kind: EventKind::ProcessExited { code } }
        }))
    }

    pub fn halt(&mut self) -> io::Result<Event> {
        let deadline = Instant::now() + PATIENCE;
        let mut timeout = Duration::ZERO;
        while Instant::now() < deadline {
            if let Some(event) = self.wait(timeout)? {
                return Ok(event);
            }
            self.threads.iter_mut().for_each(|it| _ = it.hold(true));
            let is_still = |it: &&Thread| it.is_held() && it.registers(Groups::Control).is_ok();
            let still: Vec<_> = self.threads.iter().filter(is_still).map(|it| it.id).collect();
            if let Some(&first) = still.first() {
                let thread_id = self.step.map_or(first, |it| it.thread_id);
                self.memory.forget_pages();
                self.state = State::Halted;
                self.give_up_step();
                return Ok(Event { thread_id, kind: EventKind::Halted });
            }
            // They are all ending, and so there is an event to come.
            self.release(false)?;
            timeout = MOMENT;
        }
        Err(io::Error::other("None of the process's threads can be suspended."))
    }

    pub fn resume(&mut self, how: &Resume) -> io::Result<()> {
        if self.has_ended() {
            return Err(io::Error::other("The process has ended."));
        }
        if let Some(thread_id) = how.stepping {
            self.start_step(thread_id)?;
        }
        self.frozen.clone_from(&how.frozen);
        self.release(how.passes_exception)
    }

    /// Events that we caused would crash the process if they came once we had left, so it waits for them.
    pub fn detach(&mut self, mut passes_exception: bool) -> io::Result<()> {
        self.first_event = None;
        if self.state == State::Running {
            self.halt()?;
            passes_exception = true;
        }
        if self.has_ended() {
            return self.kill();
        }
        self.traps.remove_all(&mut self.memory)?;
        self.threads.iter_mut().for_each(|it| _ = it.watch(self.traps.slots));

        let deadline = Instant::now() + STRAGGLER_LIMIT;
        while !self.has_ended() {
            let is_late = Instant::now() >= deadline;
            let is_settled = |it: &&Thread| is_late || !self.may_owe_event(it);
            self.frozen = self.threads.iter().filter(is_settled).map(|it| it.id).collect();
            let are_all_settled = self.frozen.len() == self.threads.len();
            self.release(passes_exception)?;
            passes_exception = true;
            if self.wait(if are_all_settled { Duration::ZERO } else { MOMENT })?.is_none() {
                if are_all_settled {
                    self.frozen.clear();
                    self.release(false)?;
                    self.state = State::Gone;
                    return self.port.detach();
                }
                self.halt()?;
            }
        }
        self.kill()
    }

    pub fn kill(&mut self) -> io::Result<()> {
        self.first_event = None;
        // It fails if the process is ending already.
        let terminated = if self.has_ended() { Ok(()) } else { self.process.terminate(KILLED) };
        let deadline = Instant::now() + PATIENCE;
        while self.state != State::Gone && Instant::now() < deadline {
            let has_ended = self.has_ended();
            self.release(false)?;
            if has_ended {
                self.state = State::Gone;
                self.process.wait_for_end(PATIENCE);
            } else {
                self.wait(MOMENT)?;
            }
        }
        if self.state == State::Gone {
            return Ok(());
        }
        terminated
            .and(Err(io::Error::other("The process has been told to end, but a driver is holding it up.")))
    }

    /// As the user should see them, who knows nothing of how breakpoint instructions work.
    pub fn registers_of(&self, thread: &Thread) -> io::Result<Registers> {
        let mut registers = thread.registers(Groups::All)?;
        if let Some(address) =
            self.own_breakpoint_of(thread.id).or_else(|| self.trap_behind(thread, &registers))
        {
            registers.set(IP, Some(address));
        }
        Ok(registers)
    }

    pub fn set_registers(&mut self, thread_id: u32, new: &Registers) -> io::Result<()> {
        let index = self.index_of(thread_id)?;
        let stays = self.registers_of(&self.threads[index])?.ip() == new.ip();
        let thread = &mut self.threads[index];
        if stays {
            return thread.system.edit(self.arch, Groups::All, |it| {
                let ip = it.ip();
                it.clone_from(new);
                it.set(IP, ip);
            });
        }
        thread.edit(Groups::All, |it| it.clone_from(new))?;
        if self.own_breakpoint_of(thread_id).is_some() {
            self.state = State::AtEvent { thread_id, cause: Cause::Exception };
        }
        Ok(())
    }

    /// As in WinDbg, it takes the lowest number that is free.
    pub fn add_thread(&mut self, id: u32, system: api::Thread) {
        let number = self.threads.iter().zip(0..).take_while(|(it, number)| it.number == *number).count();
        self.threads.insert(number, Thread::new(number, id, system, self.arch));
    }

    pub fn index_of(&self, thread_id: u32) -> io::Result<usize> {
        let index = self.threads.iter().position(|it| it.id == thread_id);
        index.ok_or_else(|| io::Error::other(format!("The process has no thread {thread_id:x}.")))
    }

    fn has_ended(&self) -> bool {
        matches!(self.state, State::Gone | State::AtEvent { cause: Cause::ProcessExit, .. })
    }

    fn first_thread_id(&self) -> u32 {
        self.threads.first().map_or(0, |it| it.id)
    }

    fn own_breakpoint_of(&self, thread: u32) -> Option<u64> {
        match self.state {
            State::AtEvent { thread_id, cause: Cause::BreakpointInstruction(at) } if thread_id == thread => {
                Some(at)
            }
            _ => None,
        }
    }

    /// The trap that a thread seems to have met, though its event has not come. It may instead have run an instruction
    /// of one byte that was there, so nothing is done to the thread on the strength of this.
    fn trap_behind(&self, thread: &Thread, registers: &Registers) -> Option<u64> {
        let is_reported = matches!(self.state, State::AtEvent { thread_id, .. } if thread_id == thread.id);
        let before = registers.ip()?.checked_sub(1)?;
        (!is_reported && self.traps.was_planted(before) && thread.has_moved(registers)).then_some(before)
    }

    fn may_owe_event(&self, thread: &Thread) -> bool {
        let is_past_trap =
            |it: Registers| it.ip().is_some_and(|ip| self.traps.was_planted(ip.wrapping_sub(1)));
        thread.registers(Groups::Control).is_ok_and(|it| thread.owes_event() || is_past_trap(it))
    }

    fn start_step(&mut self, thread_id: u32) -> io::Result<()> {
        let index = self.index_of(thread_id)?;
        // A thread that cannot be changed is ending, and that event will come instead.
        if let Ok(registers) = self.threads[index].set_flags(TRAP_FLAG, true) {
            let from = self.trap_behind(&self.threads[index], &registers).or(registers.ip());
            let pushes_flags = from.and_then(|it| self.memory.u8(it)) == Some(PUSH_FLAGS);
            self.step = Some(Step { thread_id, from, pushes_flags });
        }
        Ok(())
    }

    /// The processor clears the trap flag when it has made the step.
    fn give_up_step(&mut self) {
        let Some(step) = self.step.take() else { return };
        let Some(thread) = self.threads.iter_mut().find(|it| it.id == step.thread_id) else { return };
        if let Ok(registers) = thread.set_flags(TRAP_FLAG, false)
            && registers.get(FLAGS).is_some_and(|it| it & TRAP_FLAG == 0)
        {
            thread.owes_step = true;
            thread.note_place(&registers);
            self.hide_pushed_flag(step, &registers);
        }
    }

    pub fn hide_pushed_flag(&mut self, step: Step, after: &Registers) {
        if let Some(top) = after.sp().filter(|_| step.pushes_flags && after.ip() != step.from)
            && let Some(flags) = self.memory.u16(top)
        {
            _ = self.memory.write(top, &(flags & !TRAP_FLAG as u16).to_le_bytes());
        }
    }

    /// Lets the threads that are not frozen run.
    fn release(&mut self, passes_exception: bool) -> io::Result<()> {
        if let State::AtEvent { thread_id, cause: Cause::ThreadExit } = self.state {
            self.threads.retain(|it| it.id != thread_id);
            self.given_names.remove(&thread_id);
        }
        // Only a thread that is ending refuses.
        for thread in &mut self.threads {
            let is_frozen = self.frozen.contains(&thread.id);
            if !is_frozen {
                _ = thread.watch(self.traps.slots);
            }
            _ = thread.hold(is_frozen);
        }
        let State::AtEvent { thread_id, cause } = std::mem::replace(&mut self.state, State::Running) else {
            return Ok(());
        };
        let is_exception = matches!(cause, Cause::Exception | Cause::BreakpointInstruction(_));
        let replied = self.port.reply(thread_id, passes_exception && is_exception);
        self.unless_ended(replied)
    }

    /// Nothing can be done to a process that was killed while it stood still, and the next wait reports its end.
    pub fn unless_ended(&self, result: io::Result<()>) -> io::Result<()> {
        result.or_else(|error| self.process.wait_for_end(Duration::ZERO).map(drop).ok_or(error))
    }
}
