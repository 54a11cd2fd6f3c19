//! Going to a position in a recording, and its index.

use wdbg_model::{Cancelled, Destination, Indexing, Service::TimeTravel, Sought, Use};

use super::{
    Run, run,
    table::{Command, Effect::*, row},
    windows::help_if_asked,
};
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::Expression,
};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["!tt"], "!tt [Position | Percent | br[-] Register [Value] | ba[-] rwe Address Size ... | bm[-] [Module ...]]",
        "Travels to a position such as 1A0:12F, or a percentage of the way. Or finds where a register next changes (br), memory is used (ba), or a module is entered or this one left (bm); with a minus, where that last happened.",
        "!tt 50", travel)
        .needs(&[TimeTravel]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&["!positions"], "!positions",
        "Lists the threads, and where each is in the recording.",
        "!positions", positions)
        .needs(&[TimeTravel]).spares(&[]),
    row(&["!index"], "!index [-status | -force]",
        "Builds the index that speeds up searches and reads of memory, even over a damaged one (-force), or reports on it.",
        "!index -status", index)
        .needs(&[TimeTravel]).effects(&[ChangesState, RevealsPaths, UsesFiles]),
];

type Wanted = Box<dyn Fn(&Session) -> Result<Sought>>;

fn travel(name: &'static str, args: &mut Args) -> Result<Run> {
    if let Some(help) = help_if_asked(name, args) {
        return help;
    }
    let Some(word) = args.skip_space().word().map(str::to_ascii_lowercase) else {
        return run(|session, out| {
            let lifetime = session.target.time_travel()?.lifetime()?;
            session.show_position(out)?;
            out.text("The recording goes from ").position(*lifetime.start());
            out.text(" to ").position(*lifetime.end()).line(".")
        });
    };
    let wanted = match word.trim_end_matches('-') {
        "br" => register(args)?,
        "ba" => access(args)?,
        "bm" => modules(args),
        _ => {
            args.expect_end()?;
            let destination: Destination = word.parse()?;
            return run(move |session, out| session.seek(out, &destination));
        }
    };
    args.expect_end()?;
    run(move |session, out| {
        let thread_id = session.thread()?.id;
        let nearest =
            Destination::Nearest { sought: wanted(session)?, thread_id, is_backwards: word.ends_with('-') };
        session.seek(out, &nearest)
    })
}

fn register(args: &mut Args) -> Result<Wanted> {
    let name = args.skip_space().word().ok_or(Error::SYNTAX)?.trim_start_matches('@').to_ascii_lowercase();
    let value = args.optional(Expression::parse)?;
    Ok(Box::new(move |session| {
        session.named_register(&name).ok_or_else(|| format!("There is no register {name}."))?;
        let value = value.as_ref().map(|it| session.evaluate(it)).transpose()?;
        Ok(Sought::Register { name: name.clone(), value })
    }))
}

fn access(args: &mut Args) -> Result<Wanted> {
    let uses = args.skip_space().word().and_then(Use::set).filter(|it| !it.contains(&Use::Change));
    let uses = uses.ok_or("The kinds of access are letters out of r, w and e.")?;
    let mut ranges = Vec::new();
    while ranges.is_empty() || !args.is_at_end() {
        ranges.push((Expression::parse(args)?, Expression::parse(args)?));
    }
    Ok(Box::new(move |session| {
        let range = |(address, size): &(Expression, Expression)| {
            let start = session.arch().truncate(session.evaluate(address)?);
            let end = start.checked_add(session.evaluate(size)?).filter(|&end| end > start);
            Ok(start..end.ok_or(Error::RANGE)?)
        };
        Ok(Sought::Access { uses: uses.clone(), ranges: ranges.iter().map(range).collect::<Result<_>>()? })
    }))
}

/// One that is not loaded now may be at another time.
fn modules(args: &mut Args) -> Wanted {
    let names = Vec::from_iter(std::iter::from_fn(|| args.skip_space().word().map(String::from)));
    Box::new(move |_| Ok(Sought::Modules(names.clone())))
}

fn positions(_: &str, args: &mut Args) -> Result<Run> {
    args.expect_end()?;
    run(|session, out| {
        let (current, running) = (session.thread()?.id, session.last_stop().map(|it| it.thread_id));
        for (id, position) in session.target.time_travel()?.thread_positions()? {
            let mark = |is_it, mark| if is_it { mark } else { ' ' };
            let marks = [mark(id == current, '>'), mark(Some(id) == running, '*')];
            out.text(String::from_iter(marks)).text(format_args!("Thread ID=0x{id:04X} - Position: "));
            out.position(position).end()?;
        }
        out.line("* indicates an actively running thread")
    })
}

fn index(_: &str, args: &mut Args) -> Result<Run> {
    let how = match args.switch().as_deref() {
        None => Indexing::Build,
        Some("force") => Indexing::Force,
        Some("status") => Indexing::Status,
        Some(_) => return Err(Error::SYNTAX),
    };
    args.expect_end()?;
    run(move |session, out| {
        let mut show = |line: &str| out.line(line).map_err(|_| Cancelled);
        Ok(session.target.time_travel()?.index(how, &*session.host, &mut show)?)
    })
}
