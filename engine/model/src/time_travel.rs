//! A recording: where in it the target is, how to go elsewhere, and what happened anywhere in it.

use std::{
    fmt, io,
    ops::{Range, RangeInclusive},
    rc::Rc,
    str::FromStr,
};

use crate::{Host, Module, SearchPaths, Show};

/// The target's [`crate::Execution`] can run backwards. A back end that can do no more than that implements nothing
/// here. The target must be stopped, and an error's text is fit to show.
pub trait TimeTravel {
    /// The moment that memory is read at.
    fn position(&self) -> io::Result<Position> {
        lacks("tell positions")
    }

    fn lifetime(&self) -> io::Result<RangeInclusive<Position>> {
        lacks("tell positions")
    }

    /// Each thread's id and position. All but the one that runs now are where they last ran or will run next.
    fn thread_positions(&self) -> io::Result<Vec<(u32, Position)>> {
        lacks("tell positions")
    }

    /// Sets the target running, past every trap and event. It arrives with [`crate::EventKind::Halted`]. Any module
    /// or thread may have come or gone by then, without an event.
    fn seek(&self, _to: &Destination) -> io::Result<()> {
        lacks("jump to a position")
    }

    /// Gives `show` the lines of its report.
    fn index(&self, _how: Indexing, _host: &dyn Host, _show: Show) -> io::Result<()> {
        lacks("index a recording")
    }

    /// Each of `functions` is a `module!name` that may have wildcards.
    fn calls(&self, _functions: &[String], _paths: &SearchPaths, _host: Rc<dyn Host>) -> Found<Call> {
        lacks("search for calls")
    }

    fn accesses(&self, _range: Range<u64>, _uses: &[Use], _host: Rc<dyn Host>) -> Found<MemoryAccess> {
        lacks("search for memory accesses")
    }

    fn events(&self, _host: Rc<dyn Host>) -> Found<RecordedEvent> {
        lacks("list a recording's events")
    }

    /// Every thread that it ever has.
    fn threads(&self, _host: Rc<dyn Host>) -> Found<RecordedThread> {
        lacks("list a recording's threads")
    }
}

fn lacks<T>(ability: &str) -> io::Result<T> {
    let message = format!("This target can run backwards, with g-, p- and t-, but cannot {ability}.");
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

/// Results are fetched as they are taken, so the taker bounds them. An error ends them, and is
/// [`io::ErrorKind::Interrupted`] if the host has cancelled.
pub type Found<T> = io::Result<Box<dyn Iterator<Item = io::Result<T>>>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// Counts the points at which the threads' order is known.
    pub sequence: u64,
    /// Roughly, the instructions since then.
    pub steps: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Position(Position),
    /// From 0 to 100.
    Percent(f64),
    /// The nearest place where something happens. If there is none, the target stays where it is.
    Nearest {
        sought: Sought,
        thread_id: u32,
        is_backwards: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sought {
    /// The thread changes a register, to this value if one is given.
    Register { name: String, value: Option<u64> },
    /// Any thread uses any of this memory.
    Access { uses: Vec<Use>, ranges: Vec<Range<u64>> },
    /// The thread runs code of one of these modules or, if there are none, leaves the one that it is in.
    Modules(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    /// Unless there is an index.
    Build,
    /// Even over an index file that cannot be loaded.
    Force,
    Status,
}

/// Something done to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Execute,
    /// A change that no recorded instruction made, such as the kernel's.
    Change,
}

/// When something happened, and in which thread.
#[derive(Clone, Debug)]
pub struct Occasion {
    pub thread_id: u32,
    /// Unlike the id, it is never used again.
    pub unique_thread_id: u32,
    pub start: Position,
    pub end: Position,
    /// By the clock, in the back end's words.
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub occasion: Occasion,
    pub function: String,
    pub function_address: u64,
    pub return_address: u64,
    pub return_value: Option<Scalar>,
    /// Each with its name, if that is known.
    pub parameters: Vec<(Option<String>, Scalar)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// Such as a structure that is passed by value.
    Other,
}

#[derive(Clone, Debug)]
pub struct MemoryAccess {
    pub occasion: Occasion,
    /// Such as `Read`, `Write` or `Execute`.
    pub kind: String,
    pub ip: u64,
    pub address: u64,
    pub size: u64,
    /// Its first eight bytes.
    pub value: Option<u64>,
    pub overwritten_value: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct RecordedEvent {
    pub position: Position,
    pub kind: RecordedKind,
}

#[derive(Clone, Debug)]
pub enum RecordedKind {
    ThreadCreated(RecordedThread),
    ThreadTerminated(RecordedThread),
    ModuleLoaded(Module),
    ModuleUnloaded(Module),
    Exception(RecordedException),
    /// Only its name is known.
    Other(String),
}

#[derive(Clone, Debug)]
pub struct RecordedThread {
    pub id: u32,
    pub unique_id: u32,
    pub lifetime: RangeInclusive<Position>,
    /// From its first recorded instruction to its last.
    pub active_time: RangeInclusive<Position>,
}

#[derive(Clone, Debug)]
pub struct RecordedException {
    /// Such as `Hardware`, `Software` or `CPlusPlus`.
    pub origin: String,
    pub code: u32,
    pub flags: u32,
    pub address: u64,
    pub record_address: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}:{:X}", self.sequence, self.steps)
    }
}

impl FromStr for Destination {
    type Err = &'static str;

    /// `1A0:12F`, `1A0:` or a percentage.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let destination = match text.trim().split_once(':') {
            Some((sequence, steps)) => hex(sequence)
                .zip(if steps.is_empty() { Some(0) } else { hex(steps) })
                .map(|(sequence, steps)| Destination::Position(Position { sequence, steps })),
            None => {
                let percent = text.trim().trim_end_matches('%').parse().ok();
                percent.filter(|it| (0.0..=100.0).contains(it)).map(Destination::Percent)
            }
        };
        destination.ok_or("A position is two hex numbers, such as 1A0:12F, or a percentage from 0 to 100.")
    }
}

impl Use {
    const ALL: [Use; 4] = [Use::Read, Use::Write, Use::Execute, Use::Change];

    /// From letters such as `rw`.
    pub fn set(letters: &str) -> Option<Vec<Use>> {
        let letters = letters.to_ascii_lowercase();
        let is_valid = !letters.is_empty() && letters.chars().all(|it| "rwec".contains(it));
        is_valid.then(|| Use::ALL.into_iter().filter(|it| letters.contains(it.letter())).collect())
    }

    pub fn letter(self) -> char {
        match self {
            Use::Read => 'r',
            Use::Write => 'w',
            Use::Execute => 'e',
            Use::Change => 'c',
        }
    }
}

impl RecordedKind {
    /// As WinDbg's data model has it.
    pub fn name(&self) -> &str {
        match self {
            RecordedKind::ThreadCreated(_) => "ThreadCreated",
            RecordedKind::ThreadTerminated(_) => "ThreadTerminated",
            RecordedKind::ModuleLoaded(_) => "ModuleLoaded",
            RecordedKind::ModuleUnloaded(_) => "ModuleUnloaded",
            RecordedKind::Exception(_) => "Exception",
            RecordedKind::Other(name) => name,
        }
    }
}
