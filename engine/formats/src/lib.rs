//! File activators: each turns one kind of container into the services of a [`Target`].

pub mod archive;
pub mod binary;
mod elf_core;
mod foreign;
pub mod hyperv;
mod image;
pub mod kernel;
mod legacy;
mod mach_core;
mod memory;
mod minidump;
pub mod pe;
mod snapshot;
mod text;
pub mod unix;
mod vectors;
pub mod windows;
pub mod wow64;

use std::rc::Rc;

pub use minidump::write;
use wdbg_model::{File, Notices, ReadExt, Target};

/// Why a file is not a target. Each message ends with what to do next.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error(
        "The file is empty. Whatever wrote the dump stopped before it began: check that the disk had room, and capture it again."
    )]
    Empty,
    #[error(
        "The dump is cut off: it ends after {0} bytes, before anything that can be used. Copy or download it again, and compare its size with the original's."
    )]
    CutOff(u64),
    #[error(
        "The dump's stream directory is empty or all zeros, so nothing in it can be found. The writer fills that in last: it was probably interrupted or ran out of disk space. Capture the dump again."
    )]
    NoDirectory,
    #[error(
        "The dump is damaged: it has neither system information nor thread registers to tell which processor it is from. Capture it again."
    )]
    UnknownProcessor,
    #[error(
        "This file is from {0}, which is not supported yet. Only Windows, Linux, Android and macOS on x64, x86 and ARM64 are; open it in that system's own debugger."
    )]
    UnsupportedSystem(String),
    #[error(
        "No dump can be read from this .cab or .zip file: {0}. Extract the dump with another program, and open that."
    )]
    Archive(String),
    #[error(
        "This kernel dump is of type {0:#x}, which is not known here. Open it in WinDbg, or use the small dump that Windows wrote with it, in its Minidump folder."
    )]
    KernelDumpType(u32),
    #[error(
        "This kernel dump is damaged: its list of pages is missing. Use the small dump that Windows wrote with it, in its Minidump folder."
    )]
    NoPageList,
    #[error(
        "This core file has no threads: their records are missing or damaged. Copy it again, and compare its size with the original's."
    )]
    NoThreads,
    #[error(
        "Line {number} of this text dump is not {expected}. Correct it, or start it with # to leave it out."
    )]
    BadLine { number: u32, expected: &'static str },
    #[error("This is a time-travel (TTD) trace. Only WinDbg's own engine can replay it, on Windows.")]
    Trace,
    #[error(transparent)]
    Checkpoint(#[from] hyperv::Refusal),
    #[error("This is {what}. {advice}")]
    Foreign { what: &'static str, advice: &'static str },
    #[error(
        "This is not a crash dump: it does not start with a minidump's signature, MDMP, or with that of any format known here. If it was encrypted or encoded for transfer, restore it first."
    )]
    Unknown,
}

struct Activator {
    /// It is given the file's first bytes.
    claims: fn(&[u8]) -> bool,
    /// It is given the file's path.
    open: fn(File, &str, Notices) -> Result<Target, OpenError>,
    describe: fn(File) -> Result<TextLines, OpenError>,
}

/// Made as they are asked for, since a list may have millions of entries.
pub type TextLines = Box<dyn Iterator<Item = String>>;

const ACTIVATORS: &[Activator] = &[
    Activator { claims: |it| agrees(it, b"MDMP"), open: minidump::open, describe: minidump::describe },
    Activator { claims: |it| agrees(it, b"USERDUMP"), open: legacy::open, describe: legacy::describe },
    Activator { claims: |it| agrees(it, b"USERDU64"), open: legacy::open, describe: legacy::describe },
    Activator { claims: |it| agrees(it, b"PAGEDUMP"), open: kernel::open, describe: kernel::describe },
    Activator { claims: |it| agrees(it, b"PAGEDU64"), open: kernel::open, describe: kernel::describe },
    Activator { claims: |it| agrees(it, hyperv::SIGNATURE), open: hyperv::open, describe: hyperv::describe },
    Activator { claims: elf_core::is_core, open: elf_core::open, describe: elf_core::describe },
    Activator { claims: mach_core::is_core, open: mach_core::open, describe: mach_core::describe },
    Activator { claims: is_image, open: image::open, describe: image::describe },
    Activator { claims: text::is_text_dump, open: text::open, describe: text::describe },
];

/// Opens whatever `file` holds. Damage that spares part of it goes to `notices`, now or when it is met.
pub fn open(file: File, path: &str, notices: Notices) -> Result<Target, OpenError> {
    let reason = |error| if hyperv::is_of_old_pair(path) { hyperv::Refusal::Old.into() } else { error };
    let target = (activator(&file).map_err(reason)?.open)(file, path, notices)?;
    let is_process = target.kernel.is_none() && target.physical_memory.is_none();
    Ok(Target { user_mode: is_process.then(|| Rc::new(()) as _), ..target })
}

/// How the file itself is laid out, for someone who doubts what its writer did.
pub fn describe(file: File) -> Result<TextLines, OpenError> {
    (activator(&file)?.describe)(file)
}

fn activator(file: &File) -> Result<&'static Activator, OpenError> {
    let start = file.bytes_up_to(0, 512);
    if start.is_empty() {
        return Err(OpenError::Empty);
    }
    ACTIVATORS.iter().find(|it| (it.claims)(&start)).ok_or_else(|| foreign::identify(&start))
}

/// PE, ELF, Mach-O, or a universal file of several Mach-O images.
fn is_image(start: &[u8]) -> bool {
    let signatures: [&[u8]; 5] =
        [b"MZ", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"];
    signatures.iter().any(|it| agrees(start, it))
}

/// A file that ends within a signature is one of that format, and cut off.
fn agrees(start: &[u8], signature: &[u8]) -> bool {
    start.iter().zip(signature).all(|(a, b)| a == b)
}
