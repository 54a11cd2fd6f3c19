//! `.thread`, `.process` and `.context`.

use super::warn;
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
};

const NO_USER_MODULES: &str =
    "The modules of a user process are not loaded in a kernel session. !peb lists them.";

/// Whether /p and /r were given. Pages in transition are always read, which is all else that /p and /P ask for.
fn switches(args: &mut Args) -> Result<(bool, bool)> {
    let (mut has_process, mut reloads) = (false, false);
    while let Some(switch) = args.switch() {
        match &*switch {
            "p" => has_process = true,
            "r" => reloads = true,
            "i" => {
                return Err(
                    "/i is not supported. .process shows a process's memory at once, and bp /p stops in it."
                        .into(),
                );
            }
            "w" => return Err("The 32-bit context of a thread in a kernel is not supported.".into()),
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok((has_process, reloads))
}

/// Zero is the same as nothing.
fn given(session: &Session, argument: &Option<Expression>) -> Result<Option<u64>> {
    Ok(argument.as_ref().map(|it| session.address(it)).transpose()?.filter(|&it| it != 0))
}

pub fn thread(_: &str, args: &mut Args) -> Result<Run> {
    let ((has_process, reloads), address) = (switches(args)?, args.optional(Expression::parse)?);
    run(move |session, out| {
        let address = given(session, &address)?;
        match address {
            Some(address) => {
                let registers = session.registers_of(&session.kernel_thread(address)?)?;
                session.scope.set_context(registers, false);
            }
            None => (session.scope.context, session.scope.frame) = (None, 0),
        }
        session.scope.implicit_thread = address;
        let thread = session.current_thread()?;
        out.line(format_args!("Implicit thread is now {}", session.arch().format(thread)))?;
        if has_process {
            switch_process(session, out, address.and_then(|it| session.process_of(it)), reloads)?;
        }
        Ok(())
    })
}

pub fn process(_: &str, args: &mut Args) -> Result<Run> {
    let ((_, reloads), address) = (switches(args)?, args.optional(Expression::parse)?);
    run(move |session, out| switch_process(session, out, given(session, &address)?, reloads))
}

fn switch_process(session: &mut Session, out: &mut Output, chosen: Option<u64>, reloads: bool) -> Result {
    let process = chosen.map_or_else(|| own_process(session), Ok)?;
    session.view_memory_of(process)?;
    session.implicit_process = chosen;
    out.line(format_args!("Implicit process is now {}", session.arch().format(process)))?;
    if reloads {
        warn(out, NO_USER_MODULES);
    }
    Ok(())
}

fn own_process(session: &Session) -> Result<u64> {
    let process = session.current_processor()?.thread.and_then(|it| session.process_of(it));
    Ok(process.ok_or("Unable to get the current process data")?)
}

pub fn page_tables(_: &str, args: &mut Args) -> Result<Run> {
    let root = args.optional(Expression::parse)?;
    run(move |session, out| match session.evaluate_if_given(&root)? {
        Some(0) => session.view_memory_of(own_process(session)?),
        Some(root) => session.set_page_tables(root),
        None => {
            let root = session.target.paging().map_or(0, |it| it.root());
            out.line(format_args!("User-mode page directory base is {root:x}"))
        }
    })
}
