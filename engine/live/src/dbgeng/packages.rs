//! What Windows says of installed apps, and of this process's rights.

use std::{mem::transmute, path::PathBuf, ptr::null_mut};

use windows::{
    Win32::{
        Foundation::{CloseHandle, HANDLE},
        Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation},
        System::{
            LibraryLoader::{GetModuleHandleW, GetProcAddress},
            Threading::{GetCurrentProcess, OpenProcessToken},
        },
    },
    core::{HSTRING, PCWSTR, PWSTR, s, w},
};

type PackagesOfFamily = unsafe extern "system" fn(PCWSTR, *mut u32, *mut PWSTR, *mut u32, *mut u16) -> i32;
type PathOfPackage = unsafe extern "system" fn(PCWSTR, *mut u32, *mut u16) -> i32;
type AnyFunction = unsafe extern "system" fn() -> isize;

/// Where this user's app of that family is. `WindowsApps` cannot be listed, so only Windows can tell.
pub fn folder(family: &str) -> Option<PathBuf> {
    let (mut names, mut text, mut path) = ([PWSTR(null_mut()); 16], [0; 4096], [0; 1024]);
    let (mut count, mut text_length, mut path_length) = (16, 4096, 1024);
    // SAFETY: The types are those of appmodel.h, and each length is that of its buffer. The functions are looked up
    // because Wine and older versions of Windows lack them.
    unsafe {
        let kernel = GetModuleHandleW(w!("kernel32.dll")).ok()?;
        let list = GetProcAddress(kernel, s!("GetPackagesByPackageFamily"))?;
        let locate = GetProcAddress(kernel, s!("GetPackagePathByFullName"))?;
        let list = transmute::<AnyFunction, PackagesOfFamily>(list);
        let locate = transmute::<AnyFunction, PathOfPackage>(locate);
        let family = HSTRING::from(family);
        let status = list(
            PCWSTR(family.as_ptr()),
            &mut count,
            names.as_mut_ptr(),
            &mut text_length,
            text.as_mut_ptr(),
        );
        let is_found =
            status == 0 && count != 0 && locate(PCWSTR(names[0].0), &mut path_length, path.as_mut_ptr()) == 0;
        is_found.then(|| super::engine::text(&path).into())
    }
}

pub fn is_elevated() -> bool {
    let (mut token, mut elevation, mut size) = (HANDLE::default(), TOKEN_ELEVATION::default(), 0);
    // SAFETY: The buffer is of the type that the class asks for.
    unsafe {
        if OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token).is_ok() {
            let (buffer, room) = ((&raw mut elevation).cast(), size_of::<TOKEN_ELEVATION>() as u32);
            GetTokenInformation(token, TokenElevation, Some(buffer), room, &mut size).ok();
            CloseHandle(token).ok();
        }
    }
    elevation.TokenIsElevated != 0
}
