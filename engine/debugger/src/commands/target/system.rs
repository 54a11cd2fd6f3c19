//! The machine that a dump is from: the opening banner, `vertarget` and `.time`.

use std::time::Duration;

use wdbg_formats::windows::product_name;
use wdbg_model::{Arch, SystemInfo};
use wdbg_symstore::redact;

use crate::{
    LineKind, Session,
    args::Args,
    commands::{
        Run,
        crash::context,
        kernel::{bug_check, levels},
        run,
    },
    error::{Error, Result},
    expression::Expression,
    output::Output,
    summary::{self, family_name},
    time,
};

pub fn banner(session: &Session, out: &mut Output) -> Result {
    session.show_connection(out)?;
    match session.is_live() {
        true if session.has_kernel() => greet_kernel(session, out)?,
        true => {}
        false => out.line(session.target.coverage)?,
    }
    for problem in &session.problems {
        out.aside(LineKind::Notice, format_args!("*** WARNING: {problem}"));
    }
    out.end()?;
    let store = session.modules.store();
    out.line(format_args!("Symbol search path is: {}", redact(&store.symbol_path)))?;
    out.line(format_args!("Executable search path is: {}", redact(&store.image_path)))?;
    if session.is_live() && !session.has_kernel() {
        return Ok(());
    }
    if let Ok(system) = session.target.system().map(|system| system.system()) {
        show_version(session, out, &system)?;
        show_uptimes(session, out, &system, 0)?;
    }
    if session.target.trust_levels.is_some() {
        levels::show(session, out)?;
        if session.kernel().map_or(0, |it| it.bug_check.code) == 0 {
            return Ok(());
        }
    }
    if session.has_kernel() {
        if session.bug_check().is_none() || session.is_live() {
            return Ok(());
        }
        bug_check::show(session, out)?;
        return out.line("For analysis of this file, run !analyze -v");
    }
    let Ok(exception) = session.exception() else { return Ok(()) };
    out.line("This dump file has an exception of interest stored in it.")?;
    out.line("The stored exception information can be accessed via .ecxr.")?;
    let (ids, event) = context::event_text(session, &exception);
    out.line(format_args!("({ids}): {event}"))?;
    out.line("For analysis of this file, run !analyze -v")
}

pub fn greet_kernel(session: &Session, out: &mut Output) -> Result {
    let (system, now) = (session.target.system()?.system(), time::moment(session.host.now()));
    let is_wide = if session.arch().pointer_size() == 8 { "TRUE" } else { "FALSE" };
    out.text(format_args!(
        "Connected to {} {}{}",
        family_name(&system),
        build(&system, ""),
        processor_name(session)
    ));
    out.line(format_args!(" target at ({now}), ptr64 {is_wide}"))?;
    out.line("Kernel Debugger connection established.")
}

pub fn version(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| show_all(session, out))
}

pub fn show_all(session: &Session, out: &mut Output) -> Result {
    show_version(session, out, &session.target.system()?.system())?;
    show_times(session, out, 0)
}

pub fn time(_: &str, args: &mut Args) -> Result<Run> {
    let hours = match args.switch().as_deref() {
        None => None,
        Some("h") if args.is_at_end() => {
            return Err(Error::At("Hour adjustment missing from", args.skip_space().position()));
        }
        Some("h") => Some(Expression::parse(args)?),
        Some(_) => return Err(Error::CaretPhrase("Unknown option")),
    };
    run(move |session, out| {
        let hours = session.evaluate_if_given(&hours)?.unwrap_or(0);
        show_times(session, out, hours as i32)
    })
}

/// `hours` are ahead of UTC.
fn local_moment(since_1970: Duration, hours: i32) -> Option<String> {
    let shift = Duration::from_secs(u64::from(hours.unsigned_abs()) * 3600);
    let (local, sign) =
        if hours < 0 { (since_1970.checked_sub(shift)?, '-') } else { (since_1970 + shift, '+') };
    Some(time::moment(local).replace("+ 0:00", &format!("{sign} {}:00", hours.unsigned_abs())))
}

fn show_version(session: &Session, out: &mut Output, system: &SystemInfo) -> Result {
    if !session.has_windows() {
        return show_other_version(session, out, system);
    }
    let kernel = session.kernel().ok();
    let word = if kernel.is_some() { "Kernel " } else { "" };
    out.text(format_args!("{} {word}{}", family_name(system), build(system, "Version ")));
    if !system.service_pack.is_empty() {
        out.text(format_args!("({}) ", system.service_pack));
    }
    match system.processor_count {
        ..=1 => out.text("UP"),
        count => out.text(format_args!("MP ({count} procs)")),
    };
    out.text(" Free ").line(processor_name(session))?;

    out.line(format_args!("Product: {}", product_name(system.product_type, system.suite_mask)))?;
    system
        .build_label
        .iter()
        .try_for_each(|label| out.text(if kernel.is_some() { "Built by: " } else { "" }).line(label))?;
    out.line("Machine Name:")?;
    kernel.iter().try_for_each(|it| {
        let [base, list] = [it.base, it.module_list].map(|it| session.arch().format(it));
        out.line(format_args!("Kernel base = 0x{base} PsLoadedModuleList = 0x{list}"))
    })
}

/// Nothing if it is unknown, as the Secure Kernel's is.
fn build(system: &SystemInfo, label: &str) -> String {
    if system.version == [0; 3] { String::new() } else { format!("{label}{} ", system.version[2]) }
}

fn show_other_version(session: &Session, out: &mut Output, system: &SystemInfo) -> Result {
    out.text(summary::product_name(session.target.platform, system));
    match system.processor_count {
        0 => out.text(" "),
        1 => out.text(" UP "),
        count => out.text(format_args!(" MP ({count} procs) ")),
    }
    .line(processor_name(session))?;
    let lines =
        [("Build", &*system.service_pack), ("Distribution", system.build_label.as_deref().unwrap_or(""))];
    lines
        .iter()
        .filter(|it| !it.1.is_empty())
        .try_for_each(|(label, it)| out.line(format_args!("{label}: {it}")))
}

fn processor_name(session: &Session) -> &'static str {
    session.target.unknown_processor.unwrap_or(match session.native_arch() {
        Arch::X86 => "x86 compatible",
        Arch::X64 => "x64",
        Arch::Arm64 => "ARM 64-bit (AArch64)",
    })
}

fn show_uptimes(session: &Session, out: &mut Output, system: &SystemInfo, hours: i32) -> Result {
    let started =
        session.target.process().ok().and_then(|it| it.process().times).map(|times| times.created_at);
    let uptime = system.captured_at.zip(started).and_then(|(now, started)| now.checked_sub(started));
    let lines = [
        ("Debug session time", system.captured_at.and_then(|it| local_moment(it, hours))),
        ("System Uptime", system.uptime.map(time::span)),
        ("Process Uptime", uptime.filter(|it| !it.is_zero()).map(time::span)),
    ];
    lines.iter().take(if session.has_kernel() { 2 } else { 3 }).try_for_each(|(label, it)| {
        out.line(format_args!("{label}: {}", it.as_deref().unwrap_or("not available")))
    })
}

fn show_times(session: &Session, out: &mut Output, hours: i32) -> Result {
    show_uptimes(session, out, &session.target.system()?.system(), hours)?;
    let Some(times) = session.target.process().ok().and_then(|it| it.process().times) else { return Ok(()) };
    out.line(format_args!("  Kernel time: {}", time::span(times.kernel)))?;
    out.line(format_args!("  User time: {}", time::span(times.user)))
}
