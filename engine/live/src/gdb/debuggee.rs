//! Resumes the target, waits for it, halts it and leaves it.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use wdbg_formats::binary::Binary;
use wdbg_formats::unix::maps::Mappings;
use wdbg_model::{Arch, Event, EventKind, Module, Registers, Resume, Trap};

use super::client::{Action, Answer, Client, PATIENCE};
use super::libraries::Libraries;
use super::memory::Memory;
use super::registers::Layout;
use super::replies::{Stop, ThreadId};
use super::threads::{Signal, Thread, Threads};
use super::traps::Traps;
use super::{Server, signals};

pub struct Debuggee {
    pub client: Rc<Client>,
    pub server: Option<Box<dyn Server>>,
    pub layout: Layout,
    /// Not the stub's own when a 32-bit program runs on a 64-bit processor.
    pub arch: Arch,
    pub memory: Rc<Memory>,
    pub traps: Traps,
    pub threads: Threads,
    /// A machine has none.
    pub libraries: Option<Libraries>,
    /// As far as the events that have been given out say.
    pub modules: Vec<Module>,
    pub unloaded: Vec<Module>,
    pub mappings: OnceCell<Option<Rc<Mappings>>>,
    /// One stop may make several. The target stays where it is until they have all been given out.
    pub events: VecDeque<Event>,
    /// That of the exception among the events, and whether that has been given out.
    pub raised: Option<(u32, Signal, bool)>,
    pub how: Resume,
    /// The thread that the stub was told to step, and where it was.
    pub step: Option<(u32, Option<u64>)>,
    /// A thread that must step off our own trap, alone, before anything else runs.
    pub passing: Option<u32>,
    /// A thread whose child is using its memory, and so must not find traps there.
    pub lending: Option<u32>,
    /// The signal by which a halt was asked for. It comes later if another event was first.
    pub interruption: Option<u8>,
    pub is_ready: bool,
    pub is_gone: bool,
}

impl Debuggee {
    /// `program` is the file that the user has named, with its path.
    pub fn new(client: Client, program: Option<(String, Binary)>) -> io::Result<Self> {
        let client = Rc::new(client);
        let thread = match Stop::parse(&client.ask("?")?) {
            Some(Stop::Signal { thread, .. }) => thread,
            Some(Stop::Refused) | None => return Err(client.senseless(b"?")),
            Some(_) => return Err(io::Error::other("The stub has no process. Start it with a program.")),
        };
        let listed = client.threads()?;
        let thread = thread.or(listed.first().map(|it| it.0)).unwrap_or(ThreadId { process: None, id: 1 });
        client.select(thread)?;
        let expected = program.as_ref().map(|it| it.1.arch);
        let layout = Layout::read(&client, expected)?;
        let arch = expected.unwrap_or(layout.arch);
        if arch != layout.arch && (arch, layout.arch) != (Arch::X86, Arch::X64) {
            let message = format!("The program is for {arch}, but the stub's processor is {}.", layout.arch);
            return Err(io::Error::other(message));
        }
        let memory = Rc::new(Memory::new(client.clone(), thread));
        let mut it = Debuggee {
            traps: Traps::new(client.clone(), memory.clone(), arch),
            threads: Threads::new(thread, listed),
            client,
            server: None,
            layout,
            arch,
            memory,
            libraries: None,
            modules: Vec::new(),
            unloaded: Vec::new(),
            mappings: OnceCell::new(),
            events: VecDeque::new(),
            raised: None,
            how: Resume::default(),
            step: None,
            passing: None,
            lending: None,
            interruption: None,
            is_ready: false,
            is_gone: false,
        };
        it.find_libraries(program.as_ref().map(|it| it.0.clone()))?;
        let program = it.libraries.as_ref().map(Libraries::program).or(program.map(|it| it.1.module(&it.0)));
        it.modules.extend(program.clone());
        it.events
            .extend(program.map(|it| Event { thread_id: thread.id, kind: EventKind::ProcessStarted(it) }));
        if it.libraries.as_ref().is_none_or(|it| !it.is_starting) {
            it.hand_over(thread.id);
        }
        it.client.failure().map_or(Ok(it), Err)
    }

    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<Event>> {
        let deadline = Instant::now() + timeout.min(PATIENCE);
        loop {
            if let Some(event) = self.next_event() {
                return Ok(Some(event));
            }
            if self.client.is_running() {
                let Some(stop) = self.client.wait(deadline)? else { return Ok(None) };
                self.interpret(stop)?;
            }
            if self.events.is_empty() {
                self.go()?;
                if self.events.is_empty() && Instant::now() >= deadline {
                    return Ok(None);
                }
            }
        }
    }

