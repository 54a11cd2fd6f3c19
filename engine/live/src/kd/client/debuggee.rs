//! A kernel that stops and goes on.

use std::{
    collections::HashMap,
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use wdbg_model::{Arch, Notices, ReadExt, registers::x86};

use super::{
    line::{ADRIFT, Line, News, PATIENCE},
    memory::{Blocks, Space},
    registers::Saved,
    traps::Traps,
};
use crate::kd::messages::{Call, Change, Manipulate, REPORTED_CODE, StateChange, status};
use crate::slots::TRAP_FLAG;

pub const UNSTOPPED: &str =
    "The target does not stop. It is off, still starting, or hung with its interrupts disabled.";
const BREAK_IN_EVERY: Duration = Duration::from_secs(1);
/// Twice what Windows supports.
const PROCESSOR_LIMIT: u32 = 4096;

pub struct Debuggee {
    pub line: Line,
    pub arch: Arch,
    pub notices: Notices,
    pub processor_count: u16,
    pub traps: Traps,
    /// `None` while it runs.
    pub stop: Option<Stop>,
    /// The processor that was last told to make a step, until the next stop has been made sense of.
    pub stepping: Option<u16>,
    /// The stop that is to be told of once more before the machine runs: see [`Debuggee::go`].
    echo: Option<StateChange>,
}

pub struct Stop {
    pub state: StateChange,
    /// Whether it has yet to be made sense of.
    pub is_fresh: bool,
    /// Whether it is at a breakpoint instruction of the kernel's own, which would only raise it again.
    pub is_at_own_breakpoint: bool,
    /// Whether the kernel has handlers that it could go to.
    pub is_exception: bool,
    pub saved: HashMap<u16, Saved>,
    pub blocks: Blocks,
}

impl Debuggee {
    pub fn new(line: Line, arch: Arch, notices: Notices) -> Self {
        let traps = Traps::default();
        Debuggee { line, arch, notices, processor_count: 1, traps, stop: None, stepping: None, echo: None }
    }

    /// A kernel runs on after it has printed, though that counts as a stop. It is halted once something needs that.
    pub fn stop(&mut self) -> io::Result<&mut Stop> {
        self.line.failure().map_or(Ok(()), Err)?;
        if self.line.is_adrift() {
            self.stop = None;
        } else if !self.halt(PATIENCE)? {
            return Err(self.line.fail(format!("{UNSTOPPED} Attach again to go on waiting.")));
        }
        self.stop.as_mut().ok_or_else(|| io::Error::new(ErrorKind::NotConnected, ADRIFT))
    }

    /// Says whether it has stopped in time.
    pub fn halt(&mut self, timeout: Duration) -> io::Result<bool> {
        let (deadline, mut break_in_at) = (Instant::now() + timeout, Instant::now());
        while self.stop.is_none() && Instant::now() < deadline {
            if Instant::now() >= break_in_at {
                break_in_at = Instant::now() + BREAK_IN_EVERY;
                self.line.break_in()?;
            }
            self.listen(break_in_at.saturating_duration_since(Instant::now()))?;
        }
        Ok(self.stop.is_some())
    }

    /// Says whether it has stopped or printed.
    pub fn listen(&mut self, timeout: Duration) -> io::Result<bool> {
        let state = match self.line.listen(timeout)? {
            Some(News::Stopped(state)) => state,
            news => return Ok(news.is_some()),
        };
        let is_echo = self.echo.take().is_some_and(|it| is_same_stop(&it, &state));
        let entered =
            self.enter(state).and_then(|()| if is_echo { self.carry_on(false, false) } else { Ok(()) });
        self.unless_adrift(entered).map(|()| self.stop.is_some())
    }

    pub fn enter(&mut self, mut state: StateChange) -> io::Result<()> {
        state.ip = self.arch.truncate(state.ip);
        self.processor_count =
            state.processor_count.max(u32::from(state.processor) + 1).min(PROCESSOR_LIMIT) as u16;
        let (ip, saved, blocks) = (state.ip, HashMap::new(), Blocks::default());
        self.stop = Some(Stop {
            state,
            is_fresh: true,
            is_at_own_breakpoint: false,
            is_exception: false,
            saved,
            blocks,
        });
        self.note_report(ip)
    }

    /// Only the processor that holds the machine can be told to step. Another must first take it over, and when that
    /// one is resumed, the first tells of its stop again.
    pub fn go(&mut self, stepping: Option<u16>, passes_exception: bool) -> io::Result<()> {
        let Stop { state, is_at_own_breakpoint, is_exception, .. } = self.stop()?;
        let (state, skips, passes) =
            (state.clone(), *is_at_own_breakpoint, passes_exception && *is_exception);
        let (owner, arch) = (state.processor, self.arch);
        if skips && !passes {
            let mut registers = self.registers(owner)?;
            if registers.ip() == Some(state.ip) {
                registers
                    .set(arch.ip(), Some(state.ip.wrapping_add(if arch == Arch::Arm64 { 4 } else { 1 })));
                self.set_registers(owner, &registers)?;
            }
        }
        self.stepping = stepping;
        match stepping {
            // A kernel heeds a resumption's controls only if the exception was handled.
            Some(processor) if passes && arch != Arch::Arm64 => {
                let mut registers = self.registers(processor)?;
                registers.set(x86::FLAGS, registers.get(x86::FLAGS).map(|it| it | TRAP_FLAG));
                self.set_registers(processor, &registers)?;
            }
            Some(processor) if processor != owner && !passes => {
                self.switch_to(processor)?;
                self.echo = Some(state);
            }
            _ => {}
        }
        self.carry_on(stepping.is_some(), passes)
    }

    /// Makes a request of the processor that holds the machine.
    pub fn ask(&mut self, call: Call) -> io::Result<Manipulate> {
        let processor = self.stop()?.state.processor;
        self.ask_of(Manipulate::new(processor, call))
    }

    pub fn ask_of(&mut self, request: Manipulate) -> io::Result<Manipulate> {
        self.stop()?;
        self.line.ask(request)
    }

    /// For what a kernel does on the processor that holds the machine, whichever is named.
    pub fn ask_on(&mut self, processor: u16, call: Call) -> io::Result<Manipulate> {
        let owner = self.stop()?.state.processor;
        if processor == owner {
            return self.ask(call);
        }
        self.switch_to(processor)?;
        let answer = self.ask(call)?;
        self.switch_to(owner).map(|()| answer)
    }

    /// A target that has restarted is no failure: it is waited for, and an event then tells of it.
    pub fn unless_adrift(&mut self, result: io::Result<()>) -> io::Result<()> {
        if self.line.is_adrift() {
            self.stop = None;
            return self.line.failure().map_or(Ok(()), Err);
        }
        result
    }

    /// Whether the code there raises a breakpoint exception, if it can be read.
    pub fn is_breakpoint_instruction(&mut self, address: u64) -> Option<bool> {
        let mut code = [0; 4];
        let count = self.read_exactly(Space::Virtual, address, &mut code);
        let code = &code[..count];
        match self.arch {
            Arch::Arm64 => code.u32(0).map(|it| it & 0xffe0_001f == 0xd420_0000),
            Arch::X86 | Arch::X64 => code.u8(0).map(|it| it == 0xcc),
        }
    }

    fn carry_on(&mut self, steps: bool, passes_exception: bool) -> io::Result<()> {
        let (dr7, processor) = (self.arm()?, self.stop()?.state.processor);
        let status = if passes_exception { status::EXCEPTION_NOT_HANDLED } else { status::CONTINUE };
        self.stop = None;
        self.line.tell(Manipulate::new(processor, Call::resume(self.arch, status, steps, dr7)))
    }

    fn switch_to(&mut self, processor: u16) -> io::Result<()> {
        if processor >= self.processor_count {
            return Err(io::Error::other(format!("There is no processor {processor}.")));
        }
        let state = self.line.ask_for_stop(Manipulate::new(processor, Call::SwitchProcessor {}))?;
        let stop = self.stop()?;
        stop.state.processor = processor;
        // A context can be written only after it has been read from the same report.
        stop.saved.clear();
        self.note_report(self.arch.truncate(state.ip))
    }

    /// The kernel has dropped the breakpoints in the code that it reported, or some of them. Their handles must go
    /// before it gives them out again.
    fn note_report(&mut self, ip: u64) -> io::Result<()> {
        self.uproot(|it| it.wrapping_sub(ip) < REPORTED_CODE)
    }
}

fn is_same_stop(first: &StateChange, second: &StateChange) -> bool {
    first.processor == second.processor
        && match (&first.change, &second.change) {
            (Change::Exception { record: a, .. }, Change::Exception { record: b, .. }) => {
                (a.code, a.address) == (b.code, b.address)
            }
            (Change::Module { base: a, .. }, Change::Module { base: b, .. }) => a == b,
            _ => false,
        }
}
