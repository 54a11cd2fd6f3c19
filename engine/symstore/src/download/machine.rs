//! What the downloader needs of the program that drives it: HTTP, files, secrets and the time.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet, VecDeque},
    future::poll_fn,
    io,
    rc::Rc,
    task::Poll,
    time::Duration,
};

use serde::Serialize;
use ts_rs::TS;
use wdbg_model::HostFile;

use super::memory::Memory;

pub trait Machine {
    /// Since any fixed moment.
    fn now(&self) -> Duration;

    fn random(&self) -> u32;

    /// Starts a task without waiting for it. Its events go to [`super::Downloader::provide`], later.
    fn start(&self, id: u32, task: Task);

    /// Stops a task, unless it has ended.
    fn abort(&self, id: u32);

    fn open(&self, path: &str) -> io::Result<HostFile>;

    fn list(&self, folder: &str) -> Vec<String>;

    /// Opens a file for writing and keeps what it holds. Makes it, and its folders, if need be.
    fn create(&self, path: &str) -> io::Result<Box<dyn Writer>>;

    /// Replaces any file at `to`, atomically. Makes its folder if need be.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, path: &str);
}

pub trait Writer {
    fn size(&self) -> io::Result<u64>;

    /// Writes all of `bytes`.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Waits until the bytes are on the disk.
    fn sync(&mut self) -> io::Result<()>;
}

/// Each yields its text as data and then ends, or fails. Only `get` yields a head first.
#[derive(Serialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Task {
    /// One request. It follows no redirect, and does not decode the body.
    Get { url: String, headers: Vec<(String, String)> },
    /// The token that the user has stored for an endpoint, or that is in this variable.
    Token { endpoint: String, variable: Option<String> },
    /// The standard output of `az`.
    AzureCli { arguments: Vec<String> },
}

pub enum Event {
    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    Data(Vec<u8>),
    End,
    /// The cause is shown to the user, so it must hold no address or credential.
    Failed(String),
}

/// What all jobs share.
pub struct Shared {
    pub machine: Box<dyn Machine>,
    pub memory: RefCell<Memory>,
    pub has_yielded: Cell<bool>,
    inboxes: RefCell<HashMap<u32, VecDeque<Event>>>,
    last_task: Cell<u32>,
    questions: RefCell<HashSet<String>>,
}

/// The sole right to ask a question whose answer all jobs need. Dropping it lets the next job in.
pub struct Turn<'a> {
    question: String,
    shared: &'a Shared,
}

/// A started task. Dropping it stops it.
pub struct Running {
    id: u32,
    shared: Rc<Shared>,
}

impl Shared {
    pub fn new(machine: Box<dyn Machine>) -> Self {
        let (memory, has_yielded, inboxes, last_task, questions) = Default::default();
        Shared { machine, memory, has_yielded, inboxes, last_task, questions }
    }

    pub fn start(self: &Rc<Self>, task: Task) -> Running {
        let id = self.last_task.get() + 1;
        self.last_task.set(id);
        self.inboxes.borrow_mut().insert(id, VecDeque::new());
        self.machine.start(id, task);
        Running { id, shared: self.clone() }
    }

    pub fn deliver(&self, task: u32, event: Event) {
        if let Some(inbox) = self.inboxes.borrow_mut().get_mut(&task) {
            inbox.push_back(event);
        }
    }

    pub async fn sleep(&self, duration: Duration) {
        let end = self.machine.now() + duration;
        poll_fn(|_| if self.machine.now() < end { Poll::Pending } else { Poll::Ready(()) }).await
    }

    pub async fn turn(&self, question: String) -> Turn<'_> {
        let is_ours = || self.questions.borrow_mut().insert(question.clone());
        poll_fn(|_| if is_ours() { Poll::Ready(()) } else { Poll::Pending }).await;
        Turn { question, shared: self }
    }

    /// Lets other jobs, and the driver, have a turn.
    pub async fn pause(&self) {
        let mut has_paused = false;
        self.has_yielded.set(true);
        poll_fn(|_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending })
            .await
    }
}

impl Running {
    /// `None` after `silence` without an event.
    pub async fn next(&self, silence: Duration) -> Option<Event> {
        let start = self.shared.machine.now();
        poll_fn(|_| match self.shared.inboxes.borrow_mut().get_mut(&self.id).and_then(VecDeque::pop_front) {
            None if self.shared.machine.now().saturating_sub(start) < silence => Poll::Pending,
            event => Poll::Ready(event),
        })
        .await
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.shared.questions.borrow_mut().remove(&self.question);
        self.shared.has_yielded.set(true);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.shared.inboxes.borrow_mut().remove(&self.id);
        self.shared.machine.abort(self.id);
    }
}
