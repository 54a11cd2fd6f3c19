//! A target that runs. A request to move it is answered at once; the host then calls [`Adapter::run`].

use std::{cell::RefCell, rc::Rc};

use serde::Deserialize;
use serde_json::{Value, json};
use wdbg_debugger::{
    Session,
    control::{Movement, Pace, Reason},
    inspect::{Handle, Page, Purpose, Result},
};

use super::{
    Adapter, CANNOT_RUN, Request,
    breakpoints::{ClientBreakpoints, data_id, exception_filters},
    event, frame_of,
    messages::Client,
    queries::{self, variable_fields},
};

/// The part of an adapter that can serve in an errand.
#[derive(Clone, Default)]
pub struct RunningAdapter {
    pub(super) client: Client,
    pub(super) breakpoints: Rc<RefCell<ClientBreakpoints>>,
}

/// The arguments of `launch` and `attach` that are about the session, and not about opening it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StartUp {
    no_debug: bool,
    stop_on_entry: bool,
    commands: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    thread_id: u32,
    granularity: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    expression: String,
    value: String,
    frame_id: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Watched {
    variables_reference: Option<u32>,
    name: String,
    frame_id: Option<u32>,
}

impl RunningAdapter {
    pub fn handle(&self, session: &mut Session, request: &Request) -> Vec<Value> {
        let result = match self.breakpoints.borrow_mut().handle(Some(session), self.client, request) {
            Some(result) => result,
            None if request.command == "threads" => Ok(queries::threads(session)),
            None if request.command == "cancel" => Ok(json!({})),
            None => Err("The target is running. Pause it first.".into()),
        };
        vec![request.response(result)]
    }
}

impl Adapter {
    pub fn for_errands(&self) -> RunningAdapter {
        RunningAdapter { client: self.client, breakpoints: self.breakpoints.clone() }
    }

    pub fn wants_to_run(&self) -> bool {
        self.movement.is_some()
    }

    /// Blocks until the target stops, and returns the events that say so.
    pub fn run(&mut self, session: &mut Session) -> Vec<Value> {
        if let Some((movement, thread_id)) = self.movement.take() {
            session.advance(movement, thread_id);
            self.announce_new_stop(session);
        }
        self.events.drain(..).collect()
    }

    pub(super) fn note_movement(&mut self, session: &Session, request: &Request) -> Result<Value> {
        let Step { thread_id, granularity } = request.arguments()?;
        let pace = if granularity.as_deref() == Some("instruction") { Pace::Instruction } else { Pace::Line };
        let movement = match request.command.as_str() {
            _ if !session.is_live() => return Err(CANNOT_RUN.into()),
            _ if !session.can_run() => return Err("The process has ended.".into()),
            "continue" => Movement::Continue,
            "next" => Movement::Over(pace),
            "stepIn" => Movement::Into(pace),
            "stepOut" => Movement::Out,
            _ if !session.can_run_backwards() => {
                return Err("Only a time-travel trace can run backwards.".into());
            }
            "stepBack" => Movement::Back(pace),
            _ => Movement::ContinueBackwards,
        };
        self.movement = Some((movement, thread_id));
        Ok(json!({ "allThreadsContinued": true }))
    }

    /// A process that has only just been launched or attached to goes on, unless the client wants it to wait.
    pub(super) fn start_live(&mut self, session: &mut Session) {
        let mut capabilities = live_capabilities();
        capabilities["supportsStepBack"] = session.can_run_backwards().into();
        self.events.push(event("capabilities", json!({ "capabilities": capabilities })));
        let StartUp { no_debug, stop_on_entry, commands } = std::mem::take(&mut self.start_up);
        if no_debug {
            self.breakpoints.take().remove_from(session);
        }
        self.announce_breakpoints(session);
        for line in commands.iter().filter(|it| !it.trim().is_empty()) {
            session.execute(line);
        }
        match session.last_stop().filter(|it| it.reason == Reason::Started) {
            Some(stop) if (no_debug || !stop_on_entry) && !session.can_run_backwards() => {
                self.movement = Some((Movement::Continue, stop.thread_id));
            }
            _ => self.announce_new_stop(session),
        }
    }

