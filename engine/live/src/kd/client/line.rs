//! The conversation with a kernel: requests and their answers, and what it says unasked.

use std::{
    io::{self, ErrorKind},
    mem, thread,
    time::{Duration, Instant},
};

use crate::kd::{
    address::Address,
    link::{End, Incoming, Link},
    messages::{DebugIo, FileIo, Manipulate, Message, StateChange, status},
    packet::Packet,
    transport,
};

/// How long a kernel that is stopped may take to answer, or one that runs to stop.
pub const PATIENCE: Duration = Duration::from_secs(15);
/// A running kernel takes one byte from a serial port at each tick of its clock.
const GREET_EVERY: Duration = Duration::from_secs(1);
const REOPEN_EVERY: Duration = Duration::from_millis(100);
/// Of the text that waits to be shown. Older text gives way.
const OUTPUT_LIMIT: usize = 1 << 20;
pub const ADRIFT: &str = "The target has restarted or been disconnected. Use g to wait for it.";

pub struct Line {
    address: Address,
    /// `None` while a pipe is waited for.
    link: Option<Link>,
    /// Set while there is no kernel known to be listening. It is then asked, again and again, to stop and say so.
    greet_at: Option<Instant>,
    /// Whether the pipe has closed, or the target has started afresh, since this was last cleared.
    pub was_broken: bool,
    /// Whether a break-in has been sent since this was last cleared.
    pub has_broken_in: bool,
    is_prompt_due_again: bool,
    output: String,
    failure: Option<String>,
}

pub enum News {
    Stopped(StateChange),
    Printed,
}

enum Heard {
    News(News),
    Answer(Manipulate),
}

impl Line {
    pub fn open(address: Address) -> io::Result<Self> {
        let link = match transport::open(&address) {
            Err(error) if address.reconnects() && may_pass(&error) => None,
            framing => Some(Link::new(framing?, End::Host)),
        };
        let (greet_at, output) = (Some(Instant::now()), String::new());
        Ok(Line {
            address,
            link,
            greet_at,
            was_broken: false,
            has_broken_in: false,
            is_prompt_due_again: false,
            output,
            failure: None,
        })
    }

    pub fn is_open(&self) -> bool {
        self.link.is_some()
    }

    /// Whether the stop that was last heard of is over, though nothing here ended it.
    pub fn is_adrift(&self) -> bool {
        self.greet_at.is_some()
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failure.clone().map(io::Error::other)
    }

    /// Ends the conversation for good.
    pub fn fail(&mut self, cause: String) -> io::Error {
        self.link = None;
        io::Error::other(self.failure.get_or_insert(cause).clone())
    }

    pub fn print(&mut self, text: &str) {
        self.output += text;
        self.output.drain(..self.output.ceil_char_boundary(self.output.len().saturating_sub(OUTPUT_LIMIT)));
    }

    pub fn take_output(&mut self) -> String {
        mem::take(&mut self.output)
    }

    /// Waits for a kernel that runs.
    pub fn listen(&mut self, timeout: Duration) -> io::Result<Option<News>> {
        let deadline = Instant::now() + timeout;
        loop {
            match self.hear(deadline)? {
                Some(Heard::News(news)) => return Ok(Some(news)),
                _ if Instant::now() >= deadline => return Ok(None),
                _ => {}
            }
        }
    }

    pub fn break_in(&mut self) -> io::Result<()> {
        self.has_broken_in = true;
        self.with_link(Link::break_in).map(drop)
    }

    /// Has the kernel tell of its stop anew.
    pub fn start_over(&mut self) {
        self.greet_at = Some(Instant::now());
    }

    /// The answer, whatever its status.
    pub fn ask(&mut self, request: Manipulate) -> io::Result<Manipulate> {
        self.ask_within(request, PATIENCE)?.ok_or_else(|| self.fail_silent())
    }

    pub fn ask_within(&mut self, request: Manipulate, timeout: Duration) -> io::Result<Option<Manipulate>> {
        let number = request.call.number();
        // Any other answer was meant for an earlier debugger, and a state change only repeats this stop.
        self.exchange(request, timeout, |heard| match heard {
            Heard::Answer(answer) if answer.call.number() == number => Some(answer),
            _ => None,
        })
    }

    /// For a request that a processor answers by telling of its stop.
    pub fn ask_for_stop(&mut self, request: Manipulate) -> io::Result<StateChange> {
        let processor = request.processor;
        let state = self.exchange(request, PATIENCE, |heard| match heard {
            Heard::News(News::Stopped(state)) if state.processor == processor => Some(state),
            _ => None,
        });
        state?.ok_or_else(|| self.fail_silent())
    }

    /// For a request that has no answer. Returns once the kernel has it, or has gone.
    pub fn tell(&mut self, request: Manipulate) -> io::Result<()> {
        self.with_link(|link| link.send(request.into()))?;
        match self.with_link(|link| link.flush(PATIENCE))? {
            Some(false) => Err(self.fail_silent()),
            _ => Ok(()),
        }
    }

