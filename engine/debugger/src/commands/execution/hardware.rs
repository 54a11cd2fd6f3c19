//! A running machine's ports and model-specific registers.

use wdbg_model::Arch;

use super::grammar::Operands;
use crate::{
    Session,
    commands::memory::rows::{digits, item_size},
    error::{Error, Result},
    output::Output,
};

pub fn port(session: &Session, out: &mut Output, name: &str, operands: &Operands) -> Result {
    let size = item_size(name.chars().next_back().unwrap_or('b'), session.arch());
    let port = u16::try_from(operands.number(session, "Port")?.unwrap_or(0)).map_err(|_| Error::RANGE)?;
    let ports = session.target.ports()?;
    match operands.number(session, "Value")? {
        Some(value) => {
            let value = value & u64::MAX >> (64 - 8 * size);
            Ok(ports
                .write(port, size as u8, value as u32)
                .map_err(|error| format!("Unable to write the port: {error}"))?)
        }
        None => {
            let value =
                ports.read(port, size as u8).map_err(|error| format!("Unable to read the port: {error}"))?;
            out.line(format_args!(
                "{}: {}",
                session.arch().format(port.into()),
                digits(Some(value.into()), size as usize)
            ))
        }
    }
}

pub fn model_specific_register(session: &Session, out: &mut Output, operands: &Operands) -> Result {
    let number = operands.number(session, "Number")?.unwrap_or(0) as u32;
    let (registers, processor) = (session.target.model_specific_registers()?, session.scope.thread);
    match operands.number(session, "Value")? {
        Some(value) => {
            Ok(registers.write(processor, number, value).map_err(|error| format!("no such msr: {error}"))?)
        }
        None => {
            let value = registers.read(processor, number).map_err(|error| format!("no such msr: {error}"))?;
            out.line(format_args!("msr[{number:x}] = {}", Arch::X64.format(value)))
        }
    }
}
