//! Runs and stops the target, and tells of its events as a kernel would.

use std::{io, mem, rc::Rc, thread, time::Duration};

use wdbg_model::{
    Event, EventKind, ExceptionRecord, Execution, KernelInfo, Module, ReadExt, Resume, Target, Trap,
    file_name, registers::x86,
};

use super::{memory::Memories, processors::Processors, traps::Traps};
use crate::kd::messages::{Change, REPORTED_CODE, StateChange, control_report, extended, status};

const CANNOT_RUN: &str = "This target is a snapshot of one moment, and cannot run.";

pub struct Machine<'t> {
    pub target: &'t Target,
    pub memory: Memories<'t>,
    pub processors: Processors<'t>,
    pub traps: Traps<'t>,
    /// The processor that the debugger is talking to.
    pub current: usize,
    /// `None` while it runs.
    stop: Option<Stop>,
    wants_halt: bool,
    expects_reboot: bool,
    /// The processor that the debugger is stepping.
    step: Option<usize>,
    /// Whether it has had its first stop. Until then, its services know nothing.
    is_ready: bool,
}

struct Stop {
    processor: usize,
    change: Change,
    /// Whether it is an exception that the machine raised, and that no debugger asked for.
    is_own: bool,
    root: Option<u64>,
}

pub enum News {
    Stopped,
    /// It has stopped too.
    Rebooted {
        was_asked_for: bool,
    },
    /// It runs on.
    Printed(String),
}

impl<'t> Machine<'t> {
    pub fn new(target: &'t Target) -> io::Result<Self> {
        let mut machine = Machine {
            target,
            memory: Memories::new(target),
            processors: Processors::new(target),
            traps: Traps::new(target),
            current: 0,
            stop: None,
            wants_halt: false,
            expects_reboot: false,
            step: None,
            is_ready: false,
        };
        if target.execution.is_none() {
            let exception = target.events().ok().and_then(|it| it.exception());
            machine.handle(Event {
                thread_id: exception.map_or(0, |it| it.thread_id),
                kind: EventKind::Halted,
            })?;
        }
        Ok(machine)
    }

    pub fn kernel(&self) -> io::Result<Rc<KernelInfo>> {
        Ok(self.target.kernel().map_err(io::Error::other)?.info())
    }

    pub fn is_running(&self) -> bool {
        self.stop.is_none()
    }

    pub fn check(&self) -> io::Result<()> {
        self.target.execution.as_ref().and_then(|it| it.failure()).map_or(Ok(()), Err)
    }

    /// A debugger passes over most modules' events by itself, so a break-in that crosses one is kept.
    pub fn break_in(&mut self) {
        self.wants_halt = !matches!(self.stop, Some(Stop { change: Change::Exception { .. }, .. }));
    }

