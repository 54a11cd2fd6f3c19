//! What the target can be told to do, each in terms of the machine's motions.

use std::collections::BTreeSet;

use wdbg_cpu::{Callee, Detour, Flow, Instruction, LONGEST_INSTRUCTION};
use wdbg_model::{Access, Trap};

use super::{
    NOT_RUNNABLE, Reason, Reply, WatchOptions,
    machine::{Interruption, Machine, Motion, Moved},
};
use crate::{
    LineKind, Outcome, Session,
    error::{Error, Jump, Result},
    output::Output,
    script::Block,
};

/// In instructions.
const HELPER_SIZE_LIMIT: usize = 64;

pub struct Order {
    pub goal: Goal,
    pub thread_id: u32,
    /// Whether the other threads stay still.
    pub is_alone: bool,
    pub is_backwards: bool,
    /// Overrides the exception's filter.
    pub passes_exception: Option<bool>,
}

pub enum Goal {
    /// Until one of these, each as a trap with this access.
    Run(Vec<Place>, Option<Access>),
    Out,
    Step(Steps),
    Watch(WatchOptions),
}

pub enum Place {
    At(u64),
    /// An expression that a module yet to be loaded may give a value.
    Awaited(String),
}

pub struct Steps {
    pub enters_calls: bool,
    pub until: Until,
    pub count: u64,
    /// Run after the last.
    pub commands: Option<Block>,
}

/// Where one step ends.
#[derive(Clone, Copy)]
pub enum Until {
    Instruction,
    Line,
    /// As `Line`, but leaves code that has no source.
    SourceLine,
    Address(u64),
    /// Before an instruction that passes this test.
    Before(fn(&Instruction) -> bool),
    TakenBranch,
}

/// What an editor's buttons do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    Continue,
    Over(Pace),
    Into(Pace),
    Out,
    Back(Pace),
    BackInto(Pace),
    ContinueBackwards,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Line,
    Instruction,
}

impl Order {
    pub fn new(goal: Goal, thread_id: u32) -> Self {
        Order { goal, thread_id, is_alone: false, is_backwards: false, passes_exception: None }
    }

    pub fn go(thread_id: u32) -> Self {
        Order::new(Goal::Run(Vec::new(), None), thread_id)
    }
}

impl Session {
    /// Blocks until the target stops, and prints all but where that is. Unlike `g`, to continue from an exception
    /// that nothing handles lets the process end.
    pub fn advance(&mut self, movement: Movement, thread_id: u32) -> Outcome {
        let step = |enters_calls, pace| {
            let until = if pace == Pace::Line { Until::SourceLine } else { Until::Instruction };
            Goal::Step(Steps { enters_calls, until, count: 1, commands: None })
        };
        let goal = match movement {
            Movement::Continue | Movement::ContinueBackwards => Goal::Run(Vec::new(), None),
            Movement::Over(pace) | Movement::Back(pace) => step(false, pace),
            Movement::Into(pace) | Movement::BackInto(pace) => step(true, pace),
            Movement::Out => Goal::Out,
        };
        let is_fatal = self.last_stop().is_some_and(|it| it.reason.is_second_chance());
        let order = Order {
            is_backwards: matches!(
                movement,
                Movement::Back(_) | Movement::BackInto(_) | Movement::ContinueBackwards
            ),
            passes_exception: (is_fatal && movement == Movement::Continue).then_some(true),
            ..Order::new(goal, thread_id)
        };
        self.run_top_level(|session, out| {
            session.execution()?;
            order.is_backwards.then(|| session.target.time_travel()).transpose()?;
            if matches!(session.frozen_count(), (frozen, all) if frozen == all) {
                return Err("Every thread is frozen. Thaw them with ~*u.".into());
            }
            session.drive(out, |machine| machine.obey(order))?;
            session.show_position(out)
        })
    }

    /// Carries an order out, and shows where the target stops. An event's commands only leave it to be done next.
    pub(crate) fn give(&mut self, out: &mut Output, order: Order) -> Result {
        self.execution()?;
        if let Some(reply) = &mut self.control.reply {
            *reply = Reply::Order(Box::new(order));
            return Err(Error::Jump(Jump::Resume));
        }
        let (frozen, all) = self.frozen_count();
        if frozen == all && !order.is_alone {
            return Err(NOT_RUNNABLE);
        }
        let tell = |out: &mut Output, tense| {
            if frozen > 0 {
                out.aside(LineKind::Text, format_args!("System 0: {frozen} of {all} threads {tense} frozen"));
            }
        };
        tell(out, "are");
        let (stops, result) = (self.stop_count(), self.drive(out, |machine| machine.obey(order)));
        tell(out, "were");
        self.show_any_stop(out, stops, result)
    }

