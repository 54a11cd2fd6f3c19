//! Where source files are sought: `.srcpath`, `.srcfix` and `.srcnoisy`.

use std::io::ErrorKind;

use super::SourceView;
use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run, symbols::path::take_path},
    error::Result,
    expression::Expression,
    output::Output,
};

pub const FOLDER_NOISE: u64 = 1;
pub const SERVER_NOISE: u64 = 2;

impl SourceView {
    pub(super) fn extend_path(&mut self, text: &str) {
        let elements = text.split(';').map(|it| it.trim().trim_matches('"')).filter(|it| !it.is_empty());
        for element in elements {
            if !self.path.iter().any(|it| it == element || is_server(it) && is_server(element)) {
                self.path.push(element.to_owned());
            }
        }
        self.found.take();
    }

    /// Elements with a star, such as `srv*`, are no folders.
    pub(super) fn folders(&self) -> impl Iterator<Item = &String> {
        self.path.iter().filter(|element| !element.contains('*'))
    }

    pub(super) fn agrees_to_all_servers(&self) -> bool {
        self.path.iter().any(|element| is_server(element))
    }
}

fn is_server(element: &str) -> bool {
    element.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("srv*"))
}

pub fn set(_: &str, args: &mut Args) -> Result<Run> {
    let appends = args.eat("+");
    let text = Some(take_path(args).to_owned()).filter(|text| !text.is_empty());
    run(move |session, out| {
        change(session, out, appends || text.is_none(), text.as_deref().unwrap_or_default())
    })
}

pub fn fix(_: &str, args: &mut Args) -> Result<Run> {
    let appends = args.eat("+");
    let text = format!("SRV*;{}", args.text());
    run(move |session, out| change(session, out, appends, &text))
}

fn change(session: &mut Session, out: &mut Output, appends: bool, text: &str) -> Result {
    let view = &mut session.source;
    if !appends {
        view.path.clear();
    }
    view.extend_path(text);
    let path = if view.path.is_empty() { "<empty>".to_owned() } else { view.path.join(";") };
    out.line(format_args!("Source search path is: {path}"))?;
    for folder in view.folders() {
        let opened = session.host.open(&session.modules.store().local_path(folder));
        if !opened.is_err_and(|error| error.kind() == ErrorKind::IsADirectory) {
            out.aside(LineKind::Notice, format_args!("WARNING: Inaccessible path: '{folder}'"));
        }
    }
    Ok(())
}

pub fn noisy(_: &str, args: &mut Args) -> Result<Run> {
    let level = args.optional(Expression::parse)?;
    run(move |session, out| {
        match session.evaluate_if_given(&level)? {
            Some(level @ 4..) => return Err(format!("Invalid !srcnoisy setting {level:x}").into()),
            Some(level) => session.source.noise = level,
            None => {}
        }
        let state = |bit| if session.source.noise & bit == 0 { "off" } else { "on" };
        out.line(format_args!("Noisy source output: {}", state(FOLDER_NOISE)))?;
        out.line(format_args!("Noisy source server output: {}", state(SERVER_NOISE)))?;
        out.line("Filter out everything but source server output: on")
    })
}
