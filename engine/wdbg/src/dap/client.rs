//! The editor at the other end of the pipes, as a session's front end.

use std::{
    cell::{Cell, RefCell},
    io::{self, Write},
    rc::Rc,
};

use serde_json::{Value, json};
use wdbg_debugger::{Errand, Line};
use wdbg_protocol::dap::{RunningAdapter, event, output_events};

use super::input::Input;
use crate::host::Ui;

const LINES_PER_EVENT: usize = 512;

pub struct Client {
    input: Rc<Input>,
    output: Rc<Pipe>,
    pending: RefCell<Vec<Line>>,
    /// Serves the requests that come while the target runs. Without it, they wait.
    pub errands: RefCell<Option<RunningAdapter>>,
}

#[derive(Default)]
struct Pipe {
    last_seq: Cell<u32>,
}

impl Pipe {
    fn send(&self, mut message: Value) {
        self.last_seq.update(|it| it + 1);
        message["seq"] = self.last_seq.get().into();
        let (text, mut out) = (message.to_string(), io::stdout().lock());
        // A client that has gone also closes the input, which ends the program.
        write!(out, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| out.flush()).ok();
    }
}

impl Client {
    pub fn new(input: Rc<Input>) -> Self {
        Client { input, output: Rc::default(), pending: RefCell::default(), errands: RefCell::default() }
    }

    /// After any output that is waiting.
    pub fn send_all(&self, messages: Vec<Value>) {
        output_events(&self.pending.take()).chain(messages).for_each(|it| self.output.send(it));
    }

    fn flush(&self) {
        self.send_all(Vec::new());
    }
}

/// The protocol has no way to clear a console or open a file, and the adapter reports a quit itself.
impl Ui for Client {
    fn is_cancelled(&self) -> bool {
        self.input.cancels().is_cancelled()
    }

    fn withdraw_cancel(&self) {
        self.input.cancels().set_cancelled(false);
    }

    fn running(&self, is_running: bool) {
        if is_running && self.errands.borrow().is_some() {
            self.send_all(vec![event("continued", json!({ "threadId": 0, "allThreadsContinued": true }))]);
        }
    }

    fn while_running(&self) -> Option<Errand> {
        self.flush();
        let (adapter, output) = (self.errands.borrow().clone()?, self.output.clone());
        let request = self.input.next_unless("disconnect")?;
        if request.command == "pause" {
            self.input.cancels().set_cancelled(true);
            output.send(request.response(Ok(json!({}))));
            return None;
        }
        Some(Box::new(move |session| {
            adapter.handle(session, &request).into_iter().for_each(|it| output.send(it))
        }))
    }

    fn progress(&self, _: &str) {
        self.flush();
    }

    fn downloading(&self, _: bool) {
        self.flush();
    }

    fn show(&self, line: Line) {
        self.pending.borrow_mut().push(line);
        if self.pending.borrow().len() >= LINES_PER_EVENT {
            self.flush();
        }
    }
}
