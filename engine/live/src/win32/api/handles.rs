//! The handles that a process has open.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;

use wdbg_model::{Handle, ReadExt};
use windows_sys::Wdk::Foundation::{NtQueryObject, OBJECT_INFORMATION_CLASS};
use windows_sys::Wdk::System::SystemInformation::{NtQuerySystemInformation, SYSTEM_INFORMATION_CLASS};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{Answer, Process, checked, owned, query};

const ALL_HANDLES: SYSTEM_INFORMATION_CLASS = 64;
const COUNTS: OBJECT_INFORMATION_CLASS = 0;
const NAME: OBJECT_INFORMATION_CLASS = 1;
const TYPE: OBJECT_INFORMATION_CLASS = 2;

impl Process {
    pub fn handles(&self) -> Vec<Handle> {
        let all = query(1 << 20, |buffer, size, needed| unsafe {
            NtQuerySystemInformation(ALL_HANDLES, buffer, size, needed)
        });
        let Some(Answer { bytes, .. }) = all else { return Vec::new() };
        // Each is a `SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX`.
        let entries = bytes[16..].chunks_exact(40).take(bytes.u64(0).unwrap_or(0) as usize);
        let own = entries.filter(|entry| entry.u64(8) == Some(self.id.into()));
        own.filter_map(|entry| Some(self.describe(entry.u64(16)?, entry.u32(24)?, entry.u32(32)?))).collect()
    }

    fn describe(&self, value: u64, granted_access: u32, attributes: u32) -> Handle {
        let copy = self.copy_of(value);
        let ask = |class, size| {
            let object = copy.as_ref()?.as_raw_handle();
            query(size, |buffer, size, needed| unsafe { NtQueryObject(object, class, buffer, size, needed) })
        };
        let type_name = ask(TYPE, 1024).and_then(|it| it.text());
        // Asking for a pipe's name waits for as long as a thread is reading from it.
        let is_on_disk = |it: &OwnedHandle| unsafe { GetFileType(it.as_raw_handle()) } == FILE_TYPE_DISK;
        let answers_at_once = type_name.as_deref() != Some("File") || copy.as_ref().is_some_and(is_on_disk);
        let counts = ask(COUNTS, 56);
        let without_copy =
            |offset| counts.as_ref().and_then(|it| it.bytes.u32(offset)).map_or(0, |it| it.saturating_sub(1));
        Handle {
            value,
            object_name: answers_at_once.then(|| ask(NAME, 1024)?.text()).flatten(),
            type_name,
            attributes,
            granted_access,
            handle_count: without_copy(8),
            pointer_count: without_copy(12),
        }
    }

    fn copy_of(&self, value: u64) -> Option<OwnedHandle> {
        let mut copy = null_mut();
        unsafe {
            let here = GetCurrentProcess();
            checked(DuplicateHandle(self.raw(), value as _, here, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS))
                .ok()?;
            owned(copy).ok()
        }
    }
}
