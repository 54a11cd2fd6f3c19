//! `!process`, `!thread` and `!runaway`. WinDbg has the first two only for the kernel, so in a user dump these
//! show those of its fields that the dump knows.

use std::{cmp::Reverse, time::Duration};

use wdbg_model::Times;

use super::{pointer, show_stack, warn};
use crate::{
    Session,
    args::Args,
    commands::{
        Run,
        kernel_objects::{processes, threads},
        run,
    },
    error::{Error, Result},
    expression::Expression,
    output::Output,
    time,
    wildcard::Pattern,
};

pub const TIMES: u64 = 1;
pub const DETAILS: u64 = 2;
pub const STACKS: u64 = 4;
pub const NO_ARGUMENTS: u64 = 8;

pub fn process(_: &str, args: &mut Args) -> Result<Run> {
    let (mut logon, mut module) = (None, None);
    while let Some(switch) = args.switch() {
        match &*switch {
            "s" => logon = Some(Expression::parse_operand(args)?),
            "m" => module = Some(Pattern::new(args.word().ok_or(Error::SYNTAX)?)),
            _ => return Err(Error::SYNTAX),
        }
    }
    let (id, flags) = (args.optional(Expression::parse)?, args.optional(Expression::parse_before_word)?);
    let image = args.word().map(String::from);
    run(move |session, out| {
        if session.has_kernel() {
            let (logon, flags) = (session.evaluate_if_given(&logon)?, session.evaluate_if_given(&flags)?);
            let filter =
                processes::Filter { session: logon, module: module.as_ref(), image: image.as_deref() };
            return processes::show(session, out, chosen(session, &id)?, flags, filter);
        }
        let id = chosen(session, &id)?.filter(|&id| id != 0);
        let is_it =
            id.is_none_or(|id| {
                [session.process_id().map(u64::from), session.peb_address().ok()].contains(&Some(id))
            }) && session.evaluate_if_given(&logon)?.is_none_or(|logon| session_id(session) == Some(logon))
                && image.as_ref().is_none_or(|it| Pattern::new(it).matches(image_name(session)))
                && module.as_ref().is_none_or(|pattern| {
                    session
                        .modules
                        .loaded
                        .iter()
                        .any(|it| pattern.matches(it.file_name()) || pattern.matches(&it.name))
                });
        if !is_it {
            return Err(format!(
                "The dump holds only the process {}, which does not match.",
                image_name(session)
            )
            .into());
        }
        let flags =
            session.evaluate_if_given(&flags)?.unwrap_or(if id.is_some() { 0xf } else { TIMES | DETAILS });
        show_process(session, out, flags)?;
        if flags & (DETAILS | STACKS) != 0 {
            for (index, _) in session.target.threads()?.ids() {
                show_thread(session, out, index, flags, "        ")?;
            }
        }
        Ok(())
    })
}

