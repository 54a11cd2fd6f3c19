//! VTL1 as the services of a [`Target`]. Its one processor is number 0, whichever the provider serves.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use wdbg_formats::kernel::{RunningKernel, find_secure_kernel};
use wdbg_model::*;

use super::{processor::Processor, refuse};

struct Live {
    processor: RefCell<Processor>,
    kernel: Rc<RunningKernel>,
    /// The machine has been paused since its kernel was sought, and that is its first stop.
    is_new: Cell<bool>,
    /// Set once it has been left: with what went wrong, if anything did.
    ending: OnceCell<Option<String>>,
    /// Whether a caller has been given that.
    is_told: Cell<bool>,
}

pub fn target(mut processor: Processor, notices: Notices) -> io::Result<Target> {
    let (tables, memory) = (processor.tables.clone(), processor.memory.clone());
    let hints = Vec::from_iter(memory.shape.kernel_base.into_iter().chain(processor.registers().ip()));
    let Some(anchors) = find_secure_kernel(&tables, &hints) else {
        let cause = processor.check();
        processor.leave()?;
        return cause
            .and(refuse("No Secure Kernel is found in the memory that the providers give for VTL1."));
    };
    let kernel = RunningKernel::new(Arch::X64, tables.clone(), anchors, notices);
    let (ending, is_told) = Default::default();
    let live =
        Live { processor: processor.into(), kernel: kernel.clone(), is_new: true.into(), ending, is_told };
    let live = Rc::new(live);
    Ok(kernel.serve(Target {
        threads: Some(live.clone()),
        execution: Some(live),
        paging: Some(tables),
        physical_memory: Some(memory),
        ..Target::new(
            Arch::X64,
            "Live Secure Kernel",
            "Live Secure Kernel: One processor's VTL1 is available",
        )
    }))
}

impl Live {
    /// For what must not fail. If it does, nothing more can be trusted, and the machine is left at once.
    fn steer<T>(&self, act: impl FnOnce(&mut Processor) -> io::Result<T>) -> io::Result<T> {
        let result = self.try_to(act);
        result
            .map_err(|cause| io::Error::other(self.end(Some(cause)).unwrap_or("The machine has been left.")))
    }

    fn try_to<T>(&self, act: impl FnOnce(&mut Processor) -> io::Result<T>) -> io::Result<T> {
        let processor = &mut *self.processor.borrow_mut();
        match self.ending.get() {
            Some(trouble) => refuse(trouble.as_deref().unwrap_or("The machine has been left.")),
            None => processor.check().and_then(|()| act(processor)),
        }
    }

    fn end(&self, cause: Option<io::Error>) -> Option<&str> {
        let leave = || {
            let left = self.processor.borrow_mut().leave();
            let cause = cause.or(left.err())?;
            Some(match &self.still_armed()[..] {
                [] => format!("{cause} Nothing is left armed."),
                armed => format!("{cause} Still armed in VTL1: {}.", armed.join("; ")),
            })
        };
        self.ending.get_or_init(leave).as_deref()
    }

    fn told<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|_| self.is_told.set(true))
    }

    fn event(&self, kind: EventKind) -> Event {
        self.kernel.note_stop(1);
        Event { thread_id: 0, kind }
    }

    fn first_event(&self) -> Option<Event> {
        self.is_new.take().then(|| self.event(EventKind::Ready(None)))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // No caller is left to tell, and the operator must know.
        if let Some(trouble) = self.end(None).filter(|_| !self.is_told.get()) {
            writeln!(io::stderr(), "*** {trouble}").ok();
        }
    }
}

impl Execution for Live {
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>> {
        match self.first_event() {
            None => Ok(self.told(self.steer(|it| it.wait(timeout)))?.map(|kind| self.event(kind))),
            first => Ok(first),
        }
    }

    fn halt(&self) -> io::Result<Event> {
        self.first_event().map_or_else(|| Ok(self.event(self.told(self.steer(Processor::halt))?)), Ok)
    }

    fn resume(&self, how: &Resume) -> io::Result<()> {
        self.told(self.steer(|it| it.resume(how.stepping.is_some())))
    }

    fn set_trap(&self, trap: Trap) -> io::Result<()> {
        // It is not the trap's fault if a provider is lost, and the next resume says so.
        self.try_to(|it| it.set_trap(trap))
            .or_else(|error| self.steer(|_| Ok(())).map_or(Ok(()), |()| Err(error)))
    }

    fn remove_trap(&self, trap: Trap) -> io::Result<()> {
        self.steer(|it| it.remove_trap(trap))
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.try_to(|it| it.write_memory(address, bytes))
    }

    fn set_registers(&self, _: u32, registers: &Registers) -> io::Result<()> {
        self.try_to(|it| it.set_registers(registers))
    }

    fn detach(&self, _: bool) -> io::Result<()> {
        self.told(self.end(None).map_or(Ok(()), refuse))
    }

    fn kill(&self) -> io::Result<()> {
        refuse("A machine cannot be ended from here. Leave it with .detach or q.")
    }

    fn failure(&self) -> Option<io::Error> {
        self.told(self.steer(|_| Ok(()))).err()
    }

    fn is_running(&self) -> Option<bool> {
        Some(self.processor.borrow().is_running())
    }

    fn still_armed(&self) -> Vec<String> {
        self.processor.borrow().still_armed()
    }
}

impl Threads for Live {
    fn threads(&self) -> Rc<[Thread]> {
        [Thread::default()].into()
    }

    fn registers(&self, _: usize) -> Registers {
        self.processor.borrow().registers()
    }
}