    /// Only while it runs.
    pub fn poll(&mut self, timeout: Duration) -> io::Result<Option<News>> {
        let execution = self.execution()?;
        let event = if self.wants_halt && self.is_ready {
            match execution.halt() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                event => Some(event?),
            }
        } else {
            execution.wait(timeout)?
        };
        event.map_or(Ok(None), |it| self.handle(it))
    }

    /// Lets time pass with no debugger. The first stop, and an exception of the machine's own, wait for one.
    pub fn idle(&mut self, time: Duration) -> io::Result<()> {
        self.check()?;
        if !self.is_running() {
            thread::sleep(time);
        } else if self.is_ready & matches!(self.poll(time)?, Some(News::Stopped | News::Rebooted { .. })) {
            self.go_on_alone()?;
        }
        Ok(())
    }

    /// Stops the machine, and takes away all that a debugger has set.
    pub fn forget_debugger(&mut self) -> io::Result<()> {
        while self.is_running() && self.is_ready {
            self.wants_halt = true;
            if self.poll(Duration::ZERO)?.is_some() && self.stop.as_ref().is_some_and(|it| !it.is_exception())
            {
                self.carry_on()?;
            }
        }
        (self.step, self.wants_halt) = (None, false);
        self.processors.forget_debugger();
        self.memory.forget_debugger();
        self.traps.remove_all()
    }

    pub fn go_on_alone(&mut self) -> io::Result<()> {
        self.forget_debugger()?;
        match &self.stop {
            Some(stop) if !stop.is_own && self.target.execution.is_some() => self.resume(false, false),
            _ => Ok(()),
        }
    }

    pub fn resume(&mut self, steps: bool, passes_exception: bool) -> io::Result<()> {
        let (execution, ip) = (self.execution()?, self.processors.get(self.current).ip());
        self.step = steps.then_some(self.current);
        // With the resume flag, a processor runs the instruction that it would otherwise trap on.
        let spared = ip.filter(|_| self.processors.has_flag(self.current, Processors::RESUME_FLAG));
        let mut wanted = self.processors.watches();
        let is_spared = wanted.extract_if(.., |it| it.is_on_code() && Some(it.address) == spared).count() > 0;
        self.traps.watch(wanted)?;
        let passes_exception = passes_exception && self.stop.as_ref().is_some_and(|it| it.is_own);
        self.run(execution, (steps || is_spared).then_some(self.current), passes_exception)
    }

    pub fn reboot(&mut self, crashes: bool) -> io::Result<()> {
        self.execution()?.reboot(crashes)?;
        (self.stop, self.step, self.expects_reboot) = (None, None, !crashes);
        Ok(())
    }

    /// Virtual memory is then that processor's, unless its page tables leave the kernel out.
    pub fn switch_to(&mut self, processor: usize) {
        let Some(stop) = self.stop.as_ref().filter(|_| processor < self.processors.count()) else { return };
        self.current = processor;
        let (Ok(paging), Some(first), Ok(kernel)) = (self.target.paging(), stop.root, self.kernel()) else {
            return;
        };
        let own = self.processors.get(processor).get(x86::CR3).filter(|_| processor != stop.processor);
        paging.set_root(
            own.filter(|&it| paging.translate(it, kernel.base).physical.is_some()).unwrap_or(first),
        );
    }

    pub fn state_change(&self) -> Option<StateChange> {
        let (stop, arch, registers) =
            (self.stop.as_ref()?, self.target.arch, self.processors.get(self.current));
        let ip = registers.ip().unwrap_or(0);
        let thread = self.kernel().ok()?.processors.get(self.current).and_then(|it| it.thread);
        Some(StateChange {
            processor: self.current as u16,
            processor_count: self.processors.count() as u32,
            thread: extended(arch, thread.unwrap_or(0)),
            ip: extended(arch, ip),
            change: match self.current == stop.processor {
                true => stop.change.clone(),
                false => self.exception(status::WAKE_SYSTEM_DEBUGGER, self.current),
            },
            report: control_report(&registers, &self.memory.bytes_up_to(ip, REPORTED_CODE)),
        })
    }

    fn handle(&mut self, Event { thread_id, kind }: Event) -> io::Result<Option<News>> {
        let (processor, arch) = (thread_id as usize, self.target.arch);
        let is_own = matches!(kind, EventKind::Exception { .. });
        let is_new_kernel = matches!(kind, EventKind::Rebooted) || !self.is_ready;
        let news = match kind {
            EventKind::Rebooted => News::Rebooted { was_asked_for: mem::take(&mut self.expects_reboot) },
            _ => News::Stopped,
        };
        self.processors.note_stop();
        let change = match kind {
            EventKind::Ready(_) | EventKind::Halted => self.exception(status::BREAKPOINT, processor),
            EventKind::Exception { mut record, is_first_chance } => {
                record.address = extended(arch, record.address);
                record.parameters.iter_mut().for_each(|it| *it = extended(arch, *it));
                Change::Exception { record, is_first_chance }
            }
            EventKind::Trapped(traps) if traps.iter().any(|it| self.traps.is_breakpoint(*it)) => {
                self.exception(status::BREAKPOINT, processor)
            }
            EventKind::Trapped(traps) if traps.iter().any(|it| self.traps.is_watch(*it)) => {
                self.debug_exception(processor, &traps)
            }
            EventKind::Stepped if self.step.is_some() => self.debug_exception(processor, &[]),
            EventKind::ModuleLoaded(module) => self.module_change(&module, false),
            EventKind::ModuleUnloaded(module) => {
                self.traps.forget_within(module.range());
                self.module_change(&module, true)
            }
            EventKind::Rebooted => {
                self.traps.forget_within(0..u64::MAX);
                self.processors.forget_debugger();
                let (base, loaded) =
                    (self.kernel()?.base, self.target.modules().map_err(io::Error::other)?.loaded());
                let unlisted = Module { base, path: "ntoskrnl.exe".into(), ..Module::default() };
                let kernel = loaded.iter().find(|it| it.base == base).unwrap_or(&unlisted);
                self.module_change(&Module { path: file_name(&kernel.path).into(), ..kernel.clone() }, false)
            }
            EventKind::DebugOutput(text) => return self.carry_on().map(|()| Some(News::Printed(text))),
            EventKind::ProcessExited { .. } | EventKind::ProcessKilled(_) => {
                return Err(io::Error::other("The machine has been switched off."));
            }
            _ => return self.carry_on().map(|()| None),
        };
        if is_new_kernel {
            self.memory.note_kernel(&*self.kernel()?);
        }
        let stop = Stop { processor, change, is_own, root: self.target.paging().ok().map(|it| it.root()) };
        if stop.is_exception() {
            self.wants_halt = false;
            // A kernel does so, and debuggers count on it to get past the breakpoint that they stopped at.
            let ip = self.processors.get(processor).ip().unwrap_or(0);
            self.traps.remove_within(ip..ip.saturating_add(REPORTED_CODE))?;
        }
        (self.stop, self.current, self.is_ready) = (Some(stop), processor, true);
        Ok(Some(news))
    }

    /// After an event that the debugger is not to stop for. A step that it cut short is made again.
    fn carry_on(&mut self) -> io::Result<()> {
        self.traps.watch(self.processors.watches())?;
        self.run(self.execution()?, self.step, false)
    }

    fn run(
        &mut self,
        execution: &dyn Execution,
        stepping: Option<usize>,
        passes_exception: bool,
    ) -> io::Result<()> {
        // While one processor steps off a breakpoint that has been lifted, no other may pass it.
        let others =
            (0..self.processors.count()).filter(|&it| stepping.is_some_and(|stepping| it != stepping));
        execution.resume(&Resume {
            stepping: stepping.map(|it| it as u32),
            frozen: others.map(|it| it as u32).collect(),
            passes_exception,
            ..Resume::default()
        })?;
        self.stop = None;
        Ok(())
    }

    fn debug_exception(&mut self, processor: usize, traps: &[Trap]) -> Change {
        self.processors.note_debug_exception(processor, traps, self.step == Some(processor));
        self.exception(status::SINGLE_STEP, processor)
    }

    fn exception(&self, code: u32, processor: usize) -> Change {
        let address = extended(self.target.arch, self.processors.get(processor).ip().unwrap_or(0));
        let parameters = if code == status::BREAKPOINT { vec![0] } else { Vec::new() };
        let parameter_count = parameters.len() as u32;
        let record =
            ExceptionRecord { code, address, parameter_count, parameters, ..ExceptionRecord::default() };
        Change::Exception { record, is_first_chance: true }
    }

    fn module_change(&self, module: &Module, is_unloaded: bool) -> Change {
        let (path, base) = (module.path.clone(), extended(self.target.arch, module.base));
        Change::Module { path, base, size: module.image.size, checksum: module.checksum, is_unloaded }
    }

    fn execution(&self) -> io::Result<&'t dyn Execution> {
        self.target.execution().map_err(|_| io::Error::new(io::ErrorKind::Unsupported, CANNOT_RUN))
    }
}

impl Stop {
    fn is_exception(&self) -> bool {
        matches!(self.change, Change::Exception { .. })
    }
}
