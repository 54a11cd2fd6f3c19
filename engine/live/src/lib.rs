//! Back ends that need an operating system. Each turns a [`Connection`] into the services of a [`Target`], and must
//! stay on the thread that made it.

pub mod dbgeng;
#[cfg(all(windows, target_arch = "x86_64"))]
mod win32;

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

#[derive(Clone, Debug)]
pub struct ProcessEntry {
    pub id: u32,
    pub name: String,
    /// Unknown for a process that this user may not look at.
    pub path: Option<String>,
}

/// The other processes of this machine.
pub fn processes() -> io::Result<Vec<ProcessEntry>> {
    #[cfg(all(windows, target_arch = "x86_64"))]
    return win32::processes();
    #[cfg(not(all(windows, target_arch = "x86_64")))]
    Err(io::Error::other(
        "Processes can be listed only on Windows. Run wdbg.exe there, or reach it through ssh.",
    ))
}

/// An error's text is fit to show, and ends with what to do next.
#[cfg_attr(not(all(windows, target_arch = "x86_64")), expect(unused_variables))]
pub fn connect(connection: &Connection, stdio: Stdio) -> io::Result<Target> {
    match connection {
        #[cfg(all(windows, target_arch = "x86_64"))]
        Connection::Launch(launch) => win32::launch(launch, stdio),
        #[cfg(all(windows, target_arch = "x86_64"))]
        Connection::Attach { process_id } => win32::attach(*process_id),
        #[cfg(not(all(windows, target_arch = "x86_64")))]
        Connection::Launch(_) | Connection::Attach { .. } => Err(io::Error::other(
            "A Windows process can be debugged only on Windows. Run wdbg.exe there, or reach it through ssh.",
        )),
        Connection::Dbgeng { path, folder } => dbgeng::open(path, folder.as_deref()),
    }
}
