//! Moving through a trace.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    io,
    mem::{ManuallyDrop, take},
    ops::{Range, RangeInclusive},
    rc::Rc,
    time::Duration,
};

use wdbg_model::{
    AccessKind, Call, Destination, Event, EventKind, Execution, Found, Host, Indexing, MemoryAccess, Modules,
    Position, RecordedEvent, RecordedThread, Registers, Resume, SearchPaths, Show, Sought, Threads,
    TimeTravel, Trap, Use,
};
use windows::Win32::System::{Diagnostics::Debug::Extensions::*, Threading::INFINITE};

use super::{
    callbacks::Happening,
    engine::{Engine, failure},
    inspection::View,
    queries::{self, Query},
    services::Services,
    wording,
    worker::{POLL, Task},
};

const BREAKPOINT: u32 = 0x8000_0003;

pub struct Replay {
    services: Rc<Services>,
    /// With the engine's numbers for them.
    traps: RefCell<BTreeMap<Trap, u32>>,
    state: RefCell<State>,
    /// The thread, if the last event was the end of its step.
    has_stepped: Cell<Option<u32>>,
}

enum State {
    Stopped,
    /// As good as running: this is what the next wait gives.
    Due(Event),
    Moving(Task<Stop>, Motion),
}

#[derive(Clone, Copy, PartialEq)]
enum Motion {
    Run,
    Step(u32),
    /// A seek, which stops for nothing.
    Silent,
}

/// What the engine said by the time that it stopped.
struct Stop {
    thread_id: u32,
    happenings: Vec<Happening>,
    is_at_an_end: bool,
}

impl Replay {
    pub fn new(services: Rc<Services>) -> io::Result<Self> {
        let thread_id = services.worker.ask(|engine| engine.event_thread().map_err(failure))?;
        let state = State::Due(Event { thread_id, kind: EventKind::Ready(None) }).into();
        Ok(Replay { services, traps: RefCell::default(), state, has_stepped: Cell::new(None) })
    }

    fn start(&self, motion: Motion, moves: impl FnOnce(&Engine) -> io::Result<bool> + Send + 'static) {
        let task = self.services.worker.start(move |engine| {
            engine.inbox.open().events.clear();
            engine.inbox.open().stops_at_modules = motion == Motion::Run;
            let is_at_an_end = moves(engine)?;
            let thread_id = engine.event_thread().map_err(failure)?;
            Ok(Stop { thread_id, happenings: take(&mut engine.inbox.open().events), is_at_an_end })
        });
        self.state.replace(State::Moving(task, motion));
    }

    /// The engine goes past a breakpoint that it starts on, though a step has only just come to it.
    fn trap_stepped_onto(&self) -> Option<Event> {
        let thread_id = self.has_stepped.take()?;
        let index = Threads::threads(&*self.services).iter().position(|it| it.id == thread_id)?;
        let (ip, traps) = (self.services.registers(index).ip()?, self.traps.borrow());
        let here = Vec::from_iter(traps.keys().copied().filter(|it| it.address == ip && it.is_on_code()));
        (!here.is_empty()).then_some(Event { thread_id, kind: EventKind::Trapped(here) })
    }

    /// The engine reports a breakpoint exception wherever it has no other reason to stop, so that comes last.
    fn event(&self, stop: Stop, motion: Motion, was_halted: bool) -> Event {
        let Stop { thread_id, happenings, is_at_an_end } = stop;
        let (arch, traps) = (self.services.arch, self.traps.borrow());
        let is_own_step = motion == Motion::Step(thread_id);
        let was_hit =
            |id: u32| happenings.iter().any(|it| matches!(it, Happening::Breakpoint(hit) if *hit == id));
        let hit = Vec::from_iter(traps.iter().filter(|(_, id)| was_hit(**id)).map(|(&trap, _)| trap));
        // The engine keeps only one breakpoint on an instruction.
        let is_met = |trap: &Trap| match trap.is_on_code() {
            true => !is_own_step && hit.iter().any(|it| it.is_on_code() && it.address == trap.address),
            false => hit.contains(trap),
        };
        let met = Vec::from_iter(traps.keys().copied().filter(is_met));
        let module_at = |list: &[wdbg_model::Module], base| {
            list.iter().find(|it| it.base == arch.truncate(base)).cloned()
        };
        let before = self.services.loaded();
        self.services.forget();
        let other = happenings.iter().rev().find_map(|happening| match happening {
            Happening::Exception(record, is_first_chance) => {
                let record = super::inspection::exception_record(arch, record);
                let is_real = record.code != BREAKPOINT || !(is_at_an_end || was_halted || is_own_step);
                is_real.then_some(EventKind::Exception { record, is_first_chance: *is_first_chance })
            }
            Happening::ModuleLoaded(base) | Happening::ModuleUnloaded(base) => {
                match (module_at(&before, *base), module_at(&self.services.loaded(), *base)) {
                    (None, Some(module)) => Some(EventKind::ModuleLoaded(module)),
                    (Some(module), None) => Some(EventKind::ModuleUnloaded(module)),
                    _ => None,
                }
            }
            Happening::ProcessExited => Some(EventKind::EndOfRecording),
            Happening::Breakpoint(_) => None,
        });
        let kind = match other {
            _ if motion == Motion::Silent => EventKind::Halted,
            _ if !met.is_empty() => EventKind::Trapped(met),
            Some(kind) => kind,
            None if is_at_an_end => EventKind::EndOfRecording,
            None if is_own_step => EventKind::Stepped,
            None => EventKind::Halted,
        };
        self.has_stepped.set(matches!(kind, EventKind::Stepped).then_some(thread_id));
        Event { thread_id, kind }
    }