    /// `gc`, which outside an event's commands is `g`.
    pub(crate) fn carry_on(&mut self, out: &mut Output, order: Order) -> Result {
        match &mut self.control.reply {
            Some(reply) => *reply = Reply::CarryOn,
            None => return self.give(out, order),
        }
        Err(Error::Jump(Jump::Resume))
    }

    /// Runs the target until it stops for the user, following whatever orders events give on the way.
    pub(super) fn drive(
        &mut self,
        out: &mut Output,
        first: impl FnOnce(&mut Machine) -> Moved<Reason>,
    ) -> Result {
        out.finish_line();
        self.host.running(true);
        let mut machine = Machine::new(self, out);
        let mut result = first(&mut machine);
        let (reason, failure) = loop {
            match result {
                Err(Interruption::Order(order)) => result = machine.obey(*order),
                Ok(reason) | Err(Interruption::Stop(reason)) => break (reason, None),
                Err(Interruption::Failure(Error::Cancelled)) => {
                    break (Reason::BreakIn, Some(Error::BrokenInto));
                }
                Err(Interruption::Failure(error)) => {
                    break (
                        machine.session.last_stop().map_or(Reason::Step, |it| it.reason.clone()),
                        Some(error),
                    );
                }
            }
        };
        self.host.withdraw_cancel();
        self.come_to_rest(out, reason);
        self.host.running(false);
        failure.map_or(Ok(()), Err)
    }

    fn frozen_count(&self) -> (usize, usize) {
        let threads = self.target.threads().map(|it| it.numbered()).unwrap_or_default();
        (threads.iter().filter(|it| self.set_up.holds.of(&it.1).freeze_count > 0).count(), threads.len())
    }
}

