//! Files that the user names in a command.

use std::io;

use wdbg_model::ReadExt;

use crate::Session;

const TEXT_LIMIT: u64 = 16 << 20;

impl Session {
    pub(crate) fn read_text(&self, path: &str) -> io::Result<String> {
        let file = self.host.open(path)?;
        if file.size > TEXT_LIMIT {
            return Err(io::Error::other(format!("it is larger than {} MiB", TEXT_LIMIT >> 20)));
        }
        let bytes = file.reader.bytes_up_to(0, file.size);
        let text = decode(&bytes);
        if text.contains('\0') {
            return Err(io::Error::other("it is not text, or is UTF-16 without a byte-order mark"));
        }
        Ok(text)
    }
}

/// From UTF-8 or, with a byte-order mark, UTF-16. Every line end becomes `\n`.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// Why a file could not be used, without the system's error number.
pub fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "it was not found".into(),
        _ if error.raw_os_error().is_some() => error.kind().to_string(),
        _ => error.to_string(),
    }
}
