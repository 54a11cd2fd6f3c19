//! `!analyze`: a crash report as a few plain sentences, and then WinDbg's fields.

use std::fmt::Display;

use wdbg_cpu::{default_mask, register_lines};
use wdbg_symbols::Detail;

use super::{
    Run, code, context, run,
    stack::{Layout, show_frames},
};
use crate::{
    Session,
    analysis::CrashReport,
    args::Args,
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
    match &report.exception {
        Some(it) => {
            let (code, description) = (it.record.code, exception::describe(it, session.arch()));
            out.line(format_args!("{} ({code:08x}). {description}", exception::title(code)))?;
        }
        None => {
            out.text("The dump holds no exception: it was taken of a running or hung program. ");
            out.link("~*k", "~*k").line(" shows what every thread was doing.")?;
        }
    }
    let Some(frame) = report.faulting_frame() else {
        return out.line("The dump does not show which module the thread was in.").and_then(|()| out.end());
    };
    match report.thread {
        Some(thread) => out.text("Thread ").link(thread, format_args!("~{thread}s")),
        None => out.text("A thread that is not in the dump"),
    };
    out.text(if frame.number == 0 {
        " was in "
    } else {
        " was outside every module, probably after a call from "
    });
    out.link(&frame.site, format_args!("u {:#x}", frame.site.address));
    if let Some((frame_with_source, source)) =
        report.source_frame().and_then(|it| Some((it, it.source.as_ref()?)))
    {
        if frame_with_source.number != frame.number {
            out.text(if frame_with_source.is_guessed { ", probably under " } else { ", under " });
            out.link(&frame_with_source.site, format_args!("u {:#x}", frame_with_source.site.address));
        }
        out.text(", at ").source(format_args!("line {} of {}", source.line, source.path), source);
    }
    out.line(".")?;

    if let Some(module) = session.modules.at(frame.site.address)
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
        let is_saved = report.exception.as_ref().is_some_and(|exception| exception.registers.is_some());
        out.text("CONTEXT:  (");
        if is_saved { out.link(".ecxr", ".ecxr") } else { out.text("the thread's own") }.line(")")?;
        register_lines(registers, default_mask(arch)).iter().try_for_each(|line| out.line(line))?;
        out.end()?;
        out.line("FAULTING_IP: ")?;
        code::show_current(session, out, registers)?;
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
    if let Some(source) = report.source_frame().and_then(|frame| frame.source.as_ref()) {
        out.text("FAULTING_SOURCE_FILE:  ").source(&source.path, source).end()?;
        out.end()?;
        field(out, "FAULTING_SOURCE_LINE_NUMBER", source.line)?;
    }
    if let Some(frame) = report.faulting_frame() {
        field(out, "SYMBOL_NAME", frame.site.to_string().replace("+0x", "+"))?;
        if let Some(module) = session.modules.at(frame.site.address) {
            out.text("MODULE_NAME: ")
                .link(&module.name, format_args!("lmv a {:#x}", module.info.base))
                .end()?;
            out.end()?;
            field(out, "IMAGE_NAME", module.file_name())?;
        }
    }
    let switch = report.thread.map(|thread| format!("~{thread}s; ")).unwrap_or_default();
    let is_saved = report.exception.as_ref().is_some_and(|exception| exception.registers.is_some());
    let command = format!("{switch}{}kb", if is_saved { ".ecxr; " } else { "" });
    out.text("STACK_COMMAND:  ").link(&command, &command).end()
}

fn field(out: &mut Output, label: &str, value: impl Display) -> Result {
    out.line(format_args!("{label}:  {value}"))?;
    out.end()
}
