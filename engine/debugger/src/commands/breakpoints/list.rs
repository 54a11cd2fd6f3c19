//! `bl` and `.bpcmds`.

use super::{
    breakpoint::{Breakpoint, Restrictions, StackDepth},
    explain_if_inert,
    ids::IdList,
    quote,
};
use crate::{
    Session,
    args::Args,
    commands::{Run, execution::switches, run},
    error::{Error, Result},
    output::Output,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let hides_lines = match switches::letter(args) {
        None => false,
        Some('L' | 'l') => true,
        Some(_) => return Err(Error::SYNTAX),
    };
    let ids = args.optional(IdList::parse)?.unwrap_or_else(IdList::all);
    run(move |session, out| {
        session.resolve_breakpoints()?;
        for id in ids.select(session)? {
            let Some(breakpoint) = session.set_up.breakpoints.get(id) else { continue };
            show(session, out, id, breakpoint, session.settings.lines && !hides_lines)?;
            show_restrictions(session, out, &breakpoint.restrictions)?;
        }
        explain(session, out);
        Ok(())
    })
}

pub fn as_commands(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        for (id, breakpoint) in session.set_up.breakpoints.all() {
            out.text(command(session, id, breakpoint));
            if !breakpoint.is_enabled {
                out.text(format_args!(" bd{id};"));
            }
            out.end()?;
        }
        explain(session, out);
        Ok(())
    })
}

pub fn explain(session: &Session, out: &mut Output) {
    explain_if_inert(session, out, "breakpoints are kept for this session but never hit");
}

fn show(session: &Session, out: &mut Output, id: u32, breakpoint: &Breakpoint, has_lines: bool) -> Result {
    let (state, toggle) = if breakpoint.is_enabled { ('e', "bd") } else { ('d', "be") };
    out.text(format_args!("{id:2} ")).link(state, format_args!("{toggle} {id}"));
    match breakpoint.address {
        Some(address) => {
            out.text(" ").link(session.arch().format(address), format_args!("u {address:#x}")).text(" ");
            if let Some(source) = has_lines.then(|| session.modules.line(address)).flatten() {
                out.source(format_args!("[{} @ {}]", source.path, source.line), &source);
            }
        }
        None => drop(out.text(format_args!("u{:1$} ", "", session.arch().format(0).len()))),
    }
    out.text(breakpoint.access.map_or("   ".into(), |it| format!("{} {}", it.kind.letter(), it.size)));
    out.text(if breakpoint.is_one_shot { " /1" } else { "" });
    out.text(format_args!(" {:04x} ({:04x})", breakpoint.passes_left, breakpoint.passes));
    let thread = thread_index(session, &breakpoint.restrictions);
    if breakpoint.address.is_some() && !session.has_kernel() || thread.is_some() {
        out.text("  0:").text(thread.map_or("****".into(), |index| format!("~{index:03}")));
    }
    match (breakpoint.address, &breakpoint.reference) {
        (Some(address), _) => out
            .text(" ")
            .text(session.modules.locate(address).known().map_or(String::new(), |it| it.to_string())),
        (None, reference) => out.text(format_args!(" ({})", reference.as_deref().unwrap_or_default())),
    };
    out.line(quoted_commands(breakpoint).map_or(String::new(), |commands| format!(" {commands}")))
}

fn show_restrictions(session: &Session, out: &mut Output, restrictions: &Restrictions) -> Result {
    let lines = [
        restrictions.kernel_thread.map(|it| format!("Match thread data {}", session.arch().format(it))),
        restrictions.kernel_process.map(|it| format!("Match process data {}", session.arch().format(it))),
        restrictions.depth.map(|depth| match depth {
            StackDepth::Below(depth) => format!("Call stack shallower than: {depth:08x}"),
            StackDepth::Above(depth) => format!("Call stack deeper than: {depth:08x}"),
        }),
        restrictions.condition.as_ref().map(|condition| format!("Condition: {}", quote(condition))),
    ];
    lines.iter().flatten().try_for_each(|line| out.line(format_args!("     {line}")))
}

fn command(session: &Session, id: u32, breakpoint: &Breakpoint) -> String {
    let restrictions = &breakpoint.restrictions;
    let address = |address| format!("0x{}", session.arch().format(address));
    let name = match (breakpoint.access, &breakpoint.reference) {
        (Some(access), _) => format!("ba{id} {}{}", access.kind.letter(), access.size),
        (None, Some(_)) => format!("bu{id}"),
        (None, None) => format!("bp{id}"),
    };
    let words = [
        thread_index(session, restrictions).map(|index| format!("~{index}")),
        Some(name),
        breakpoint.is_one_shot.then(|| "/1".into()),
        restrictions.kernel_process.map(|it| format!("/p {}", address(it))),
        restrictions.kernel_thread.map(|it| format!("/t {}", address(it))),
        restrictions.depth.map(|depth| match depth {
            StackDepth::Below(depth) => format!("/c {depth:#x}"),
            StackDepth::Above(depth) => format!("/C {depth:#x}"),
        }),
        restrictions.condition.as_ref().map(|condition| format!("/w {}", quote(condition))),
        breakpoint.reference.clone().or(breakpoint.address.map(address)),
        (breakpoint.passes > 1).then(|| format!("{:#x}", breakpoint.passes)),
        quoted_commands(breakpoint),
    ];
    // WinDbg leaves a space between a bare address and the semicolon.
    let ends_in_address =
        breakpoint.reference.is_none() && words[words.len() - 2..].iter().all(Option::is_none);
    Vec::from_iter(words.into_iter().flatten()).join(" ") + if ends_in_address { " ;" } else { ";" }
}

/// A guard is shown as the `j` that does the same.
fn quoted_commands(breakpoint: &Breakpoint) -> Option<String> {
    let commands = breakpoint.commands.as_ref().map(|block| block.0.as_str());
    match &breakpoint.guard {
        Some(guard) => Some(quote(&format!("j ({guard}) '{}'; 'gc'", commands.unwrap_or_default()))),
        None => commands.map(quote),
    }
}

fn thread_index(session: &Session, restrictions: &Restrictions) -> Option<usize> {
    session.thread_index(restrictions.thread_id?)
}
