//! What the engine's thread and the pipe's share.

use std::{
    collections::{HashMap, VecDeque},
    process,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use futures::channel::{mpsc, oneshot};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc;
use wdbg_protocol::{
    Call, JsonRpc, Request, Response,
    sidecar::{Aside, Hello, Question},
};

/// The engine can print far faster than a window can show, so it pauses this many lines ahead.
const BACKLOG_LIMIT: usize = 2048;
/// How long the engine has to let go of its target once the editor is gone.
const LAST_WAIT: Duration = Duration::from_secs(10);

pub type Reply = oneshot::Sender<jsonrpc::Response>;

pub struct Job {
    pub request: Request,
    pub reply: Reply,
}

/// A response takes its turn among these, so that it follows its request's output.
pub enum Outgoing {
    Message(jsonrpc::Request),
    Response(Reply, jsonrpc::Response),
}

pub struct Link {
    pub hello: OnceLock<Hello>,
    outbox: mpsc::UnboundedSender<Outgoing>,
    /// Of the request that is being served. It changes only under the lock.
    is_cancelled: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// With whether each has been cancelled.
    waiting: VecDeque<(Job, bool)>,
    serving: Option<u32>,
    backlog: usize,
    last_question: i64,
    /// Only the questions that someone still waits for.
    answers: HashMap<i64, Option<jsonrpc::Result<Value>>>,
    is_closed: bool,
}

impl Link {
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Outgoing>) {
        let (outbox, receiver) = mpsc::unbounded();
        let (hello, is_cancelled, state, changed) = Default::default();
        (Arc::new(Link { hello, outbox, is_cancelled, state, changed }), receiver)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn wait_until(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), |it| !it.is_closed && !holds(it)).expect("no holder panics")
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }
}

/// The pipe's side.
impl Link {
    pub fn submit(&self, job: Job) {
        self.change(|state| state.waiting.push_back((job, false)));
    }

    pub fn hear(&self, aside: Aside) {
        self.change(|state| match aside {
            Aside::Cancel { id } => {
                state
                    .waiting
                    .iter_mut()
                    .for_each(|(job, is_cancelled)| *is_cancelled |= job.request.id == id);
                self.is_cancelled.fetch_or(state.serving == Some(id), Relaxed);
            }
            Aside::Shown { lines } => state.backlog = state.backlog.saturating_sub(lines),
        });
    }

    pub fn hear_answer(&self, response: jsonrpc::Response) {
        if let (jsonrpc::Id::Number(id), result) = response.into_parts() {
            self.change(|state| _ = state.answers.entry(id).and_modify(|it| *it = Some(result)));
        }
    }

    /// Cancels for good, and ends the program if the engine does not.
    pub fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.waiting.clear();
            self.is_cancelled.store(true, Relaxed);
        });
        thread::spawn(|| {
            thread::sleep(LAST_WAIT);
            process::exit(1);
        });
    }
}

/// The engine's side.
impl Link {
    /// `None` once the editor has gone.
    pub fn next_job(&self) -> Option<Job> {
        let mut state = self.wait_until(|it| !it.waiting.is_empty());
        let (job, is_cancelled) = state.waiting.pop_front()?;
        state.serving = Some(job.request.id);
        self.is_cancelled.store(is_cancelled, Relaxed);
        Some(job)
    }

    pub fn next_errand(&self) -> Option<Job> {
        let waiting = &mut self.state().waiting;
        let index = waiting.iter().position(|(job, _)| matches!(job.request.call, Call::Errand(_)))?;
        Some(waiting.remove(index)?.0)
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub fn withdraw_cancel(&self) {
        self.change(|state| self.is_cancelled.store(state.is_closed, Relaxed));
    }

    pub fn respond(&self, reply: Reply, response: &Response) {
        self.outbox.unbounded_send(Outgoing::Response(reply, recast(response))).ok();
    }

    pub fn notify(&self, notification: &impl Serialize) {
        self.outbox.unbounded_send(Outgoing::Message(recast(notification))).ok();
    }

    /// Counts lines as sent, and blocks until the editor is close enough behind.
    pub fn produce(&self, lines: usize) {
        self.state().backlog += lines;
        drop(self.wait_until(|it| it.backlog <= BACKLOG_LIMIT || self.is_cancelled()));
    }

    /// Blocks until the editor has answered, or the request is cancelled. The error is fit to show.
    pub fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T, String> {
        let mut state = self.state();
        state.last_question += 1;
        let id = state.last_question;
        state.answers.insert(id, None);
        drop(state);

        let mut message = json!(question);
        (message["jsonrpc"], message["id"]) = (json!(JsonRpc::Version), id.into());
        self.notify(&message);
        let answer =
            self.wait_until(|it| it.answers[&id].is_some() || self.is_cancelled()).answers.remove(&id);
        let answer = answer.flatten().ok_or("the request was cancelled")?.map_err(|error| error.message)?;
        Ok(T::deserialize(answer).or(Err("the editor's answer is malformed"))?)
    }
}

/// From our types for JSON-RPC to the library's.
fn recast<T: DeserializeOwned>(message: &impl Serialize) -> T {
    serde_json::from_value(json!(message)).expect("a JSON-RPC message")
}
