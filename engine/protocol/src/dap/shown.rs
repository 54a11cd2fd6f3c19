//! Keeps what a client shows in step with the session.
//!
//! Many commands can outdate it: edits, `.reload`, `.cxr`, `.nvload`, `.srcpath`. Rather than know them all, the
//! adapter asks itself the client's questions again, and starts afresh if an answer differs.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use serde_json::{Value, json};
use wdbg_debugger::{Session, inspect::Failure};

use super::{Adapter, Request, event, id_of};

/// Past so many, it is cheaper to start afresh than to check.
const ANSWER_LIMIT: usize = 1000;

#[derive(Default)]
pub struct Shown {
    /// In the order of asking, so that a parent is renewed before its children. Each has its answer's hash.
    answers: Vec<(Request, u64)>,
    seen: HashSet<u64>,
}

impl Shown {
    pub fn note(&mut self, request: &Request, answer: &Value) {
        // No command waits for a client's list of modules, which changes whenever symbols load.
        if request.command != "modules"
            && self.answers.len() < ANSWER_LIMIT
            && self.seen.insert(hash((&request.command, &request.arguments, answer)))
        {
            self.answers.push((request.clone(), hash(answer)));
        }
    }
}

impl Adapter {
    /// Tells the client whatever a command has changed.
    pub(super) fn refresh(&mut self, session: &mut Session) {
        if self.known_stops != session.stop_count() {
            return self.announce_new_stop(session);
        }
        if session.is_live() && !session.can_run() {
            return;
        }
        self.announce_breakpoints(session);
        if self.selection.is_none() || self.is_outdated(session) {
            return self.announce_stop(session);
        }
        self.invalidate("variables");
        let selection = session.selection();
        if self.selection.is_some_and(|known| known.thread != selection.thread) {
            self.announce_thread(session, selection.thread, false);
        }
        if self.selection != Some(selection) {
            self.announce_selection(session);
        }
    }

    /// A stop is the one event upon which every client drops all that it has read.
    pub(super) fn announce_stop(&mut self, session: &mut Session) {
        let reads = self.shown.answers.iter().map(|it| &it.0).filter(|it| it.command == "readMemory");
        for Request { arguments, .. } in reads.filter(|_| self.client.supports_memory_event) {
            let (reference, offset) =
                (&arguments["memoryReference"], arguments["offset"].as_i64().unwrap_or(0));
            let range =
                json!({ "memoryReference": reference, "offset": offset, "count": arguments["count"] });
            self.events.push(event("memory", range));
        }
        self.forget();
        let (stopped, selected) = (session.stop().thread, session.selection().thread);
        self.announce_thread(session, stopped, true);
        if selected != stopped {
            self.announce_thread(session, selected, false);
        }
        self.announce_selection(session);
    }

    pub(super) fn forget(&mut self) {
        self.shown = Shown::default();
        self.handles.clear();
    }

    fn is_outdated(&mut self, session: &mut Session) -> bool {
        let answers = std::mem::take(&mut self.shown.answers);
        let differs = |(request, old): &(Request, u64)| match self.query(session, request) {
            Ok(answer) => hash(answer) != *old,
            // The next command's check makes up for it.
            Err(Failure::Cancelled) => false,
            Err(Failure::Message(_)) => true,
        };
        let is_outdated = answers.len() == ANSWER_LIMIT || answers.iter().any(differs);
        self.shown.answers = answers;
        is_outdated
    }

    fn announce_thread(&mut self, session: &Session, thread: usize, is_for_all: bool) {
        let stop = session.stop();
        let exception = stop.exception.filter(|_| stop.thread == thread);
        let mut body = json!({
            "reason": if exception.is_some() { "exception" } else { "pause" },
            "description": exception.as_ref().map_or("Paused", |it| &it.name),
            "text": exception.as_ref().map(|it| &it.description),
            "threadId": session.thread_id(thread),
            "allThreadsStopped": is_for_all,
            "preserveFocusHint": thread != session.selection().thread,
        });
        if stop.thread == thread {
            self.describe_stop(session, &mut body);
        }
        self.events.push(event("stopped", body));
    }

    fn announce_selection(&mut self, session: &mut Session) {
        let selection = *self.selection.insert(session.selection());
        let thread = session.thread_id(selection.thread);
        self.events.push(event("frameSelected", json!({ "threadId": thread, "frameId": id_of(selection) })));
    }

    /// Watches are not checked here, since they may have effects. This makes the client evaluate them again.
    pub(super) fn invalidate(&mut self, area: &str) {
        if self.client.supports_invalidated_event {
            self.events.push(event("invalidated", json!({ "areas": [area] })));
        }
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
