//! `|`, `|s`, and commands that follow a process selector. There is only ever one process.

use super::{
    list,
    selector::{Selector, takes_switch},
};
use crate::{
    Session,
    args::Args,
    commands::{Command, Run, run},
    error::{Error, Result},
};

const ILLEGAL_PROCESS: Error = Error::Caret("Illegal process error");

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let selector = Selector::parse(args)?;
    if args.is_at_end() {
        return run(move |session, out| {
            let name =
                session.modules.program().map_or("?NoImage?", |program| out.shown_path(&program.info.path));
            let how = match session.last_stop() {
                None => "examine",
                Some(stop) if stop.reason.is_final() => "exited",
                Some(_) if session.was_launched() => "create",
                Some(_) => "attach",
            };
            out.line(format_args!(".  0\tid: {:x}\t{how}\tname: {name}", selected(session, &selector)?))
        });
    }
    let (row, name) = match takes_switch(args) {
        true if matches!(selector, Selector::All) => return Err(ILLEGAL_PROCESS),
        true => Command::take(&mut Args::new("|s")),
        // One selector is enough, and more would nest without limit.
        false => Command::take(args).filter(|(_, name)| !name.starts_with('|')),
    }
    .ok_or(Error::SYNTAX)?;
    let command = row.parse(name, args)?;
    run(move |session, out| {
        selected(session, &selector)?;
        command(session, out)
    })
}

/// The process's id, if it is the one selected.
fn selected(session: &Session, selector: &Selector) -> Result<u32> {
    let id = session.process_id().unwrap_or(0);
    selector.select(session, &[id], 0, 0)?.map(|_| id).ok_or(ILLEGAL_PROCESS)
}

pub fn parse_switch(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| list::switch(session, out, session.scope.thread))
}
