//! A named pipe of Windows, which has no timeouts of its own.

use std::{
    cell::Cell,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::windows::{fs::OpenOptionsExt, io::AsRawHandle},
    ptr::{null, null_mut},
    thread,
    time::{Duration, Instant},
};

use windows_sys::Win32::{
    Storage::FileSystem::SECURITY_IDENTIFICATION,
    System::Pipes::{PIPE_NOWAIT, PeekNamedPipe, SetNamedPipeHandleState},
};

use super::WRITE_LIMIT;
use crate::wire::Wire;

const POLL: Duration = Duration::from_micros(500);

struct NamedPipe {
    file: File,
    timeout: Cell<Duration>,
}

pub fn open(path: &str) -> io::Result<Box<dyn Wire>> {
    // Otherwise whoever made the pipe could act as this user.
    let file =
        File::options().read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION).open(path)?;
    // So that a write never waits. Not every pipe allows it.
    unsafe { SetNamedPipeHandleState(file.as_raw_handle(), &PIPE_NOWAIT, null(), null()) };
    Ok(wire(file))
}

/// For either end.
pub fn wire(file: File) -> Box<dyn Wire> {
    Box::new(NamedPipe { file, timeout: Duration::ZERO.into() })
}

impl NamedPipe {
    fn has_bytes(&self) -> io::Result<bool> {
        let (pipe, mut count) = (self.file.as_raw_handle(), 0);
        match unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut count, null_mut()) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(count > 0),
        }
    }
}

impl Read for NamedPipe {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let deadline = Instant::now() + self.timeout.get();
        while !self.has_bytes()? {
            if Instant::now() >= deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            thread::sleep(POLL);
        }
        self.file.read(into)
    }
}

impl Write for NamedPipe {
    /// A pipe without room for all of it may take none.
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        let deadline = Instant::now() + WRITE_LIMIT;
        while Instant::now() < deadline {
            match self.file.write(bytes)? {
                0 if bytes.len() > 1 => bytes = &bytes[..bytes.len() / 2],
                0 => thread::sleep(POLL),
                count => return Ok(count),
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Wire for NamedPipe {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.timeout.set(timeout);
        Ok(())
    }
}
