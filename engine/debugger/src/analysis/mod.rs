//! Why a program crashed or hung, and where. It claims only what the dump supports, and says what is missing.

mod aborts;
mod access;
mod blame;
mod bucket;
mod bug_check;
mod cause;
mod faults;
mod hang;
mod itanium;
mod nested;
mod origin;
mod overflow;
mod signals;
pub mod thrown;

pub use bug_check::Stop;
pub use cause::Cause;
pub use nested::Saved;
use wdbg_model::{Exception, ImageFormat, Registers};
use wdbg_symbols::{Detail, SourceLine};

use crate::{
    Session, commands::machine_names, error::Result, exception, modules::Location, scope::Scope,
    stack::StackFrame,
};

const MANAGED_RUNTIMES: [&str; 3] = ["coreclr", "clr", "mscorwks"];

pub struct CrashReport {
    /// The one that explains the crash. It is the dump's own, unless `saved` says where it was found.
    pub exception: Option<Exception>,
    pub saved: Option<Saved>,
    /// The index of the thread that raised it, or that hangs, if that is in the dump.
    pub thread: Option<usize>,
    /// At the exception if they were saved, and otherwise the thread's own when the dump was taken.
    pub registers: Option<Registers>,
    pub frames: Vec<StackFrame>,
    /// The places that led to the fault, innermost first. With saved registers there is one for each frame.
    pub sites: Vec<Site>,
    pub cause: Cause,
    /// With this, `exception` has the code and the arguments of a bug check.
    pub stop: Option<Stop>,
}

#[derive(Clone)]
pub struct Site {
    pub location: Location,
    /// In a caller it is the line of the call, and not the one after it that `k` shows.
    pub source: Option<SourceLine>,
    pub is_guessed: bool,
    /// Whether it is in the system's or a language's library, which is seldom at fault.
    pub is_runtime: bool,
    /// Its function, unless that is only the nearest export.
    pub function: Option<String>,
}

impl CrashReport {
    pub fn has_saved_registers(&self) -> bool {
        self.exception.as_ref().is_some_and(|exception| exception.registers.is_some())
    }

    /// The innermost site that is in a module.
    pub fn faulting_site(&self) -> Option<&Site> {
        self.sites.iter().find(|site| site.location.module.is_some())
    }

    /// The index of the site that is most likely at fault.
    pub fn blamed(&self) -> Option<usize> {
        self.first_suspect(|site| !site.is_runtime).or_else(|| self.first_suspect(|_| true))
    }

    pub fn blamed_site(&self) -> Option<&Site> {
        match &self.stop {
            Some(stop) => stop.suspect.as_ref().map(|it| &it.0),
            None => self.sites.get(self.blamed()?),
        }
    }

    /// The innermost site in the user's own source.
    pub fn source_site(&self) -> Option<(usize, &SourceLine)> {
        let index = self.first_suspect(|site| !site.is_runtime && site.source.is_some())?;
        Some((index, self.sites[index].source.as_ref()?))
    }

    /// WinDbg's name for the exception or the bug check, and its code.
    pub fn title(&self) -> Option<(String, u32)> {
        let record = &self.exception.as_ref()?.record;
        Some((
            self.stop
                .as_ref()
                .map_or_else(|| exception::plain_title(record), |it| it.explained.title().into()),
            record.code,
        ))
    }

    pub fn thread_word(&self) -> &'static str {
        if self.stop.is_some() { "Processor" } else { "Thread" }
    }

    /// What makes its thread and registers the current ones.
    pub fn context_command(&self) -> String {
        let context = match &self.saved {
            _ if let Some(stop) = &self.stop => stop.context_command.clone(),
            Some(saved) => Some(format!(".cxr {:#x}", saved.context)),
            None => self.has_saved_registers().then(|| ".ecxr".into()),
        };
        Vec::from_iter(self.thread.map(|thread| format!("~{thread}s")).into_iter().chain(context)).join("; ")
    }

    fn first_suspect(&self, fits: impl Fn(&Site) -> bool) -> Option<usize> {
        let mut sites = self.sites.iter().enumerate().skip(self.cause.first_suspect);
        sites.find(|(_, site)| site.location.module.is_some() && fits(site)).map(|it| it.0)
    }

    /// Whether the sites are the frames', so that their variables can be had.
    fn has_frames(&self) -> bool {
        self.exception.is_none() || self.has_saved_registers()
    }
}

impl Session {
    /// Does something with the analysis, on the side that has the program's own code. It neither depends on the
    /// user's side, thread and frame, nor changes them.
    pub(crate) fn with_analysis<T>(
        &mut self,
        is_hang: bool,
        run: impl FnOnce(&Self, &CrashReport) -> T,
    ) -> Result<T> {
        let shown = self.arch();
        self.on_side(self.first_arch, |session| {
            let mut report = if is_hang { session.analyze_hang() } else { session.analyze() }?;
            for step in report.cause.next.iter_mut().filter(|_| shown != session.arch()) {
                step.command = format!(".effmach {}; {}", machine_names(session.arch()).0, step.command);
            }
            Ok(run(session, &report))
        })
    }

