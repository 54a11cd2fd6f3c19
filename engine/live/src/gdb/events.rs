//! What a stop means. Many are the back end's own business, and make no event.

use std::io;

use wdbg_formats::unix::signals::{bare_record, is_routine, is_sent, read_record};
use wdbg_model::{Arch, Event, EventKind, Module, ReadExt};

use super::debuggee::Debuggee;
use super::libraries::{Changes, Libraries};
use super::registers::Layout;
use super::replies::{Cause, Stop, ThreadId};
use super::signals;
use super::threads::Signal;
use super::traps::bytes_of;

const UNLOADED_LIMIT: usize = 64;

impl Debuggee {
    pub fn interpret(&mut self, stop: Stop) -> io::Result<()> {
        let (signal, stopped, cause) = match stop {
            Stop::Signal { signal, thread, cause } => (Some(signal), thread.map(|it| it.id), cause),
            Stop::Idle => (None, None, Cause::Unsaid),
            Stop::Refused if self.is_recording() => (None, None, Cause::EndOfRecording),
            Stop::Refused => return Err(self.client.fail(io::Error::other("The stub refuses to resume."))),
            Stop::Exited(code) => return self.end(EventKind::ProcessExited { code }),
            Stop::Killed(signal) => {
                return self.end(EventKind::ProcessKilled(bare_record(signals::to_linux(signal), 0)));
            }
        };
        if let Cause::Fork { child, shares_memory } = cause {
            self.release_child(child)?;
            self.lending = stopped.filter(|_| shares_memory);
        }
        self.threads.follow(stopped, self.client.threads()?);
        self.forget_moment();
        let id = self.threads.current;
        let news = self.events.len();
        let mut kind = match (signal, cause) {
            (_, Cause::EndOfRecording) => Some(EventKind::EndOfRecording),
            (None, _) => Some(EventKind::Halted),
            (_, Cause::Fork { .. }) => None,
            (_, Cause::MemoryReturned) => self.lending.take().and(None),
            (_, Cause::Exec) => self.follow_exec(id).map(|()| None)?,
            (_, Cause::Access(address)) => self.access(id, address)?,
            (Some(signals::TRAP), _) => self.trap(id, cause)?,
            (Some(number), _) => self.signal(id, number)?,
        };
        // Our own trap is there only while the target runs, so that a debugger that dies leaves nothing behind.
        if self.lending.is_some() { self.traps.uproot_all() } else { self.traps.settle() }?;
        if matches!(kind, Some(EventKind::Exception { .. })) && !self.is_ready {
            self.follow_libraries(id);
        }
        // The debugger takes any event that comes during a step to hide the step's end.
        if self.events.len() > news {
            kind = kind.filter(|it| !matches!(it, EventKind::Stepped));
        }
        if self.how.stepping.is_none() {
            self.events.extend(self.threads.news.drain(..));
        } else if let Some(lost) = self.how.stepping.filter(|&it| self.threads.get(it).is_none()) {
            self.events.extend(self.threads.news.extract_if(.., |it| it.thread_id == lost));
        }
        self.events.extend(kind.map(|kind| Event { thread_id: id, kind }));
        self.client.failure().map_or(Ok(()), Err)
    }

    pub fn find_libraries(&mut self, path: Option<String>) -> io::Result<()> {
        let whose = (self.threads.process, self.ip(self.threads.current));
        self.libraries = Libraries::find(&self.client, self.memory.clone(), self.arch, whose, path)?;
        Ok(())
    }

    /// The dynamic linker has done its work, or there is none.
    pub fn hand_over(&mut self, thread_id: u32) {
        self.libraries.iter_mut().for_each(|it| it.is_starting = false);
        self.follow_libraries(thread_id);
        if !std::mem::replace(&mut self.is_ready, true) {
            self.events.push_back(Event { thread_id, kind: EventKind::Ready(None) });
        }
    }

    pub fn note_unloaded(&mut self, module: &Module) {
        // The client keeps a failure.
        self.traps.forget_within(module.range()).ok();
        self.unloaded.push(module.clone());
        self.unloaded.drain(..self.unloaded.len().saturating_sub(UNLOADED_LIMIT));
    }

