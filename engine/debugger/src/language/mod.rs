//! Help while typing, from the command table: diagnostics, hover and completion. Offsets count bytes.

mod suggestion;

use std::ops::Range;

use serde::Serialize;
pub use suggestion::suggest;
use ts_rs::TS;

use crate::{Command, Session, args::Args, commands::commands};

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Completions {
    /// What an item replaces. It ends at the cursor.
    pub range: Range<usize>,
    pub items: Vec<Completion>,
    /// Whether more would fit than are listed.
    pub is_partial: bool,
}

#[derive(Debug, Serialize, TS)]
pub struct Completion {
    pub text: String,
    pub kind: CompletionKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum CompletionKind {
    Command,
    Switch,
    Module,
    Symbol,
    Register,
    Alias,
}

#[derive(Debug, Serialize, TS)]
pub struct Hover {
    pub range: Range<usize>,
    /// Made of the table's words only.
    pub markdown: String,
}

#[derive(Debug, Serialize, TS)]
pub struct Diagnostic {
    pub range: Range<usize>,
    pub message: String,
}

/// Where the first word of each line starts, and the rest of that line.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(move |line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}

pub fn diagnose(text: &str) -> Vec<Diagnostic> {
    let unknown = lines(text).filter(|(_, line)| Command::take(&mut Args::new(line)).is_none());
    let report = |(start, line): (usize, &str)| Diagnostic {
        range: start..start + line.len(),
        message: "There is no such command.".into(),
    };
    unknown.map(report).collect()
}

pub fn hover(text: &str, cursor: usize) -> Option<Hover> {
    let (start, line) = lines(text).take_while(|&(start, _)| start <= cursor).last()?;
    let (command, name) = Command::take(&mut Args::new(line))?;
    let range = start..start + name.len();
    range.contains(&cursor).then(|| Hover { range, markdown: command.help.into() })
}

pub fn complete(text: &str, cursor: usize) -> Completions {
    let typed = text[..cursor].rsplit([';', '\n']).next().unwrap_or_default().trim_start();
    let named = commands().flat_map(|command| command.names.iter().map(move |name| (command, name)));
    let items = named.filter(|(_, name)| name.starts_with(typed)).map(|(command, &name)| Completion {
        text: name.into(),
        kind: CompletionKind::Command,
        detail: command.help.into(),
    });
    Completions { range: cursor - typed.len()..cursor, items: items.collect(), is_partial: false }
}

impl Session {
    /// Neither downloads nor changes what any command will print.
    pub fn complete(&mut self, line: &str, cursor: usize) -> Completions {
        complete(line, cursor)
    }
}
