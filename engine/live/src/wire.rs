//! A stream of bytes to a stub, a kernel or a debugger.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

pub trait Wire: Read + Write {
    /// A read that has waited this long fails with `WouldBlock` or `TimedOut`.
    fn set_timeout(&self, timeout: Duration) -> io::Result<()>;
}

impl Wire for TcpStream {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))
    }
}

#[cfg(unix)]
impl Wire for std::os::unix::net::UnixStream {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))
    }
}
