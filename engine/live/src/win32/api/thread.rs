use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};

use wdbg_formats::windows::{read_context, write_context};
use wdbg_model::{Arch, ReadExt, Registers, Times};
use windows_sys::Wdk::System::Threading::*;
use windows_sys::Win32::System::{Diagnostics::Debug::*, Threading::*};

use super::{Answer, checked, query, times};

const X64_FLAGS: usize = 0x30;
const X64_MXCSR: usize = 0x34;
const X64_SAVED_MXCSR: usize = 0x118;
const X86_EXTENDED_REGISTERS: usize = 0xcc;
const HAS_EXTENDED_REGISTERS: u8 = 0x20;

pub struct Thread {
    handle: OwnedHandle,
    /// That of its 64-bit side, if it has two.
    pub teb: u64,
}

/// Which of a thread's registers are wanted. The numbers are the low bits of `ContextFlags`.
#[derive(Clone, Copy)]
pub enum Groups {
    /// The instruction and stack pointers, and the flags.
    Control = 0x1,
    Debug = 0x10,
    All = 0x3f,
}

/// A `CONTEXT`, or a `WOW64_CONTEXT`, which is smaller.
#[repr(C, align(16))]
struct Context([u8; size_of::<CONTEXT>()]);

impl Thread {
    pub(super) fn new(handle: OwnedHandle, teb: u64) -> Self {
        Thread { handle, teb }
    }

    /// Gives the suspend count that it had.
    pub fn suspend(&self, raises: bool) -> io::Result<u32> {
        let change = if raises { SuspendThread } else { ResumeThread };
        let count = unsafe { change(self.handle.as_raw_handle()) };
        if count == u32::MAX { Err(io::Error::last_os_error()) } else { Ok(count) }
    }

    /// A thread that is being suspended is certainly still once this has returned.
    pub fn registers(&self, arch: Arch, groups: Groups) -> io::Result<Registers> {
        Ok(read_context(arch, &self.context(arch, groups)?.0.as_slice()))
    }

    /// Whatever `edit` leaves alone stays as it is, even the parts of a context that [`Registers`] has no room for.
    pub fn edit(&self, arch: Arch, groups: Groups, edit: impl FnOnce(&mut Registers)) -> io::Result<()> {
        let mut context = self.context(arch, groups)?;
        let mut registers = read_context(arch, &context.0.as_slice());
        let old = write_context(&registers);
        edit(&mut registers);
        let new = write_context(&registers);
        let changed: Vec<_> = (0..new.len()).filter(|&at| old[at] != new[at]).collect();
        let Some(&last) = changed.last() else { return Ok(()) };
        changed.iter().for_each(|&at| context.0[at] = new[at]);

        // Some registers have two places in a context, and the stale one must not win.
        let (thread, bytes) = (self.handle.as_raw_handle(), &mut context.0);
        if arch == Arch::X64 {
            bytes.copy_within(X64_MXCSR..X64_MXCSR + 4, X64_SAVED_MXCSR);
            return checked(unsafe { SetThreadContext(thread, bytes.as_ptr().cast()) });
        }
        if last < X86_EXTENDED_REGISTERS {
            bytes[0] &= !HAS_EXTENDED_REGISTERS;
        }
        checked(unsafe { Wow64SetThreadContext(thread, bytes.as_ptr().cast()) })
    }

    pub fn name(&self) -> Option<String> {
        self.information(ThreadNameInformation, 256)?.text()
    }

    pub fn start_address(&self) -> Option<u64> {
        self.information(ThreadQuerySetWin32StartAddress, 8)?.bytes.u64(0)
    }

    pub fn affinity(&self) -> Option<u64> {
        self.information(ThreadBasicInformation, 48)?.bytes.u64(32)
    }

    pub fn priority(&self) -> i32 {
        Some(unsafe { GetThreadPriority(self.handle.as_raw_handle()) })
            .filter(|&it| it != i32::MAX)
            .unwrap_or(0)
    }

    pub fn times(&self) -> Option<Times> {
        times(&self.handle, GetThreadTimes)
    }

    fn context(&self, arch: Arch, groups: Groups) -> io::Result<Context> {
        let (thread, mut context) = (self.handle.as_raw_handle(), Context([0; _]));
        let bytes = &mut context.0;
        checked(if arch == Arch::X64 {
            let flags = CONTEXT_AMD64 | groups as u32 & !u32::from(HAS_EXTENDED_REGISTERS);
            bytes[X64_FLAGS..][..4].copy_from_slice(&flags.to_le_bytes());
            unsafe { GetThreadContext(thread, bytes.as_mut_ptr().cast()) }
        } else {
            bytes[..4].copy_from_slice(&(WOW64_CONTEXT_X86 | groups as u32).to_le_bytes());
            unsafe { Wow64GetThreadContext(thread, bytes.as_mut_ptr().cast()) }
        })?;
        Ok(context)
    }

    fn information(&self, class: THREADINFOCLASS, size: usize) -> Option<Answer> {
        let thread = self.handle.as_raw_handle();
        query(size, |buffer, size, needed| unsafe {
            NtQueryInformationThread(thread, class, buffer, size, needed)
        })
    }
}
