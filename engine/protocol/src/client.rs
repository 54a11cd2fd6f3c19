//! The editor as a session's front end, over any transport.

use std::{cell::RefCell, io, time::Duration};

use wdbg_debugger::{Errand, Frontend, Options};
use wdbg_model::{Cancelled, Host, HostFile, Notices, ReadExt, Target};
use wdbg_symstore::{Batch, Fetched, Fetcher};

use crate::{dap::RunningAdapter, messages::*, server::errand};

/// Enough to make a message worth its cost, and few enough to keep the editor responsive.
const LINES_PER_MESSAGE: usize = 512;

/// The engine's machine, and the way back to the editor. A download's progress does not pass through the engine.
pub trait Transport: Fetcher {
    /// As [`Frontend::create`].
    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn io::Write>>;

    /// The absolute path by which the editor reaches what [`Host::open`] would, if it can.
    fn locate(&self, path: &str) -> Option<String>;

    /// Since 1970.
    fn now(&self) -> Duration;

    /// As [`Frontend::confirm`].
    fn confirm(&self, question: &str) -> bool;

    fn notify(&self, notification: Notification);

    /// Sees what is about to be opened, and may put its paths in the terms of [`Host::open`].
    fn prepare(&self, _options: &mut Options) {}

    /// As [`Frontend::connect`].
    fn connect(&self, connection: &Connection, _: Notices) -> Result<Target, String> {
        Err(wdbg_debugger::needs_sidecar(connection))
    }

    /// As [`Frontend::withdraw_cancel`].
    fn withdraw_cancel(&self) {}

    /// Takes an `errand` out of those requests that wait their turn.
    fn next_errand(&self) -> Option<(Request, Responder)> {
        None
    }
}

pub type Responder = Box<dyn FnOnce(Response)>;

/// Sends output in batches, and everything in order.
pub struct Client {
    pub transport: Box<dyn Transport>,
    pending: RefCell<Vec<Line>>,
    /// Serves the errands that come during the request in progress.
    pub errands: RefCell<Option<RunningAdapter>>,
}

impl Client {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Client { transport, pending: RefCell::default(), errands: RefCell::default() }
    }

    /// The search has just read this file, so it is of a size that can be sent.
    fn source(&self, path: String, line: u32) -> Event {
        let bytes = self.open(&path).map(|file| file.reader.bytes_up_to(0, file.size)).unwrap_or_default();
        Event::Source { path, line, text: wdbg_debugger::decode_text(&bytes) }
    }

    pub fn send(&self, event: Event) {
        self.flush();
        self.transport.notify(Notification { jsonrpc: JsonRpc::Version, event });
    }

    pub fn flush(&self) {
        let lines = self.pending.take();
        if !lines.is_empty() {
            self.send(Event::Output { lines });
        }
    }
}

impl Host for Client {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        self.transport.open(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.transport.list(folder)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.transport.variable(name)
    }

    fn is_cancelled(&self) -> bool {
        self.transport.is_cancelled()
    }

    fn progress(&self, message: &str) {
        self.flush();
        self.transport.progress(message);
    }
}

impl Fetcher for Client {
    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        self.flush();
        self.transport.fetch(batch)
    }
}

impl Frontend for Client {
    fn show(&self, line: Line) {
        self.pending.borrow_mut().push(line);
        if self.pending.borrow().len() >= LINES_PER_MESSAGE {
            self.flush();
        }
    }

    fn act(&self, action: Action) {
        self.send(match action {
            Action::OpenSource { path, line } => match self.transport.locate(&path) {
                Some(path) => Event::Action(Action::OpenSource { path, line }),
                None => self.source(path, line),
            },
            action => Event::Action(action),
        });
    }

    fn now(&self) -> Duration {
        self.transport.now()
    }

    fn confirm(&self, question: &str) -> bool {
        self.flush();
        self.transport.confirm(question)
    }

    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn io::Write>> {
        self.transport.create(path, appends)
    }

    fn connect(&self, connection: &Connection, notices: Notices) -> Result<Target, String> {
        self.transport.connect(connection, notices)
    }

    fn running(&self, is_running: bool) {
        self.send(Event::Running { is_running });
    }

    fn while_running(&self) -> Option<Errand> {
        self.flush();
        let adapter = self.errands.borrow().clone()?;
        let (Request { jsonrpc, id, call: Call::Errand(params) }, respond) = self.transport.next_errand()?
        else {
            return None;
        };
        Some(Box::new(move |session| {
            let answer = Answer::Debug(errand(&adapter, session, params));
            respond(Response { jsonrpc, id, reply: Reply::Result(answer) });
        }))
    }

    fn withdraw_cancel(&self) {
        self.transport.withdraw_cancel();
    }
}
