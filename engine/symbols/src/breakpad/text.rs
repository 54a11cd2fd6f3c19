//! The lines of a file that is too large to hold, and the fields of a line.

use wdbg_model::{File, ReadExt};

/// A longer line is skipped. Compilers cut names far shorter.
const LINE_LIMIT: usize = 1 << 20;

pub struct Lines<'a> {
    file: &'a File,
    step: u64,
    buffer: Vec<u8>,
    /// Where the buffer starts in the file, and how much of it has been handed out.
    start: u64,
    used: usize,
}

impl<'a> Lines<'a> {
    /// For a record or a few.
    pub fn at(file: &'a File, start: u64) -> Self {
        Lines { file, step: 1 << 10, buffer: Vec::new(), start, used: 0 }
    }

    /// For one pass, in reads too large to displace anything in the page cache.
    pub fn all(file: &'a File) -> Self {
        Lines { step: 1 << 18, ..Lines::at(file, 0) }
    }

    /// Where the next line starts.
    pub fn offset(&self) -> u64 {
        self.start + self.used as u64
    }

    /// A line that is too long comes as an empty one.
    pub fn next(&mut self) -> Option<Fields<'_>> {
        let mut searched = self.used;
        let mut is_too_long = false;
        loop {
            if let Some(length) = self.buffer[searched..].iter().position(|&byte| byte == b'\n') {
                let end = searched + length;
                let line = &self.buffer[std::mem::replace(&mut self.used, end + 1)..end];
                return Some(Fields(if is_too_long { &[] } else { line.trim_ascii() }));
            }
            if self.buffer.len() - self.used > LINE_LIMIT {
                (self.used, is_too_long) = (self.buffer.len(), true);
            }
            self.start = self.offset();
            self.buffer.drain(..std::mem::take(&mut self.used));
            searched = self.buffer.len();
            let more = self.file.bytes_up_to(self.start + searched as u64, self.step);
            match (more.is_empty(), searched) {
                (true, 0) => return None,
                // The last line need not have an end.
                (true, _) => self.buffer.push(b'\n'),
                (false, _) => self.buffer.extend(more),
            }
        }
    }
}

/// What is left of a line.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn word(&mut self) -> &'a [u8] {
        let (word, rest) = self.0.split_at(self.0.iter().position(|&it| it == b' ').unwrap_or(self.0.len()));
        self.0 = rest.trim_ascii_start();
        word
    }

    /// Takes the next word only if it is this one.
    pub fn take(&mut self, word: &str) -> bool {
        let mut rest = *self;
        let is_next = rest.word() == word.as_bytes();
        if is_next {
            *self = rest;
        }
        is_next
    }

    pub fn hex(&mut self) -> Option<u32> {
        u32::from_str_radix(str::from_utf8(self.word()).ok()?, 16).ok()
    }

    pub fn decimal(&mut self) -> Option<u32> {
        str::from_utf8(self.word()).ok()?.parse().ok()
    }

    pub fn rest(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }
}
