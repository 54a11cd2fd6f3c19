//! Reads requests on a thread of its own, so that a cancel is heard while the engine works.

use std::{
    cell::Cell,
    collections::HashMap,
    io::{self, BufRead, Read},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Receiver},
    },
    thread,
};

use anyhow::{Context, Result, ensure};
use wdbg_protocol::dap::Request;

/// In bytes.
const MESSAGE_LIMIT: u64 = 16 << 20;

pub struct Input {
    requests: Receiver<Result<Request>>,
    /// One that has been looked at and left.
    held: Cell<Option<Result<Request>>>,
    cancels: Arc<Cancels>,
}

#[derive(Default)]
pub struct Cancels {
    /// Of the request that is being served.
    is_cancelled: AtomicBool,
    open: Mutex<Open>,
}

/// The requests that have been read and not answered.
#[derive(Default)]
struct Open {
    running: Option<u32>,
    /// With whether each has been cancelled.
    waiting: HashMap<u32, bool>,
}

impl Input {
    pub fn start() -> Self {
        let ((sender, requests), cancels) = (mpsc::channel(), Arc::<Cancels>::default());
        let shared = cancels.clone();
        thread::spawn(move || {
            while let Some(request) = read(&mut io::stdin().lock()).transpose() {
                request.iter().for_each(|request| shared.hear(request));
                let is_broken = request.is_err();
                if sender.send(request).is_err() || is_broken {
                    break;
                }
            }
            shared.cancel(|_| true);
        });
        Input { requests, held: Cell::default(), cancels }
    }

    pub fn cancels(&self) -> &Cancels {
        &self.cancels
    }

    /// A request that is already there, to be served within the present one.
    pub fn next_unless(&self, command: &str) -> Option<Request> {
        match self.held.take().or_else(|| self.requests.try_recv().ok())? {
            Ok(request) if request.command != command => {
                self.cancels.open().waiting.remove(&request.seq);
                Some(request)
            }
            other => {
                self.held.set(Some(other));
                None
            }
        }
    }

    /// `None` once the client has gone.
    pub fn next(&self) -> Result<Option<Request>> {
        let Some(request) = self.held.take().or_else(|| self.requests.recv().ok()) else { return Ok(None) };
        let (request, mut open) = (request?, self.cancels.open());
        open.running = Some(request.seq);
        self.cancels.is_cancelled.store(open.waiting.remove(&request.seq) == Some(true), Relaxed);
        Ok(Some(request))
    }
}

impl Cancels {
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub fn set_cancelled(&self, is_cancelled: bool) {
        self.is_cancelled.store(is_cancelled, Relaxed);
    }

    fn hear(&self, request: &Request) {
        match request.command.as_str() {
            "cancel" => self.cancel(|seq| request.arguments["requestId"] == seq),
            "disconnect" => self.cancel(|_| true),
            _ => drop(self.open().waiting.insert(request.seq, false)),
        }
    }

    fn cancel(&self, is_meant: impl Fn(u32) -> bool) {
        let mut open = self.open();
        open.waiting.iter_mut().for_each(|(&seq, is_cancelled)| *is_cancelled |= is_meant(seq));
        self.is_cancelled.fetch_or(open.running.is_some_and(is_meant), Relaxed);
    }

    fn open(&self) -> std::sync::MutexGuard<'_, Open> {
        self.open.lock().expect("no holder panics")
    }
}

fn read(input: &mut impl BufRead) -> Result<Option<Request>> {
    let mut length = None;
    for line in input.by_ref().take(MESSAGE_LIMIT).lines() {
        match line?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse::<u64>().ok()
            }
            Some(_) => {}
            None => {
                let length = length.context("a message has no Content-Length")?;
                ensure!(length <= MESSAGE_LIMIT, "a message is longer than {} MiB", MESSAGE_LIMIT >> 20);
                return serde_json::from_reader(input.take(length)).context("a message is no request");
            }
        }
    }
    Ok(None)
}
