//! The state machine: sets traps, gets threads past those that they rest on, resumes, and waits.

use std::{collections::BTreeSet, io, mem, time::Duration};

use wdbg_cpu::{Detour, Instruction};
use wdbg_model::{Event, EventKind, Execution, Registers, Resume, Trap};

use super::{NOT_RUNNABLE, Order, Reason};
use crate::{LineKind, Session, commands::Positions, error::Error, output::Output, scope::Scope};

pub(super) const POLL: Duration = Duration::from_millis(20);
/// How long the other threads wait for one to get past a trap. Its instruction may be waiting for them.
const POLLS_ALONE: u32 = 25;
const HALT_PATIENCE: Duration = Duration::from_secs(60);

/// Why a motion did not end as it was meant to.
pub(super) enum Interruption {
    Stop(Reason),
    /// An event's commands gave another order.
    Order(Box<Order>),
    Failure(Error),
}

pub(super) type Moved<T = ()> = Result<T, Interruption>;

/// A session while one order is carried out.
pub(super) struct Machine<'a> {
    pub session: &'a mut Session,
    pub out: &'a mut Output,
    /// The one that steps.
    pub thread_id: u32,
    /// Whether no other runs.
    pub is_alone: bool,
    pub is_backwards: bool,
    /// How many events other threads have had.
    pub foreign_events: u64,
}

pub(super) enum Motion {
    Instruction,
    /// Until any thread meets one of these. If it `awaits_modules`, the loading of one ends it too.
    Run {
        traps: Vec<Trap>,
        awaits_modules: bool,
    },
    /// Until the thread is at one of these addresses, with its stack pointer no lower than this.
    Return {
        addresses: Vec<u64>,
        stack: u64,
    },
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Interruption::Failure(error)
    }
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Interruption::Stop(Reason::Lost(error.to_string()))
    }
}

impl Motion {
    fn traps(&self) -> Vec<Trap> {
        match self {
            Motion::Instruction => Vec::new(),
            Motion::Run { traps, .. } => traps.clone(),
            Motion::Return { addresses, .. } => addresses.iter().copied().map(Trap::software).collect(),
        }
    }
}

impl<'a> Machine<'a> {
    pub fn new(session: &'a mut Session, out: &'a mut Output) -> Self {
        Machine { session, out, thread_id: 0, is_alone: false, is_backwards: false, foreign_events: 0 }
    }

    /// Says whether the motion reached its end, rather than a new module.
    pub fn make(&mut self, motion: &Motion) -> Moved<bool> {
        let is_step = matches!(motion, Motion::Instruction);
        let start = self.ip_of(self.thread_id);
        let caller =
            matches!(motion, Motion::Return { .. }).then(|| self.kernel_thread_on(self.thread_id)).flatten();
        if self.skip_breakpoint_instruction(is_step)? && is_step {
            self.session.enter_event(self.thread_id);
            return self.land().map(|()| true);
        }
        loop {
            self.session.host.check_cancelled().map_err(Error::from)?;
            let Event { thread_id, kind } = self.advance(motion)?;
            self.session.enter_event(thread_id);
            // A kernel's thread may come back from a call on another processor, and another thread on this one.
            let is_own =
                caller.map_or(thread_id == self.thread_id, |it| self.kernel_thread_on(thread_id) == Some(it));
            if is_own {
                self.thread_id = thread_id;
            }
            self.foreign_events += u64::from(!is_own);
            let has_arrived = match (&kind, motion) {
                (EventKind::Stepped, Motion::Instruction) => is_own,
                // Another event may have come first, and hidden the end of the step.
                (_, Motion::Instruction) => self.ip_of(self.thread_id).is_some_and(|ip| Some(ip) != start),
                (EventKind::Trapped(met), Motion::Run { traps, .. }) => {
                    met.iter().any(|it| traps.contains(it))
                }
                (EventKind::Trapped(_), Motion::Return { addresses, stack }) if is_own => {
                    let registers = self.registers()?;
                    registers.ip().is_some_and(|it| addresses.contains(&it)) && registers.sp() >= Some(*stack)
                }
                _ => false,
            };
            let is_awaited = matches!(
                (&kind, motion),
                (EventKind::ModuleLoaded(_), Motion::Run { awaits_modules: true, .. })
            );
            let was_trapped =
                is_own && matches!(&kind, EventKind::Trapped(met) if met.iter().any(|it| it.is_on_code()));
            if is_own
                && matches!(kind, EventKind::ThreadExited { .. })
                && !matches!(motion, Motion::Run { .. })
            {
                self.out.aside(LineKind::Notice, "WARNING: Step/trace thread exited");
                self.respond(thread_id, kind)?;
                return Err(Interruption::Order(Box::new(Order::go(thread_id))));
            }
            self.respond(thread_id, kind)?;
            if has_arrived && is_step && !was_trapped {
                self.land()?;
            }
            if has_arrived || is_awaited {
                return Ok(has_arrived);
            }
            self.skip_breakpoint_instruction(false)?;
        }
    }

