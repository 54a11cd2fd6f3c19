//! Which system and which processor commands act on: `||` and `.effmach`.

use wdbg_model::Arch;

use crate::{
    Session,
    args::Args,
    commands::{Run, run, threads::selector::Selector},
    error::{Error, Result},
    output::Output,
};

const OTHER_MACHINES: [&str; 7] = ["x86", "amd64", "arm", "arm64", "chpe", "ebc", "ia64"];

/// There is only ever one system, so `||s` has nothing to change.
pub fn select(_: &str, args: &mut Args) -> Result<Run> {
    let selector = Selector::parse(args)?;
    let switches = args.eat("s") || args.eat("S");
    run(move |session, out| {
        let is_one = !(switches && matches!(selector, Selector::All));
        let selected = selector.select(session, &[0], 0, 0)?.filter(|_| is_one);
        selected.ok_or(Error::Caret("Illegal debuggee error"))?;
        if switches { Ok(()) } else { show_target(session, out.text(".  0 ")) }
    })
}

pub fn show_target(session: &Session, out: &mut Output) -> Result {
    out.line(format_args!("{}: {}", session.target.kind, session.path))
}

pub fn effective(_: &str, args: &mut Args) -> Result<Run> {
    let wanted = args.word().filter(|word| !matches!(*word, "." | "#")).map(str::to_owned);
    if let Some(name) = &wanted
        && !OTHER_MACHINES.iter().any(|known| known.eq_ignore_ascii_case(name))
    {
        return Err(if name.starts_with('/') {
            Error::SYNTAX
        } else {
            format!("Unknown machine '{name}'").into()
        });
    }
    run(move |session, out| {
        let (own, description) = match session.arch() {
            Arch::X86 => ("x86", "x86 compatible (x86)"),
            Arch::X64 => ("amd64", "x64 (AMD64)"),
        };
        if let Some(other) = wanted.as_ref().filter(|name| !name.eq_ignore_ascii_case(own)) {
            return Err(format!(
                "This target can be shown only as {own}. Switching to {other}, as for a WoW64 process, is not supported yet."
            )
            .into());
        }
        out.line(format_args!("Effective machine: {description}"))
    })
}
