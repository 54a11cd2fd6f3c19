//! The engine's view of this machine's files.

use std::{fs, io};

use wdbg_model::{HostFile, ReadAt, read_pieces};

/// Windows' `ERROR_SHARING_VIOLATION`.
const LOCKED: i32 = 32;

struct Reader(fs::File);

pub fn open(path: &str) -> io::Result<HostFile> {
    // Opening a pipe would wait for ever, so its kind is checked first.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    match fs::File::open(path) {
        Err(error) if cfg!(windows) && error.raw_os_error() == Some(LOCKED) => {
            Err(io::ErrorKind::ResourceBusy.into())
        }
        file => Ok(HostFile { reader: Box::new(Reader(file?)), size: metadata.len() }),
    }
}

pub fn list(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

impl ReadAt for Reader {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read;
        read_pieces(offset, into, |at, into| read(&self.0, into, at).unwrap_or(0))
    }
}
