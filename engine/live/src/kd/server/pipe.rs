//! The server's end of a named pipe of Windows.

use std::{
    fs::File,
    io::{self, ErrorKind},
    mem,
    os::windows::io::{AsRawHandle, FromRawHandle},
    ptr::{null, null_mut},
};

use windows_sys::Win32::{
    Foundation::{ERROR_NO_DATA, ERROR_PIPE_CONNECTED, INVALID_HANDLE_VALUE},
    Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX},
    System::Pipes::{
        ConnectNamedPipe, CreateNamedPipeW, DisconnectNamedPipe, PIPE_NOWAIT, PIPE_REJECT_REMOTE_CLIENTS,
    },
};

use crate::{kd::transport, wire::Wire};

const BUFFER_SIZE: u32 = 64 << 10;

/// It takes one client at a time. Only its maker and administrators may write to it.
pub struct Pipe {
    file: File,
    has_had_client: bool,
}

impl Pipe {
    pub fn create(path: &str) -> io::Result<Self> {
        let name = Vec::from_iter(path.encode_utf16().chain([0]));
        let (access, mode) =
            (PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_NOWAIT | PIPE_REJECT_REMOTE_CLIENTS);
        let handle =
            unsafe { CreateNamedPipeW(name.as_ptr(), access, mode, 1, BUFFER_SIZE, BUFFER_SIZE, 0, null()) };
        if handle == INVALID_HANDLE_VALUE {
            let cause = io::Error::last_os_error();
            return Err(io::Error::other(format!(
                r"{cause}. Give a name that is not in use, as \\.\pipe\NAME."
            )));
        }
        Ok(Pipe { file: unsafe { File::from_raw_handle(handle) }, has_had_client: false })
    }

    /// Fails with `WouldBlock` while there is no client.
    pub fn accept(&mut self) -> io::Result<Box<dyn Wire>> {
        let handle = self.file.as_raw_handle();
        if mem::take(&mut self.has_had_client) {
            unsafe { DisconnectNamedPipe(handle) };
        }
        // For a pipe that does not wait, success means only that it is listening again.
        let has_failed = unsafe { ConnectNamedPipe(handle, null_mut()) } == 0;
        let code = io::Error::last_os_error().raw_os_error().filter(|_| has_failed).map(i32::cast_unsigned);
        self.has_had_client = matches!(code, Some(ERROR_PIPE_CONNECTED | ERROR_NO_DATA));
        match code {
            Some(ERROR_PIPE_CONNECTED) => Ok(transport::pipe::wire(self.file.try_clone()?)),
            _ => Err(ErrorKind::WouldBlock.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Write, time::Duration};

    use super::*;

    #[test]
    fn one_client_follows_another() {
        let path = format!(r"\\.\pipe\wdbg-test-{}", std::process::id());
        let mut pipe = Pipe::create(&path).unwrap();
        assert!(Pipe::create(&path).is_err());
        for word in [b"one", b"two"] {
            assert_eq!(pipe.accept().err().map(|it| it.kind()), Some(ErrorKind::WouldBlock));
            let mut client = File::options().read(true).write(true).open(&path).unwrap();
            let (mut wire, mut heard) = (pipe.accept().unwrap(), [0; 3]);
            wire.set_timeout(Duration::from_secs(120)).unwrap();
            client.write_all(word).unwrap();
            wire.read_exact(&mut heard).unwrap();
            assert_eq!(&heard, word);
            drop(client);
            assert!(wire.read_exact(&mut heard).is_err());
        }
    }
}
