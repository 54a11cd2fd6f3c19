//! Safe wrappers of the system's functions. No `unsafe` code of this back end is anywhere else.

mod handles;
mod pipe;
mod port;
mod process;
mod processes;
mod thread;

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};

pub use pipe::{keep_standard_handles, pipe, waiting_bytes};
pub use port::{DebugEvent, DebugEventKind, Image, Port};
pub use process::Process;
pub use processes::processes;
pub use thread::{Groups, Thread};
use wdbg_formats::windows::{since_1970, ticks};
use wdbg_model::{ReadExt, Times, utf16};
use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, INVALID_HANDLE_VALUE, NTSTATUS};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::Storage::FileSystem::GetFinalPathNameByHandleW;
use windows_sys::Win32::System::SystemInformation::OSVERSIONINFOW;
use windows_sys::core::BOOL;

/// The longest path, in UTF-16 units.
const PATH_LIMIT: usize = 0x8000;

/// Major, minor and build, whatever the program's manifest says.
pub fn system_version() -> [u32; 3] {
    let mut it =
        OSVERSIONINFOW { dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32, ..Default::default() };
    unsafe { RtlGetVersion(&mut it) };
    [it.dwMajorVersion, it.dwMinorVersion, it.dwBuildNumber]
}

/// Text in the system's code page, up to the first NUL.
pub fn ansi(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let (mut units, size) = (vec![0; bytes.len()], bytes.len() as i32);
    let count = unsafe { MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), size, units.as_mut_ptr(), size) };
    String::from_utf16_lossy(&units[..count as usize])
}

/// An open file's path, as users write it.
pub fn path_of(file: &impl AsRawHandle) -> Option<String> {
    let path = path_from(|buffer, size| unsafe {
        GetFinalPathNameByHandleW(file.as_raw_handle(), buffer, size, 0)
    })?;
    Some(path.replacen(r"\\?\UNC\", r"\\", 1).replacen(r"\\?\", "", 1))
}

fn checked(is_done: BOOL) -> io::Result<()> {
    if is_done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// The handle must be nobody else's to close, unless it is one that means failure.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// # Safety
/// The handle must be open.
unsafe fn duplicated(handle: HANDLE) -> io::Result<OwnedHandle> {
    unsafe { BorrowedHandle::borrow_raw(handle) }.try_clone_to_owned()
}

/// The path that a function leaves in a buffer of the given size. It returns the length, or zero.
fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<String> {
    let mut units = vec![0; PATH_LIMIT];
    let length = fill(units.as_mut_ptr(), PATH_LIMIT as u32) as usize;
    units.get(..length).filter(|it| !it.is_empty()).map(String::from_utf16_lossy)
}

/// What one of the `NtQuery` functions answers. It is given a buffer, its size, and where to put the size that it needs.
fn query(size: usize, ask: impl Fn(*mut std::ffi::c_void, u32, *mut u32) -> NTSTATUS) -> Option<Answer> {
    let (mut words, mut needed) = (vec![0u64; size.div_ceil(8)], 0);
    if ask(words.as_mut_ptr().cast(), size as u32, &mut needed) < 0 {
        // A list may grow between the two calls.
        return if needed as usize > size { query(needed as usize * 2, ask) } else { None };
    }
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Some(Answer { bytes, address: words.as_ptr() as u64 })
}

struct Answer {
    bytes: Vec<u8>,
    /// Where it was written, which is what its pointers go by.
    address: u64,
}

impl Answer {
    /// The `UNICODE_STRING` that it starts with, unless that is empty.
    fn text(&self) -> Option<String> {
        let (size, pointer) = (self.bytes.u16(0).filter(|&size| size != 0)?, self.bytes.u64(8)?);
        Some(utf16(&self.bytes.bytes(pointer.checked_sub(self.address)?, size.into())?))
    }
}

type GetTimes =
    unsafe extern "system" fn(HANDLE, *mut FILETIME, *mut FILETIME, *mut FILETIME, *mut FILETIME) -> BOOL;

fn times(object: &OwnedHandle, get: GetTimes) -> Option<Times> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    checked(unsafe { get(object.as_raw_handle(), &mut created, &mut ended, &mut kernel, &mut user) }).ok()?;
    let count = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Some(Times {
        created_at: since_1970(count(created))?,
        kernel: ticks(count(kernel)),
        user: ticks(count(user)),
    })
}
