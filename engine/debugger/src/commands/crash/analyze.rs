//! `!analyze`: a crash report as a few plain sentences, and then WinDbg's fields.

use std::fmt::Display;

use wdbg_cpu::default_mask;
use wdbg_symbols::Detail;

use crate::{
    Session,
    analysis::{CrashReport, Site},
    args::Args,
    commands::{
        Run,
        code::unassemble,
        crash::context,
        registers::values::show_values,
        run,
        stack::walk::{Layout, show_frames},
    },
    error::{Error, Result},
    exception::{self, Access},
    output::Output,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let mut is_verbose = false;
    while let Some(switch) = args.switch() {
        is_verbose = if switch == "v" { true } else { return Err(Error::SYNTAX) };
    }
    run(move |session, out| {
        let report = session.analyze()?;
        show_story(session, out, &report)?;
        if is_verbose {
            show_evidence(session, out, &report)?;
            show_conclusion(session, out, &report)
        } else {
            out.text("Run ").link("!analyze -v", "!analyze -v").line(" for the registers and the stack.")
        }
    })
}

fn show_story(session: &Session, out: &mut Output, report: &CrashReport) -> Result {
    if let Some(it) = &report.exception {
        let (code, description) = (it.record.code, exception::describe(it, session.arch()));
        out.line(format_args!("{} ({code:08x}). {description}", exception::title(code)))?;
    } else {
        out.text(match report.is_exception_lost {
            true => "The dump was taken for an exception, but its record is lost. ",
            false => "The dump holds no exception: it was taken of a running or hung program. ",
        });
        out.link("~*k", "~*k").line(" shows what every thread was doing.")?;
    }
    let Some(site) = report.faulting_site() else {
        return out.line("The dump does not show which module was running.").and_then(|()| out.end());
    };
    let link = |out: &mut Output, site: &Site| {
        out.link(&site.location, format_args!("u {:#x}", site.location.address));
    };
    match report.thread {
        Some(thread) => out.text("Thread ").link(thread, format_args!("~{thread}s")),
        None => out.text("A thread that is not in the dump"),
    };
    let is_innermost = std::ptr::eq(site, &report.sites[0]);
    out.text(if is_innermost {
        " was in "
    } else {
        " was outside every module, probably after a call from "
    });
    link(out, site);
    if let Some((with_source, source)) = report.source_site() {
        if !std::ptr::eq(with_source, site) {
            link(
                out.text(if with_source.is_guessed { ", probably under " } else { ", under " }),
                with_source,
            );
        }
        out.text(", at ").source(format_args!("line {} of {}", source.line, source.path), source);
    }
    out.line(".")?;
    if report.exception.is_some() && !report.has_saved_registers() {
        out.line("The exception's registers were not saved, so its stack is the one from when the dump was written.")?;
    }

    if let Some(module) = session.modules.at(site.location.address)
        && module.symbols().is_none_or(|file| file.symbols.detail() == Detail::Exports)
    {
        let name = module.file_name();
        out.line(format_args!(
            "Function names and lines need the PDB of {name}: put it beside the dump, or on the symbol path."
        ))?;
    }
    out.end()
}

fn show_evidence(session: &Session, out: &mut Output, report: &CrashReport) -> Result {
    let arch = session.arch();
    if let Some(registers) = &report.registers {
        out.text("CONTEXT:  (");
        if report.has_saved_registers() { out.link(".ecxr", ".ecxr") } else { out.text("the thread's own") }
            .line(")")?;
        show_values(out, registers, default_mask(arch))?;
        out.end()?;
    }
    if let Some(registers) = report.registers.as_ref().filter(|_| report.has_saved_registers()) {
        out.line("FAULTING_IP: ")?;
        unassemble::show_current(session, out, registers)?;
        out.end()?;
    }
    if let Some(exception) = &report.exception {
        let record = &exception.record;
        out.text("EXCEPTION_RECORD:  (").link(".exr -1", ".exr -1").line(")")?;
        context::show_record(session, out, record)?;
        out.end()?;
        field(out, "FAULTING_THREAD", format_args!("{:08x}", exception.thread_id))?;
        if let Some((kind, address)) = exception::access(record) {
            let label = match kind {
                Access::Read => "READ_ADDRESS",
                Access::Write => "WRITE_ADDRESS",
                Access::Execute => "EXECUTE_ADDRESS",
            };
            field(out, label, arch.format_plain(address))?;
        }
        let status = exception::status_name(record.code).map(|name| format!(" - {name}")).unwrap_or_default();
        field(out, "ERROR_CODE", format_args!("(NTSTATUS) {:#x}{status}", record.code))?;
        field(out, "EXCEPTION_CODE_STR", format_args!("{:x}", record.code))?;
    }
    if let Some(program) = session.modules.program() {
        field(out, "PROCESS_NAME", program.file_name())?;
    }
    if report.frames.is_empty() {
        return Ok(());
    }
    out.line("STACK_TEXT:  ")?;
    show_frames(session, out, &report.frames, Layout { lines: true, ..Layout::default() })?;
    out.end()
}

fn show_conclusion(session: &Session, out: &mut Output, report: &CrashReport) -> Result {
    if let Some((_, source)) = report.source_site() {
        out.text("FAULTING_SOURCE_FILE:  ").source(&source.path, source).end()?;
        out.end()?;
        field(out, "FAULTING_SOURCE_LINE_NUMBER", source.line)?;
    }
    if let Some(site) = report.faulting_site() {
        field(out, "SYMBOL_NAME", site.location.to_string().replace("+0x", "+"))?;
        if let Some(module) = session.modules.at(site.location.address) {
            out.text("MODULE_NAME: ")
                .link(&module.name, format_args!("lmv a {:#x}", module.info.base))
                .end()?;
            out.end()?;
            field(out, "IMAGE_NAME", module.file_name())?;
        }
    }
    let switch = report.thread.map(|thread| format!("~{thread}s; ")).unwrap_or_default();
    let command = format!("{switch}{}kb", if report.has_saved_registers() { ".ecxr; " } else { "" });
    out.text("STACK_COMMAND:  ").link(&command, &command).end()
}

fn field(out: &mut Output, label: &str, value: impl Display) -> Result {
    out.line(format_args!("{label}:  {value}"))?;
    out.end()
}
