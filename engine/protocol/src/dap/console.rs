//! What the user types or points at: commands, watches and hovers.

use serde_json::{Value, json};
use wdbg_debugger::{
    Outcome, Session,
    inspect::{Failure, Purpose, Result},
    language::{Completion, CompletionKind},
};

use super::{
    Adapter, event, frame_of,
    messages::{Completions, Evaluate},
    queries::variable_fields,
};
use crate::typing::complete_with;

impl Adapter {
    pub(super) fn evaluate(&mut self, session: &mut Session, asked: Evaluate) -> Result<Value> {
        let purpose = match asked.context.as_deref() {
            Some("repl") => return self.enter(session, asked),
            Some("hover") => Purpose::Hover,
            _ => Purpose::Watch,
        };
        self.value(session, &asked, purpose)
    }

    fn value(&mut self, session: &mut Session, asked: &Evaluate, purpose: Purpose) -> Result<Value> {
        let frame = asked.frame_id.map_or(session.selection(), frame_of);
        let is_hexadecimal = asked.format.is_some_and(|it| it.hex);
        let variable =
            session.inspect(&mut self.handles, frame, &asked.expression, purpose, is_hexadecimal)?;
        let mut body = variable_fields(&variable);
        body["result"] = variable.value.into();
        Ok(body)
    }

    fn enter(&mut self, session: &mut Session, asked: Evaluate) -> Result<Value> {
        // A client that cannot follow `.frame` goes on naming its old frame, which must not undo the command.
        if let Some(id) = asked.frame_id.filter(|&id| self.console_frame.replace(id) != Some(id)) {
            self.select(session, id)?;
        }
        // In any other debugger's console, a variable's name shows its value.
        let asked = Evaluate { frame_id: None, ..asked };
        if !session.takes_as_command(&asked.expression) {
            let mut value = |purpose| session.without_downloads(|it| self.value(it, &asked, purpose));
            if let Ok(body) = value(Purpose::Hover) {
                return Ok(body);
            }
            // What is more than a hover may have assigned.
            if let Ok(body) = value(Purpose::Watch) {
                self.refresh(session);
                return Ok(body);
            }
        }
        let lines = asked.expression.trim_end().split('\n');
        let mut outcomes = lines.map(|line| session.execute(line.trim_end_matches('\r')));
        let outcome = outcomes.find(|it| *it != Outcome::Done);
        match outcome {
            Some(Outcome::Quit) => self.events.push(event("terminated", json!({}))),
            _ => self.refresh(session),
        }
        match outcome {
            Some(Outcome::Cancelled) => Err(Failure::Cancelled),
            _ => Ok(json!({ "result": "", "variablesReference": 0 })),
        }
    }

    pub(super) fn complete(&self, session: &mut Session, asked: Completions) -> Value {
        let index = asked.line.map_or(0, |line| line.saturating_sub(self.client.line(1)));
        let line = asked.text.lines().nth(index as usize).unwrap_or_default();
        let first = self.client.first_column();
        let found =
            complete_with(line, asked.column.saturating_sub(first), |line, at| session.complete(line, at));
        let target = |item: &Completion| {
            let kind = match item.kind {
                CompletionKind::Command => "function",
                CompletionKind::Switch => "property",
                CompletionKind::Module => "module",
                CompletionKind::Symbol => "field",
                CompletionKind::Register => "variable",
                CompletionKind::Alias => "value",
            };
            let (start, length) = (first + found.range.start, found.range.len());
            json!({ "label": item.text, "detail": item.detail, "type": kind, "start": start, "length": length })
        };
        json!({ "targets": Value::from_iter(found.items.iter().map(target)) })
    }
}
