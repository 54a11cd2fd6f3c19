//! Showing a source file in the editor: `lse`, `.open`, and a click on a source link.

use super::{
    files::{Current, NO_CURRENT_FILE, take_name},
    find::{Wanted, not_found},
    list::select_at,
};
use crate::{
    Action, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
};

pub fn current(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| match &session.source.current {
        Some(current) => open(out, current),
        None => out.line(NO_CURRENT_FILE),
    })
}

pub fn named(_: &str, args: &mut Args) -> Result<Run> {
    // A path may start with a slash, so only a dash makes a switch.
    let switch = args.skip_space().rest().starts_with('-').then(|| args.switch().ok_or(Error::SYNTAX));
    let module = match switch.transpose()?.as_deref() {
        Some("a") => return at_address(Expression::parse_address(args)?),
        Some("m") => Some(take_address_word(args)?),
        Some(_) => return Err(Error::SYNTAX),
        None => None,
    };
    let name = take_name(args)?;
    run(move |session, out| {
        session.source.forget_refusals();
        let recorded = match &module {
            Some(address) => {
                let module =
                    session.modules.at(session.address(address)?).ok_or("No module is at that address.")?;
                module.recorded_files(&name)
            }
            None => session.recorded_files(&name),
        };
        let wanted = recorded.first().map(|(module, path)| Wanted::recorded(path, Some(module)));
        let wanted = Wanted { typed: Some(&name), ..wanted.unwrap_or(Wanted::typed(&name)) };
        let file = session.find_source(out, &wanted)?.ok_or_else(|| not_found(&name))?;
        open(out, session.source.select(file, 1))
    })
}

/// A path that follows may start with `/` or `.`, which an expression would take for its own.
fn take_address_word(args: &mut Args) -> Result<Expression> {
    let mut word = Args::new(args.word().ok_or(Error::SYNTAX)?);
    Expression::parse(&mut word).ok().filter(|_| word.is_at_end()).ok_or(Error::SYNTAX)
}

fn at_address(address: Expression) -> Result<Run> {
    run(move |session, out| {
        session.source.forget_refusals();
        select_at(session, out, session.address(&address)?)?.map_or(Ok(()), |current| open(out, current))
    })
}

/// The line that it prints is all that a console can do, and most terminals make a link of it.
fn open(out: &mut Output, Current { file, focus, .. }: &Current) -> Result {
    out.source(format_args!("{}({focus})", file.path), &file.line(*focus)).end()?;
    out.act(Action::OpenSource { path: file.path.clone(), line: *focus });
    Ok(())
}

impl Session {
    /// Follows a [`crate::Link::Source`]. Returns what to tell the user if there is no such file.
    pub fn open_source(&mut self, path: &str, line: u32) -> Option<String> {
        self.source.forget_refusals();
        let out = &mut self.output();
        // The links in listings are to files that were found earlier, on a share too if the user named one.
        let wanted = match self.recorded_files(path).iter().find(|(_, recorded)| **recorded == *path) {
            Some((module, _)) => Wanted::recorded(path, Some(module)),
            None if self.source.has_found(path) => Wanted::typed(path),
            None => Wanted::recorded(path, None),
        };
        let found = self.find_source(out, &wanted);
        out.flush();
        let Some(file) = found.ok()? else { return Some(not_found(path)) };
        out.act(Action::OpenSource { path: file.path.clone(), line });
        self.source.select(file, line);
        None
    }
}
