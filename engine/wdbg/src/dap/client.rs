//! The editor at the other end of the pipes, as a session's front end.

use std::{
    cell::{Cell, RefCell},
    io::{self, Write},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use serde_json::Value;
use wdbg_debugger::{Action, Frontend, Line};
use wdbg_model::{Cancelled, Host, HostFile};
use wdbg_protocol::dap::output_events;
use wdbg_symstore::{Batch, Fetched, Fetcher};

use super::input::Cancels;
use crate::{downloads::Downloads, files};

const LINES_PER_EVENT: usize = 512;

pub struct Client {
    pub dump: RefCell<String>,
    cancels: Arc<Cancels>,
    last_seq: Cell<u32>,
    pending: RefCell<Vec<Line>>,
    downloads: RefCell<Option<Downloads>>,
}

impl Client {
    pub fn new(cancels: Arc<Cancels>) -> Self {
        let (dump, last_seq, pending, downloads) = Default::default();
        Client { dump, cancels, last_seq, pending, downloads }
    }

    pub fn send(&self, mut message: Value) {
        self.last_seq.update(|it| it + 1);
        message["seq"] = self.last_seq.get().into();
        let (text, mut out) = (message.to_string(), io::stdout().lock());
        // A client that has gone also closes the input, which ends the program.
        write!(out, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| out.flush()).ok();
    }

    pub fn flush(&self) {
        output_events(&self.pending.take()).for_each(|event| self.send(event));
    }
}

impl Host for Client {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        files::open(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        files::list(folder)
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn is_cancelled(&self) -> bool {
        self.cancels.is_cancelled()
    }

    fn progress(&self, _: &str) {
        self.flush();
    }
}

impl Fetcher for Client {
    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        self.flush();
        self.downloads.borrow_mut().get_or_insert_with(Downloads::new).fetch(batch, self)
    }
}

impl Frontend for Client {
    fn show(&self, line: Line) {
        self.pending.borrow_mut().push(line);
        if self.pending.borrow().len() >= LINES_PER_EVENT {
            self.flush();
        }
    }

    /// The protocol has no way to clear a console or open a file, and the adapter reports a quit itself.
    fn act(&self, _: Action) {}

    fn now(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn Write>> {
        Ok(Box::new(files::create(path, appends, &self.dump.borrow())?))
    }
}
