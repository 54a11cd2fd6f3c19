//! Which system and which processor commands act on: `||` and `.effmach`.

use wdbg_model::{Arch, Connection};

use crate::{
    Session,
    args::Args,
    commands::{Run, run, threads::selector::Selector},
    error::{Error, Result},
    output::Output,
};

const MACHINES: [&str; 7] = ["x86", "amd64", "arm", "arm64", "chpe", "ebc", "ia64"];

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
    let is_process = session.is_live() && !session.can_run_backwards();
    let place = match &session.control.connection {
        Some(Connection::Gdb { address, .. }) => address,
        Some(Connection::Kernel { connection }) => &connection.to_string(),
        Some(Connection::KernelProfile { profile }) => profile,
        Some(Connection::DbgengKernel { connection, .. }) => {
            &connection.as_ref().map_or("<Local>".into(), ToString::to_string)
        }
        _ if is_process => "<Local>",
        _ => &session.path,
    };
    out.line(format_args!("{}: {place}", session.target.kind))
}

pub fn effective(_: &str, args: &mut Args) -> Result<Run> {
    let wanted = args.word().map(str::to_lowercase);
    match wanted.as_deref() {
        None | Some("." | "#") => {}
        Some(name) if MACHINES.contains(&name) => {}
        Some(name) if name.starts_with('/') => return Err(Error::SYNTAX),
        Some(name) => return Err(format!("Unknown machine '{name}'").into()),
    }
    run(move |session, out| {
        let other = session.other_side.as_ref().map(|it| names(it.arch).0);
        match wanted.as_deref() {
            Some(".") if session.is_guest() => session.switch_sides(),
            Some("#") if session.arch() != session.first_arch => session.switch_sides(),
            name @ Some(_) if name == other => session.switch_sides(),
            Some(name) if MACHINES.contains(&name) && name != names(session.arch()).0 => {
                return Err(format!("This process has no {name} side. Only a WoW64 process has two.").into());
            }
            _ => {}
        }
        out.line(format_args!(
            "Effective machine: {}",
            session.target.unknown_processor.unwrap_or(names(session.arch()).1)
        ))
    })
}

/// What `.effmach` takes, and what it prints.
pub fn names(arch: Arch) -> (&'static str, &'static str) {
    match arch {
        Arch::X86 => ("x86", "x86 compatible (x86)"),
        Arch::X64 => ("amd64", "x64 (AMD64)"),
        Arch::Arm64 => ("arm64", "ARM 64-bit (AArch64) (arm64)"),
    }
}