    fn next_event(&self, timeout: Duration, was_halted: bool) -> io::Result<Option<Event>> {
        match self.state.replace(State::Stopped) {
            State::Stopped => Err(io::Error::other("The trace is not being replayed.")),
            State::Due(event) => Ok(Some(event)),
            State::Moving(task, motion) => match task.wait(timeout, &mut |_| {}) {
                Some(stop) => {
                    let stop = stop.inspect_err(|_| self.services.forget())?;
                    Ok(Some(self.event(stop, motion, was_halted)))
                }
                None => {
                    self.state.replace(State::Moving(task, motion));
                    Ok(None)
                }
            },
        }
    }

    fn query<T: Send + 'static>(
        &self,
        expression: String,
        decode: fn(&super::model::Object) -> io::Result<T>,
        host: Rc<dyn Host>,
    ) -> Found<T> {
        Query { expression, paths: None, decode }.run(self.services.clone(), host)
    }
}

impl Engine {
    /// Says whether it has come to the end of the trace in that direction.
    fn replay(&self, stepping: Option<u32>, is_backwards: bool) -> io::Result<bool> {
        let status = match (stepping, is_backwards) {
            (None, false) => DEBUG_STATUS_GO,
            (None, true) => DEBUG_STATUS_REVERSE_GO,
            (Some(_), false) => DEBUG_STATUS_STEP_INTO,
            (Some(_), true) => DEBUG_STATUS_REVERSE_STEP_INTO,
        };
        let start = self.position().ok();
        stepping.map_or(Ok(()), |id| self.select_thread(id)).map_err(failure)?;
        self.inbox.open().recent_text.clear();
        // SAFETY: Plain calls.
        unsafe {
            self.control.SetExecutionStatus(status).and_then(|()| self.control.WaitForEvent(0, INFINITE))
        }
        .map_err(failure)?;
        // The API has no event for it. The engine says so, and should its words change, it has got nowhere.
        let has_said_so = self.inbox.open().recent_text.contains("of trace reached");
        let is_stuck =
            || self.position().ok() == start && self.inbox.open().events.iter().all(Happening::is_break);
        Ok(has_said_so || start.is_some() && is_stuck())
    }

    fn add_breakpoint(&self, offset: u64, trap: Trap) -> windows::core::Result<u32> {
        let data = trap.access.filter(|_| !trap.is_on_code());
        let kind = if data.is_some() { DEBUG_BREAKPOINT_DATA } else { DEBUG_BREAKPOINT_CODE };
        // SAFETY: Plain calls. A breakpoint's references are not counted, and it must not be used once it is removed.
        unsafe {
            let breakpoint = ManuallyDrop::new(self.control.AddBreakpoint2(kind, DEBUG_ANY_ID)?);
            let set_up = || {
                breakpoint.SetOffset(offset)?;
                if let Some(access) = data {
                    let reads = if access.kind == AccessKind::ReadOrWrite { DEBUG_BREAK_READ } else { 0 };
                    breakpoint.SetDataParameters(access.size.into(), reads | DEBUG_BREAK_WRITE)?;
                }
                breakpoint.AddFlags(DEBUG_BREAKPOINT_ENABLED)?;
                breakpoint.GetId()
            };
            set_up().inspect_err(|_| drop(self.control.RemoveBreakpoint2(&*breakpoint)))
        }
    }

    fn remove_breakpoint(&self, id: u32) -> windows::core::Result<()> {
        // SAFETY: As above.
        unsafe { self.control.RemoveBreakpoint2(&*ManuallyDrop::new(self.control.GetBreakpointById2(id)?)) }
    }
}