    /// The same, for one after which the machine may be gone before it can acknowledge.
    pub fn tell_last(&mut self, request: Manipulate) -> io::Result<()> {
        self.with_link(|link| link.send(request.into())).map(drop)
    }

    fn exchange<T>(
        &mut self,
        request: Manipulate,
        timeout: Duration,
        answer: impl Fn(Heard) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let (mut unsent, deadline) = (Some(Packet::from(request)), Instant::now() + timeout);
        while Instant::now() < deadline {
            if self.is_adrift() {
                return Err(self
                    .failure()
                    .unwrap_or_else(|| io::Error::new(ErrorKind::NotConnected, ADRIFT)));
            }
            match unsent.take() {
                Some(packet) => drop(self.with_link(|link| link.send(packet))?),
                None => {
                    if let Some(answer) = self.hear(deadline)?.and_then(&answer) {
                        return Ok(Some(answer));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Deals with one thing, if any comes in time.
    fn hear(&mut self, deadline: Instant) -> io::Result<Option<Heard>> {
        let now = Instant::now();
        if self.greet_at.is_some_and(|it| it <= now) {
            self.greet()?;
        }
        let timeout = self.greet_at.map_or(deadline, |it| it.min(deadline)).saturating_duration_since(now);
        if self.link.is_none() && self.failure.is_none() {
            thread::sleep(timeout);
        }
        match self.with_link(|link| link.receive(timeout))?.flatten() {
            Some(Incoming::Packet(packet)) => Message::read(&packet).map_or(Ok(None), |it| self.take(it)),
            Some(Incoming::Restarted) => {
                // On a serial line, the packet that said so comes next, and the ids are agreed on already.
                let is_serial = self.link.as_ref().is_some_and(Link::is_serial);
                (self.was_broken, self.greet_at) =
                    (true, Some(if is_serial { now + GREET_EVERY } else { now }));
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// A kernel that runs heeds only the break-in, and one that is stopped only the reset.
    fn greet(&mut self) -> io::Result<()> {
        if self.link.is_none() && self.failure.is_none() {
            self.link = transport::open(&self.address).ok().map(|it| Link::new(it, End::Host));
        }
        self.greet_at = Some(Instant::now() + if self.is_open() { GREET_EVERY } else { REOPEN_EVERY });
        self.break_in()?;
        self.with_link(Link::reset).map(drop)
    }

    fn take(&mut self, message: Message) -> io::Result<Option<Heard>> {
        let (reply, heard): (Option<Packet>, _) = match message {
            Message::Manipulate(answer) => (None, Some(Heard::Answer(answer))),
            Message::StateChange(state) => {
                self.greet_at = None;
                (None, Some(Heard::News(News::Stopped(state))))
            }
            Message::DebugIo(said) => (self.show(said).map(Packet::from), Some(Heard::News(News::Printed))),
            // The kernel then loads the driver from its own disk.
            Message::FileIo(request) => {
                (Some(FileIo { status: status::NO_SUCH_FILE, ..request }.into()), None)
            }
        };
        if let Some(reply) = reply {
            self.with_link(|link| link.send(reply))?;
        }
        Ok(heard)
    }

    /// Gives the answer to a prompt. Those of failed assertions offer to break in, and that is taken.
    fn show(&mut self, said: DebugIo) -> Option<DebugIo> {
        let text = String::from_utf8_lossy(&said.text);
        self.print(&text);
        said.answer_size?;
        // There b means to break in and ask again, o to do so once, and i to go on.
        let is_repeat = self.is_prompt_due_again && text.contains("(bipt");
        let answer = if text.contains("(boipt") {
            "o"
        } else if is_repeat {
            "i"
        } else {
            "b"
        };
        self.is_prompt_due_again = answer == "b";
        self.print(&format!("{answer}\n"));
        Some(DebugIo { text: answer.into(), answer_size: Some(answer.len() as u32), ..said })
    }

    /// `None` if there is no pipe now, and one is waited for.
    fn with_link<T>(&mut self, act: impl FnOnce(&mut Link) -> io::Result<T>) -> io::Result<Option<T>> {
        match self.link.as_mut().map(act).transpose() {
            Ok(result) => self.failure().map_or(Ok(result), Err),
            Err(_) if self.address.reconnects() => {
                (self.link, self.was_broken, self.greet_at) = (None, true, Some(Instant::now() + REOPEN_EVERY));
                Ok(None)
            }
            Err(error) => Err(self.fail(match error.kind() {
                ErrorKind::InvalidData => error.to_string(),
                ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                    "The target closed the connection. With ,reconnect in the connection string it is waited for.".into()
                }
                _ => format!("The connection to the target failed: {error}."),
            })),
        }
    }

    fn fail_silent(&mut self) -> io::Error {
        let seconds = PATIENCE.as_secs();
        self.fail(format!(
            "The target has not answered for {seconds} s. Check that it is on, and attach again."
        ))
    }
}

fn may_pass(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::InvalidInput)
}