    pub fn registers(&self) -> Moved<Registers> {
        Ok(self.registers_of(self.thread_id).ok_or(Error::from("The thread has ended."))?)
    }

    pub fn ip(&self) -> Moved<u64> {
        Ok(self.registers()?.ip().ok_or_else(crate::scope::no_context)?)
    }

    pub fn sp(&self) -> Moved<u64> {
        Ok(self.registers()?.sp().ok_or_else(crate::scope::no_context)?)
    }

    pub fn instruction_at(&self, address: u64) -> Option<Instruction> {
        Instruction::decode(self.session.arch(), self.session.readable(), address)
    }

    pub fn ip_of(&self, thread_id: u32) -> Option<u64> {
        self.registers_of(thread_id)?.ip()
    }

    fn kernel_thread_on(&self, processor: u32) -> Option<u64> {
        self.session.kernel().ok()?.processors.get(processor as usize)?.thread
    }

    fn registers_of(&self, thread_id: u32) -> Option<Registers> {
        self.session.thread_registers(self.session.thread_index(thread_id)?).ok()
    }

    /// A step onto a breakpoint is a hit, though no trap has been met.
    fn land(&mut self) -> Moved {
        let (id, ip) = (self.thread_id, self.ip()?);
        if self.session.last_stop().is_none_or(|it| it.thread_id != id) {
            self.session.enter_event(id);
        }
        if self.session.control.resting.get(&id) == Some(&ip) {
            return Ok(());
        }
        self.meet(id, &[Trap::software(ip)])
    }

    /// A thread at an `int 3` of the program's own would only raise it again. Says whether it was the stepping one.
    pub fn skip_breakpoint_instruction(&mut self, is_step: bool) -> Moved<bool> {
        let raised = self.session.exception().ok().map(|it| (it.thread_id, Some(it.record.address)));
        let stepping = is_step.then(|| (self.thread_id, self.ip_of(self.thread_id)));
        let may_skip = !self.session.control.passes_exception && !self.session.can_run_backwards();
        let mut has_stepped = false;
        for (id, address) in raised.into_iter().chain(stepping).filter(|_| may_skip) {
            let Some(mut registers) = self.registers_of(id).filter(|it| it.ip() == address) else { continue };
            let instruction = address.and_then(|it| self.instruction_at(it));
            if let Some(instruction) = instruction.filter(|it| it.detour() == Some(Detour::Breakpoint)) {
                registers.set(registers.arch.ip(), Some(instruction.next_address()));
                self.session.execution()?.set_registers(id, &registers)?;
                has_stepped |= id == self.thread_id;
            }
        }
        Ok(has_stepped)
    }

