//! `!error` and `!gle`.

use wdbg_model::Thread;

use super::or_warn;
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    windows::{
        Capture,
        codes::{self, Family},
        missing,
    },
};

pub fn explain(_: &str, args: &mut Args) -> Result<Run> {
    let (code, flags) = (Expression::parse(args)?, args.optional(Expression::parse)?);
    run(move |session, out| {
        let code = session.evaluate(&code)? as u32;
        let is_status = session.evaluate_if_given(&flags)?.is_some_and(|flags| flags & 1 != 0);
        out.line(format_args!("Error code: {}", if is_status { as_status(code) } else { as_any(code) }))
    })
}

pub fn last(_: &str, args: &mut Args) -> Result<Run> {
    let is_for_all = match args.switch().as_deref() {
        Some("all") => true,
        Some(_) => return Err(Error::SYNTAX),
        None => false,
    };
    run(move |session, out| {
        if !is_for_all {
            return show_last(session, out, &session.thread()?);
        }
        for (index, thread) in session.target.threads()?.numbered() {
            out.text("Last error for thread ").link(index, format_args!("~{index}s")).line(":")?;
            let shown = show_last(session, out, &thread);
            or_warn(out, shown)?;
            out.end()?;
        }
        Ok(())
    })
}

fn show_last(session: &Session, out: &mut Output, thread: &Thread) -> Result {
    let teb = session.teb_at(thread.teb)?;
    let read = |field| teb.number(field).ok_or_else(|| missing("The rest of the TEB", Capture::FullMemory));
    out.line(format_args!("LastErrorValue: {}", as_any(read("LastErrorValue")? as u32)))?;
    out.line(format_args!("LastStatusValue: {}", as_status(read("LastStatusValue")? as u32)))
}

fn as_any(code: u32) -> String {
    let family = if code >> 31 == 0 { Family::Win32 } else { Family::Hresult };
    let (family, text) =
        codes::explain(code).map_or((family, UNKNOWN.into()), |it| (it.family, it.to_string()));
    format!("({}) {} ({code}) - {text}", family.name(), hex(code))
}

fn as_status(code: u32) -> String {
    format!(
        "(NTSTATUS) {} - {}",
        hex(code),
        Family::Status.explain(code).map_or(UNKNOWN.into(), |it| it.to_string())
    )
}

const UNKNOWN: &str = "<Unable to get error code text>";

fn hex(code: u32) -> String {
    if code == 0 { "0".into() } else { format!("{code:#x}") }
}