impl Happening {
    fn is_break(&self) -> bool {
        matches!(self, Happening::Exception(record, _) if record.ExceptionCode.0 as u32 == BREAKPOINT)
    }
}

impl Execution for Replay {
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>> {
        self.next_event(timeout, false)
    }

    fn halt(&self) -> io::Result<Event> {
        loop {
            if matches!(*self.state.borrow(), State::Moving(..)) {
                self.services.worker.interrupt();
            }
            if let Some(event) = self.next_event(POLL, true)? {
                return Ok(event);
            }
        }
    }

    /// The order of a trace's threads is settled, so none can be frozen, and each exception went where it went.
    fn resume(&self, &Resume { stepping, is_backwards, .. }: &Resume) -> io::Result<()> {
        // The modules that it has now tell what a module's event means, in either direction.
        self.services.loaded();
        match self.trap_stepped_onto() {
            Some(event) => drop(self.state.replace(State::Due(event))),
            None => self.start(stepping.map_or(Motion::Run, Motion::Step), move |it| {
                it.replay(stepping, is_backwards)
            }),
        }
        Ok(())
    }

    fn set_trap(&self, trap: Trap) -> io::Result<()> {
        if trap.access.is_some_and(|it| it.kind == AccessKind::Port) {
            return Err(io::Error::other("A trace has no I/O ports."));
        }
        let arch = self.services.arch;
        let add =
            move |engine: &Engine| engine.add_breakpoint(View { engine, arch }.offset(trap.address), trap);
        let id = self.services.worker.ask(move |engine| add(engine).map_err(failure))?;
        self.traps.borrow_mut().insert(trap, id);
        Ok(())
    }

    fn remove_trap(&self, trap: Trap) -> io::Result<()> {
        let Some(id) = self.traps.borrow_mut().remove(&trap) else { return Ok(()) };
        self.services.worker.ask(move |engine| engine.remove_breakpoint(id).map_err(failure))
    }

    fn write_memory(&self, _: u64, _: &[u8]) -> io::Result<()> {
        Err(unchangeable())
    }

    fn set_registers(&self, _: u32, _: &Registers) -> io::Result<()> {
        Err(unchangeable())
    }

    fn detach(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn kill(&self) -> io::Result<()> {
        Ok(())
    }
}

fn unchangeable() -> io::Error {
    io::Error::other("A trace is a record of the past, and cannot be changed.")
}

impl TimeTravel for Replay {
    fn position(&self) -> io::Result<Position> {
        self.services.worker.ask(Engine::position)
    }

    fn lifetime(&self) -> io::Result<RangeInclusive<Position>> {
        self.services.worker.ask(Engine::lifetime)
    }

    fn thread_positions(&self) -> io::Result<Vec<(u32, Position)>> {
        self.services.worker.ask(Engine::thread_positions)
    }

    fn seek(&self, to: &Destination) -> io::Result<()> {
        let command = wording::seek(to)?;
        let thread = match to {
            Destination::Nearest { sought: Sought::Access { .. }, .. } => None,
            Destination::Nearest { thread_id, .. } => Some(*thread_id),
            _ => None,
        };
        self.services.loaded();
        self.start(Motion::Silent, move |engine| {
            thread.map_or(Ok(()), |id| engine.select_thread(id)).map_err(failure)?;
            engine.explained(|| engine.execute(&command)).map(|()| false)
        });
        Ok(())
    }

    fn index(&self, how: Indexing, host: &dyn Host, show: Show) -> io::Result<()> {
        let result =
            self.services.worker.attend(host, show, move |engine| engine.execute(wording::index(how)));
        // With an index, more of memory can be found.
        self.services.forget();
        result
    }

    fn calls(&self, functions: &[String], paths: &SearchPaths, host: Rc<dyn Host>) -> Found<Call> {
        let query = Query {
            expression: wording::calls(functions)?,
            paths: Some(paths.clone()),
            decode: queries::call,
        };
        query.run(self.services.clone(), host)
    }

    fn accesses(&self, range: Range<u64>, uses: &[Use], host: Rc<dyn Host>) -> Found<MemoryAccess> {
        self.query(wording::accesses(range, uses), queries::access, host)
    }

    fn events(&self, host: Rc<dyn Host>) -> Found<RecordedEvent> {
        self.query("@$curprocess.TTD.Events".into(), queries::event, host)
    }

    fn threads(&self, host: Rc<dyn Host>) -> Found<RecordedThread> {
        self.query("@$curprocess.TTD.Threads".into(), queries::thread, host)
    }
}
