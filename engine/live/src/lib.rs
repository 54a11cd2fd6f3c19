//! Back ends that need an operating system. Each turns a [`Connection`] into the services of a [`Target`], and must
//! stay on the thread that made it.

use std::io;

use wdbg_model::{Connection, Target};

/// Where a launched program's standard input and output go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdio {
    /// To the debugger's own console.
    Shared,
    /// It has no input, and [`wdbg_model::Execution::take_output`] gives what it prints.
    Captured,
}

/// An error's text is fit to show, and ends with what to do next.
pub fn connect(connection: &Connection, _stdio: Stdio) -> io::Result<Target> {
    let what = match connection {
        Connection::Launch(_) | Connection::Attach { .. } => "A Windows process can be debugged",
        Connection::Dbgeng { .. } => "WinDbg's own engine runs",
    };
    Err(io::Error::other(format!("{what} only on Windows. Run wdbg.exe there, or reach it through ssh.")))
}
