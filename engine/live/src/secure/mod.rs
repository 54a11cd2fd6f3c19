//! The Secure Kernel (VTL1) of a running machine, through two programs that its operator supplies: one for physical
//! memory, and one for a virtual processor. `docs/providers.md` is their contract.

mod control;
mod messages;
mod physical;
mod processor;
mod profile;
mod provider;
pub mod reference;
mod services;

use std::io;

use wdbg_model::{Host, Notices, SecureConnection, Target};

use self::{control::Control, physical::Physical, processor::Processor, profile::Profile};

pub fn connect(connection: &SecureConnection, host: &dyn Host, notices: Notices) -> io::Result<Target> {
    let profile = Profile::read(&connection.profile)?;
    profile.admit(connection)?;
    let control = Control::start(&profile, connection, host)?;
    let memory = Physical::start(&profile, &profile.variables(connection), host, notices.clone())?;
    services::target(Processor::take_over(control, memory, profile.allow_register_writes)?, notices)
}

fn refuse<T>(message: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(message.into()))
}
