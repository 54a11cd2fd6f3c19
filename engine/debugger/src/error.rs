use wdbg_model::{Cancelled, MissingService};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What ends a command, and the rest of its line.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Cancelled,
    Quit,
    /// Shown under the place that parsing reached, as `^ Syntax error in 'LINE'`.
    Caret(&'static str),
    /// Shown with the rest of the line from an offset, as `Couldn't resolve error at 'REST'`.
    At(&'static str, usize),
    Message(String),
}

impl Error {
    pub const SYNTAX: Error = Error::Caret("Syntax error");
    pub const RANGE: Error = Error::Caret("Range error");
    pub const MEMORY: Error = Error::Caret("Memory access error");
    pub const BAD_REGISTER: Error = Error::Caret("Bad register error");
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