    pub fn halt(&mut self) -> io::Result<Event> {
        if self.client.is_running() {
            self.interruption = Some(match &self.server {
                Some(server) if self.threads.process.is_some_and(|it| server.stop(it)) => signals::STOP,
                _ => self.client.interrupt().map(|()| signals::INTERRUPT)?,
            });
            let stop = self.client.wait(Instant::now() + PATIENCE)?.ok_or_else(|| self.client.deaf())?;
            self.interpret(stop)?;
        }
        let stepping = self.how.stepping.filter(|&it| self.threads.get(it).is_some());
        let halted = Event { thread_id: stepping.unwrap_or(self.threads.current), kind: EventKind::Halted };
        if self.events.is_empty() {
            self.events.push_back(halted.clone());
        }
        Ok(self.next_event().unwrap_or(halted))
    }

    pub fn resume(&mut self, how: &Resume) -> io::Result<()> {
        self.client.failure().map_or(Ok(()), Err)?;
        if how.ignored_signals != self.how.ignored_signals && self.client.supports("QPassSignals") {
            // If we die, SIGURG must stop the process for our will to be heard.
            let is_passed =
                |it| it != signals::URGENT && how.ignored_signals.contains(&signals::to_linux(it));
            self.client.order(format!("QPassSignals:{}", signals::list(is_passed)))?;
        }
        self.how = how.clone();
        self.settle_signal(how.passes_exception);
        self.threads.forget_ended();
        if self.events.is_empty() { self.go() } else { Ok(()) }
    }

    pub fn detach(&mut self, mut passes_exception: bool) -> io::Result<()> {
        if self.client.is_running() {
            self.halt()?;
            passes_exception = true;
        }
        if self.is_gone {
            return Ok(());
        }
        self.traps.clear()?;
        if self.client.supports("QProgramSignals") {
            // Each thread gets the signal that it stopped with, if that is listed.
            let kept = self.raised.as_ref().filter(|it| it.2 && !passes_exception).map(|it| it.1.number);
            let ours = [Some(signals::TRAP), Some(signals::STOP), Some(signals::INTERRUPT), kept];
            self.client
                .order(format!("QProgramSignals:{}", signals::list(|it| !ours.contains(&Some(it)))))?;
        }
        if self.client.order(self.farewell())? != Answer::Done {
            return Err(io::Error::other("The stub refuses."));
        }
        self.is_gone = true;
        if let Some(server) = &mut self.server {
            server.release(self.threads.process.filter(|_| self.interruption.is_some()));
        }
        Ok(())
    }

    pub fn kill(&mut self) -> io::Result<()> {
        if self.client.is_running() {
            self.halt()?;
        }
        if self.is_gone {
            return Ok(());
        }
        self.client.failure().map_or(Ok(()), Err)?;
        // A stub may well end before it has answered.
        let answer = self.threads.process.map(|it| self.client.order(format!("vKill;{it:x}")));
        match answer {
            Some(Ok(Answer::Refused)) => return Err(io::Error::other("The stub refuses.")),
            None | Some(Ok(Answer::Unsupported)) => self.client.send(b"k")?,
            Some(_) => {}
        }
        self.is_gone = true;
        Ok(())
    }

    pub fn registers(&self, thread_id: u32) -> Registers {
        match (self.stubs_registers(thread_id), self.arch == self.layout.arch) {
            (registers, true) => registers,
            (registers, false) => registers.as_x86(),
        }
    }

    pub fn ip(&self, thread_id: u32) -> Option<u64> {
        self.registers(thread_id).ip()
    }

    pub fn set_registers(&mut self, thread_id: u32, new: &Registers) -> io::Result<()> {
        let old = self.stubs_registers(thread_id);
        let new = if new.arch == old.arch { new.clone() } else { old.with_x86(new) };
        let missing = || io::Error::other(format!("The target has no thread {thread_id:x}."));
        self.client.select(self.threads.named(thread_id))?.then_some(()).ok_or_else(missing)?;
        let thread = self.threads.get_mut(thread_id).ok_or_else(missing)?;
        thread.registers.take();
        self.layout.change(&self.client, &old, &new)?;
        if new.ip() != old.ip() {
            // Linux restarts a system call by moving the thread back, wherever that now is.
            let resumed = thread.left_call.take_if(|it| it.0 == new.ip()).map(|it| it.1);
            let left = self.layout.replace_system_call(&self.client, resumed.unwrap_or(u128::MAX))?;
            if let Some(number) = left.filter(|&it| it as i32 >= 0) {
                thread.left_call = Some((old.ip(), number));
            }
        }
        Ok(())
    }

    /// A file of the process's folder in `/proc`.
    pub fn about(&self, name: &str) -> Option<String> {
        let process = self.threads.process.filter(|_| self.libraries.is_some() && !self.is_gone)?;
        // The first thread's files are empty once it has ended.
        self.client.read_file(&format!("/proc/{process}/task/{}/{name}", self.threads.current)).ok()?
    }

    pub fn mappings(&self) -> Option<Rc<Mappings>> {
        self.mappings.get_or_init(|| Some(Mappings::parse(&self.about("maps")?).into())).clone()
    }

