use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::null_mut;
use std::time::Duration;

use wdbg_model::{Arch, Region, Times};
use windows_sys::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::ProcessStatus::K32GetMappedFileNameW;
use windows_sys::Win32::System::{Memory::*, Threading::*};

use super::{checked, owned, path_from, path_of, times};

pub struct Process {
    pub id: u32,
    handle: OwnedHandle,
}

impl From<Child> for Process {
    fn from(child: Child) -> Self {
        Process { id: child.id(), handle: child.into() }
    }
}

impl Process {
    pub fn open(id: u32) -> io::Result<Self> {
        Ok(Process { id, handle: unsafe { owned(OpenProcess(PROCESS_ALL_ACCESS, 0, id))? } })
    }

    pub fn arch(&self) -> io::Result<Arch> {
        let mut is_wow64 = 0;
        checked(unsafe { IsWow64Process(self.raw(), &mut is_wow64) })?;
        Ok(if is_wow64 == 0 { Arch::X64 } else { Arch::X86 })
    }

    pub fn has_debugger(&self) -> bool {
        let mut is_present = 0;
        unsafe { CheckRemoteDebuggerPresent(self.raw(), &mut is_present) };
        is_present != 0
    }

    /// Gives its exit code if it has ended within that time.
    pub fn wait_for_end(&self, timeout: Duration) -> Option<u32> {
        let has_ended =
            unsafe { WaitForSingleObject(self.raw(), timeout.as_millis() as u32) } == WAIT_OBJECT_0;
        let mut code = 0;
        (has_ended && unsafe { GetExitCodeProcess(self.raw(), &mut code) } != 0).then_some(code)
    }

    pub fn terminate(&self, code: u32) -> io::Result<()> {
        checked(unsafe { TerminateProcess(self.raw(), code) })
    }

    pub fn times(&self) -> Option<Times> {
        times(&self.handle, GetProcessTimes)
    }

    pub fn priority_class(&self) -> u32 {
        unsafe { GetPriorityClass(self.raw()) }
    }

    /// Reads all, or nothing.
    pub fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        checked(unsafe {
            ReadProcessMemory(self.raw(), address as _, into.as_mut_ptr().cast(), into.len(), null_mut())
        })
    }

    /// Within one page, whatever its protection.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (process, at, size) = (self.raw(), address as _, bytes.len());
        let write =
            || checked(unsafe { WriteProcessMemory(process, at, bytes.as_ptr().cast(), size, null_mut()) });
        write().or_else(|refusal| {
            let mut old = 0;
            let mut protect = |new| unsafe { VirtualProtectEx(process, at, size, new, &mut old) } != 0;
            if !protect(PAGE_READWRITE) && !protect(PAGE_WRITECOPY) {
                return Err(refusal);
            }
            let written = write();
            unsafe { VirtualProtectEx(process, at, size, old, &mut 0) };
            written
        })?;
        checked(unsafe { FlushInstructionCache(process, at, size) })
    }

    /// From the page of `address` to the first that differs from it.
    pub fn region_at(&self, address: u64) -> Option<Region> {
        let mut it = MEMORY_BASIC_INFORMATION::default();
        let size = unsafe { VirtualQueryEx(self.raw(), address as _, &mut it, size_of_val(&it)) };
        (size != 0).then(|| Region {
            range: it.BaseAddress as u64..it.BaseAddress as u64 + it.RegionSize as u64,
            allocation_base: it.AllocationBase as u64,
            allocation_protection: it.AllocationProtect,
            state: it.State,
            protection: it.Protect,
            kind: it.Type,
        })
    }

    pub fn allocate(&self, address: Option<u64>, size: u64, commits: bool) -> io::Result<u64> {
        let allocate = |kind| unsafe {
            VirtualAllocEx(self.raw(), address.unwrap_or(0) as _, size as usize, kind, PAGE_EXECUTE_READWRITE)
                as u64
        };
        // Pages that have been reserved can only be committed.
        let kinds: &[_] = if commits { &[MEM_RESERVE | MEM_COMMIT, MEM_COMMIT] } else { &[MEM_RESERVE] };
        kinds.iter().copied().map(allocate).find(|&start| start != 0).ok_or_else(io::Error::last_os_error)
    }

    pub fn free(&self, address: u64, size: u64, only_decommits: bool) -> io::Result<()> {
        let (size, kind) = if only_decommits { (size as usize, MEM_DECOMMIT) } else { (0, MEM_RELEASE) };
        checked(unsafe { VirtualFreeEx(self.raw(), address as _, size, kind) })
    }

    pub fn mapped_file(&self, address: u64) -> Option<String> {
        let on_device = path_from(|buffer, size| unsafe {
            K32GetMappedFileNameW(self.raw(), address as _, buffer, size)
        })?;
        let file = File::open(format!(r"\\?\GLOBALROOT{on_device}")).ok();
        file.and_then(|it| path_of(&it)).or(Some(on_device))
    }

    pub(super) fn raw(&self) -> HANDLE {
        self.handle.as_raw_handle()
    }
}