impl Machine<'_> {
    pub fn obey(&mut self, order: Order) -> Moved<Reason> {
        (self.thread_id, self.is_alone, self.is_backwards) =
            (order.thread_id, order.is_alone, order.is_backwards);
        let passes = &mut self.session.control.passes_exception;
        *passes = order.passes_exception.unwrap_or(*passes);
        if !matches!(order.goal, Goal::Run(..)) && self.is_held() {
            return Err(
                Error::from("The thread is frozen or suspended, so it cannot step. Try ~u or ~m.").into()
            );
        }
        match order.goal {
            Goal::Run(places, access) => return self.run(&places, access).map(|()| Reason::Arrived),
            Goal::Out => self.step_out()?,
            Goal::Step(steps) => self.take_steps(steps)?,
            Goal::Watch(options) => self.watch(&options)?,
        }
        Ok(Reason::Step)
    }

    pub fn step_into(&mut self) -> Moved {
        self.make(&Motion::Instruction).map(drop)
    }

    pub fn step_over(&mut self) -> Moved {
        let ip = self.ip()?;
        if self.is_backwards {
            self.step_into()?;
            let has_entered = self.instruction_at(self.ip()?).is_some_and(|it| it.is_return());
            return if has_entered { self.back_to_call(ip) } else { Ok(()) };
        }
        let takes_long = |it: &Instruction| match it.flow() {
            // Code that asks where it is calls the next instruction, and never returns.
            Flow::Call(callee) => callee != Callee::At(it.next_address()),
            _ => matches!(it.detour(), Some(Detour::Repeat | Detour::SystemCall)),
        };
        match self.instruction_at(ip).filter(takes_long) {
            Some(instruction) => {
                self.return_to(instruction.next_address(), self.stack_after(Some(&instruction))?)
            }
            None => self.step_into(),
        }
    }

    pub fn return_to(&mut self, address: u64, stack: u64) -> Moved {
        self.make(&Motion::Return { addresses: vec![address], stack }).map(drop)
    }

    /// Leaves the function that is running, whatever is inlined there.
    pub fn leave_function(&mut self) -> Moved {
        let frames = self.session.stack(self.registers()?, 1)?;
        let exit = frames.first().and_then(|it| it.physical.exit).filter(|it| it.return_address != 0);
        let exit = exit.ok_or(Error::from("The function has no caller that can be found."))?;
        self.return_to(exit.return_address, exit.arguments)
    }

    /// From a function's return, back to the call that is followed by `after`.
    pub fn back_to_call(&mut self, after: u64) -> Moved {
        let is_call = |it: &Instruction| matches!(it.flow(), Flow::Call(_)) && it.next_address() == after;
        let starts = (1..=LONGEST_INSTRUCTION as u64).map(|size| after.wrapping_sub(size));
        let addresses =
            Vec::from_iter(starts.filter(|&it| self.instruction_at(it).as_ref().is_some_and(is_call)));
        if addresses.is_empty() {
            return Ok(());
        }
        // Some helpers return with a higher stack, so that is heeded only once a recursive call has been seen.
        let stack = self.sp()?;
        self.make(&Motion::Return { addresses: [&addresses[..], &[after]].concat(), stack: 0 })?;
        if self.ip()? == after {
            self.make(&Motion::Return { addresses, stack })?;
        }
        Ok(())
    }

    /// Whether it calls a function that calls nothing, and so cannot recurse. Such a helper may return with a lower
    /// stack, as `_chkstk`, `_SEH_prolog` and `__security_push_cookie` do.
    fn calls_leaf(&self, call: &Instruction) -> bool {
        let Flow::Call(Callee::At(start)) = call.flow() else { return false };
        // Some versions of it return by a jump.
        if self.session.modules.locate(start).name().ends_with("chkstk") {
            return true;
        }
        let (mut waiting, mut seen) = (vec![start], BTreeSet::new());
        while let Some(address) = waiting.pop() {
            if !seen.insert(address) {
                continue;
            }
            let instruction = self.instruction_at(address).filter(|_| seen.len() <= HELPER_SIZE_LIMIT);
            match instruction.map(|it| (it.flow(), it.next_address())) {
                Some((Flow::Next, next)) => waiting.push(next),
                Some((Flow::Branch(target), next)) => waiting.extend([target, next]),
                Some((Flow::Jump(target), _)) => waiting.push(target),
                Some((Flow::Return, _)) => {}
                _ => return false,
            }
        }
        true
    }

    /// How high the stack must be after an instruction, if the same call of its function is to be running.
    pub fn stack_after(&self, instruction: Option<&Instruction>) -> Moved<u64> {
        if instruction.is_some_and(|it| self.calls_leaf(it)) { Ok(0) } else { self.sp() }
    }

    fn is_held(&self) -> bool {
        let threads = self.session.target.threads().map(|it| it.threads()).unwrap_or_default();
        let hold =
            threads.iter().find(|it| it.id == self.thread_id).map(|it| self.session.set_up.holds.of(it));
        hold.is_some_and(|it| it.suspend_count > 0 || it.freeze_count > 0 && !self.is_alone)
    }

    fn run(&mut self, places: &[Place], access: Option<Access>) -> Moved {
        loop {
            let addresses = Vec::from_iter(places.iter().map(|place| match place {
                Place::At(address) => vec![*address],
                Place::Awaited(text) => self.session.addresses_if_known(text),
            }));
            let traps = addresses.iter().flatten().map(|&address| Trap { address, access }).collect();
            if self.make(&Motion::Run { traps, awaits_modules: addresses.iter().any(Vec::is_empty) })? {
                return Ok(());
            }
        }
    }

    fn take_steps(&mut self, Steps { enters_calls, until, count, commands }: Steps) -> Moved {
        for left in (0..count).rev() {
            self.take_step(enters_calls, until)?;
            if left > 0 {
                self.session.show_stop(self.out)?;
            }
        }
        self.run_commands(commands).map(drop)
    }

    fn take_step(&mut self, enters_calls: bool, until: Until) -> Moved {
        if let Until::Line | Until::SourceLine = until {
            return self.step_line(enters_calls, matches!(until, Until::SourceLine));
        }
        let line = |machine: &Self, ip| machine.session.modules.line(ip).map(|it| (it.path, it.line));
        let first_line = self.session.source.steps_by_line().then(|| line(self, self.ip().ok()?)).flatten();
        loop {
            let from = self.instruction_at(self.ip()?);
            if enters_calls { self.step_into() } else { self.step_over() }?;
            let ip = self.ip()?;
            let has_ended = match until {
                Until::Address(address) => ip == address,
                Until::Before(test) => {
                    self.instruction_at(ip).as_ref().is_some_and(test)
                        && (first_line.is_none() || line(self, ip) != first_line)
                }
                Until::TakenBranch => from.is_none_or(|it| ![it.address(), it.next_address()].contains(&ip)),
                _ => true,
            };
            if has_ended {
                return Ok(());
            }
            if let Until::Address(_) = until {
                self.session.show_stop(self.out)?;
            }
        }
    }
}
