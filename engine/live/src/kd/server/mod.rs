//! Offers a target that has a kernel to other debuggers, as if it were a machine that speaks KD.

mod listener;
mod machine;
mod memory;
#[cfg(windows)]
mod pipe;
mod processors;
mod requests;
mod scaffold;
mod traps;

use std::{
    io,
    time::{Duration, Instant},
};

use wdbg_model::Target;

pub use self::listener::Listener;
use self::{
    machine::{Machine, News},
    requests::Outcome,
};
use super::{
    link::{Incoming, Link},
    messages::{Change, DebugIo, Message, StateChange, TEXT_LIMIT},
    packet::Packet,
};

const POLL: Duration = Duration::from_millis(20);
/// KDNET has no connection to lose. A debugger that acknowledges nothing for this long has left.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Connected,
    Left,
}

/// Serves one debugger after another, until it is cancelled or the target fails. One that can run must be running,
/// as when it is first handed over. It is left stopped, and without any trap that a debugger set.
pub fn serve(
    target: &Target,
    listener: &mut Listener,
    is_cancelled: &dyn Fn() -> bool,
    tell: &mut dyn FnMut(Presence),
) -> io::Result<()> {
    let mut machine = Machine::new(target)?;
    while !is_cancelled() {
        let Some(link) = listener.accept()? else {
            machine.idle(POLL)?;
            continue;
        };
        tell(Presence::Connected);
        let visit = Visit { machine: &mut machine, link, last_idle: Instant::now(), is_cancelled };
        match visit.run() {
            Ok(()) | Err(Ending::Rebooted) => {}
            Err(Ending::Left) => machine.go_on_alone()?,
            Err(Ending::Failed(error)) => return Err(error),
        }
        tell(Presence::Left);
    }
    machine.forget_debugger()
}

/// One debugger's time with the machine.
struct Visit<'a, 't> {
    machine: &'a mut Machine<'t>,
    link: Link,
    last_idle: Instant,
    is_cancelled: &'a dyn Fn() -> bool,
}

enum Ending {
    Left,
    /// A kernel that starts again makes a new KDNET session.
    Rebooted,
    Failed(io::Error),
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        Ending::Failed(error)
    }
}

impl Visit<'_, '_> {
    fn run(mut self) -> Result<(), Ending> {
        // WinDbg reads until the line is quiet before it says a word, so packets sent again and again would gag it.
        while self.link.is_serial() && !(self.is_cancelled)() && self.receive(POLL)?.is_none() {
            self.machine.idle(Duration::ZERO)?;
        }
        self.greet()?;
        while !(self.is_cancelled)() {
            self.machine.check()?;
            // A machine that prints without end is held up by a debugger that is slow.
            let watches_machine = self.machine.is_running() && self.link.is_idle();
            if watches_machine && let Some(news) = self.machine.poll(POLL)? {
                self.report(news)?;
            }
            match self.receive(if watches_machine { Duration::ZERO } else { POLL })? {
                Some(Incoming::Packet(packet)) => self.answer(&packet)?,
                Some(Incoming::BreakIn) => self.machine.break_in(),
                Some(Incoming::Reset) if self.link.is_idle() => self.announce()?,
                Some(Incoming::Restarted) => self.greet()?,
                Some(Incoming::Reset) | None => {}
            }
            if self.link.is_idle() {
                self.last_idle = Instant::now();
            } else if !self.link.is_serial() && self.last_idle.elapsed() > SILENCE_LIMIT {
                return Err(Ending::Left);
            }
        }
        Ok(())
    }

    fn greet(&mut self) -> Result<(), Ending> {
        self.machine.forget_debugger()?;
        self.announce()
    }

    fn report(&mut self, news: News) -> Result<(), Ending> {
        match news {
            News::Printed(text) => self.print(&text),
            News::Stopped => self.announce(),
            News::Rebooted { was_asked_for } => {
                if !was_asked_for {
                    self.shut_down()?;
                }
                if !self.link.is_serial() {
                    return Err(Ending::Rebooted);
                }
                self.link.restart();
                self.announce()
            }
        }
    }

    /// Unless it hears of this, WinDbg takes the new kernel for one more driver. The old kernel is gone by now, so
    /// whatever the debugger says next goes unanswered.
    fn shut_down(&mut self) -> Result<(), Ending> {
        let Some(state) = self.machine.state_change() else { return Ok(()) };
        let change =
            Change::Module { path: String::new(), base: u64::MAX, size: 0, checksum: 0, is_unloaded: true };
        self.send(StateChange { change, ..state })?;
        let start = Instant::now();
        while start.elapsed() < SILENCE_LIMIT && !(self.is_cancelled)() {
            match self.receive(POLL)? {
                Some(Incoming::BreakIn) => self.machine.break_in(),
                Some(_) => break,
                None => {}
            }
        }
        Ok(())
    }

    fn answer(&mut self, packet: &Packet) -> Result<(), Ending> {
        let Some(Message::Manipulate(request)) = Message::read(packet).filter(|_| !self.machine.is_running())
        else {
            return Ok(());
        };
        match requests::answer(self.machine, request, self.is_cancelled) {
            Outcome::Answer(answer) => self.send(answer),
            Outcome::NoAnswer => Ok(()),
            Outcome::Switched => self.announce(),
            // These requests have no answer to carry a status, so the machine says why and stops where it is.
            Outcome::CannotGoOn(cause) => {
                self.print(&format!("wdbg kd-serve: {cause}\n"))?;
                self.announce()
            }
        }
    }

    fn announce(&mut self) -> Result<(), Ending> {
        self.machine.state_change().map_or(Ok(()), |it| self.send(it))
    }

    fn print(&mut self, text: &str) -> Result<(), Ending> {
        let mut parts = text.as_bytes().chunks(TEXT_LIMIT);
        parts.try_for_each(|part| self.send(DebugIo { processor: 0, text: part.into(), answer_size: None }))
    }

    fn receive(&mut self, timeout: Duration) -> Result<Option<Incoming>, Ending> {
        self.link.receive(timeout).or(Err(Ending::Left))
    }

    fn send(&mut self, message: impl Into<Packet>) -> Result<(), Ending> {
        self.link.send(message.into()).or(Err(Ending::Left))
    }
}
