//! Safe wrappers of the system's functions. No `unsafe` code of this back end is anywhere else.

mod processes;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

pub use processes::processes;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// The longest path, in UTF-16 units.
const PATH_LIMIT: usize = 0x8000;

/// # Safety
/// The handle must be nobody else's to close, unless it is one that means failure.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The path that a function leaves in a buffer of the given size. It returns the length, or zero.
fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<String> {
    let mut units = vec![0; PATH_LIMIT];
    let length = fill(units.as_mut_ptr(), PATH_LIMIT as u32) as usize;
    units.get(..length).filter(|it| !it.is_empty()).map(String::from_utf16_lossy)
}
