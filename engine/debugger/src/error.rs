use wdbg_model::{Cancelled, MissingService};

use crate::args::Args;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What ends a command, and the rest of its line.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Cancelled,
    /// A cancel that has stopped a running target, and so needs no words.
    BrokenInto,
    Quit,
    /// Shown under the place that parsing reached, as `^ Syntax error in 'LINE'`.
    Caret(&'static str),
    /// The same, for words that WinDbg follows with no `in`.
    CaretPhrase(&'static str),
    /// Shown with the rest of the line from an offset, as `Couldn't resolve error at 'REST'`.
    At(&'static str, usize),
    Message(String),
    /// One of those, already shown with the nested line that it was in.
    Reported,
    Jump(Jump),
}

/// Control flow that leaves a block. The command that it is meant for catches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
    Leave,
    /// To the start of the line, for `z`.
    Redo,
    /// Out of an event's commands, to set the target running.
    Resume,
}

impl Error {
    pub const SYNTAX: Error = Error::Caret("Syntax error");
    pub const RANGE: Error = Error::Caret("Range error");
    pub const MEMORY: Error = Error::Caret("Memory access error");
    pub const BAD_REGISTER: Error = Error::Caret("Bad register error");
    pub const OVERFLOW: Error = Error::Caret("Overflow error");

    /// Its text, given the line that it is in. `None` if it is no failure to show.
    pub fn message(&self, args: &Args) -> Option<String> {
        Some(match self {
            Error::CaretPhrase(what) => format!("{what} '{}'", args.quoted),
            Error::Caret(what) => format!("{what} in '{}'", args.quoted),
            Error::At(what, position) => {
                format!(
                    "{what} '{}'",
                    args.quoted.get(*position..).filter(|it| !it.is_empty()).unwrap_or("<EOL>")
                )
            }
            Error::Message(message) => message.clone(),
            _ => return None,
        })
    }

    /// Lets a block's failure end only that block.
    pub fn carry_on(result: Result) -> Result {
        if result == Err(Error::Reported) { Ok(()) } else { result }
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Error::Cancelled
    }
}

impl From<MissingService> for Error {
    fn from(missing: MissingService) -> Self {
        Error::Message(missing.to_string())
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Error::Message(message.to_owned())
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Error::Message(message)
    }
}

/// For a back end's errors, which are fit to show.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::Interrupted {
            Error::Cancelled
        } else {
            error.to_string().into()
        }
    }
}