    pub(crate) fn analyze(&mut self) -> Result<CrashReport> {
        self.completed_report(|session| match session.exception() {
            _ if let Ok(kernel) = session.kernel() => session.analyze_bug_check(kernel.bug_check),
            Ok(exception) if !session.only_asked_for_dump(&exception) => session.analyze_exception(exception),
            _ => session.analyze_snapshot(),
        })
    }

    /// Blames no exception.
    fn analyze_hang(&mut self) -> Result<CrashReport> {
        if self.has_kernel() {
            return Err(
                "A kernel's waits are not analyzed. !running and !stacks show what its threads were doing."
                    .into(),
            );
        }
        self.completed_report(if self.has_never_run() { Session::analyze_snapshot } else { Session::hang })
    }

    fn has_never_run(&self) -> bool {
        self.target.system().is_err() && self.thread_registers(0).is_ok_and(|it| it.sp() == Some(0))
    }

    fn analyze_exception(&mut self, exception: Exception) -> Result<CrashReport> {
        self.scope = Scope::of_thread(self.event_thread().unwrap_or(0));
        let mut report = self.report_on(self.event_thread(), Some(exception))?;
        report.cause = self.cause_of(&report)?;
        self.with_original_exception(report)
    }

    /// A dump with no exception may still be of a thread that handles one, or that shows an assertion's box.
    fn analyze_snapshot(&mut self) -> Result<CrashReport> {
        if self.has_never_run() {
            let cause = Cause::new(
                "NO_PROCESS",
                "This is a program's file and not a dump, so nothing has run or crashed.",
            );
            return Ok(CrashReport {
                cause: cause.then("u", "shows the code at its entry point"),
                ..self.report_on(Some(0), None)?
            });
        }
        for (thread, _) in self.target.threads().map(|it| it.ids()).unwrap_or_default() {
            self.scope = Scope::of_thread(thread);
            let mut report = self.report_on(Some(thread), None)?;
            let ending = self.deliberate_ending(&report);
            let is_ending = ending.is_some();
            report.cause = ending.unwrap_or_default();
            let report = self.with_original_exception(report)?;
            if is_ending || report.exception.is_some() {
                return Ok(report);
            }
        }
        if self.target.events().is_err() || self.exception().is_ok() || self.is_live() {
            return self.hang();
        }
        let cause =
            Cause::new("LOST_EXCEPTION", "The dump was taken for an exception, but its record is lost.");
        Ok(CrashReport {
            cause: cause.then("~*k", "shows what every thread was doing"),
            ..self.report_on(None, None)?
        })
    }

    /// A thread's stack, at an exception if there is one. The cause is yet to be found.
    fn report_on(&mut self, thread: Option<usize>, exception: Option<Exception>) -> Result<CrashReport> {
        let saved = exception.as_ref().and_then(|exception| exception.registers.clone());
        let registers = saved.or_else(|| self.thread_registers(thread?).ok());
        let registers = registers.filter(|registers| registers.ip().and(registers.sp()).is_some());
        let frames = registers.clone().map(|it| self.stack(it, self.settings.frame_count)).transpose()?;
        let frames = frames.unwrap_or_default();
        let sites = match &exception {
            // By now the thread is in whatever wrote the dump. Only the record knows where it had been.
            Some(Exception { registers: None, record, .. }) => self.sites_at(record.address),
            _ => frames.iter().map(|frame| self.site_of(frame)).collect(),
        };
        Ok(CrashReport {
            exception,
            saved: None,
            thread,
            registers,
            frames,
            sites,
            cause: Cause::default(),
            stop: None,
        })
    }

    fn completed_report(
        &mut self,
        find: impl FnOnce(&mut Self) -> Result<CrashReport>,
    ) -> Result<CrashReport> {
        let mut report = self.within(Scope::default(), find)?;
        let modules = [
            report.faulting_site().filter(|it| !it.is_runtime && report.blamed().is_some()),
            report.blamed_site(),
        ];
        let mut modules =
            Vec::from_iter(modules.iter().flatten().filter_map(|it| self.modules.at(it.location.address)));
        modules.dedup_by_key(|it| it.info.base);
        for module in
            modules.iter().filter(|it| it.symbols().is_none_or(|it| it.symbols.detail() == Detail::Exports))
        {
            let name = module.file_name();
            let symbols = if module.info.format == ImageFormat::Pe { "PDB" } else { "debug information" };
            report.cause.lacks(format!(
                "Function names and lines need the {symbols} of {name}: put it beside the dump, or on the symbol path."
            ));
        }
        if !report.has_frames() {
            report.cause.lacks("The exception's registers were not saved, so its stack is the one from when the dump was written.");
        }
        if MANAGED_RUNTIMES.iter().any(|name| self.modules.named(name).is_some()) {
            report.cause.lacks("This is a .NET process. Its managed frames are not yet decoded, so the stack shows only native code.");
        }
        let has_variables =
            |&(index, _): &(usize, _)| report.has_frames() && !self.locals(&report.frames[index]).is_empty();
        if let Some((frame, _)) = report.source_site().filter(has_variables) {
            let command = format!("{}; .frame {frame:#x}; dv", report.context_command());
            report.cause.next.insert(0, cause::Step { command, purpose: "shows the variables there" });
        }
        Ok(report)
    }
}
