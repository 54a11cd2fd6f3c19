use std::io;

use crate::{Arch, Cancelled, Host};

/// Takes a line of output, and fails if no more is wanted.
pub type Show<'a> = &'a mut dyn FnMut(&str) -> Result<(), Cancelled>;

/// A back end that is a debugging engine itself, and can load extension DLLs.
pub trait Extensions {
    /// Has it run one command, and gives `show` each line that it prints. The error is
    /// [`io::ErrorKind::Interrupted`] if the host or `show` has cancelled.
    fn run(&self, command: &ForeignCommand, host: &dyn Host, show: Show) -> io::Result<()>;
}

#[derive(Clone, Debug)]
pub struct ForeignCommand {
    pub text: String,
    /// Its index in the list of threads, or of a kernel's processors.
    pub thread: usize,
    /// The side of a WoW64 process that is shown.
    pub arch: Arch,
    pub paths: SearchPaths,
}

/// Where another engine may seek files, in WinDbg's syntax. Neither is empty, and they name a server only
/// if it may be asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchPaths {
    pub symbols: String,
    pub images: String,
}
