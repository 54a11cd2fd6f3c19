//! `!uniqstack` and `!findstack`.

use std::collections::HashSet;

use super::{help_if_asked, show_stack, warn};
use crate::{
    Effect, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    scope::Scope,
    script::Block,
    stack::{FRAME_LIMIT, StackFrame},
    wildcard::Pattern,
};

/// All the frames of a thread's own registers. There are none if those were not captured.
fn frames(session: &mut Session, thread: usize) -> Result<Vec<StackFrame>> {
    match session.within(Scope::of_thread(thread), |it| it.stack(it.registers()?, FRAME_LIMIT)) {
        Err(Error::Message(_)) => Ok(Vec::new()),
        result => result,
    }
}

pub fn unique(name: &'static str, args: &mut Args) -> Result<Run> {
    if let Some(help) = help_if_asked(name, args) {
        return help;
    }
    let mut command = String::from("k");
    while let Some(letters) = args.switch() {
        if !letters.chars().all(|letter| "bvpn".contains(letter)) {
            return Err(Error::SYNTAX);
        }
        args.note_if(letters != "n", Effect::RevealsMemory);
        command += &letters;
    }
    run(move |session, out| {
        let threads = session.target.threads()?.ids();
        let count = threads.len();
        out.line(format_args!("Processing {count} threads, please wait"))?;
        let (mut seen, mut duplicates) = (HashSet::new(), Vec::new());
        for (thread, _) in threads {
            let calls = Vec::from_iter(frames(session, thread)?.iter().map(|frame| frame.physical.ip));
            if !calls.is_empty() && !seen.insert(calls) {
                duplicates.push(thread);
                continue;
            }
            out.end()?;
            Block(format!("~{thread}")).run(session, out)?;
            show_stack(session, out, thread, &command)?;
        }
        out.end()?;
        out.line(format_args!("Total threads: {count}"))?;
        if duplicates.is_empty() {
            return Ok(());
        }
        out.line(format_args!("Duplicate callstacks: {} (windbg thread #s follow):", duplicates.len()))?;
        for (position, thread) in duplicates.into_iter().enumerate() {
            out.text(if position == 0 { "" } else { ", " }).link(thread, format_args!("~{thread}k"));
        }
        out.end()
    })
}

pub fn find(name: &'static str, args: &mut Args) -> Result<Run> {
    if let Some(help) = help_if_asked(name, args) {
        return help;
    }
    let text = args.switch().is_none().then(|| args.word()).flatten().ok_or(Error::SYNTAX)?.to_owned();
    let level = args.optional(Expression::parse)?;
    let (module, function) = text.split_once('!').unwrap_or((&text, &text));
    let (module, function) = (Pattern::new(module), Pattern::new(&format!("{function}*")));
    run(move |session, out| {
        let level = session.evaluate_if_given(&level)?.unwrap_or(1);
        let is_match = |frame: &&StackFrame| {
            let in_module = frame.site.module.as_ref().is_some_and(|it| module.matches(it));
            let in_function = function.matches(frame.site.symbol.as_deref().unwrap_or_default());
            if text.contains('!') { in_module && in_function } else { in_module || in_function }
        };
        let mut is_found = false;
        for (thread, _) in session.target.threads()?.ids() {
            let frames = frames(session, thread)?;
            let matches = Vec::from_iter(frames.iter().filter(is_match));
            if matches.is_empty() {
                continue;
            }
            is_found = true;
            out.text("Thread ").link(format_args!("{thread:03}"), format_args!("~{thread}s"));
            out.line(format_args!(", {} frame(s) match", matches.len()))?;
            if level == 0 {
                continue;
            }
            for frame in frames.iter().filter(|frame| level > 1 || is_match(frame)) {
                show_frame(session, out, thread, frame, is_match(&frame))?;
            }
            out.end()?;
        }
        if !is_found {
            warn(out, format_args!("No stack holds {text}."));
        }
        Ok(())
    })
}

fn show_frame(
    session: &Session,
    out: &mut Output,
    thread: usize,
    frame: &StackFrame,
    is_match: bool,
) -> Result {
    let number = frame.number;
    let [base, caller] = [frame.physical.base, frame.physical.exit.map_or(0, |exit| exit.return_address)]
        .map(|it| session.shown_pointer(it).replace('`', ""));
    out.text(if is_match { "        * " } else { "          " });
    out.link(format_args!("{number:02}"), format_args!("~{thread}s; .frame {number:#x}"));
    out.text(format_args!(" {base} {caller} "))
        .link(&frame.site, format_args!("u {:#x}", frame.site.address));
    out.line(if frame.is_guessed { " (guessed)" } else { "" })
}
