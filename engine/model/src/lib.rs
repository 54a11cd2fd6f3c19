//! What every other crate agrees on: bytes at `u64` offsets, registers, and a target as a set of services.
//!
//! Nothing here, or in any crate built on it below `wdbg`, does I/O. A [`Host`] supplies the files.

mod arch;
mod connection;
mod cursor;
mod edits;
mod execution;
mod extensions;
mod file;
mod host;
mod identity;
mod kernel;
mod memo;
mod memory;
mod objects;
mod platform;
mod ranges;
mod read;
pub mod registers;
mod services;
mod target;
mod time_travel;

pub use arch::Arch;
pub use connection::{Connection, KernelConnection, Launch, SecureConnection};
pub use cursor::Cursor;
pub use edits::{Edits, EditsFull};
pub use execution::*;
pub use extensions::{Extensions, ForeignCommand, SearchPaths, Show};
pub use file::{File, PageCache};
pub use host::{Cancelled, Host, HostFile, Notice, Notices};
pub use identity::{BuildId, ImageFormat, ImageId, PdbId, PdbReference, file_name, file_stem};
pub use kernel::*;
pub use memo::Memo;
pub use memory::{Layers, Memory, PhysicalMemory};
pub use objects::{HandleObjects, ObjectFact};
pub use platform::Platform;
pub use ranges::RangeMap;
pub use read::{ReadAt, ReadExt, Window, at_most, entries, partition_point, read_pieces, utf16};
pub use registers::{Register, Registers};
pub use services::*;
pub use target::{MissingService, Service, Target};
pub use time_travel::*;
