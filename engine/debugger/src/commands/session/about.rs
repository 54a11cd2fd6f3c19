//! `version` and `vercommand`.

use wdbg_model::Connection;
use wdbg_symstore::redact;

use crate::{
    Session,
    args::Args,
    commands::{
        Run, run,
        target::{machine, system},
    },
    error::Result,
    output::Output,
};

pub fn version(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        if session.target.system().is_ok() {
            system::show_all(session, out)?;
        }
        machine::show_target(session, out)?;
        out.end()?;
        out.line(concat!("wdbg version ", env!("CARGO_PKG_VERSION")))?;
        out.end()?;
        show_command_line(session, out)
    })
}

pub fn command_line(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| show_command_line(session, out))
}

/// An editor starts its sessions with no command line, so this is the one that would start the same session.
fn show_command_line(session: &Session, out: &mut Output) -> Result {
    let store = session.modules.store();
    let connection = session.control.connection.as_ref();
    let (flag, target) = match connection {
        Some(Connection::Launch(_)) => ("", String::new()),
        Some(Connection::Attach { process_id }) => ("-p", process_id.to_string()),
        Some(Connection::Gdb { address, .. }) => ("--gdb", address.clone()),
        Some(Connection::Kernel { connection }) => ("-k", connection.to_string()),
        Some(Connection::KernelProfile { profile }) => ("--profile", profile.clone()),
        Some(Connection::DbgengKernel { connection: None, .. }) => ("-kl", String::new()),
        Some(Connection::DbgengKernel { connection: Some(it), .. }) => ("--dbgeng -k", it.to_string()),
        Some(Connection::SecureKernel(connection)) => ("--sk", connection.profile.clone()),
        Some(Connection::Dbgeng { .. }) => ("--dbgeng -z", session.path.clone()),
        None => ("-z", session.path.clone()),
    };
    let options = [(flag, target), ("-y", redact(&store.symbol_path)), ("-i", redact(&store.image_path))];
    out.text("command line: 'wdbg");
    for (option, value) in options.iter().filter(|(_, value)| !value.is_empty()) {
        out.text(format_args!(" {option} \"{value}\""));
    }
    match connection {
        Some(Connection::Launch(launch)) => out.text(format_args!(" {launch}")),
        Some(Connection::Gdb { program: Some(program), .. }) => out.text(format_args!(" \"{program}\"")),
        _ => out,
    };
    out.line("'")
}