    /// Makes an event of a signal that was put off for one of these threads, if there is any.
    pub fn raise_deferred(&mut self, running: &[u32]) -> io::Result<bool> {
        let mut free =
            self.threads.all.iter_mut().filter(|it| running.contains(&it.id) && it.signal.is_none());
        let Some((id, signal)) = free.find_map(|it| Some((it.id, it.deferred.pop_front()?))) else {
            return Ok(false);
        };
        if let Some(details) = &signal.details {
            self.client.select(self.threads.named(id))?;
            self.client.write_object("siginfo", details)?;
        }
        let kind = self.raise(id, signal);
        self.events.push_back(Event { thread_id: id, kind });
        Ok(true)
    }

    fn end(&mut self, kind: EventKind) -> io::Result<()> {
        self.is_gone = true;
        self.threads.all.clear();
        self.threads.ended.clear();
        self.forget_moment();
        self.events.push_back(Event { thread_id: self.threads.current, kind });
        Ok(())
    }

    /// The child has copies of our traps, which would end it.
    fn release_child(&mut self, child: ThreadId) -> io::Result<()> {
        self.client.select(child)?;
        for request in self.traps.removals().into_iter().chain(child.process.map(|it| format!("D;{it:x}"))) {
            self.client.order(request)?;
        }
        Ok(())
    }

    fn follow_exec(&mut self, thread_id: u32) -> io::Result<()> {
        self.traps.start_afresh();
        self.memory.select()?;
        let layout = Layout::read(&self.client, Some(self.layout.arch))?;
        if layout.arch != self.layout.arch {
            let message = format!("It has started a program for {}. Debug that one by itself.", layout.arch);
            return Err(self.client.fail(io::Error::other(message)));
        }
        self.layout = layout;
        for thread in &mut self.threads.all {
            (thread.pointer, thread.stack) = Default::default();
        }
        let gone = self.libraries.take().map(Libraries::into_modules).unwrap_or_default();
        self.find_libraries(None)?;
        self.announce(
            thread_id,
            Changes { gone, come: Vec::from_iter(self.libraries.iter().map(Libraries::program)) },
        );
        if self.libraries.as_ref().is_none_or(|it| !it.is_starting) {
            self.hand_over(thread_id);
        }
        Ok(())
    }

    fn follow_libraries(&mut self, thread_id: u32) {
        let mappings = self.mappings();
        if let Some(changes) = self.libraries.as_mut().map(|it| it.look(mappings.as_deref())) {
            self.announce(thread_id, changes);
        }
    }

    fn announce(&mut self, thread_id: u32, Changes { gone, come }: Changes) {
        let kinds = gone.into_iter().rev().map(EventKind::ModuleUnloaded);
        let kinds = kinds.chain(come.into_iter().map(EventKind::ModuleLoaded));
        self.events.extend(kinds.map(|kind| Event { thread_id, kind }));
    }

    fn access(&mut self, thread_id: u32, address: u64) -> io::Result<Option<EventKind>> {
        self.step.take_if(|it| it.0 == thread_id);
        let met = self.traps.on_data_at(address);
        // This processor stops before the access.
        if self.arch == Arch::Arm64 && !self.how.is_backwards {
            self.traps.uproot_all()?;
            self.step_alone(thread_id)?;
        }
        Ok(Some(EventKind::Trapped(met)))
    }

