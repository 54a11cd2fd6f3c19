//! Opens what a connection string names.

use std::{
    cell::RefCell,
    io::{self, ErrorKind, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::Duration,
};

use super::{address::Address, net::NetHost, packet::Framing, serial::Serial};
use crate::wire::Wire;

const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// A write waits only if the other end has long stopped reading.
pub const WRITE_LIMIT: Duration = Duration::from_secs(10);

/// An error's text is fit to show, and names no part of the string.
pub fn open(address: &Address) -> io::Result<Box<dyn Framing>> {
    let (wire, what) = match address {
        Address::Net { port, key, target } => {
            return Ok(Box::new(NetHost::listen(*port, key, target.as_deref())?));
        }
        Address::Serial { device, baud } => (serial_port(device, *baud), "serial port"),
        Address::Pipe { path, .. } => (pipe::open(path), "pipe"),
        Address::Tcp { host, port, .. } => (tcp(host, *port), "TCP port"),
    };
    let wire = wire.map_err(|error| {
        let advice = match (address, error.kind()) {
            (_, ErrorKind::Unsupported) => "",
            (_, ErrorKind::PermissionDenied) => {
                " Check that you may use it, and that no other program has it."
            }
            (Address::Serial { .. }, _) => " Check its name. A virtual machine's socket needs com:pipe.",
            _ => " Start the target first, or add ,reconnect to wait for it.",
        };
        io::Error::new(error.kind(), format!("The {what} cannot be opened: {error}.{advice}"))
    })?;
    Ok(Box::new(Serial::new(wire)))
}

fn tcp(host: &str, port: u16) -> io::Result<Box<dyn Wire>> {
    let mut reached = Err(ErrorKind::AddrNotAvailable.into());
    for place in (host, port).to_socket_addrs()? {
        reached = reached.or_else(|_| TcpStream::connect_timeout(&place, CONNECT_LIMIT));
    }
    let stream = reached?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(WRITE_LIMIT))?;
    Ok(Box::new(stream))
}

struct SerialPort(RefCell<serial2::SerialPort>);

fn serial_port(device: &str, baud: u32) -> io::Result<Box<dyn Wire>> {
    // The library adds this prefix itself.
    let mut port = serial2::SerialPort::open(device.trim_start_matches(r"\\.\"), baud)?;
    port.set_write_timeout(WRITE_LIMIT)?;
    Ok(Box::new(SerialPort(port.into())))
}

impl Read for SerialPort {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.get_mut().read(into)
    }
}

impl Write for SerialPort {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    /// The port's own would wait, with no limit, for the last bit to leave.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Wire for SerialPort {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.borrow_mut().set_read_timeout(timeout)
    }
}

#[cfg(unix)]
mod pipe {
    use super::*;

    pub fn open(path: &str) -> io::Result<Box<dyn Wire>> {
        if path.starts_with(r"\\") {
            let cause = "only Windows has named pipes, so give the path of a Unix socket";
            return Err(io::Error::new(ErrorKind::Unsupported, cause));
        }
        let stream = std::os::unix::net::UnixStream::connect(path)?;
        stream.set_write_timeout(Some(WRITE_LIMIT))?;
        Ok(Box::new(stream))
    }
}

#[cfg(windows)]
#[path = "named_pipe.rs"]
pub mod pipe;
