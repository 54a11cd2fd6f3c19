//! `|s`, and commands that follow a process selector. There is only ever one process.

use super::{
    list,
    selector::{Selector, takes_switch},
};
use crate::{
    args::Args,
    commands::{Command, Run, run, target},
    error::{Error, Result},
};

const ILLEGAL_PROCESS: Error = Error::Caret("Illegal process error");

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    let mut ahead = Args::new(args.rest());
    if Selector::parse(&mut ahead).is_err() || ahead.is_at_end() {
        return target::process::status(name, args);
    }
    let selector = Selector::parse(args)?;
    let (row, name) = match takes_switch(args) {
        true if matches!(selector, Selector::All) => return Err(ILLEGAL_PROCESS),
        true => Command::take(&mut Args::new("|s")),
        // One selector is enough, and more would nest without limit.
        false => Command::take(args).filter(|(_, name)| !name.starts_with('|')),
    }
    .ok_or(Error::SYNTAX)?;
    let command = row.parse(name, args)?;
    run(move |session, out| {
        selector.select(session, &[session.process_id().unwrap_or(0)], 0, 0)?.ok_or(ILLEGAL_PROCESS)?;
        command(session, out)
    })
}

pub fn parse_switch(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| list::switch(session, out, session.scope.thread))
}
