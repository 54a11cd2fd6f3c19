use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::{Diagnostics::ToolHelp::*, Threading::*};

use super::{owned, path_from};
use crate::ProcessEntry;

pub fn processes() -> io::Result<Vec<ProcessEntry>> {
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))? };
    let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut found = Vec::new();
    let mut has_entry = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) };
    while has_entry != 0 {
        let (id, name) = (entry.th32ProcessID, entry.szExeFile.split(|&unit| unit == 0).next());
        if id != 0 && id != std::process::id() {
            let name = String::from_utf16_lossy(name.unwrap_or_default());
            found.push(ProcessEntry { id, name, path: program_of(id) });
        }
        has_entry = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) };
    }
    Ok(found)
}

fn program_of(id: u32) -> Option<String> {
    let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, id)).ok()? };
    path_from(|buffer, mut size| {
        let is_done = unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, buffer, &mut size) };
        if is_done == 0 { 0 } else { size }
    })
}
