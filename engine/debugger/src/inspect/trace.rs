//! Stacks and crashes, with each address as a place in its module.

use wdbg_model::ExceptionRecord;

use super::Result;
use crate::{
    Session,
    analysis::CrashReport,
    modules::Location,
    output::printable,
    report::{Report, ReportSource},
    stack::StackFrame,
};

pub struct Place {
    pub address: u64,
    /// The loaded module that it is in, and its offset there.
    pub module: Option<(String, u32)>,
    /// `module!function`, and its offset from that.
    pub symbol: Option<(String, i64)>,
    /// As `k` shows it.
    pub text: String,
}

pub struct TraceFrame {
    pub number: usize,
    pub place: Place,
    pub source: Option<ReportSource>,
    pub is_inline: bool,
    pub is_guessed: bool,
}

pub struct Triage {
    pub report: Report,
    /// That of the report's exception.
    pub record: Option<ExceptionRecord>,
    /// Where on the stack that was found, if it is not the dump's own.
    pub found_at: Option<u64>,
    pub thrown: Option<Thrown>,
    pub frames: Vec<TraceFrame>,
    /// Whether the analysis stopped walking before the stack's end.
    pub is_cut: bool,
    pub blamed: Option<Place>,
    /// What makes the report's thread and registers the current ones.
    pub context_command: String,
}

pub struct Thrown {
    pub object: u64,
    /// What can catch it, its own type first.
    pub types: Vec<String>,
    pub message: Option<String>,
}

impl Session {
    pub fn place(&self, address: u64) -> Place {
        self.place_of(&self.modules.locate(address))
    }

    /// The frames that `k` shows.
    pub fn trace(&self, limit: usize) -> Result<Vec<TraceFrame>> {
        Ok(self.stack(self.registers()?, limit)?.iter().map(|it| self.trace_frame(it)).collect())
    }

    /// The thread that a live target last stopped in, and where that is, whatever has been selected since.
    pub fn stop_frame(&self) -> Option<(usize, TraceFrame)> {
        let thread = self.thread_index(self.last_stop()?.thread_id)?;
        let frames =
            self.stack(self.thread_registers(thread).ok()?, self.control.unentered_inlines + 1).ok()?;
        Some((thread, self.trace_frame(frames.last()?)))
    }

    /// What `!analyze` finds.
    pub fn triage(&mut self) -> Result<Triage> {
        Ok(self.with_analysis(false, Session::triage_from)?)
    }

    fn triage_from(&self, found: &CrashReport) -> Triage {
        let record = found.exception.as_ref().map(|it| it.record.clone());
        let thrown = record.as_ref().and_then(|it| self.thrown(it)).map(|thrown| Thrown {
            object: thrown.object,
            types: thrown.types.iter().map(|it| printable(&it.name)).collect(),
            message: self.thrown_text(&thrown).flatten().map(printable),
        });
        Triage {
            report: self.report_from(found),
            record,
            found_at: found.saved.map(|it| it.record),
            thrown,
            frames: found.frames.iter().map(|it| self.trace_frame(it)).collect(),
            is_cut: found.frames.len() >= self.settings.frame_count,
            blamed: found.blamed_site().map(|it| self.place_of(&it.location)),
            context_command: found.context_command(),
        }
    }

    fn trace_frame(&self, frame: &StackFrame) -> TraceFrame {
        TraceFrame {
            number: frame.number,
            place: self.place_of(&frame.site),
            source: frame.source.as_ref().map(ReportSource::from),
            is_inline: frame.inline.is_some(),
            is_guessed: frame.is_guessed,
        }
    }

    fn place_of(&self, location: &Location) -> Place {
        let address = location.address;
        Place {
            address,
            module: self.modules.at(address).map(|it| (it.name.to_string(), it.rva(address))),
            symbol: location.symbol.as_ref().map(|_| (printable(location.name()), location.displacement())),
            text: printable(location),
        }
    }
}
