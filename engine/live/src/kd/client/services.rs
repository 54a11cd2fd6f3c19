//! The kernel as the services of a [`Target`].

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    io,
    rc::Rc,
    time::{Duration, Instant},
};

use wdbg_formats::kernel::{Anchors, RunningKernel};
use wdbg_model::*;

use super::{
    debuggee::{Debuggee, UNSTOPPED},
    spaces::Virtual,
};
use crate::kd::messages::{Call, Manipulate, status};

/// A kernel acts on a break-in at its next tick, or within a few if more bytes wait on its port.
const LINGER: Duration = Duration::from_millis(300);
const HALT_WAIT: Duration = Duration::from_secs(3);
const LINGERING_STOPS: usize = 4;

pub struct Live {
    pub arch: Arch,
    pub debuggee: Rc<RefCell<Debuggee>>,
    pub memory: Rc<Virtual>,
    pub kernel: Rc<RunningKernel>,
    pub anchors: Cell<Anchors>,
    /// Those of this stop that have not been reported. Until they are, the kernel only seems to be resumed.
    pub events: RefCell<VecDeque<Event>>,
    pub has_abandoned_step: Cell<bool>,
    /// The processor of the last event.
    current: Cell<u32>,
}

/// The kernel is at its first stop.
pub fn target(debuggee: Debuggee) -> io::Result<Target> {
    let (arch, notices, debuggee) =
        (debuggee.arch, debuggee.notices.clone(), Rc::new(RefCell::new(debuggee)));
    let memory = Rc::new(Virtual::new(debuggee.clone()));
    let kernel = RunningKernel::new(arch, memory.clone(), Anchors::default(), notices);
    let (anchors, events, has_abandoned_step, current) = Default::default();
    let live = Rc::new(Live { arch, debuggee, memory, kernel, anchors, events, has_abandoned_step, current });
    let physical = live.begin()?;
    live.note_first_stop()?;
    Ok(live.kernel.serve(Target {
        paging: physical.is_some().then(|| live.memory.clone() as _),
        physical_memory: physical.map(|it| Rc::new(it) as _),
        threads: Some(live.clone()),
        ports: (arch != Arch::Arm64).then(|| live.clone() as _),
        model_specific_registers: Some(live.clone()),
        execution: Some(live.clone()),
        ..Target::new(arch, "Live kernel", "Live kernel: All memory that is not paged out is available")
    }))
}

impl Live {
    /// Makes sense of a stop that has not been yet. One that is of no interest is over after this.
    fn catch_up(&self) -> io::Result<()> {
        if !self.debuggee.borrow().stop.as_ref().is_some_and(|it| it.is_fresh) {
            return Ok(());
        }
        let result = self.note_stop().and_then(|()| {
            let it = &mut *self.debuggee.borrow_mut();
            if self.events.borrow().is_empty() { it.go(it.stepping, false) } else { Ok(()) }
        });
        self.debuggee.borrow_mut().unless_adrift(result)
    }

    fn next_event(&self) -> io::Result<Option<Event>> {
        self.catch_up()?;
        Ok(self.events.borrow_mut().pop_front().inspect(|it| self.current.set(it.thread_id)))
    }

    /// For what the debugger does on its way to resuming the target, which will tell of any loss.
    fn prepare(&self, act: impl FnOnce(&mut Debuggee) -> io::Result<()>) -> io::Result<()> {
        let it = &mut *self.debuggee.borrow_mut();
        let result = act(it);
        if it.line.failure().is_some() { Ok(()) } else { it.unless_adrift(result) }
    }

    /// A device or a register may change memory.
    fn access(&self, processor: Option<usize>, call: Call, what: String) -> io::Result<Call> {
        let it = &mut *self.debuggee.borrow_mut();
        it.stop()?.blocks.clear();
        let answer = match processor {
            Some(processor) => it.ask_on(processor.try_into().unwrap_or(u16::MAX), call)?,
            None => it.ask(call)?,
        };
        match answer.status {
            code if status::is_success(code) => Ok(answer.call),
            code => Err(io::Error::other(format!("The target refuses to {what}, with status {code:#010x}."))),
        }
    }

    /// A break-in that is still on its way would leave the machine stopped, with nobody to resume it.
    fn linger(&self) -> io::Result<()> {
        let (mut deadline, mut stops) = (Instant::now() + LINGER, 0);
        while stops < LINGERING_STOPS && Instant::now() < deadline {
            self.debuggee.borrow_mut().listen(deadline.saturating_duration_since(Instant::now()))?;
            self.catch_up()?;
            match self.events.take().back().map(|it| &it.kind) {
                None => continue,
                Some(EventKind::Exception { .. }) => break,
                Some(_) => self.debuggee.borrow_mut().go(None, false)?,
            }
            (deadline, stops) = (Instant::now() + LINGER, stops + 1);
        }
        Ok(())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        _ = self.detach(false);
    }
}

impl Execution for Live {
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>> {
        if let event @ Some(_) = self.next_event()? {
            return Ok(event);
        }
        let it = &mut *self.debuggee.borrow_mut();
        // During a step, or before a new kernel has been taken up, a print is only output.
        if it.listen(timeout)? && it.stop.is_none() && it.stepping.is_none() && !it.line.was_broken {
            self.forget_moment(it);
            let kind = EventKind::DebugOutput(it.line.take_output());
            return Ok(Some(Event { thread_id: self.current.get(), kind }));
        }
        Ok(None)
    }