    pub fn is_recording(&self) -> bool {
        self.client.supports("ReverseStep") && self.client.supports("ReverseContinue")
    }

    /// Moves one thread by an instruction that cannot block, and says whether the stub would.
    pub fn step_alone(&mut self, thread_id: u32) -> io::Result<bool> {
        let thread = self.threads.named(thread_id);
        match self.how.is_backwards {
            true => self.client.resume_backwards(Some(thread))?,
            false => self.client.resume(&[Action { thread: Some(thread), steps: true, signal: None }])?,
        }
        let silent =
            || self.client.fail(io::Error::other(format!("The stub has not made a step in {PATIENCE:?}.")));
        // Going back means replaying from a snapshot, which may be far away.
        let patience = if self.how.is_backwards { PATIENCE * 60 } else { PATIENCE };
        let stop = self.client.wait(Instant::now() + patience)?.ok_or_else(silent)?;
        self.forget_moment();
        Ok(!matches!(stop, Stop::Refused))
    }

    pub fn forget_moment(&mut self) {
        self.memory.look_through(self.threads.named(self.threads.current));
        self.threads.all.iter_mut().for_each(|it| drop(it.registers.take()));
        self.mappings.take();
    }

    /// Tells the server what it would have to send if we died now.
    fn leave_will(&mut self) {
        let will = [self.traps.removals(), vec![self.farewell()]].concat();
        self.server.iter_mut().for_each(|it| it.keep_will(&will));
    }

    fn farewell(&self) -> String {
        self.threads.named(self.threads.current).farewell()
    }

    fn stubs_registers(&self, thread_id: u32) -> Registers {
        let unknown = || Registers::new(self.layout.arch);
        let read = || {
            let is_there = !self.is_gone && self.client.select(self.threads.named(thread_id)).ok()?;
            is_there.then(|| self.layout.values(&self.client).ok())?
        };
        let thread = self.threads.get(thread_id);
        thread.map_or_else(unknown, |it| it.registers.get_or_init(|| read().unwrap_or_else(unknown)).clone())
    }

    /// The signal that was last given out is passed on or dropped.
    fn settle_signal(&mut self, passes: bool) {
        if let Some((thread_id, signal, _)) = self.raised.take_if(|it| it.2)
            && let Some(thread) = self.threads.get_mut(thread_id)
        {
            thread.signal = passes.then_some(signal.number);
        }
    }

    fn next_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        if let Some(thread) = self.step.take().and_then(|it| self.threads.get_mut(it.0)) {
            thread.may_owe_step = true;
        }
        match &event.kind {
            EventKind::ModuleLoaded(module) => self.modules.push(module.clone()),
            EventKind::ModuleUnloaded(module) => {
                self.modules.retain(|it| it.base != module.base);
                self.note_unloaded(module);
            }
            EventKind::Exception { .. } => self.raised.iter_mut().for_each(|it| it.2 = true),
            EventKind::ThreadExited { .. } => self.threads.note_ended(event.thread_id),
            _ => {}
        }
        Some(event)
    }

    /// Sets the stub going as [`Self::how`] says, unless there is an event to give first.
    fn go(&mut self) -> io::Result<()> {
        if self.is_gone {
            return Err(io::Error::other("The process has ended."));
        }
        let watched = self.libraries.as_ref().and_then(|it| it.watched);
        self.passing = self.passing.filter(|&it| self.ip(it) == watched);
        let passing = self.passing.filter(|it| !self.how.frozen.contains(it));
        let (alone, stepping) = (self.lending.or(passing), passing.or(self.how.stepping));
        let may_run = |it: &&Thread| alone.map_or(!self.how.frozen.contains(&it.id), |id| id == it.id);
        let running = Vec::from_iter(self.threads.all.iter().filter(may_run).map(|it| it.id));
        if running.is_empty() {
            return Err(io::Error::other("Every thread that is left is frozen."));
        }
        if stepping.is_none() && self.raise_deferred(&running)? {
            return Ok(());
        }
        let mut actions = Vec::new();
        for &id in &running {
            let signal = self.threads.get_mut(id).and_then(|it| it.signal.take());
            actions.push(Action {
                thread: Some(self.threads.named(id)),
                steps: stepping == Some(id),
                signal,
            });
        }
        let is_plain = |it: &Action| !it.steps && it.signal.is_none();
        if running.len() == self.threads.all.len() && actions.iter().any(is_plain) {
            actions.retain(|it| !is_plain(it));
            actions.push(Action { thread: None, steps: false, signal: None });
        }
        if let Some(address) = watched.filter(|_| alone.is_none() && actions.iter().any(|it| !it.steps)) {
            self.traps.plant(Trap::software(address))?;
        }
        self.leave_will();
        self.step = stepping.filter(|it| running.contains(it)).map(|it| (it, self.ip(it)));
        match self.how.is_backwards {
            true => self.client.resume_backwards(self.step.map(|it| self.threads.named(it.0))),
            false => self.client.resume(&actions),
        }
    }
}