    /// Resumes the target once, and waits for its next event.
    fn advance(&mut self, motion: &Motion) -> Moved<Event> {
        let execution = self.session.execution()?;
        if let Some(errand) = self.session.host.while_running() {
            errand(self.session);
        }
        let mut wanted = self.session.breakpoint_traps();
        wanted.extend(motion.traps());
        let mut how = Resume {
            stepping: matches!(motion, Motion::Instruction).then_some(self.thread_id),
            frozen: self.frozen_threads()?,
            passes_exception: self.session.control.passes_exception,
            ignored_signals: match self.session.target.platform.has_signals() {
                true => self.session.set_up.filters.ignored_signals(),
                false => Vec::new(),
            },
            is_backwards: self.is_backwards,
        };
        let resting = self.next_to_get_past(&wanted, &how);
        // In a recording no thread waits for another.
        let is_recorded = self.session.can_run_backwards();
        if let Some((id, address)) = resting {
            wanted.retain(|it| !(it.address == address && it.is_on_code()));
            // A step would make only one round of a `rep`.
            let may_run = how.stepping != Some(id) && !is_recorded;
            let repeat =
                self.instruction_at(address).filter(|it| may_run && it.detour() == Some(Detour::Repeat));
            how.stepping = repeat.is_none().then_some(id);
            wanted.extend(repeat.map(|it| Trap::software(it.next_address())));
            how.frozen = self.thread_ids()?.into_iter().filter(|&it| it != id).collect();
        }
        self.set_traps(&*execution, &wanted)?;
        self.session.control.passes_exception = false;
        execution.resume(&how)?;
        let event = self.wait(&*execution, resting.filter(|_| !is_recorded).map(|_| POLLS_ALONE))?;
        if is_recorded {
            self.session.follow_recorded_modules()?;
        }
        if let Some((id, address)) = resting.filter(|it| it.0 == event.thread_id)
            && matches!(event.kind, EventKind::Stepped | EventKind::Trapped(_))
            && self.instruction_at(address).is_none_or(|it| it.detour() != Some(Detour::Repeat))
        {
            self.session.control.resting.remove(&id);
        }
        Ok(event)
    }

    fn thread_ids(&self) -> Moved<Vec<u32>> {
        Ok(self.session.target.threads().map_err(Error::from)?.ids().into_iter().map(|it| it.1).collect())
    }

    fn frozen_threads(&self) -> Moved<Vec<u32>> {
        let threads = self.thread_ids()?;
        let is_frozen = |&id: &u32| match self.is_alone {
            true => id != self.thread_id,
            false => self.session.set_up.holds.is_frozen(id),
        };
        let frozen = Vec::from_iter(threads.iter().copied().filter(is_frozen));
        let has_ended = self.is_alone && frozen.len() == threads.len();
        if has_ended { Err(NOT_RUNNABLE.into()) } else { Ok(frozen) }
    }

    /// Forgets the threads that need no help, because they have moved or their trap is gone.
    fn next_to_get_past(&mut self, wanted: &BTreeSet<Trap>, how: &Resume) -> Option<(u32, u64)> {
        let mut resting = mem::take(&mut self.session.control.resting);
        // That thread goes to a handler, and meets the trap afresh if it comes back.
        let diverted = self.session.last_stop().map(|it| it.thread_id).filter(|_| how.passes_exception);
        resting.retain(|id, &mut address| {
            let mut here = wanted.range(Trap::software(address)..).take_while(|it| it.address == address);
            let is_held = how.frozen.contains(id) || here.any(|it| it.is_on_code()) && diverted != Some(*id);
            is_held && self.ip_of(*id) == Some(address)
        });
        let can_move = |id: &u32| !how.frozen.contains(id) && !self.session.is_suspended(*id);
        let next = resting.iter().map(|(&id, &address)| (id, address)).find(|it| can_move(&it.0));
        self.session.control.resting = resting;
        next
    }