    fn halt(&self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.next_event()? {
                return Ok(event);
            }
            let it = &mut *self.debuggee.borrow_mut();
            match it.stop.as_ref().map(|it| it.state.processor) {
                Some(processor) => return Ok(Event { thread_id: processor.into(), kind: EventKind::Halted }),
                None if it.halt(HALT_WAIT)? => {}
                None => return Err(io::Error::new(io::ErrorKind::WouldBlock, UNSTOPPED)),
            }
        }
    }

    fn resume(&self, how: &Resume) -> io::Result<()> {
        if how.stepping.is_some() {
            self.prepare(|it| it.stop().map(drop))?;
        }
        self.catch_up()?;
        self.events.borrow_mut().retain(|it| !matches!(it.kind, EventKind::Halted));
        let it = &mut *self.debuggee.borrow_mut();
        let is_due = it.stop.is_some() && self.events.borrow().is_empty();
        let result =
            if is_due { it.go(how.stepping.map(|it| it as u16), how.passes_exception) } else { Ok(()) };
        it.line.failure().map_or(it.unless_adrift(result), Err)
    }

    fn set_trap(&self, trap: Trap) -> io::Result<()> {
        self.prepare(|it| it.set_trap(trap))
    }

    fn remove_trap(&self, trap: Trap) -> io::Result<()> {
        self.prepare(|it| it.remove_trap(trap))
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write(address, bytes)
    }

    fn set_registers(&self, thread_id: u32, registers: &Registers) -> io::Result<()> {
        self.prepare(|it| it.set_registers(thread_id as u16, registers))
    }

    fn detach(&self, passes_exception: bool) -> io::Result<()> {
        let is_there = {
            let it = self.debuggee.borrow();
            it.line.failure().is_none() && !it.line.is_adrift() && (it.stop.is_some() || !it.line.was_broken)
        };
        if is_there {
            self.debuggee.borrow_mut().stop()?;
            self.catch_up()?;
            self.events.take();
            let it = &mut *self.debuggee.borrow_mut();
            it.stop()?;
            it.remove_traps_in(0..u64::MAX)?;
            it.go(None, passes_exception)?;
        }
        _ = is_there.then(|| self.linger());
        self.debuggee.borrow_mut().line.fail("The debugger has detached from the target.".into());
        Ok(())
    }

    fn leave_stopped(&self) -> io::Result<()> {
        let it = &mut *self.debuggee.borrow_mut();
        it.remove_traps_in(0..u64::MAX)?;
        it.arm()?;
        it.line.fail("The debugger has left the target.".into());
        Ok(())
    }

    fn can_freeze(&self) -> bool {
        false
    }

    fn kill(&self) -> io::Result<()> {
        let cause = "A kernel cannot be ended. Use .reboot to restart it, or .detach to let it run.";
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }

    fn failure(&self) -> Option<io::Error> {
        self.debuggee.borrow().line.failure()
    }

    fn take_output(&self) -> String {
        self.debuggee.borrow_mut().line.take_output()
    }

    fn reboot(&self, crashes: bool) -> io::Result<()> {
        let it = &mut *self.debuggee.borrow_mut();
        it.stop()?;
        self.events.take();
        // A bug check runs the kernel's code, and writes its memory to the dump.
        if crashes {
            it.uproot(|_| true)?;
        }
        let processor = it.stop.take().map_or(0, |it| it.state.processor);
        (it.stepping, it.line.was_broken) = (None, !crashes);
        it.line.tell_last(Manipulate::new(
            processor,
            if crashes { Call::CauseBugCheck {} } else { Call::Reboot {} },
        ))
    }
}

impl Threads for Live {
    fn threads(&self) -> Rc<[Thread]> {
        (0..self.debuggee.borrow().processor_count)
            .map(|it| Thread { id: it.into(), ..Thread::default() })
            .collect()
    }

    fn registers(&self, index: usize) -> Registers {
        let it = &mut *self.debuggee.borrow_mut();
        let known = (index < it.processor_count.into()).then(|| it.registers(index as u16).ok());
        known.flatten().unwrap_or(Registers::new(self.arch))
    }
}

impl Ports for Live {
    fn read(&self, port: u16, size: u8) -> io::Result<u32> {
        let call = Call::ReadPort { port: port.into(), size: size.into(), value: 0 };
        match self.access(None, call, format!("read port {port:#x}"))? {
            Call::ReadPort { value, .. } => Ok(value),
            _ => unreachable!("an answer is of its request's kind"),
        }
    }

    fn write(&self, port: u16, size: u8, value: u32) -> io::Result<()> {
        let call = Call::WritePort { port: port.into(), size: size.into(), value };
        self.access(None, call, format!("write to port {port:#x}")).map(drop)
    }
}

impl ModelSpecificRegisters for Live {
    fn read(&self, processor: usize, number: u32) -> io::Result<u64> {
        match self.access(
            Some(processor),
            Call::ReadMsr { number, value: 0 },
            format!("read MSR {number:#x}"),
        )? {
            Call::ReadMsr { value, .. } => Ok(value),
            _ => unreachable!("an answer is of its request's kind"),
        }
    }

    fn write(&self, processor: usize, number: u32, value: u64) -> io::Result<()> {
        self.access(Some(processor), Call::WriteMsr { number, value }, format!("write to MSR {number:#x}"))
            .map(drop)
    }
}