    pub(super) fn announce_new_stop(&mut self, session: &mut Session) {
        self.known_stops = session.stop_count();
        self.console_frame = None;
        let Some(reason) = session.last_stop().map(|it| it.reason.clone()) else { return };
        if let Reason::Exited(code) = reason {
            self.events.push(event("exited", json!({ "exitCode": code as i32 })));
        }
        if reason.is_final() {
            self.forget();
            return self.events.push(event("terminated", json!({})));
        }
        if matches!(reason, Reason::BreakIn | Reason::Exception { .. }) {
            session.select_own_code().ok();
        }
        self.announce_breakpoints(session);
        self.announce_stop(session);
    }

    pub(super) fn announce_breakpoints(&mut self, session: &mut Session) {
        self.events.extend(self.breakpoints.borrow_mut().changes(session, self.client));
    }

    /// The fields of a `stopped` event that differ from a dump's.
    pub(super) fn describe_stop(&self, session: &Session, body: &mut Value) {
        let (reason, description) = match session.last_stop().map(|it| &it.reason) {
            None | Some(Reason::Exception { .. }) => return,
            Some(Reason::Breakpoint(ids)) => {
                body["hitBreakpointIds"] = self.breakpoints.borrow().client_ids(ids).into();
                let is_data =
                    session.breakpoint_rows().iter().any(|it| ids.contains(&it.id) && it.access.is_some());
                if is_data {
                    ("data breakpoint", "Paused on data breakpoint")
                } else {
                    ("breakpoint", "Paused on breakpoint")
                }
            }
            Some(Reason::Started) => ("entry", "Paused on entry"),
            Some(Reason::Step | Reason::Arrived) => ("step", "Paused on step"),
            Some(Reason::Event(description)) => ("event", *description),
            Some(Reason::EndOfRecording) => ("pause", "The recording goes no further"),
            Some(_) => ("pause", "Paused"),
        };
        (body["reason"], body["description"]) = (reason.into(), description.into());
    }

    pub(super) fn assign(&mut self, session: &mut Session, asked: Assignment) -> Result<Value> {
        let frame = asked.frame_id.map_or(session.selection(), frame_of);
        let assignment = format!("{} = ({})", asked.expression, asked.value);
        session.inspect(&mut self.handles, frame, &assignment, Purpose::Watch, false)?;
        let variable = session.inspect(&mut self.handles, frame, &asked.expression, Purpose::Hover, false)?;
        let mut body = variable_fields(&variable);
        body["value"] = variable.value.into();
        self.invalidate("variables");
        Ok(body)
    }

    pub(super) fn data_breakpoint_info(&mut self, session: &mut Session, asked: Watched) -> Result<Value> {
        let variable = match asked.variables_reference {
            Some(parent) => {
                let page = Page {
                    has_properties: true,
                    has_items: true,
                    start: 0,
                    count: None,
                    is_hexadecimal: false,
                };
                session
                    .variables(&mut self.handles, Handle(parent), page)?
                    .into_iter()
                    .find(|it| it.name == asked.name)
            }
            None => {
                let frame = asked.frame_id.map_or(session.selection(), frame_of);
                Some(session.inspect(&mut self.handles, frame, &asked.name, Purpose::Hover, false)?)
            }
        };
        let fits = |&(address, size): &(u64, u64)| {
            size.is_power_of_two()
                && size <= session.processor().pointer_size()
                && address.is_multiple_of(size)
        };
        Ok(match variable.and_then(|it| it.storage).filter(fits) {
            Some((address, size)) => {
                json!({ "dataId": data_id(address, size), "description": asked.name, "accessTypes": ["write", "readWrite"] })
            }
            None => {
                json!({ "description": "A processor can watch only an aligned value in memory, no larger than a pointer." })
            }
        })
    }
}

pub fn live_capabilities() -> Value {
    json!({
        "supportsConditionalBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsLogPoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsInstructionBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsSteppingGranularity": true,
        "supportsSetExpression": true,
        "supportTerminateDebuggee": true,
        "exceptionBreakpointFilters": exception_filters(),
    })
}