    fn trap(&mut self, id: u32, cause: Cause) -> io::Result<Option<EventKind>> {
        let step = self.step.take_if(|it| it.0 == id);
        let owed = self.threads.get_mut(id).is_some_and(|it| std::mem::take(&mut it.may_owe_step));
        if step.is_none() && cause == Cause::Unsaid {
            self.back_up(id)?;
        }
        let Some(ip) = self.ip(id) else { return self.signal(id, signals::TRAP) };
        let (has_moved, met) = (step.is_some_and(|it| it.1 != Some(ip)), self.traps.on_code_at(ip));
        let is_watched = self.libraries.as_ref().is_some_and(|it| it.watched == Some(ip));
        if is_watched {
            self.hand_over(id);
            self.passing = Some(id);
        }
        if step.is_some() && (has_moved || cause == Cause::Unsaid && (met.is_empty() || self.is_recording()))
        {
            let is_asked = self.how.stepping == Some(id) && (has_moved || !owed);
            return Ok(is_asked.then_some(EventKind::Stepped));
        }
        if !met.is_empty() {
            return Ok(Some(EventKind::Trapped(met)));
        }
        if self.how.is_backwards {
            return self.explain_backwards(id).map(Some);
        }
        // A trap that has been removed since, or the end of a step that was given up.
        let is_stale = match cause {
            Cause::Breakpoint => !self.traps.is_instruction_at(ip),
            _ => owed && self.details(id)?.is_some_and(|it| it[..].u32(8).is_some_and(|it| !is_sent(it))),
        };
        if is_watched || is_stale { Ok(None) } else { self.signal(id, signals::TRAP) }
    }

    /// After an `int 3`, a stub that does not speak of breakpoints may leave the thread past it.
    fn back_up(&mut self, id: u32) -> io::Result<()> {
        let mut registers = self.registers(id);
        let Some(ip) = registers.ip().filter(|_| self.arch != Arch::Arm64 && !self.is_recording()) else {
            return Ok(());
        };
        let before = ip.wrapping_sub(1);
        let is_own = !self.traps.is_planted(ip) && self.traps.is_instruction_at(before);
        if self.memory.is_replaced(before) || is_own && self.traps.on_code_at(ip).is_empty() {
            registers.set(self.arch.ip(), Some(before));
            self.set_registers(id, &registers)?;
        }
        Ok(())
    }

    /// QEMU does not say why it has stopped going backwards. It is either just after an access, or at the start.
    fn explain_backwards(&mut self, id: u32) -> io::Result<EventKind> {
        let watched = self.traps.on_data();
        let values = |it: &Self| {
            let value = |trap| it.memory.bytes(bytes_of(trap).start, bytes_of(trap).count() as u64);
            Vec::from_iter(watched.iter().map(value))
        };
        let after = values(self);
        if watched.is_empty() || !self.step_alone(id)? {
            return Ok(EventKind::EndOfRecording);
        }
        let before = values(self);
        let changed =
            Vec::from_iter((0..watched.len()).filter(|&it| before[it] != after[it]).map(|it| watched[it]));
        Ok(EventKind::Trapped(if changed.is_empty() { watched } else { changed }))
    }

    fn signal(&mut self, id: u32, number: u8) -> io::Result<Option<EventKind>> {
        if number == 0 || self.interruption.take_if(|it| *it == number).is_some() {
            return Ok(None);
        }
        // That is how QEMU says that its machine has shut down.
        if number == signals::QUIT && self.libraries.is_none() && self.is_recording() {
            return Ok(Some(EventKind::EndOfRecording));
        }
        let signal = Signal { number, details: self.details(id)? };
        if is_routine(signals::to_linux(number))
            && self.step.is_some_and(|it| it.0 == id)
            && let Some(thread) = self.threads.get_mut(id)
        {
            // Like the system, it keeps one of each.
            thread.deferred.retain(|it| it.number != number);
            thread.deferred.push_back(signal);
            return Ok(None);
        }
        Ok(Some(self.raise(id, signal)))
    }

    fn details(&self, id: u32) -> io::Result<Option<Vec<u8>>> {
        self.client.select(self.threads.named(id))?;
        self.client.read_object("siginfo", "")
    }

    /// A signal that would end the process is on its second chance at once.
    fn raise(&mut self, id: u32, signal: Signal) -> EventKind {
        let ip = self.ip(id).unwrap_or(0);
        let record = signal.details.as_ref().and_then(|it| read_record(self.arch, &&it[..], ip));
        let record = record.unwrap_or_else(|| bare_record(signals::to_linux(signal.number), ip));
        let is_fatal = signal.number != signals::TRAP
            && signals::is_fatal(record.code, &self.about("status").unwrap_or_default());
        self.raised = Some((id, signal, false));
        EventKind::Exception { record, is_first_chance: !is_fatal }
    }
}
