//! KD, the protocol that a Windows kernel speaks to its debugger.

pub mod link;
pub mod messages;
pub mod packet;
pub mod serial;
mod server;

use std::io;

use wdbg_model::{Host, KernelConnection, Notices, Target};

pub use self::server::{Listener, Presence, serve};

pub fn connect(connection: &KernelConnection, _: &dyn Host, _: Notices) -> io::Result<Target> {
    Err(io::Error::other(format!("There is no KD client yet to reach {connection} with.")))
}
