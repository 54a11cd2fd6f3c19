//! Back ends that need an operating system. Each turns a [`Connection`] into the services of a [`Target`], and must
//! stay on the thread that made it.

pub mod dbgeng;
pub mod files;
mod gdb;
pub mod kd;
pub mod profiles;
pub mod secure;
mod slots;
#[cfg(all(windows, target_arch = "x86_64"))]
mod win32;
pub mod wire;

use std::io;

#[cfg(target_os = "linux")]
use gdb::server as local;
#[cfg(target_os = "linux")]
pub use gdb::server::find_gdbserver;
use wdbg_model::{Connection, Host, KernelConnection, Notices, Target};
#[cfg(all(windows, target_arch = "x86_64"))]
use win32 as local;

#[cfg(not(any(target_os = "linux", all(windows, target_arch = "x86_64"))))]
mod local {
    use super::*;

    fn refusal<T>() -> io::Result<T> {
        Err(io::Error::other(
            "Processes can be started, listed and attached to only on Linux and x64 Windows. Run wdbg there, reach it through ssh, or connect to a GDB stub.",
        ))
    }

    pub fn launch(_: &wdbg_model::Launch, _: Stdio) -> io::Result<Target> {
        refusal()
    }

    pub fn attach(_: u32) -> io::Result<Target> {
        refusal()
    }

    pub fn processes() -> io::Result<Vec<ProcessEntry>> {
        refusal()
    }
}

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
    local::processes()
}

/// An error's text is fit to show, and ends with what to do next. A wait for the other side tells `host` how long it
/// has lasted, and ends if that cancels. Damage that is met later goes to `notices`.
pub fn connect(
    connection: &Connection,
    stdio: Stdio,
    host: &dyn Host,
    notices: Notices,
) -> io::Result<Target> {
    match connection {
        Connection::Launch(launch) => local::launch(launch, stdio),
        Connection::Attach { process_id } => local::attach(*process_id),
        Connection::Gdb { address, program } => gdb::connect(address, program.as_deref(), notices),
        Connection::Kernel { connection } => attach_kernel(connection, host, notices),
        Connection::KernelProfile { profile } => {
            attach_kernel(&profiles::find(profile)?.connection, host, notices)
        }
        Connection::DbgengKernel { connection, folder } => {
            dbgeng::attach(connection.as_ref(), folder.as_deref(), notices)
        }
        Connection::SecureKernel(connection) => secure::connect(connection, host, notices),
        Connection::Dbgeng { path, folder } => dbgeng::open(path, folder.as_deref()),
    }
}

fn attach_kernel(connection: &KernelConnection, host: &dyn Host, notices: Notices) -> io::Result<Target> {
    match connection.stub() {
        Some(address) => gdb::connect_to_kernel(address, host, notices),
        None => kd::connect(connection, host, notices),
    }
}

/// Puts a program in a group of its own, which the console's Ctrl+C does not reach.
pub fn spare_interrupts(command: &mut std::process::Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
}
