use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::{checked, owned};

/// One whose writer waits only when `size` bytes are unread.
pub fn pipe(size: u32) -> io::Result<(PipeReader, PipeWriter)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    checked(unsafe { CreatePipe(&mut reader, &mut writer, null(), size) })?;
    Ok(unsafe { (owned(reader)?.into(), owned(writer)?.into()) })
}

pub fn waiting_bytes(pipe: &PipeReader) -> usize {
    let mut count = 0;
    unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) };
    count as usize
}

/// A child gets every handle that may be inherited, even those that are not its own standard ones.
pub fn keep_standard_handles() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}
