//! The list of threads, switching among them, and `.ttime`.

use wdbg_model::{Arch, Thread};

use super::selector::Selector;
use super::selector::{ILLEGAL_THREAD, Selection};
use crate::{
    Session,
    args::Args,
    commands::{Positions, Run, code::unassemble, registers::values, run},
    error::Result,
    output::Output,
    scope::Scope,
    time,
};

pub fn parse_switch(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| match session.take_selection_or_current() {
        Selection::One(thread) => switch(session, out, thread),
        Selection::All => Err(ILLEGAL_THREAD),
    })
}

pub fn switch(session: &mut Session, out: &mut Output, thread: usize) -> Result {
    session.scope = Scope::of_thread(thread);
    session.positions = Positions::default();
    if session.has_kernel() {
        session.return_to_own_process();
        return Ok(());
    }
    let registers = session.registers()?;
    // WinDbg spares the user x64's many registers.
    match session.native_arch() {
        Arch::X86 => values::show(session, out, &registers, session.settings.register_mask),
        Arch::X64 | Arch::Arm64 => unassemble::show_current(session, out, &registers),
    }
}

/// The threads that a list marks.
pub struct Marks {
    current: usize,
    event: Option<usize>,
}

impl Marks {
    pub fn of(session: &Session) -> Self {
        Marks { current: session.scope.thread, event: session.event_thread() }
    }
}

pub fn show(session: &Session, out: &mut Output, selector: &Selector) -> Result {
    let (threads, marks) = (session.target.threads()?.threads(), Marks::of(session));
    let is_brief = matches!(selector, Selector::None);
    let selection = if is_brief { Selection::All } else { selector.threads(session)? };
    for index in selection.among(&threads) {
        status(session, out, &marks, index, &threads[index])?;
        if !is_brief && !session.has_kernel() {
            details(session, out, &threads[index])?;
        }
    }
    if selection.among(&threads).any(|index| session.set_up.holds.contains(&threads[index])) {
        super::holds::explain(session, out);
    }
    Ok(())
}

pub fn status(session: &Session, out: &mut Output, marks: &Marks, index: usize, thread: &Thread) -> Result {
    let mark = match index {
        _ if index == marks.current => '.',
        _ if Some(index) == marks.event => '#',
        _ => ' ',
    };
    let (number, process) = (index.to_string(), session.process_id().unwrap_or(0));
    out.text(format_args!("{mark}{:1$}", "", 3usize.saturating_sub(number.len())));
    out.link(&number, format_args!("~{number}s"));
    if let Some(processor) = session.kernel().ok().and_then(|it| it.processors.get(index).copied()) {
        let [prcb, thread] = [processor.prcb, processor.thread]
            .map(|it| it.map_or("unknown".into(), |it| session.shown_pointer(it)));
        return out.line(format_args!("  Processor  Prcb: {prcb} Thread: {thread}"));
    }
    let hold = session.set_up.holds.of(thread);
    // WinDbg counts its own hold on a live thread.
    let suspend_count = hold.suspend_count.wrapping_add(session.is_live().into()) as i32;
    out.text(format_args!("  Id: {process:x}.{:x} Suspend: {suspend_count} Teb: ", thread.id));
    let teb = thread.native_teb.unwrap_or(thread.teb);
    out.link(session.arch().format(teb), format_args!("dps {teb:#x}"));
    out.text(if hold.freeze_count > 0 { " Frozen  " } else { " Unfrozen" });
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
