//! A debug adapter over a session that others may be using too.
//!
//! Its host opens the session, numbers the messages, turns output into events and serves `cancel`. Besides the
//! protocol's requests it takes two of its own: `selectFrame` makes a frame the one that commands act on, and
//! `refresh` says that a command has run elsewhere. The event `frameSelected` says where a command has gone.

mod breakpoints;
mod console;
mod messages;
mod queries;
mod running;
mod shown;

use std::{cell::RefCell, rc::Rc};

pub use messages::{Request, event, output_events};
pub use running::RunningAdapter;
use serde_json::{Value, json};
use wdbg_debugger::{
    Session,
    control::Movement,
    inspect::{Failure, FrameId, Handles, Result, SourceFile},
};

use self::{
    breakpoints::ClientBreakpoints,
    messages::{Client, OfFrame},
    running::{StartUp, live_capabilities},
    shown::Shown,
};

const CANNOT_RUN: &str = "A dump is a picture of one moment, so it cannot run or step. Select a frame in the call stack to see a caller.";

const GREETING: &str = "Type a WinDbg command, such as !analyze -v or .help, or the name of a variable.\n";

/// Gives the absolute path by which the client reaches a file of the session's, if it can.
type Resolve = dyn Fn(&str) -> Option<String>;

pub struct Adapter {
    resolve: Box<Resolve>,
    client: Client,
    is_configured: bool,
    handles: Handles,
    /// The files that are not on this machine. A reference is an index from one.
    sources: Vec<SourceFile>,
    shown: Shown,
    /// The frame that the client knows to be selected. `None` until it has been told of the stop.
    selection: Option<FrameId>,
    /// The frame that the client's last command named.
    console_frame: Option<u32>,
    breakpoints: Rc<RefCell<ClientBreakpoints>>,
    start_up: StartUp,
    is_launched: bool,
    /// What the client has asked for, and of which thread, until the host calls [`Adapter::run`].
    movement: Option<(Movement, u32)>,
    /// The session's count of stops when the client was last told of one.
    known_stops: u32,
    /// To follow the response.
    events: Vec<Value>,
}

impl Adapter {
    pub fn new<P: Into<Option<String>>>(resolve: impl Fn(&str) -> P + 'static) -> Self {
        Adapter {
            resolve: Box::new(move |path| resolve(path).into()),
            client: Client::default(),
            is_configured: false,
            handles: Handles::default(),
            sources: Vec::new(),
            shown: Shown::default(),
            selection: None,
            console_frame: None,
            breakpoints: Rc::default(),
            start_up: StartUp::default(),
            is_launched: false,
            movement: None,
            known_stops: 0,
            events: Vec::new(),
        }
    }

    /// The response, and then any events.
    pub fn handle(&mut self, mut session: Option<&mut Session>, request: &Request) -> Vec<Value> {
        let result = self.dispatch(session.as_deref_mut(), request);
        session.inspect(|it| it.show_warnings());
        [request.response(result)].into_iter().chain(self.events.drain(..)).collect()
    }

    fn dispatch(&mut self, mut session: Option<&mut Session>, request: &Request) -> Result<Value> {
        if let Some(result) =
            self.breakpoints.borrow_mut().handle(session.as_deref_mut(), self.client, request)
        {
            return result;
        }
        match (request.command.as_str(), session) {
            ("initialize", session) => {
                (self.client, self.is_configured, self.is_launched) = (request.arguments()?, false, false);
                (self.selection, self.console_frame) = (None, None);
                self.breakpoints = Rc::default();
                self.events.push(event("initialized", json!({})));
                return Ok(capabilities(session.is_none_or(|it| it.is_live())));
            }
            ("cancel", _) => {}
            ("disconnect", session) => {
                if let Some(session) = session {
                    self.breakpoints.take().remove_from(session);
                    session.leave_target(request.arguments["terminateDebuggee"].as_bool());
                }
                self.forget();
            }
            ("configurationDone", session) => {
                self.is_configured = true;
                session.into_iter().for_each(|session| self.start(session));
            }
            (_, None) => return Err("No dump is open.".into()),
            ("continue" | "next" | "stepIn" | "stepOut" | "stepBack" | "reverseContinue", Some(session)) => {
                return self.note_movement(session, request);
            }
            // It has stopped by itself meanwhile.
            ("pause", Some(session)) if session.is_live() => {}
            // The error keeps a client from taking the target to be running.
            ("restartFrame" | "goto" | "pause", Some(session)) if !session.is_live() => {
                return Err(CANNOT_RUN.into());
            }
            ("launch" | "attach", Some(session)) => {
                (self.start_up, self.is_launched) = (request.arguments()?, true);
                self.start(session);
            }
            ("setExpression", Some(session)) => return self.assign(session, request.arguments()?),
            ("dataBreakpointInfo", Some(session)) => {
                return self.data_breakpoint_info(session, request.arguments()?);
            }
            ("selectFrame", Some(session)) => {
                self.select(session, request.arguments::<OfFrame>()?.frame_id)?
            }
            ("refresh", Some(session)) => self.refresh(session),
            ("evaluate", Some(session)) => return self.evaluate(session, request.arguments()?),
            ("completions", Some(session)) => return Ok(self.complete(session, request.arguments()?)),
            ("source", Some(session)) => return self.source_text(session, request.arguments()?),
            (_, Some(session)) => {
                let answer = self.query(session, request)?;
                self.shown.note(request, &answer);
                return Ok(answer);
            }
        }
        Ok(json!({}))
    }

    /// Clients send `launch` and `configurationDone` in either order.
    fn start(&mut self, session: &mut Session) {
        if !self.is_configured || session.is_live() && !self.is_launched {
            return;
        }
        self.events.push(event("output", json!({ "category": "console", "output": GREETING })));
        if session.is_live() {
            return self.start_live(session);
        }
        self.announce_breakpoints(session);
        // If the stack cannot be walked, the client hears why when it asks for it.
        session.select_own_code().ok();
        self.announce_stop(session);
    }

    fn select(&mut self, session: &mut Session, id: u32) -> Result<()> {
        let (before, frame) = (session.selection(), frame_of(id));
        session.select(frame)?;
        self.selection = Some(frame);
        // The thread that was left has lost any context that was set for it.
        if before.thread != frame.thread {
            self.refresh(session);
        }
        Ok(())
    }
}

/// It is worked out from the two numbers, and so stays the same from one stop to the next.
fn id_of(frame: FrameId) -> u32 {
    ((frame.thread << 16 | frame.number.min(0xffff)) as u32).wrapping_add(1)
}

fn frame_of(id: u32) -> FrameId {
    let id = id.wrapping_sub(1) as usize;
    FrameId { thread: id >> 16, number: id & 0xffff }
}

fn unknown(request: &Request) -> Failure {
    Failure::Message(format!("This debugger has no request '{}'.", request.command))
}

fn capabilities(may_run: bool) -> Value {
    let mut all = json!({
        "supportsConfigurationDoneRequest": true,
        "supportsDelayedStackTraceLoading": true,
        "supportsEvaluateForHovers": true,
        "supportsClipboardContext": true,
        "supportsValueFormattingOptions": true,
        "supportsCompletionsRequest": true,
        "completionTriggerCharacters": [".", "!", "@", "$"],
        "supportsExceptionInfoRequest": true,
        "supportsModulesRequest": true,
        "supportsReadMemoryRequest": true,
        "supportsDisassembleRequest": true,
        "supportsCancelRequest": true,
    });
    if let (Value::Object(all), Value::Object(live), true) = (&mut all, live_capabilities(), may_run) {
        all.extend(live);
    }
    all
}
