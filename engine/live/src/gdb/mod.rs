//! Any stub that speaks GDB's remote serial protocol: gdbserver, or QEMU with a program or a whole machine.
//!
//! `packets` and `client` know only the protocol. The stub works in all-stop mode, and reports one stop at a time.

mod client;
mod debuggee;
mod events;
mod libraries;
mod memory;
mod packets;
mod registers;
mod replies;
#[cfg(target_os = "linux")]
pub mod server;
mod services;
mod signals;
mod threads;
mod traps;
mod windows;
mod xml;

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::path;

use wdbg_formats::binary::Binary;
use wdbg_model::{Host, Notices, PageCache, Target};

use self::client::PATIENCE;
pub(crate) use self::client::{Action, Answer, Client};
use self::debuggee::Debuggee;
use self::packets::Wire;
pub(crate) use self::registers::Layout;
pub(crate) use self::replies::{Cause, Stop, ThreadId};

/// What a stub that we started ourselves allows beyond the protocol. It is ended when this is dropped.
trait Server {
    /// By SIGSTOP, and says whether that was sent. The protocol's interrupt is a SIGINT to the whole process group,
    /// which ends the program's children, and never arrives if the program blocks it.
    fn stop(&self, process_id: u32) -> bool;

    fn take_output(&mut self) -> Vec<u8>;

    /// These are to be sent to the stub if the debugger dies.
    fn keep_will(&mut self, requests: &[String]);

    /// The process has been detached from. Its id is given if a SIGSTOP is still on its way.
    fn release(&mut self, stopping: Option<u32>);
}

pub fn connect(address: &str, program: Option<&str>, notices: Notices) -> io::Result<Target> {
    let program = program.map(read_program).transpose()?;
    let debuggee = Debuggee::new(Client::new(reach(address.trim())?)?, program)?;
    // Only a machine has no module, and only if the user has not said what it runs.
    let may_be_windows = debuggee.modules.is_empty() && !debuggee.is_recording();
    if may_be_windows && let Some(target) = windows::recognise(debuggee.client.clone(), notices)? {
        return Ok(target);
    }
    services::target(debuggee)
}

/// A machine that is known to run Windows, though that may not have started yet.
pub fn connect_to_kernel(address: &str, host: &dyn Host, notices: Notices) -> io::Result<Target> {
    let debuggee = Debuggee::new(Client::new(reach(address.trim())?)?, None)?;
    windows::await_kernel(debuggee.client, host, notices)
}

pub(crate) fn reach(address: &str) -> io::Result<Box<dyn Wire>> {
    #[cfg(unix)]
    if address.contains('/') {
        let refused = |error| io::Error::other(format!("The socket {address} cannot be reached: {error}."));
        let stream = std::os::unix::net::UnixStream::connect(address).map_err(refused)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        return Ok(Box::new(stream));
    }
    let stream = reach_port(address)?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(Box::new(stream))
}

/// As in gdb, `:1234` is on this machine.
fn reach_port(address: &str) -> io::Result<TcpStream> {
    let address = address.trim_start_matches("tcp:");
    let address = if address.starts_with(':') { format!("localhost{address}") } else { address.into() };
    let places = address.to_socket_addrs().map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => io::Error::other("A stub's address is HOST:PORT, such as localhost:1234."),
        _ => io::Error::other(format!("The host cannot be found: {error}.")),
    })?;
    let mut failure = ErrorKind::AddrNotAvailable.into();
    for place in places {
        match TcpStream::connect_timeout(&place, PATIENCE) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(io::Error::other(match failure.kind() {
        ErrorKind::ConnectionRefused => {
            format!(
                "Nothing is listening at {address}. Start the stub first, as with 'gdbserver {address} PROGRAM'."
            )
        }
        _ => format!("{address} cannot be reached: {failure}."),
    }))
}

fn read_program(path: &str) -> io::Result<(String, Binary)> {
    let file = crate::files::open(path)
        .map_err(|error| io::Error::other(format!("{path} cannot be read: {error}.")))?;
    let binary = Binary::slices(&PageCache::default().add(file)).into_iter().next();
    let binary =
        binary.ok_or_else(|| io::Error::other(format!("{path} is not a program for x64, x86 or ARM64.")))?;
    Ok((path::absolute(path)?.to_string_lossy().into_owned(), binary))
}