    fn set_traps(&mut self, execution: &dyn Execution, wanted: &BTreeSet<Trap>) -> Moved {
        self.session.remove_traps_but(wanted);
        let mut missing = Vec::from_iter(wanted.difference(&self.session.control.traps).copied());
        // Where there is not room for all, a trace gives way.
        let traced = BTreeSet::from_iter(self.session.control.traces.traps());
        missing.sort_by_key(|it| traced.contains(it));
        for trap in missing {
            match execution.set_trap(trap) {
                Ok(()) => _ = self.session.control.traps.insert(trap),
                Err(error) if traced.contains(&trap) => {
                    self.session
                        .control
                        .traces
                        .disarm_within(&(trap.address..trap.address.saturating_add(1)));
                    let site = self.session.modules.locate(trap.address);
                    self.out.aside(
                        LineKind::Notice,
                        format_args!("*** A trace goes without its breakpoint at {site}: {error}"),
                    );
                }
                Err(error) => return Err(self.session.refused_trap(trap, &error).into()),
            }
        }
        Ok(())
    }

    /// Halts the target if the user breaks in, if there is an errand, or after so many polls.
    pub fn wait(&mut self, execution: &dyn Execution, polls: Option<u32>) -> Moved<Event> {
        let mut errand = None;
        let mut polls_left = polls.unwrap_or(u32::MAX);
        let event = loop {
            if let Some(event) = execution.wait(POLL)? {
                break event;
            }
            self.show_program_output(execution);
            polls_left -= u32::from(polls.is_some());
            errand = self.session.host.while_running();
            if errand.is_some() || polls_left == 0 || self.session.host.is_cancelled() {
                break self.halt(execution)?;
            }
        };
        self.show_program_output(execution);
        self.session.forget_moment();
        errand.into_iter().for_each(|errand| errand(self.session));
        Ok(event)
    }

    /// A machine that is starting, or writing its dump, takes long to heed that.
    fn halt(&mut self, execution: &dyn Execution) -> io::Result<Event> {
        let (host, mut first_failure) = (self.session.host.clone(), None);
        loop {
            let error = match execution.halt() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => error,
                result => return result,
            };
            if first_failure.is_none() {
                self.out.aside(LineKind::Notice, format_args!("*** {error} It is asked again for a minute."));
            }
            if host.now().saturating_sub(*first_failure.get_or_insert(host.now())) > HALT_PATIENCE {
                return Err(io::Error::other(format!(
                    "{error} Attach again to go on waiting, which also clears any breakpoints."
                )));
            }
        }
    }

    fn show_program_output(&mut self, execution: &dyn Execution) {
        execution.take_output().lines().for_each(|line| self.out.aside(LineKind::Text, line));
    }
}

impl Session {
    /// Makes an event's thread the current one.
    pub(crate) fn enter_event(&mut self, thread_id: u32) {
        self.scope = Scope::of_thread(self.thread_index(thread_id).unwrap_or(0));
        self.control.stopped = Some(super::Stopped { thread_id, reason: Reason::Step });
        self.control.last_event = None;
        self.control.unentered_inlines = 0;
        self.set_exception(None);
    }

    /// Drops all that was worked out from memory and registers.
    pub(crate) fn forget_moment(&mut self) {
        self.scope = Scope::default();
        self.positions = Positions::default();
        self.implicit_process = None;
        self.stacks.take();
        self.modules.last_frame.take();
    }

    /// A trap that cannot be removed has gone with its memory.
    pub(super) fn remove_traps_but(&mut self, wanted: &BTreeSet<Trap>) {
        let Ok(execution) = self.execution() else { return self.control.traps.clear() };
        for trap in self.control.traps.extract_if(.., |it| !wanted.contains(it)) {
            execution.remove_trap(trap).ok();
        }
    }

    fn is_suspended(&self, thread_id: u32) -> bool {
        self.target.threads().is_ok_and(|all| all.is_suspended(thread_id))
    }
}
