//! What commands print: lines of text, parts of which are links.

use std::{collections::HashSet, fmt::Display, mem, rc::Rc};

use serde::Serialize;
use ts_rs::TS;
use wdbg_model::{Notice, Notices};
use wdbg_symbols::SourceLine;

use crate::{Action, Frontend, error::Result};

/// A line holds no control character but the tab, so text from a dump cannot forge lines or drive a terminal.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Line {
    pub kind: LineKind,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum LineKind {
    Text,
    /// The prompt and the command that is about to run.
    Echo,
    Notice,
    Error,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Span {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub link: Option<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Link {
    /// Made of our own words and of numbers, never of text from the target.
    Command { command: String },
    /// The path is as on the build machine.
    Source { path: String, line: u32 },
}

impl Line {
    pub fn new(kind: LineKind, text: impl Display) -> Self {
        Line { kind, spans: vec![Span { text: printable(text), link: None }] }
    }
}

/// The output of one command line.
pub struct Output {
    frontend: Rc<dyn Frontend>,
    notices: Notices,
    shown_warnings: HashSet<String>,
    spans: Vec<Span>,
}

impl Output {
    pub fn new(frontend: Rc<dyn Frontend>, notices: Notices) -> Self {
        Output { frontend, notices, shown_warnings: HashSet::new(), spans: Vec::new() }
    }

    pub fn text(&mut self, text: impl Display) -> &mut Self {
        match self.spans.last_mut() {
            Some(Span { text: last, link: None }) => last.push_str(&printable(text)),
            _ => self.spans.push(Span { text: printable(text), link: None }),
        }
        self
    }

    /// Text that runs `command` when clicked.
    pub fn link(&mut self, text: impl Display, command: impl Display) -> &mut Self {
        self.spans
            .push(Span { text: printable(text), link: Some(Link::Command { command: command.to_string() }) });
        self
    }

    /// Text that opens a source file when clicked.
    pub fn source(&mut self, text: impl Display, source: &SourceLine) -> &mut Self {
        let link = Link::Source { path: source.path.to_string(), line: source.line };
        self.spans.push(Span { text: printable(text), link: Some(link) });
        self
    }

    /// Ends the line. Every command prints as it goes, so this is also where most learn of a cancel.
    pub fn end(&mut self) -> Result {
        self.frontend.check_cancelled()?;
        self.show_notices();
        self.frontend.show(Line { kind: LineKind::Text, spans: mem::take(&mut self.spans) });
        Ok(())
    }

    pub fn line(&mut self, text: impl Display) -> Result {
        self.text(text).end()
    }

    /// A whole line of another kind, above the one being built.
    pub fn aside(&mut self, kind: LineKind, text: impl Display) {
        self.show_notices();
        self.frontend.show(Line::new(kind, text));
    }

    pub fn act(&mut self, action: Action) {
        self.frontend.act(action);
    }

    pub fn show_notices(&mut self) {
        for notice in self.notices.take() {
            match notice {
                Notice::Warning(text) if self.shown_warnings.insert(text.clone()) => {
                    self.frontend.show(Line::new(LineKind::Notice, format_args!("*** WARNING: {text}")))
                }
                Notice::Warning(_) => {}
                Notice::Trace(step) => self.frontend.show(Line::new(LineKind::Text, step)),
            }
        }
    }
}

pub fn printable(text: impl Display) -> String {
    let is_unsafe = |c: char| c.is_control() && c != '\t';
    let text = text.to_string();
    if text.contains(is_unsafe) { text.replace(is_unsafe, ".") } else { text }
}