pub fn thread(_: &str, args: &mut Args) -> Result<Run> {
    let (mut has_process, mut is_id) = (false, false);
    while let Some(switch) = args.switch() {
        match &*switch {
            "p" => has_process = true,
            "t" => is_id = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let (wanted, flags) = (args.optional(Expression::parse)?, args.optional(Expression::parse)?);
    run(move |session, out| {
        let flags = session.evaluate_if_given(&flags)?.unwrap_or(DETAILS | STACKS);
        if session.has_kernel() {
            let address = match chosen(session, &wanted)? {
                None => session.current_thread()?,
                Some(id) if is_id => session.find_thread(id)?,
                Some(address) => address,
            };
            return threads::show(session, out, address, flags, has_process);
        }
        let threads = session.target.threads()?.threads();
        let index = match chosen(session, &wanted)? {
            None => session.thread().map(|_| session.scope.thread)?,
            Some(wanted) => threads
                .iter()
                .position(|it| !it.is_vacancy && (u64::from(it.id) == wanted || !is_id && it.teb == wanted))
                .ok_or_else(|| format!("No thread has the id or TEB {wanted:x}. ~ lists the threads."))?,
        };
        if has_process {
            show_process(session, out, 0)?;
        }
        show_thread(session, out, index, flags, "")
    })
}

/// -1 stands for the current one, as no argument does.
fn chosen(session: &Session, argument: &Option<Expression>) -> Result<Option<u64>> {
    let value = argument.as_ref().map(|it| session.address(it)).transpose()?;
    Ok(value.filter(|&value| value != session.arch().truncate(u64::MAX)))
}

fn image_name(session: &Session) -> &str {
    session.modules.program().map_or("<unknown>", |program| program.file_name())
}

fn session_id(session: &Session) -> Option<u64> {
    session.peb().ok()?.number("SessionId")
}

fn process_id(session: &Session) -> String {
    session.process_id().map_or("????".into(), |id| format!("{id:04x}"))
}

fn show_process(session: &Session, out: &mut Output, flags: u64) -> Result {
    out.line("PROCESS")?;
    out.text("    ").text(session_id(session).map(|id| format!("SessionId: {id}  ")).unwrap_or_default());
    out.text(format_args!("Cid: {}    Peb: ", process_id(session)));
    out.link(pointer(session.arch(), session.peb_address().ok()), "!peb").end()?;
    out.text("    ThreadCount: ").link(session.target.threads()?.ids().len(), "~");
    if let Ok(handles) = session.target.handles() {
        out.text("  HandleCount: ").link(handles.handles().count(), "!handle");
    }
    out.end()?;
    out.line(format_args!("    Image: {}", image_name(session)))?;
    if let Some(times) =
        session.target.process().ok().and_then(|it| it.process().times).filter(|_| flags & TIMES != 0)
    {
        show_times(session, out, &times, "    ")?;
    }
    out.end()
}

fn show_thread(session: &mut Session, out: &mut Output, index: usize, flags: u64, indent: &str) -> Result {
    let (thread, arch) = (session.target.threads()?.threads()[index].clone(), session.arch());
    out.text(format_args!("{indent}THREAD ")).link(index, format_args!("~{index}s"));
    out.text(format_args!("  Cid {}.{:04x}  Teb: ", process_id(session), thread.id));
    out.link(arch.format_plain(thread.teb), format_args!("!teb {:#x}", thread.teb));
    out.line(thread.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default())?;
    if flags & DETAILS == 0 {
        return Ok(());
    }
    out.line(format_args!("{indent}{:<26}{}", "SuspendCount", thread.suspend_count as i32))?;
    if let Some(times) = &thread.times {
        show_times(session, out, times, indent)?;
    }
    if let Some(start) = thread.start_address {
        out.text(format_args!("{indent}Win32 Start Address "));
        out.link(session.modules.locate(start), format_args!("u {start:#x}"));
        out.line(format_args!(" (0x{})", arch.format_plain(start)))?;
    }
    let teb = session.structure("_TEB", thread.teb);
    let [base, limit, current] = [
        teb.number("NtTib.StackBase"),
        teb.number("NtTib.StackLimit"),
        session.thread_registers(index)?.sp(),
    ]
    .map(|value| pointer(arch, value));
    out.line(format_args!("{indent}Stack Base {base} Limit {limit} Current {current}"))?;
    out.line(format_args!("{indent}Priority {} PriorityClass {}", thread.priority, thread.priority_class))?;
    if flags & STACKS != 0 {
        show_stack(session, out, index, if flags & NO_ARGUMENTS == 0 { "kv" } else { "k" })?;
    }
    out.end()
}

fn show_times(session: &Session, out: &mut Output, times: &Times, indent: &str) -> Result {
    let rows = [
        ("ElapsedTime", elapsed(session, times)),
        ("UserTime", Some(times.user)),
        ("KernelTime", Some(times.kernel)),
    ];
    rows.into_iter()
        .filter_map(|(label, time)| Some((label, time?)))
        .try_for_each(|(label, time)| out.line(format_args!("{indent}{label:<26}{}", clock(time))))
}

pub fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, time.subsec_millis())
}

/// The dump's own time is in whole seconds, and so may precede a thread's start.
fn elapsed(session: &Session, times: &Times) -> Option<Duration> {
    Some(session.target.system().ok()?.system().captured_at?.saturating_sub(times.created_at))
}

pub fn runaway(_: &str, args: &mut Args) -> Result<Run> {
    let flags = args.optional(Expression::parse)?;
    run(move |session, out| {
        let flags = session.evaluate_if_given(&flags)?.filter(|flags| flags & 7 != 0).unwrap_or(1);
        let threads = session.target.threads()?.numbered();
        let untimed = threads.iter().filter(|(_, thread)| thread.times.is_none()).count();
        if untimed == threads.len() {
            return Err("The threads' times are not in the dump. One with thread information has them (.dump /mt or /ma).".into());
        }
        for (bit, title) in ["User Mode Time", "Kernel Mode Time", "Elapsed Time"].into_iter().enumerate() {
            if flags >> bit & 1 == 0 {
                continue;
            }
            let measure =
                |times: Times| [Some(times.user), Some(times.kernel), elapsed(session, &times)][bit];
            let mut rows = Vec::from_iter(
                threads.iter().filter_map(|(index, it)| Some((*index, it.id, measure(it.times?)?))),
            );
            rows.sort_by_key(|&(.., time)| Reverse(time));
            out.line(format_args!(" {title}"))?;
            out.line("  Thread       Time")?;
            for (index, id, time) in rows {
                out.text(" ".repeat(4usize.saturating_sub(index.to_string().len())))
                    .link(index, format_args!("~{index}s"));
                out.line(format_args!(":{id:<8x} {}", time::span(time)))?;
            }
        }
        if untimed > 0 {
            warn(out, format_args!("The dump has no times for {untimed} of the threads."));
        }
        Ok(())
    })
}
