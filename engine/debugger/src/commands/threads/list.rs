//! `~`, its selectors, and `.ttime`.

use nom::character::complete::{char, u64};
use wdbg_model::{Arch, Thread};

use crate::{
    Session,
    args::Args,
    commands::{Command, Positions, Run, code::unassemble, registers::values, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    scope::Scope,
    time,
};

const ILLEGAL_THREAD: Error = Error::Caret("Illegal thread error");

/// What follows `~` or `|`.
pub enum Selector {
    None,
    All,
    Current,
    Event,
    Index(u64),
    IndexOf(Expression),
    Id(Expression),
}

impl Selector {
    pub fn parse(args: &mut Args) -> Result<Self> {
        let bracketed =
            |args: &mut Args| Expression::parse(args).and_then(|it| args.expect("]").map(|()| it));
        Ok(if args.eat("*") {
            Selector::All
        } else if args.eat(".") {
            Selector::Current
        } else if args.eat("#") {
            Selector::Event
        } else if args.eat("~[") {
            Selector::Id(bracketed(args)?)
        } else if args.eat("[") {
            Selector::IndexOf(bracketed(args)?)
        } else {
            args.skip_space().take(u64).map_or(Selector::None, Selector::Index)
        })
    }

    /// The indices selected among things with these ids. `None` if there is no such one.
    pub fn select(
        &self,
        session: &Session,
        ids: &[u32],
        current: usize,
        event: usize,
    ) -> Result<Option<Vec<usize>>> {
        let index = match self {
            Selector::All => return Ok(Some((0..ids.len()).collect())),
            Selector::None | Selector::Current => Some(current),
            Selector::Event => Some(event),
            Selector::Index(index) => usize::try_from(*index).ok(),
            Selector::IndexOf(index) => usize::try_from(session.evaluate(index)?).ok(),
            Selector::Id(id) => {
                let wanted = session.evaluate(id)?;
                ids.iter().position(|&id| u64::from(id) == wanted)
            }
        };
        Ok(index.filter(|&index| index < ids.len()).map(|index| vec![index]))
    }

    fn threads(&self, session: &Session) -> Result<Vec<usize>> {
        let ids: Vec<_> = session.target.threads()?.threads().iter().map(|thread| thread.id).collect();
        self.select(session, &ids, session.scope.thread, session.event_thread().unwrap_or(0))?
            .ok_or(ILLEGAL_THREAD)
    }
}

/// Whether the `s` that switches to the selection follows.
pub fn takes_switch(args: &mut Args) -> bool {
    args.skip_space().take(nom::branch::alt((char('s'), char('S')))).is_some()
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let selector = Selector::parse(args)?;
    if args.is_at_end() {
        return run(move |session, out| list(session, out, &selector));
    }
    if takes_switch(args) {
        return run(move |session, out| match selector.threads(session)?[..] {
            [thread] => switch(session, out, thread),
            _ => Err(ILLEGAL_THREAD),
        });
    }
    let (command, name) =
        Command::take(args).filter(|(command, _)| command.takes_threads).ok_or(Error::SYNTAX)?;
    let has_headings = matches!(selector, Selector::All) && name == "k";
    let command = command.parse(name, args)?;
    run(move |session, out| {
        let (threads, marks) = (session.target.threads()?.threads(), Marks::of(session));
        for index in selector.threads(session)? {
            if has_headings {
                out.end()?;
                status(session, out, &marks, index, &threads[index])?;
            }
            // One thread without registers should not hide the rest.
            match session.within(Scope::of_thread(index), |session| command(session, out)) {
                Err(Error::Message(message)) if has_headings => out.aside(crate::LineKind::Error, message),
                result => result?,
            }
        }
        Ok(())
    })
}

pub fn switch(session: &mut Session, out: &mut Output, thread: usize) -> Result {
    session.scope = Scope::of_thread(thread);
    session.positions = Positions::default();
    let registers = session.registers()?;
    // WinDbg spares the user x64's many registers.
    match session.arch() {
        Arch::X86 => values::show(session, out, &registers, session.settings.register_mask),
        Arch::X64 => unassemble::show_current(session, out, &registers),
    }
}

/// The threads that a list marks.
struct Marks {
    current: usize,
    event: Option<usize>,
}

impl Marks {
    fn of(session: &Session) -> Self {
        Marks { current: session.scope.thread, event: session.event_thread() }
    }
}

fn list(session: &Session, out: &mut Output, selector: &Selector) -> Result {
    let (threads, marks) = (session.target.threads()?.threads(), Marks::of(session));
    let is_brief = matches!(selector, Selector::None);
    for index in if is_brief { &Selector::All } else { selector }.threads(session)? {
        status(session, out, &marks, index, &threads[index])?;
        if !is_brief {
            details(session, out, &threads[index])?;
        }
    }
    Ok(())
}

fn status(session: &Session, out: &mut Output, marks: &Marks, index: usize, thread: &Thread) -> Result {
    let mark = match index {
        _ if index == marks.current => '.',
        _ if Some(index) == marks.event => '#',
        _ => ' ',
    };
    let (number, process) = (index.to_string(), session.process_id().unwrap_or(0));
    out.text(format_args!("{mark}{:1$}", "", 3usize.saturating_sub(number.len())));
    out.link(&number, format_args!("~{number}s"));
    out.text(format_args!(
        "  Id: {process:x}.{:x} Suspend: {} Teb: ",
        thread.id, thread.suspend_count as i32
    ));
    out.link(session.arch().format(thread.teb), format_args!("dps {:#x}", thread.teb)).text(" Unfrozen");
    if let Some(name) = &thread.name {
        out.text(format_args!(" \"{name}\""));
    }
    out.end()
}

fn details(session: &Session, out: &mut Output, thread: &Thread) -> Result {
    if let Some(start) = thread.start_address {
        out.text("      Start: ");
        if let Some(location) = session.modules.locate(start).known() {
            out.link(location, format_args!("u {start:#x}"))
                .line(format_args!(" ({})", session.arch().format(start)))?;
        } else {
            out.line(session.arch().format(start))?;
        }
    }
    out.text(format_args!("      Priority: {}", thread.priority));
    if thread.priority_class != 0 {
        out.text(format_args!("  Priority class: {}", thread.priority_class));
    }
    if let Some(affinity) = thread.affinity {
        out.text(format_args!("  Affinity: {affinity:x}"));
    }
    out.end()
}

pub fn times(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let times = session.thread()?.times.ok_or("Thread times not available")?;
        out.line(format_args!("Created: {}", time::moment(times.created_at)))?;
        out.line(format_args!("Kernel:  {}", time::span(times.kernel)))?;
        out.line(format_args!("User:    {}", time::span(times.user)))
    })
}
