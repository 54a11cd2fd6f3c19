//! Why a machine stopped with a bug check.

mod suspect;

use wdbg_formats::windows::read_exception_record;
use wdbg_model::{BugCheck, Exception, ExceptionRecord, Window};

pub use self::suspect::Confidence;
use super::{Cause, CrashReport, Site};
use crate::{
    Session,
    error::Result,
    exception,
    kernel::bug_checks::{Explanation, base_code},
    scope::Scope,
};

/// What a report has when the target is a kernel.
pub struct Stop {
    pub bug_check: BugCheck,
    pub explained: Explanation,
    /// What selects the registers at the fault, if they are not the processor's own.
    pub context_command: Option<String>,
    /// The exception that led to it.
    pub record: Option<(u64, ExceptionRecord)>,
    /// The name of the process that an argument points to.
    pub process: Option<String>,
    pub suspect: Option<(Site, Confidence)>,
}

impl Session {
    pub(super) fn analyze_bug_check(&mut self, bug_check: BugCheck) -> Result<CrashReport> {
        let processor = self.event_thread().unwrap_or(0);
        self.scope = Scope::of_thread(processor);
        let (explained, own) = (Explanation::of(bug_check), self.target.threads()?.registers(processor));
        let fault = self.fault(&own);
        let registers = fault.as_ref().map_or(own, |it| it.registers.clone());
        let BugCheck { code, parameters } = bug_check;
        let record = ExceptionRecord {
            code,
            flags: 0,
            address: registers.ip().unwrap_or(0),
            parameter_count: 4,
            parameters: parameters.into(),
            ..ExceptionRecord::default()
        };
        let exception =
            Exception { thread_id: processor as u32, record, registers: Some(registers), assertion: None };
        let mut report = self.report_on(Some(processor), Some(exception))?;

        let class =
            Explanation::of(BugCheck { code: base_code(code), parameters }).name.unwrap_or("BUG_CHECK");
        report.cause = Cause::new(class, explained.description());
        let record = explained.tagged("record").and_then(|at| {
            Some((at, read_exception_record(self.arch(), &Window::new(self.readable(), at, u64::MAX))?))
        });
        let process = explained.tagged("process").and_then(|it| self.process_name(it));
        let mut stop = Stop {
            bug_check,
            explained,
            context_command: fault.map(|it| it.command),
            record,
            process,
            suspect: None,
        };
        self.add_evidence(&stop, &mut report);
        stop.suspect = self.suspect(&stop, &mut report);
        let blamed = stop.suspect.as_ref().map(|it| &it.0.location.module);
        report.sites.iter_mut().for_each(|it| it.is_runtime = Some(&it.location.module) != blamed);
        stop.explained.advice.iter().for_each(|it| report.cause.notes(it));
        self.add_steps(&stop, &mut report.cause);
        Ok(CrashReport { stop: Some(stop), ..report })
    }

    fn add_evidence(&self, stop: &Stop, report: &mut CrashReport) {
        let status = stop.explained.tagged("status").map(|it| it as u32);
        let record =
            stop.record.as_ref().map(|it| &it.1).filter(|it| status.is_none_or(|status| status == it.code));
        let access = record.and_then(exception::access);
        match (access, status.or(record.map(|it| it.code))) {
            (Some((_, u64::MAX)), _) => {
                report.cause.notes("The processor refused an access, and did not report its address.")
            }
            (Some((kind, address)), _) => {
                let null = if address < exception::NULL_REGION { ": a null pointer" } else { "" };
                report.cause.notes(format_args!(
                    "The code tried to {} address {}{null}.",
                    kind.attempt(),
                    self.shown_value(address, self.arch().format(address))
                ));
            }
            (None, Some(code)) if let Some(name) = exception::status_name(code) => {
                report.cause.notes(format_args!("The status is {name} ({code:08x})."));
            }
            _ => {}
        }
        if let Ok(raised) = self.exception()
            && self.is_live()
            && raised.record.code != exception::BREAKPOINT
        {
            report.cause.notes(format_args!(
                "It is at {}, which gn passes on to the kernel.",
                exception::title(&raised.record)
            ));
        }
        if let Some(error) = stop.explained.tagged("whea").and_then(|it| self.hardware_error(it)) {
            report.cause.notes(error);
        }
        if let Some(name) = &stop.process {
            report.cause.notes(format_args!("The process that it is about is {name}."));
        } else if let Some(name) = self.stopped_process_name() {
            report.cause.notes(format_args!(
                "The processor was running the process {name}, which need not be at fault."
            ));
        }
        match self.target.unknown_processor {
            Some(name) => report.cause.lacks(format_args!("The registers and stack of {name} are not read.")),
            None if report.sites.iter().any(|it| it.is_guessed) => report.cause.lacks(
                "Part of the stack is guessed. The drivers' own files, on the symbol path or beside the dump, would make it exact.",
            ),
            None => {}
        }
    }

    fn add_steps(&self, stop: &Stop, cause: &mut Cause) {
        let module = stop.suspect.as_ref().and_then(|it| self.modules.at(it.0.location.address));
        let mut steps = Vec::from_iter(
            module.map(|it| (format!("lmv a {:#x}", it.info.base), "shows the driver's path and date")),
        );
        steps.extend(
            stop.context_command.as_ref().map(|it| (format!("{it}; k"), "shows the stack at the fault")),
        );
        let error_record = stop.explained.tagged("whea").filter(|&it| self.error_record(it).is_ok());
        steps
            .extend(error_record.map(|it| (format!("!errrec {it:#x}"), "shows the hardware's error record")));
        let objects = [
            ("irp", "!irp", "shows the request, and which driver has it"),
            ("device", "!devstack", "lists the device's drivers"),
        ];
        steps.extend(objects.into_iter().filter_map(|(tag, command, purpose)| {
            Some((format!("{command} {:#x}", stop.explained.tagged(tag)?), purpose))
        }));
        *cause = steps
            .into_iter()
            .fold(std::mem::take(cause), |cause, (command, purpose)| cause.then(command, purpose));
    }
}
