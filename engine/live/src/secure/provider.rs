//! A provider's process, and the lines and bytes that pass to and from it.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use wdbg_model::{Host, Launch};

use super::refuse;

pub const LINE_LIMIT: usize = 64 << 10;
/// How many lines a provider may print before the one that says that it is ready.
const BANNER_LIMIT: usize = 64;
/// In characters, of what is quoted from a provider.
const QUOTE_LIMIT: usize = 200;
/// How long one may take to end.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// Once it has failed, nobody knows where its next reply starts, so every exchange gives that same error.
pub struct Provider {
    role: &'static str,
    process: RefCell<Child>,
    /// A thread writes these, so that a frozen provider blocks nobody.
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Vec<u8>>,
    unread: RefCell<Vec<u8>>,
    /// The end of its standard error.
    complaint: Arc<Mutex<Vec<u8>>>,
    failure: OnceCell<String>,
    /// For each line, and each run of bytes.
    pub patience: Cell<Duration>,
}

impl Provider {
    pub fn start(
        role: &'static str,
        command_line: &str,
        variables: &[(&str, Option<String>)],
        patience: Duration,
    ) -> io::Result<Self> {
        let Launch { program, arguments, .. } = Launch::of_line(command_line);
        let mut command = Command::new(&program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, value) in variables {
            command.env_remove(name).envs(value.iter().map(|it| (name, it)));
        }
        crate::spare_interrupts(&mut command);
        let mut process = command
            .spawn()
            .or_else(|it| refuse(format!("The {role} provider, {program:?}, cannot be started: {it}.")))?;

        let (input, requests) = mpsc::channel::<Vec<u8>>();
        let mut stdin = process.stdin.take().expect("a pipe");
        thread::spawn(move || requests.into_iter().try_for_each(|it| stdin.write_all(&it)));
        let (replies, output) = mpsc::sync_channel(4);
        pump(process.stdout.take().expect("a pipe"), move |bytes| replies.send(bytes.to_vec()).is_ok());
        let complaint = Arc::<Mutex<Vec<u8>>>::default();
        let tail = complaint.clone();
        pump(process.stderr.take().expect("a pipe"), move |bytes| {
            let tail = &mut *tail.lock().expect("no panic");
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(4 * QUOTE_LIMIT));
            true
        });
        let (unread, failure) = Default::default();
        let (process, input, patience) = (process.into(), Some(input), patience.into());
        Ok(Provider { role, process, input, output, unread, complaint, failure, patience })
    }

    /// Passes over whatever it prints while it starts.
    pub fn await_ready(&self, ready_line: &str, host: &dyn Host) -> io::Result<()> {
        host.progress(&format!("Waiting for the {} provider", self.role));
        let family = ready_line.trim_end_matches(|it: char| it.is_ascii_digit());
        for _ in 0..BANNER_LIMIT {
            match self.line_unless(&|| host.is_cancelled())? {
                line if line == ready_line => return Ok(()),
                line if line.starts_with(family) => {
                    return Err(self.fail(format!("speaks {}, and not {ready_line}", quoted(&line))));
                }
                _ => {}
            }
        }
        Err(self.fail(format!("has printed {BANNER_LIMIT} lines, and none was {ready_line}")))
    }

    pub fn send(&self, request: Vec<u8>) -> io::Result<()> {
        self.failure().map_or(Ok(()), Err)?;
        // If it has died, the end of its output says so.
        self.input.iter().for_each(|it| drop(it.send(request.clone())));
        Ok(())
    }

    pub fn line(&self) -> io::Result<String> {
        self.line_unless(&|| false)
    }

    pub fn bytes(&self, count: usize) -> io::Result<Vec<u8>> {
        self.take(|unread| Ok((unread.len() >= count).then_some(count)), &|| false)
    }

    /// `deed` completes "The provider …".
    pub fn fail(&self, deed: impl std::fmt::Display) -> io::Error {
        io::Error::other(self.failure.get_or_init(|| format!("The {} provider {deed}.", self.role)).clone())
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failure.get().cloned().map(io::Error::other)
    }

    /// Also notices a death between requests.
    pub fn check(&self) -> io::Result<()> {
        let has_ended = matches!(self.process.borrow_mut().try_wait(), Ok(Some(_)));
        self.failure().or_else(|| has_ended.then(|| self.mourn())).map_or(Ok(()), Err)
    }

    fn line_unless(&self, is_cancelled: &dyn Fn() -> bool) -> io::Result<String> {
        let length = |unread: &[u8]| match unread.iter().take(LINE_LIMIT).position(|&it| it == b'\n') {
            None if unread.len() >= LINE_LIMIT => Err(self.fail("has sent a line of more than 64 KiB")),
            end => Ok(end.map(|it| it + 1)),
        };
        Ok(String::from_utf8_lossy(&self.take(length, is_cancelled)?).trim().into())
    }

    fn take(
        &self,
        length: impl Fn(&[u8]) -> io::Result<Option<usize>>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> io::Result<Vec<u8>> {
        let (unread, deadline) = (&mut *self.unread.borrow_mut(), Instant::now() + self.patience.get());
        loop {
            if let Some(length) = length(unread)? {
                return Ok(unread.drain(..length).collect());
            }
            match self.output.recv_timeout(POLL) {
                Ok(bytes) => unread.extend(bytes),
                Err(RecvTimeoutError::Disconnected) => return Err(self.mourn()),
                Err(RecvTimeoutError::Timeout) if is_cancelled() => return Err(self.fail("was given up on")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if Instant::now() >= deadline && length(unread)?.is_none() {
                return Err(self.fail(format!("has not answered for {:?}", self.patience.get())));
            }
        }
    }

    fn mourn(&self) -> io::Error {
        // Its last words may still be in the pipe, whose thread lets go of them at the end.
        within(GRACE, || Arc::strong_count(&self.complaint) == 1);
        let complaint = self.complaint.lock().expect("no panic");
        self.fail(match String::from_utf8_lossy(&complaint).trim().lines().last() {
            Some(line) => format!("has ended, saying {}", quoted(line)),
            None => "has ended".into(),
        })
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.input = None;
        let process = self.process.get_mut();
        within(GRACE, || !matches!(process.try_wait(), Ok(None)));
        process.kill().ok();
        process.wait().ok();
    }
}

pub fn quoted(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(QUOTE_LIMIT)))
}

fn pump(mut pipe: impl Read + Send + 'static, mut pass_on: impl FnMut(&[u8]) -> bool + Send + 'static) {
    thread::spawn(move || {
        let mut bytes = [0; 16 << 10];
        while matches!(pipe.read(&mut bytes), Ok(count @ 1..) if pass_on(&bytes[..count])) {}
    });
}

fn within(limit: Duration, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !is_done() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
}
