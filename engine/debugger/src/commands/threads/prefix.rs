//! Commands that follow a thread selector. Each has a row of its own, with its own needs and effects.

use super::{
    list::{self, Marks},
    selector::Selector,
};
use crate::{
    LineKind,
    args::Args,
    commands::{Command, Run, breakpoints, execution, run},
    error::{Error, Result},
    scope::Scope,
    script::Block,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let selector = Selector::parse(args)?;
    if args.is_at_end() {
        return run(move |session, out| list::show(session, out, &selector));
    }
    let (row, name) = take_command(args)?;
    let command = row.parse(name, args)?;
    // These act on threads rather than looking at one, so they get the selection itself.
    let mut own_rows = [super::ROWS, breakpoints::ROWS, execution::ROWS].into_iter().flatten();
    if !own_rows.any(|it| it.names == row.names) {
        return in_each_scope(matches!(selector, Selector::All) && name == "k", selector, command);
    }
    run(move |session, out| {
        session.set_up.selection = Some(selector.threads(session)?);
        let result = command(session, out);
        session.set_up.selection = None;
        result
    })
}

/// The selector stands inside a name such as `~e`, and before one such as `k`.
fn take_command(args: &mut Args) -> Result<(&'static Command, &'static str)> {
    let first = args.skip_space().rest().chars().next().unwrap_or_default();
    let name = format!("~{}", first.to_ascii_lowercase());
    if let Some(row) = super::ROWS.iter().find(|row| row.names[0] == name) {
        args.advance(1);
        return Ok((row, row.names[0]));
    }
    if Command::take(&mut Args::new(args.rest())).is_some_and(|(row, _)| row.takes_threads) {
        return Command::take(args).ok_or(Error::SYNTAX);
    }
    Err(execution::switches::unexpected(args))
}

fn in_each_scope(has_headings: bool, selector: Selector, command: Run) -> Result<Run> {
    run(move |session, out| {
        let (threads, marks) = (session.target.threads()?.threads(), Marks::of(session));
        for index in selector.threads(session)?.among(&threads) {
            if has_headings {
                out.end()?;
                list::status(session, out, &marks, index, &threads[index])?;
            }
            // One thread without registers should not hide the rest.
            match session.within(Scope::of_thread(index), |session| command(session, out)) {
                Err(Error::Message(message)) if has_headings => out.aside(LineKind::Error, message),
                result => result?,
            }
        }
        Ok(())
    })
}

/// `~e`. An error ends the commands for one thread only.
pub fn execute(_: &str, args: &mut Args) -> Result<Run> {
    let block = Block::rest_of_line(args);
    run(move |session, out| {
        let selection = session.take_selection_or_current();
        for index in selection.among(&session.target.threads()?.threads()) {
            Error::carry_on(session.within(Scope::of_thread(index), |session| block.run(session, out)))?;
        }
        Ok(())
    })
}
