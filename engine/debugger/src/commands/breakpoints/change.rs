//! `bc`, `bd`, `be`, `br`, `bs` and `bsc`.

use super::{
    ids::{Id, IdList},
    unless_empty,
};
use crate::{
    args::Args,
    commands::{Run, execution::switches, run},
    error::{Error, Result},
    expression::Expression,
    script::Block,
};

pub fn state(name: &'static str, args: &mut Args) -> Result<Run> {
    let ids = IdList::parse(args)?;
    run(move |session, _| {
        for id in ids.select(session)? {
            let breakpoints = &mut session.set_up.breakpoints;
            match name {
                "bc" => drop(breakpoints.remove(id)),
                _ => drop(breakpoints.change(id, |breakpoint| breakpoint.is_enabled = name == "be")),
            }
        }
        Ok(())
    })
}

pub fn numbers(_: &str, args: &mut Args) -> Result<Run> {
    let mut pairs = Vec::new();
    while pairs.is_empty() || !args.is_at_end() {
        pairs.push((Id::parse(args)?, Id::parse(args)?));
    }
    run(move |session, out| {
        for (old, new) in &pairs {
            let (old, new) = (old.value(session)?, new.value(session)?);
            let breakpoints = &mut session.set_up.breakpoints;
            if breakpoints.get(new).is_some() {
                return Err(format!("There is already a breakpoint {new}.").into());
            }
            let breakpoint = breakpoints.remove(old).ok_or_else(|| missing(old))?;
            breakpoints.insert(new, breakpoint);
            out.line(format_args!("Breakpoint {old} renamed to {new}"))?;
        }
        Ok(())
    })
}

pub fn commands(name: &str, args: &mut Args) -> Result<Run> {
    let (id, mut guard) = (Id::parse(args)?, None);
    if name == "bsc" {
        let start = args.skip_space().position();
        Expression::parse(args)?;
        guard = Some(args.since(start).trim_end().to_owned());
    }
    let commands = unless_empty(Block::quoted(args)?);
    switches::expect_end(args)?;
    run(move |session, _| {
        let id = id.value(session)?;
        let changed = session
            .set_up
            .breakpoints
            .change(id, |it| (it.guard, it.commands) = (guard.clone(), commands.clone()));
        changed.ok_or_else(|| missing(id))
    })
}

fn missing(id: u32) -> Error {
    format!("There is no breakpoint {id}. Type bl for the list.").into()
}
