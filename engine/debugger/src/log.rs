//! The transcript that `.logopen` starts.

use std::io::{self, BufWriter, Write};

use crate::{Frontend, strings::Encoding};

pub struct Log {
    pub path: String,
    pub appends: bool,
    pub encoding: Encoding,
    file: BufWriter<Box<dyn Write>>,
}

impl Log {
    pub fn open(host: &dyn Frontend, path: &str, appends: bool, encoding: Encoding) -> io::Result<Self> {
        let is_new = !appends || host.open(path).map_or(true, |file| file.size == 0);
        let mut log =
            Log { path: path.into(), appends, encoding, file: BufWriter::new(host.create(path, appends)?) };
        if is_new && encoding == Encoding::Utf16 {
            log.write("\u{feff}")?;
        }
        Ok(log)
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(&self.encoding.encode(text))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
