//! The machine that a dump is from: the opening banner, `vertarget`, `.time` and `||`.

use wdbg_model::{Arch, SystemInfo};

use wdbg_symstore::redact;

use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, crash::context, run},
    error::Result,
    output::Output,
    summary::family_name,
    time,
};

/// The `VER_SUITE_*` bits, lowest first.
const SUITES: [&str; 16] = [
    "SmallBusiness",
    "Enterprise",
    "BackOffice",
    "CommunicationServer",
    "TerminalServer",
    "SmallBusinessRestricted",
    "EmbeddedNT",
    "DataCenter",
    "SingleUserTS",
    "Personal",
    "Blade",
    "EmbeddedRestricted",
    "SecurityAppliance",
    "StorageServer",
    "ComputeServer",
    "WHServer",
];

pub fn banner(session: &Session, out: &mut Output) -> Result {
    out.line(format_args!("Loading Dump File [{}]", session.path))?;
    out.line(session.target.coverage)?;
    for problem in &session.problems {
        out.aside(LineKind::Notice, format_args!("*** WARNING: {problem}"));
    }
    out.end()?;
    let store = session.modules.store();
    out.line(format_args!("Symbol search path is: {}", redact(&store.symbol_path)))?;
    out.line(format_args!("Executable search path is: {}", redact(&store.image_path)))?;
    if let Ok(system) = session.target.system().map(|system| system.system()) {
        show_version(session, out, &system)?;
        show_uptimes(session, out, &system)?;
    }
    let Ok(exception) = session.exception() else { return Ok(()) };
    out.line("This dump file has an exception of interest stored in it.")?;
    out.line("The stored exception information can be accessed via .ecxr.")?;
    let (ids, event) = context::event_text(session, &exception);
    out.line(format_args!("({ids}): {event}"))?;
    out.line("For analysis of this file, run !analyze -v")
}

pub fn version(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        show_version(session, out, &session.target.system()?.system())?;
        show_times(session, out)
    })
}

pub fn time(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| show_times(session, out))
}

pub fn status(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| out.line(format_args!(".  0 {}: {}", session.target.kind, session.path)))
}

fn show_version(session: &Session, out: &mut Output, system: &SystemInfo) -> Result {
    out.text(format_args!("{} Version {} ", family_name(system), system.version[2]));
    if !system.service_pack.is_empty() {
        out.text(format_args!("({}) ", system.service_pack));
    }
    match system.processor_count {
        ..=1 => out.text("UP"),
        count => out.text(format_args!("MP ({count} procs)")),
    };
    out.line(match session.arch() {
        Arch::X86 => " Free x86 compatible",
        Arch::X64 => " Free x64",
    })?;

    let products = ["WinNt", "LanManNt", "Server"];
    let product = usize::from(system.product_type).checked_sub(1).and_then(|index| products.get(index));
    out.text("Product: ").text(product.unwrap_or(&"Unknown")).text(if system.suite_mask == 0 {
        ""
    } else {
        ", suite:"
    });
    for (_, suite) in SUITES.iter().enumerate().filter(|(bit, _)| system.suite_mask >> bit & 1 == 1) {
        out.text(" ").text(suite);
    }
    out.end()?;
    system.build_label.iter().try_for_each(|label| out.line(label))?;
    out.line("Machine Name:")
}

fn show_uptimes(session: &Session, out: &mut Output, system: &SystemInfo) -> Result {
    let started =
        session.target.process().ok().and_then(|it| it.process().times).map(|times| times.created_at);
    let uptime = system.captured_at.zip(started).and_then(|(now, started)| now.checked_sub(started));
    let lines = [
        ("Debug session time", system.captured_at.map(time::moment)),
        ("System Uptime", system.uptime.map(time::span)),
        ("Process Uptime", uptime.filter(|it| !it.is_zero()).map(time::span)),
    ];
    lines.iter().try_for_each(|(label, it)| {
        out.line(format_args!("{label}: {}", it.as_deref().unwrap_or("not available")))
    })
}

fn show_times(session: &Session, out: &mut Output) -> Result {
    show_uptimes(session, out, &session.target.system()?.system())?;
    let Some(times) = session.target.process().ok().and_then(|it| it.process().times) else { return Ok(()) };
    out.line(format_args!("  Kernel time: {}", time::span(times.kernel)))?;
    out.line(format_args!("  User time: {}", time::span(times.user)))
}
