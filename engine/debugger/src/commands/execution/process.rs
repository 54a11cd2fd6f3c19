//! Starting and leaving processes, and what else is done to one as a whole.

use wdbg_model::{Connection, Launch};

use super::grammar::Operands;
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::{Expression, NoNames},
    output::Output,
};

const PAGE_SIZE: u64 = 0x1000;

pub fn act(session: &mut Session, out: &mut Output, name: &str, operands: &Operands) -> Result {
    if let Some(switch) = ["-premote", "-v", "-e", "1"].into_iter().find(|it| operands.has(it)) {
        return Err(format!(
            "{name} {switch} is not supported: one process is debugged, on the debugger's own machine."
        )
        .into());
    }
    match name {
        ".restart" => session.restart(out),
        ".reboot" | ".crash" => session.reboot(out, name == ".crash"),
        ".kill" if session.has_kernel() => {
            Err("A kernel's processes cannot be ended from here. .detach lets the machine go on, and .reboot restarts it.".into())
        }
        ".detach" => session.detach(out, operands.has("/n")).and_then(|()| out.line("Detached")),
        ".kill" if operands.has("Process") => Err(Error::SYNTAX),
        ".kill" => session.kill(out).and_then(|()| out.line("Terminated")),
        ".attach" => {
            let process_id =
                operands.number(session, "Pid")?.unwrap_or(0).try_into().map_err(|_| Error::RANGE)?;
            session.connect(out, Connection::Attach { process_id })
        }
        ".create" => session.connect(
            out,
            Connection::Launch(Launch::of_line(operands.text("CommandLine").unwrap_or_default())),
        ),
        ".childdbg" => out.line("Processes created by the current process will not be debugged"),
        ".prompt_allow" => {
            if operands.has("+reg") || operands.has("-reg") {
                session.control.shows_registers = Some(operands.has("+reg"));
            }
            let verb = if session.shows_registers_at_stops() { "Allow" } else { "Do not allow" };
            out.line(format_args!("{verb} the following information to be displayed at the prompt:"))?;
            out.line("   reg - Register state")
        }
        ".dvalloc" => {
            let (address, size) = (operands.address(session, "Address")?, size(session, operands)?);
            let address = session.execution()?.allocate(address, size, !operands.has("/r"));
            let address = address.map_err(|error| format!("Allocation failed: {error}"))?;
            let size = size.checked_next_multiple_of(PAGE_SIZE).unwrap_or(size);
            out.line(format_args!("Allocated {size:x} bytes starting at {}", session.arch().format(address)))
        }
        ".dvfree" => {
            let (address, size) =
                (operands.address(session, "Address")?.unwrap_or(0), size(session, operands)?);
            let freed = session.execution()?.free(address, size, operands.has("/d"));
            freed.map_err(|error| format!("Free failed: {error}"))?;
            out.line(format_args!("Freed {size:x} bytes starting at {}", session.arch().format(address)))
        }
        _ => call(session, out, operands),
    }
}

fn call(session: &mut Session, out: &mut Output, operands: &Operands) -> Result {
    let Some(text) = operands.text("Function(Arguments)") else {
        session.drop_call(operands.text("/c").is_some_and(|it| it.ends_with('C')))?;
        return out.line("Call cleared");
    };
    let syntax = session.settings.syntax;
    let address = |args: &mut Args| session.address(&Expression::parse(args)?);
    let (function, arguments) = Args::apart(text, syntax, |args| {
        let (function, mut arguments) = (address(args)?, Vec::new());
        args.expect("(")?;
        while !args.eat(")") {
            arguments.push(session.evaluate_model(&Expression::parse_model(args)?, &NoNames)?);
            args.eat(",");
        }
        Ok((function, arguments))
    })?;
    let prototype = operands.text("Prototype").map_or(Ok(function), |it| Args::apart(it, syntax, address))?;
    session.set_up_call(function, prototype, &arguments)?;
    out.lines(
        "Thread is set up for call, 'g' will execute.\n\
         WARNING: This can have serious side-effects,\n\
         including deadlocks and corruption of the debuggee.\n",
    )
}

fn size(session: &Session, operands: &Operands) -> Result<u64> {
    Ok(operands.number(session, "Size")?.unwrap_or(0))
}
